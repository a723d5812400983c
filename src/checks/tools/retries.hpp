#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "model/report.hpp"
#include "model/run.hpp"

// A real model slips at random, so one failure proves nothing. Where the sides' first tries disagree, the
// case is repeated on both. docs/tool-calls.md explains the rule.
namespace bracket {

// The outcomes of the tools check on one model, as the run stood when this was made.
class ToolOutcomes {
 public:
  ToolOutcomes(const Run& run, const std::string& model);

  // Of those that were really sent, in order.
  const std::vector<Outcome>& of(const std::string& side, const std::string& name, Variant variant) const;
  bool has_tried(const std::string& side) const;
  // Whether no side has made any call yet, be it a wrong one.
  bool never_calls() const;

  // Without time, only the first few repeats are wanted.
  bool wants_repeat(const std::string& side, const std::string& name, Variant variant, bool has_time) const;

  // Whether a candidate has left the baseline with a case to try, or to repeat.
  bool needs_baseline() const;

  struct Ruling {
    Change change = Change::both_pass;
    bool may_be_worse = false;  // for an inconclusive one
  };
  Ruling rule(const std::string& candidate, const std::string& name, Variant variant) const;

 private:
  struct Disagreement;
  Disagreement disagreement(const std::string& candidate, const std::string& name, Variant variant) const;
  double level(const std::string& candidate) const;

  const Plan& m_plan;
  int m_first_tries;
  std::map<std::tuple<std::string, std::string, Variant>, std::vector<Outcome>> m_outcomes;
};

}  // namespace bracket
