#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "checks/load/results.hpp"
#include "checks/spec/draft_totals.hpp"
#include "model/records.hpp"
#include "stats/decision.hpp"

// The result of a run, in the shape of `-o json`. Percentages are new against old.
namespace bracket {

// In the run folder of a sweep.
constexpr const char* k_best_probe = "best.yaml";

// In rising precedence.
enum class Verdict { pass, inconclusive, error, regression };
constexpr auto names(Verdict /*tag*/) {
  return name_list("pass", "inconclusive", "error", "regression");
}

constexpr int exit_code(Verdict verdict) {
  return verdict == Verdict::pass           ? 0
         : verdict == Verdict::regression   ? 1
         : verdict == Verdict::inconclusive ? 3
                                            : 4;
}

enum class Metric { prefill, decode, ttft, request, throughput, latency, tpot, latency_p90 };
constexpr auto names(Metric /*tag*/) {
  return name_list("prefill", "decode", "ttft", "request", "throughput", "latency", "tpot", "latency_p90");
}

// In log rate, so that higher is better in every cell.
struct Gain {
  double estimate = 0;
  double half_width = 0;
  double alarm_width = 0;
};

struct Cell {
  std::string model;
  std::string side;
  Workload workload;
  Metric metric = Metric::prefill;
  std::string unit;
  bool higher_is_better = true;
  bool gated = false;
  std::optional<double> old_value;
  std::optional<double> new_value;
  std::optional<double> delta_pct;
  std::optional<std::vector<double>> interval_pct;  // low, high
  std::optional<double> drift_pct;
  std::optional<bool> within_drift;
  std::optional<CellVerdict> verdict;  // none when only one side was run
  bool settled = false;
  int brackets = 0;
  std::vector<double> old_arms;
  std::vector<double> new_arms;
  std::map<int, double> set_aside;  // by launch, how far off each lay, in percent
  Stalls stalls;
  bool unsteady = false;
  int leans = 0;  // -1 or 1 when the interval shows a change that the stricter run-wide level does not
  std::optional<double> detectable_pct;
  std::optional<double> brackets_needed;
  std::optional<double> noise_ratio;  // request noise over launch noise
  std::optional<Gain> gain;

  // A single task does not hold up a pass, but when it is `slower` that is a regression.
  bool can_regress() const { return gated || (workload.is_task() && !workload.is_total() && verdict); }
  bool is_measured() const { return new_value && (old_value || !verdict); }
};

struct Acceptance {
  std::string model;
  std::string side;
  Workload workload;
  DraftTotals totals;
};

struct CacheResult {
  std::string model;
  std::string side;
  std::vector<CacheTurn> turns;  // from the second on
};

// The worst that any launch of the side showed, but for the time, which is the median.
struct MemoryResult {
  std::string model;
  std::string side;
  std::optional<double> ready_s;
  std::optional<double> peak_ram_mib;
  std::optional<double> vram_mib;
  int growth_prompts = 0;
  std::optional<double> ram_growth_mib;
  std::optional<double> vram_growth_mib;
};

// Where one side stands in one cell.
struct Place {
  Workload workload;
  Metric metric = Metric::prefill;
  double value = 0;
  double delta_pct = 0;
  int rank = 0;       // 1 and the number of sides that are clearly better
  bool tied = false;  // some other side cannot be told from it
};

// Where one side stands with one model.
struct Standing {
  std::string model;
  std::string side;
  std::optional<int> rank;
  std::vector<std::string> tied_with;
  std::vector<Place> places;
  std::string reason;      // why it has no rank
  bool is_beaten = false;  // by some side, clearly
};

// One model on one candidate, or on the only side.
struct ModelResult {
  std::string model;
  std::string side;
  Verdict verdict = Verdict::pass;
  std::string reason;
  std::optional<std::string> winner;  // the faster of it and the baseline; none when that cannot be told
};

enum class Change { regressed, fixed, both_pass, both_fail, changed, inconclusive, not_testable, pass, fail };
constexpr auto names(Change /*tag*/) {
  return name_list("regressed", "fixed", "both_pass", "both_fail", "changed", "inconclusive", "not_testable",
                   "pass", "fail");
}

struct CaseFailure {
  std::string side;
  Outcome kind = Outcome::pass;
  Variant variant = Variant::unstreamed;
  std::string place;
  std::string expected;
  std::string received;
  std::string request;  // full paths
  std::string reply;
  std::string server;
  std::string curl;
};

struct CaseResult {
  std::string model;
  std::string side;
  std::string check;
  std::string name;
  Change change = Change::both_pass;
  std::string detail;
  std::string summary;  // the detail without what was expected and received
  bool blocks = false;  // it stands in the way of a pass
  std::optional<CaseFailure> failure;
  bool is_notable = false;  // a mere change, but one for the first screen
  bool accepted = false;    // it would block, but the user knows of it
};

struct SideResult {
  std::string side;
  std::optional<Verdict> verdict;  // none for the baseline
  std::string reason;
  std::string command;
  bool has_caveat = false;  // it passes, but the reason names something that the verdict does not weigh
  std::optional<Build> build;
};

struct ArmResult {
  std::string side;
  std::string model;
  int launch = 0;
  int bracket = 0;
  std::optional<Ending> ending;
  std::string log;
  std::optional<int> gpu_layers;
  std::optional<Conditions> conditions;
  double started_s = 0;
  double ended_s = 0;
  int resumes = 0;  // how often the run had been resumed
};

struct TracePoint {
  double at_s = 0;
  double value = 0;
  int launch = 0;
};

// The valid requests of one cell over time, on every side.
struct Trace {
  std::string model;
  Workload workload;
  Metric metric = Metric::prefill;
  std::vector<TracePoint> points;
  std::size_t requests = 0;      // more than the points, when those are only a sample
  std::vector<double> old_arms;  // their levels
};

struct Report {
  int format = k_format;
  Verdict verdict = Verdict::error;
  std::string reason;
  bool compares = true;
  bool interleaved = false;
  bool ranks = false;
  bool was_skipped = false;  // it is an earlier run's, given in place of a new one
  bool is_log = false;       // it sums up a plain server log, not a run
  double margin_pct = 0;
  std::uint64_t seed = 0;
  std::string created;
  std::string version;  // of the tool that measured
  double seconds = 0;
  std::string folder;
  Host host;
  std::vector<SideResult> sides;
  std::vector<ArmResult> arms;
  std::vector<Cell> cells;
  std::vector<Trace> traces;
  std::vector<Acceptance> acceptance;
  std::vector<LoadResult> load;
  std::vector<Saturation> saturation;
  std::vector<CacheResult> cache;
  std::vector<MemoryResult> memory;
  std::vector<CaseResult> cases;
  std::vector<Finding> findings;
  std::vector<ModelResult> models;
  std::vector<Standing> ranking;  // by model, the best first
  std::vector<std::string> best;  // the sides of k_best_probe
};

}  // namespace bracket
