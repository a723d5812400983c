#pragma once

#include <memory>

#include "base/by_type.hpp"
#include "data/health.hpp"
#include "data/records.hpp"
#include "llama/requests/chat.hpp"
#include "llama/server/server.hpp"

namespace bracket {

// What an exchange with a server is for.
enum class Phase { connect, preflight, warm_up, sizing, timed, traffic, test_case };

// A request's body, and the text that came back.
struct SavedExchange {
  std::string request;
  std::string reply;
};

struct FlawedExchange {
  std::string path;
  SavedExchange saved;
};

// The reading of one prompt.
struct Prefill {
  int tokens = 1;
  double seconds = 0;
};

constexpr int k_least_long_prompt = 1500;

// One side's server, from its launch to its stop. A bracket is three of them: old, new, old.
struct Arm {
  const Side* side = nullptr;
  int launch = 0;
  std::string model_file;
  std::unique_ptr<Server> server;
  Limits limits;
  Props props;
  Pace pace;             // all zero until preflight has measured it
  bool is_tiny = false;  // it serves the scripted model or the stand-in
  bool is_stand_in = false;
  bool has_neighbour = false;             // another server that we launched is up beside it
  bool takes_turns = false;               // its requests alternate with another side's
  std::optional<double> loaded_vram_mib;  // by which the GPUs' use rose while it loaded
  std::string check;                      // the case that is under way, if one is
  std::string case_name;
  std::size_t case_log_offset = 0;
  // What its exchanges have shown:
  std::map<Phase, int> exchanges;
  Health health;
  Prefill longest_prefill;
  std::map<Flaw, FlawedExchange> first_flawed;
  int kept_exchanges = 0;    // in the run folder
  bool has_replied = false;  // to a completion, so its model is loaded
  double last_heard_s = 0;
  int error_status = 0;  // of the last reply, if that was 400 or more
  bool is_cold = false;  // it seems to have loaded its model again since its last completion
  bool has_drafted = false;
  bool has_thought = false;
  bool is_spared = false;  // it has crashed, so it gets no request that is known to crash some builds
  std::optional<std::string> answer_opening;
  bool gives_nan = false;
  std::optional<ChatRequest> long_prompt;  // its last request, while other checks may go on from that
  ByType learned;                          // by the checks, of how this server works
  std::string rehearsed;                   // the last text that was tried for that
  std::optional<Ending> ending;            // none while it is up
  std::string detail;                      // why it ended, for people
  Cause cause;                             // the same, for decisions

  const std::string& label() const { return side->label; }
  const Endpoint& endpoint() const { return server->endpoint(); }
  // Whether it can take another request.
  bool is_up() const { return !ending; }
  bool has_crashed() const { return ending == Ending::died || ending == Ending::hung; }
  // The first failure stands.
  void fail(Ending how, std::string why, Cause known = {}) {
    if (!is_up()) return;
    ending = how;
    detail = std::move(why);
    cause = std::move(known);
  }
};

// Starts the side's server, unless that is a URL, and does not wait for it.
inline Arm make_arm(const Plan& plan, const Side& side, const std::string& model_file,
                    const fs::path& log = {}, bool is_terse = false) {
  return {.side = &side,
          .model_file = model_file,
          .server = std::make_unique<Server>(side, model_file, log, Security{plan.ca_file, plan.insecure},
                                             is_terse),
          .limits = plan.limits};
}

}  // namespace bracket
