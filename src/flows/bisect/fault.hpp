#pragma once

#include "harness/check.hpp"
#include "judge/worst.hpp"

// The faults that a search is for, and what a run shows of each.
namespace bracket {

// The part of the search's plan that shows one fault.
struct Focus {
  std::string model;  // empty for the whole plan
  Strings checks;
  CaseChoice cases;
  Strings workloads;  // as CHECK:NAME
  bool interleaves = false;
};

struct Fault {
  std::string check;
  std::string name;              // of the case, or of the workload
  std::optional<Metric> metric;  // for a loss of speed
  bool is_a_time = false;        // the metric is, so less is better
  std::string symptom;           // how the case fails, less what differs from one time to the next
  bool is_flaky = false;         // the case has also passed on the bad build
  bool is_over_limit = false;    // the case holds a build against a limit, and not against another build
  double size = 0;               // of a loss of speed, or of a case that comes in degrees
  Focus focus;

  // "decode at pp512+tg64", or "api case chat-usage".
  std::string title() const { return metric ? name_of(*metric) + " at " + name : check + " case " + name; }
};

// `no_server` is a build that does not compile or does not start, unless that is the fault.
BRACKET_NAMED_ENUM(Seen, speed, passes, fails, both_fail, unclear, other_fault, no_server);

// What one run of two builds says of the newer.
struct PairResult {
  Seen seen = Seen::unclear;
  std::string detail;
  double loss = 0;   // in log rate
  double error = 0;  // its standard error
  int brackets = 0;
};

struct Quarry {
  std::vector<Fault> faults;  // the worst first
  int left_out = 0;           // regressions of another candidate, or that the patterns do not name
  Plan plan;                  // two sides, and the models that showed a fault
};

// `worst`, and the other regressions of its side. `plan` is the run's, with any secrets.
Quarry quarry_of(const CheckList& checks, Plan plan, const Run& run, const Report& report,
                 const Regression& worst, const Strings& patterns);

// Whether one run can test both.
bool can_share_run(const Fault& one, const Fault& other);

// One model, and only what showed these faults.
Plan focused(const CheckList& checks, Plan plan, const std::vector<const Fault*>& faults);

// Why a run of two builds says nothing of the newer: the older failed, or the port or the memory was taken.
// Empty when all is well.
std::string mishap_in(const Run& run, const Report& report);

// `confirms` as in a BuildPair.
PairResult pair_result_of(const Fault& fault, const Run& run, const Report& report, bool confirms = false);

// The signal, or that it hung, and its last words if they name an error.
std::string manner_of_death(const ServerFailure& failure);

// The words that a message begins with, up to the first quotation or detail, and without figures or paths.
std::string gist_of(std::string_view message);

}  // namespace bracket
