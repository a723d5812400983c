#pragma once

#include <cmath>
#include <functional>
#include <map>

#include "flows/bisect/fault.hpp"

namespace bracket {

struct BuildPair {
  std::string old_build;
  std::string new_build;
  bool confirms = false;  // a suspect meets its parent, and no earlier run counts for that

  auto operator<=>(const BuildPair&) const = default;
};

// Gives run `number` of the pair, counting from 0.
using Observe = std::function<PairResult(const BuildPair& pair, int number)>;

// Of a run that measures speed.
int brackets_in_run(int number);

// How much of the fault a build has that another has not. For speed it is in log rate. For a case it is 0 or
// 1, and the error is 0 once that is sure.
struct Level {
  double loss = 0;
  double error = HUGE_VAL;
};

// What all runs so far say of each pair.
class Levels {
 public:
  Levels(Fault fault, Observe observe) : m_fault(std::move(fault)), m_observe(std::move(observe)) {}

  // Whether the fault shows between the two ends, which it runs until it knows. `margin` is in log rate.
  bool reproduces(const BuildPair& ends, double margin);

  // Whether that is why they do not.
  bool good_end_fails() const { return m_good_fails; }

  // It makes the pair's first run, if there is none.
  Level of(const BuildPair& pair);
  // Why the pair has no level at all, if so.
  std::optional<PairResult> obstacle(const BuildPair& pair) const;
  int runs(const BuildPair& pair) const { return static_cast<int>(pair_results(pair).size()); }
  const std::vector<PairResult>& pair_results(const BuildPair& pair) const;

  // False, with no run made, when the pair has had its share.
  bool measure_more(const BuildPair& pair);
  // For a result that other runs contradict.
  void insist(const BuildPair& pair);

 private:
  void run(const BuildPair& pair);
  int count(const BuildPair& pair, Seen seen) const;
  bool reproduces_case(const BuildPair& ends);
  Level case_level(const BuildPair& pair) const;
  Level speed_level(const BuildPair& pair) const;
  double usual_variance() const;

  Fault m_fault;
  Observe m_observe;
  std::map<BuildPair, std::vector<PairResult>> m_results;
  int m_passes_needed = 1;
  bool m_good_fails = false;
};

}  // namespace bracket
