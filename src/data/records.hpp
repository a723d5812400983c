#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "data/plan.hpp"
#include "data/workload.hpp"
#include "llama/server/failure.hpp"
#include "llama/server/host.hpp"
#include "llama/server/identity.hpp"
#include "llama/server/offload.hpp"

// What a run folder holds; docs/run-folder.md describes the files. Times ending in _s count from the start
// of the run, unless they are durations.
namespace bracket {

constexpr int k_format = 1;

// A rough cost model from preflight, for planning and time limits only.
struct Pace {
  double launch_s = 0;
  double prefill_s = 0;  // for the first token of a prompt
  double decode_s = 0;   // for one token, in an empty context
  double slowing = 0;    // the share by which each token in the context slows both
  double prompt_s = 0;   // what a prompt costs whatever its length

  double prefill(double tokens, double depth = 0) const {
    return (tokens > 0 ? prompt_s : 0) + prefill_s * tokens * (1 + slowing * (depth + tokens / 2));
  }
  double decode(double tokens, double depth) const { return decode_s * tokens * (1 + slowing * depth); }
};

// What preflight learned of one side serving one model.
struct ServerInfo {
  std::string side;
  std::string model;
  std::string command;
  Build build;
  int context = 0;  // 0 when the server does not say
  std::map<std::string, std::string> settings;
  Pace pace;
  std::string model_path;  // as the server names it
  bool asks_for_drafts = false;
  bool drafts = false;                          // it was seen to
  std::map<std::string, std::string> defaults;  // from --help, of the flags that the side does not set
  bool thinks = false;                          // it reasons before it answers
  // The variables that are set for it and that only the baseline reads, each with what to set in its place.
  std::map<std::string, std::string> lost_variables;
  std::optional<Strings> media;  // what it takes beside text, as "images"; none when it does not say
  std::vector<Strings>
      old_defaults;  // each is a flag, and any value, that restores a default of the baseline's
};

// A file that the run depends on, and what it held.
struct FileStamp {
  std::string path;
  std::string content;

  bool operator==(const FileStamp&) const = default;
};

// What it takes, beside the plan, to tell whether another run is the same one, or to take this one up again.
struct StartState {
  std::string directory;  // empty in a run from before version 0.2, which stored none of this
  Environment variables;  // the inherited ones that bear on a server
  std::string plan_key;
  std::vector<FileStamp> files;
  std::string before;
  std::string after;
  std::string lock;         // empty for the machine's, or "none"
  std::string prunable_as;  // the name that it was given by a run with --keep
  // Whether a *** in the commands above, or in an extra body, may stand for a key.
  bool has_masks = true;
  Strings typed;          // our own command line, less its secrets
  std::string unstamped;  // not stored: a pattern for the files that the run's version did not stamp
};

struct Manifest {
  int format = k_format;
  std::string version;
  std::string created;
  std::uint64_t salt = 0;  // enters the prompts of URL sides, which remember earlier runs of the same seed
  Plan plan;
  Host host;
  std::vector<ServerInfo> servers;
  StartState start_state;
};

// What will be measured on one model, once preflight has shown its context and pace. A later one takes its
// place from `first_bracket` on.
struct Schedule {
  std::string model;
  std::vector<Batch> batches;
  std::vector<Workload> too_long;  // asked for, but over every side's context
  Strings notes;
  double first_bracket_s = 0;  // estimates
  double next_bracket_s = 0;
  int first_bracket = 1;
  bool interleaves = false;  // since brackets have proved too noisy
  std::string caveat;        // what the headline of a pass must say was left out
  // Under a limit:
  bool is_given_up = false;    // nothing is timed, so that the core cases fit
  double core_budget_s = 0;    // the budget that those need
  double needed_budget_s = 0;  // and the one that would time what has been left out, if anything has
};

// In a roster every model's cases are tried before any is timed, in a bracket of this number.
constexpr int k_cases_bracket = 0;

// Written as a bracket begins. With interleaving it is one round, in which the baseline meets each candidate.
struct Bracket {
  std::string model;
  int number = 0;  // from 1
  Strings candidates;
  std::vector<Batch> batches;
  bool follows_gap = false;  // the arm before it ran before a resume, so it opens with an old arm of its own
  bool interleaves = false;  // as its schedule does
};

BRACKET_NAMED_ENUM(Ending, stopped, failed_to_start, failed_request, died, hung, crowded_out, interrupted,
                   out_of_time);

struct LaunchEnd {
  int launch = 0;
  Ending ending = Ending::stopped;
  std::string detail;
  double at_s = 0;
  Conditions conditions;
  Cause cause;
  double waited_s = 0;  // for a reply, when the time ran out
};

// `derive` and `replay` are launches of the scripted model, and `stand_in` one of the stand-in. A `restart`
// carries on the work of a launch that a case brought down. A launch of unfinished work becomes `abandoned`
// once the run is resumed. The three that confirm try failures again, each on the model that showed them. A
// `follow_up` is for cases that the arms have left open, and a `cure` tries a failure with other flags.
BRACKET_NAMED_ENUM(Purpose, preflight, arm, derive, replay, restart, abandoned, confirm, confirm_scripted,
                   follow_up, stand_in, confirm_stand_in, cure);

constexpr bool is_scripted(Purpose purpose) {
  return purpose == Purpose::derive || purpose == Purpose::replay || purpose == Purpose::confirm_scripted;
}

constexpr bool is_stand_in(Purpose purpose) {
  return purpose == Purpose::stand_in || purpose == Purpose::confirm_stand_in;
}

// Whether it serves a tiny model of our own.
constexpr bool is_tiny(Purpose purpose) {
  return is_scripted(purpose) || is_stand_in(purpose);
}

constexpr bool loads_users_model(Purpose purpose) {
  return purpose == Purpose::preflight || purpose == Purpose::arm || purpose == Purpose::follow_up ||
         purpose == Purpose::confirm;
}

constexpr bool is_confirming(Purpose purpose) {
  return purpose == Purpose::confirm || purpose == Purpose::confirm_scripted ||
         purpose == Purpose::confirm_stand_in;
}

// What makes a build take the flags that it has refused.
struct FlagFix {
  Strings remove;
  Strings add;

  bool operator==(const FlagFix&) const = default;
};

// One start of a server, or one visit to a URL.
struct Launch {
  int id = 0;  // its place among the run's launches, from 0
  Purpose purpose = Purpose::arm;
  std::string side;
  std::string model;
  int bracket = 0;  // a shared old arm belongs to the bracket that it closes
  std::string command;
  std::string log;  // relative to the run folder; empty for a URL
  double started_s = 0;
  double ready_s = 0;
  std::string build_id;
  std::optional<int> gpu_layers;
  int group = 0;                 // the first of the launches that are up together
  std::optional<int> continues;  // the launch whose server it has taken over, already loaded
  std::string cpu_fallback;      // the log's word that it found no GPU to use
  std::optional<FlagFix> flag_fix;
  std::optional<int> layers;
  std::optional<double> model_mib;
  std::vector<DeviceShare> devices;
  // Not stored, but gathered from other records:
  Purpose begun_as = Purpose::arm;  // its purpose, also once it is abandoned
  bool is_interleaved = false;
  std::optional<LaunchEnd> end;
  double work_s = 0;      // the sum of their `cost_s`
  bool is_timed = false;  // one of them has a `workload`

  Offload offload() const { return {gpu_layers, layers, model_mib, devices}; }
  // Whether the server let us down, as against our stopping it.
  bool failed() const { return end && end->ending != Ending::stopped && !was_broken_off(); }
  bool was_broken_off() const {
    return end && (end->ending == Ending::interrupted || end->ending == Ending::out_of_time);
  }
};

// Written by `resume`. The work that was under way stays in the file, and counts no more.
struct Resumption {
  std::string created;
  int launches_kept = 0;
  int brackets_kept = 0;
  int next_launch = 0;       // the first after the gap
  bool keeps_cases = false;  // those that the dropped launches had finished
};

struct RunEnd {
  double at_s = 0;
  std::string cut_short_by;  // empty when the run went to its end
  double tool_cpu_s = 0;
  double tool_peak_memory_mb = 0;
  bool was_interrupted = false;  // as against cut short by an error
};

}  // namespace bracket
