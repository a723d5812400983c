#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "checks/load/records.hpp"
#include "model/case_records.hpp"
#include "model/plan.hpp"
#include "model/workload.hpp"
#include "util/names.hpp"

// What a run folder holds; docs/run-folder.md describes the files. Times ending in _s count from the start
// of the run, unless they are durations.
namespace bracket {

constexpr int k_format = 1;

struct Host {
  std::string name;
  std::string system;
  std::string cpu;
  int cores = 0;
  double memory_mib = 0;
  std::vector<std::string> gpus;
};

// "AMD EPYC, 2 cores, 24 GiB", and the GPUs.
std::string hardware_name(const Host& host);

struct BuildFile {
  std::string path;
  std::string sha256;
};

struct Build {
  std::string id;  // empty when the code cannot be seen, as behind a URL
  std::vector<BuildFile> files;
  std::string version;  // as the server states it, which identifies nothing
  std::string cpu_features;
};

// A rough cost model from preflight, for planning and time limits only.
struct Pace {
  double launch_s = 0;
  double prefill_s = 0;  // for the first token of a prompt
  double decode_s = 0;   // for one token, in an empty context
  double slowing = 0;    // the share by which each token in the context slows both

  double prefill(double tokens, double depth = 0) const {
    return prefill_s * tokens * (1 + slowing * (depth + tokens / 2));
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
};

// A file that the run depends on, and what it held.
struct FileStamp {
  std::string path;
  std::string content;

  bool operator==(const FileStamp&) const = default;
};

// What it takes, beside the plan, to tell whether another run is the same one, or to take this one up again.
struct StartState {
  std::string directory;  // empty in a run from before version 0.2, which has no origin
  Environment variables;  // the inherited ones that bear on a server
  std::string plan_key;
  std::vector<FileStamp> files;
  std::string before;
  std::string after;
  std::string lock;         // empty for the machine's, or "none"
  std::string prunable_as;  // the name that it was given by a run with --keep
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

struct Batch {
  Workload workload;
  int repetitions = 0;
};

// What will be measured on one model, once preflight has shown its context and pace.
struct Schedule {
  std::string model;
  std::vector<Batch> batches;      // speed, load, tasks
  std::vector<Workload> too_long;  // asked for, but over every side's context
  std::vector<std::string> notes;
  double first_bracket_s = 0;  // estimates
  double next_bracket_s = 0;
};

// In a roster every model's tool calls and other cases are tried before any is timed, in a bracket of this
// number.
constexpr int k_cases_bracket = 0;

// Written as a bracket begins. With interleaving it is one round, in which the baseline meets each candidate.
struct Bracket {
  std::string model;
  int number = 0;  // from 1
  std::vector<std::string> candidates;
  std::vector<Batch> batches;
  bool follows_gap = false;  // the arm before it ran before a resume, so it opens with an old arm of its own
};

// The state of the machine during one launch.
struct Conditions {
  std::optional<double> other_cores;  // kept busy by processes that are not ours
  std::optional<double> steal_pct;
  std::string governor;
  double major_faults = 0;
  double swapped_mib = 0;
  std::optional<double> gpu_temperature_c;
  std::optional<double> gpu_clock_mhz;
  std::optional<double> gpu_memory_mib;
  std::vector<std::string> other_gpu_processes;
  std::optional<double> peak_ram_mib;  // the server's, with the pages of the model that it has mapped
};

enum class Ending { stopped, failed_to_start, failed_request, died, hung, crowded_out, interrupted };
constexpr auto names(Ending /*tag*/) {
  return name_list("stopped", "failed_to_start", "failed_request", "died", "hung", "crowded_out",
                   "interrupted");
}

struct LaunchEnd {
  int launch = 0;
  Ending ending = Ending::stopped;
  std::string detail;
  double at_s = 0;
  Conditions conditions;
};

// `derive` and `replay` serve the parser check. A `restart` carries on the work of a launch that a case
// brought down. A launch of unfinished work becomes `abandoned` once the run is resumed.
enum class Purpose { preflight, arm, derive, replay, restart, abandoned };
constexpr auto names(Purpose /*tag*/) {
  return name_list("preflight", "arm", "derive", "replay", "restart", "abandoned");
}
constexpr bool is_scripted(Purpose purpose) {
  return purpose == Purpose::derive || purpose == Purpose::replay;
}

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
  std::optional<LaunchEnd> end;  // stored as a record of its own

  // Whether the server let us down, as against our stopping it.
  bool failed() const { return end && end->ending != Ending::stopped && end->ending != Ending::interrupted; }
};

enum class Validity {
  valid,
  cached,
  truncated,
  cut_short,
  depth_missed,
  unusable,
  incomplete,
  failed,
  remembered
};
constexpr auto names(Validity /*tag*/) {
  return name_list("valid", "cached", "truncated", "cut_short", "depth_missed", "unusable", "incomplete",
                   "failed", "remembered");
}

struct DraftCounts {
  int drafted = 0;
  int accepted = 0;

  bool operator==(const DraftCounts&) const = default;
};

// What the spec check adds to a sample.
struct Drafting {
  std::string text;  // the reply, with its reasoning
  bool loops = false;
  bool forced = false;                // the user's own settings keep it from ending
  std::optional<DraftCounts> logged;  // none when the log does not say, for the reason below
  std::string log_problem;
  std::vector<double> by_position;  // the share of steps that accepted a draft this far
  double longest_gap_ms = 0;
};

// One timed request.
struct Sample {
  int launch = 0;
  int bracket = 0;
  Workload workload;
  int repetition = 0;
  std::string prompt_id;
  std::uint64_t log_offset = 0;
  Validity validity = Validity::valid;
  std::string detail;
  double at_s = 0;
  double cost_s = 0;  // with sizing the prompt and filling the depth
  int sent_tokens = 0;
  // By the server:
  int prompt_tokens = 0;
  int prompt_n = 0;
  double prompt_ms = 0;
  int predicted_n = 0;
  double predicted_ms = 0;
  int drafted = 0;
  int accepted = 0;
  // By our clock, since the request began:
  std::optional<double> first_token_ms;
  double last_token_ms = 0;
  double total_ms = 0;
  std::optional<Drafting> drafting;
  std::vector<int>
      recalled;  // 1 or 0 for the codes planted at the start, the middle and the end, if any were

  // From the reply, or else from the log.
  DraftCounts drafts() const {
    return drafted == 0 && drafting && drafting->logged ? *drafting->logged : DraftCounts{drafted, accepted};
  }
  // After the first token, each step of the main model yields one token and the drafts that it accepts.
  int steps() const { return std::max(predicted_n - 1 - drafts().accepted, 1); }
};

// A side's reply at temperature 0 to a prompt that is the same for all.
struct GreedyText {
  int launch = 0;
  std::vector<int> tokens;
};

enum class Severity { error, warning, info };
constexpr auto names(Severity /*tag*/) {
  return name_list("error", "warning", "info");
}

struct Finding {
  Severity severity = Severity::info;
  std::string code;
  std::string message;
};

// The finding that turns a pass into an error, since the user's own server may be down.
constexpr const char* k_after_failed = "after_failed";

// The one that makes any verdict an error.
constexpr const char* k_model_changed = "model_changed";

// Written by `resume`. The work that was under way stays in the file, and counts no more.
struct Resumption {
  std::string created;
  int launches_kept = 0;
  int brackets_kept = 0;
  int next_launch = 0;  // the first after the gap
};

struct RunEnd {
  double at_s = 0;
  std::string cut_short_by;  // empty when the run went to its end
  double tool_cpu_s = 0;
  double tool_peak_memory_mb = 0;
};

using Record =
    std::variant<Schedule, Bracket, Launch, LaunchEnd, Sample, Trial, Derivation, Finding, RunEnd, GreedyText,
                 Observation, CacheTurn, Growth, LoadPass, LoadRequest, LoadPassEnd, Resumption>;

}  // namespace bracket
