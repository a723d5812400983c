#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "client/url.hpp"
#include "command/shell.hpp"
#include "util/names.hpp"

namespace bracket {

// In the order that they run. What may leave a server busy or swollen comes after all that is timed.
enum class Check { parser, tools, speed, spec, load, cache, recall, memory, api };
constexpr auto names(Check /*tag*/) {
  return name_list("parser", "tools", "speed", "spec", "load", "cache", "recall", "memory", "api");
}

// The case that the parser check adds to any scenario.
constexpr const char* k_control_case = "control";

// The name of the spec check's total.
constexpr const char* k_all_tasks = "all tasks";

// A wrapped server runs out of our sight: in a container, on another machine or under a job scheduler.
enum class Wrapping { none, ssh, other };
constexpr auto names(Wrapping /*tag*/) {
  return name_list("none", "ssh", "other");
}

// How to start a server. Host, port and model are left out, because each launch adds its own. A wrapped
// command keeps its host and port, and its `program` is docker, ssh or the like.
struct Command {
  Environment env;                   // on top of the inherited environment
  std::vector<std::string> unset;    // inherited variables to take away
  std::string folder;                // empty for the present one
  std::vector<std::string> wrapper;  // numactl and the like
  std::string program;
  std::vector<std::string> args;
  bool prefers_own_libraries = false;  // it was given as a binary or a folder
  Wrapping wrapping = Wrapping::none;
  std::string address;            // where a wrapped server answers; may hold k_port_placeholder
  std::vector<std::string> stop;  // run ahead of any signal; may hold k_port_placeholder

  std::optional<int> mtp_depth;  // 0 for off; it becomes flags once the build's spelling is known

  bool operator==(const Command&) const = default;
};

struct Side {
  std::string label;
  std::optional<Url> url;  // a server that is already running; otherwise `command` starts one
  Command command;
  std::string own_model;           // served in place of the plan's model
  std::string api_key;             // never stored
  std::vector<std::string> notes;  // what was changed in the user's command, or reaches it unseen

  bool operator==(const Side&) const = default;
  // Whether its process, its libraries and its model file are on this machine for us to read.
  bool is_local() const { return !url && command.wrapping == Wrapping::none; }
};

struct PromptSettings {
  std::vector<int> prompt_tokens;
  std::vector<int> depths = {0};
  int generated_tokens = 256;
  int repetitions = 3;
  bool sizes_given = false;  // what the user did not give may be fitted to the context and the budget
  bool repetitions_given = false;
  std::string corpus;
};

struct SpecSettings {
  std::vector<int> contexts = {0, 8192};  // the prompt's length; 0 for the task alone
  bool contexts_given = false;
  int reply_tokens = 256;
  bool reply_given = false;
  int repetitions = 1;
  std::vector<std::string> tasks;  // known once the scenarios are read
  std::vector<std::string> long_tasks;
};

struct TokenRange {
  int least = 0;
  int most = 0;

  bool operator==(const TokenRange&) const = default;
};

enum class Arrivals { constant, poisson };
constexpr auto names(Arrivals /*tag*/) {
  return name_list("constant", "poisson");
}

// A request is good when it keeps all that are given.
struct GoodputLimits {
  std::optional<double> ttft_ms;
  std::optional<double> tpot_ms;
  std::optional<double> stall_ms;
  std::optional<double> latency_ms;

  bool any() const { return ttft_ms || tpot_ms || stall_ms || latency_ms; }
};

struct LoadSettings {
  std::vector<int> concurrency;  // one of these two is empty
  std::vector<double> rates;
  Arrivals arrivals = Arrivals::constant;
  std::optional<double>
      duration_s;  // a level ends at the first of these; with neither, a replay is sent once
  std::optional<int> requests;
  std::optional<double> warm_up_s;
  std::optional<double> drain_s;
  std::vector<TokenRange> prompts;
  bool prompts_given = false;
  TokenRange generated;  // in a replay, for the requests that set no limit; 0 for none
  int shared_prefix = 0;
  std::string replay;
  GoodputLimits goodput;
};

struct MemorySettings {
  int growth_prompts = 0;
  std::optional<double> most_ram_mib;
  std::optional<double> most_vram_mib;
  std::optional<double> most_growth_mib;
  std::optional<double> most_ready_s;
};

struct Limits {
  double silence_s = 60;
  double load_s = 600;
  std::optional<double> prefill_s;  // by default it follows from the measured rate
};

// What is done with one model.
struct CheckPlan {
  std::vector<Check> list;
  bool given = false;
  PromptSettings speed;
  SpecSettings spec;
  LoadSettings load;
  MemorySettings memory;
  bool deep_recall = false;
  std::vector<std::string> scenarios;  // none means those that are shipped
  int tool_cases = 0;                  // counted once the scenarios are read
  int tool_tries = 1;                  // of each case, before any repeats
  std::optional<int> tool_max_tokens;
  std::string chat_template_file;
  std::string extra_body;  // a JSON object whose fields go into every request

  bool includes(Check check) const { return std::ranges::find(list, check) != list.end(); }
  bool is_timed() const { return includes(Check::speed) || includes(Check::spec) || includes(Check::load); }
  // Then any OpenAI-compatible server will do.
  bool is_load_alone() const { return list == std::vector{Check::load}; }
  // Whether some check is run once a side.
  bool has_cases() const {
    return includes(Check::tools) || includes(Check::cache) || includes(Check::recall) ||
           includes(Check::memory) || includes(Check::api);
  }
  bool needs_scripted_model() const { return includes(Check::parser) || includes(Check::api); }
  // The parser check alone never loads the user's model.
  bool loads_model() const { return list != std::vector{Check::parser}; }
};

struct Model {
  std::string label;
  std::string path;  // for a URL side, the name to ask for; empty when every side brings its own
  CheckPlan checks;
  std::vector<Side> sides;  // where they differ from the plan's for this model; the labels are the same
};

// Everything that a run will do, validated.
struct Plan {
  std::vector<Side> sides;  // as they serve the first model; the first is the baseline
  std::vector<Model> models;
  std::optional<int> brackets;
  double budget_s = 1200;
  double margin_pct = 2;
  bool interleave = false;
  bool ranks = false;  // a sweep, which looks for the best side and gates nothing
  double cooldown_s = 0;
  Limits limits;
  std::uint64_t seed = 0;
  std::string ca_file;
  bool insecure = false;
  std::vector<std::string> accepted;  // patterns for the cases whose change the user knows of
  std::vector<std::string> skipped;   // what was left out of a roster or a probe, and why
  std::vector<std::string> secrets;   // never stored, and masked in all that is

  bool compares() const { return sides.size() > 1; }
  const Side& baseline() const { return sides.front(); }
  const std::vector<Side>& sides_for(const Model& it) const { return it.sides.empty() ? sides : it.sides; }
  const Model& model(std::string_view label) const { return labelled(models, label); }
  const CheckPlan& checks(std::string_view model_label) const { return model(model_label).checks; }
  const Side& side(std::string_view label, const Model& it) const { return labelled(sides_for(it), label); }

 private:
  template <class Item>
  static const Item& labelled(const std::vector<Item>& items, std::string_view label) {
    for (const Item& item : items) {
      if (item.label == label) return item;
    }
    throw std::invalid_argument("the plan has nothing labelled " + std::string(label));
  }
};

// The file, or for a URL the name, that `side` serves for `model`. Empty when its flags choose it.
inline const std::string& served_model(const Side& side, const Model& model) {
  return side.own_model.empty() ? model.path : side.own_model;
}

}  // namespace bracket
