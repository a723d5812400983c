#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "check/inputs.hpp"
#include "client/api.hpp"
#include "server/server.hpp"
#include "store/run_folder.hpp"

namespace bracket {

// One side while it is in service.
struct Arm {
  const Side* side = nullptr;
  int launch = 0;
  std::string model_file;
  std::unique_ptr<Server> server;
  Props props;
  Pace pace;  // all zero until preflight has measured it
  Ending ending = Ending::stopped;
  std::string detail;
  bool has_drafted = false;

  // Whether it can take another request.
  bool is_up() const { return ending == Ending::stopped; }
  bool has_crashed() const { return ending == Ending::died || ending == Ending::hung; }
  void fail(Ending how, std::string why);
};

// Sends a request within the plan's time limits. When that shows the server to be dead or hung, or the run
// interrupted, the arm is no longer up. `prompt_tokens` may be rough.
Reply send(Arm& arm, const ChatRequest& request, int prompt_tokens, const Limits& limits);

// The same conclusion for any other call that broke. Log lines before `log_offset` are not about it.
void note_broken_call(Arm& arm, Transport transport, const std::string& error, std::size_t log_offset);

// Does `work`. A call that breaks in it spoils the sample, and perhaps the arm, but not the run.
void guard_sample(Arm& arm, Sample& sample, const std::function<void()>& work);

// Keeps a request and its reply in the run folder. `path` is the endpoint's.
Reproduction keep_evidence(RunFolder& folder, Arm& arm, Check check, const std::string& name,
                           const std::string& path, const std::string& request, const std::string& reply);

// The longest wait for a first token.
double prefill_limit_s(const Arm& arm, int prompt_tokens, const Limits& limits);

// The limit for a call that does no inference, such as tokenizing a prompt of this size.
double quick_call_limit_s(const Limits& limits, int tokens = 0);

// What a check is given: the arms that are up together. That is one, or with interleaving every side.
struct CheckContext {
  RunFolder& folder;
  const Inputs& inputs;
  const Model& model;
  const Bracket& bracket;
  std::vector<Arm>& arms;
  std::function<double()> clock;                 // seconds since the run began
  std::function<void(const std::string&)> show;  // what is being done just now
  std::function<void(Arm&)> restart;  // a fresh process for a launched arm; it is up again unless that fails

  const Run& run() const { return folder.run(); }
  const Plan& plan() const { return folder.run().plan(); }
  // Whether to go on: no arm has failed, and the run is not interrupted.
  bool all_up() const;
  // Starts a launched arm again after a case has brought it down, and says so.
  void revive(Arm& arm, Check check, const std::string& name);
  const CheckPlan& checks() const { return model.checks; }
};

}  // namespace bracket
