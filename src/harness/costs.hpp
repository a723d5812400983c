#pragma once

#include "harness/check.hpp"

namespace bracket {

// How long things take: as measured once arms have run, and before that as preflight suggests.

// The baseline's, for a side that has not had its preflight yet.
Pace pace_of(const Run& run, const std::string& side, const std::string& model);

// What it takes to start the side again. A first load reads the model from the disk, and later ones mostly
// do not.
double load_s(const Run& run, const std::string& side, const std::string& model);

// What the model's first preflight took, once it had loaded. 0 before that.
double preflight_time_s(const Run& run, const std::string& model);

// Whether it is one of the side's timed arms.
bool is_arm_of(const Launch& launch, const std::string& side, const std::string& model);

// The mean over the side's samples of a workload; nothing before it has any.
std::optional<double> sample_cost_s(const Run& run, const std::string& side, const std::string& model,
                                    const Workload& workload);

// All of an arm but its requests: launch, warm-up, stop and cooldown.
double arm_overhead_s(const Run& run, const std::string& side, const std::string& model);

// One arm of the bracket, less its cases.
double arm_cost_s(const CheckList& checks, const Run& run, const Bracket& bracket, const std::string& side);

// Where the time of some brackets goes.
struct Costs {
  int launches = 0;
  double overhead_s = 0;
  std::map<std::string, double> requests_s;  // by check: those that are timed,
  std::map<std::string, double> cases_s;     // and what each side does once
  double core_s = 0;                         // the part of those that no budget leaves out

  double all_requests_s() const;
  double all_cases_s() const;
  double total_s() const { return overhead_s + all_requests_s() + all_cases_s(); }
};

// Of `count` brackets like this one, beginning with it.
Costs costs_of(const CheckList& checks, const Run& run, Bracket bracket, int count = 1);

inline double bracket_cost_s(const CheckList& checks, const Run& run, const Bracket& bracket) {
  return costs_of(checks, run, bracket).total_s();
}

}  // namespace bracket
