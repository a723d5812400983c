#pragma once

#include "data/report.hpp"
#include "data/run.hpp"
#include "stats/repeats.hpp"

// What the retries of a case show. docs/verdicts.md explains the rule.
namespace bracket {

// A suspect is a case that only a candidate has failed, and that must fail again before it decides the run.
inline bool is_suspect(const CaseResult& result) {
  return result.blocks && result.change == Change::regressed && !result.is_counted;
}

Tries retries_of(const Run& run, const std::string& side, const std::string& model, const std::string& check,
                 const std::string& name);

// How a suspect is tried. One that never fails alone gets a try after its lead-in, and if it fails there, all
// further ones.
enum class Retry { none, alone, with_lead_in };

// The tries so far of one suspect.
struct RetryCounts {
  Retry way = Retry::alone;
  Repeats repeats;  // of the tries in that way
  int tries_alone = 0;
  double first_cost_s = 0;  // of new's first retry
  bool awaits_lead_in = false;
  bool old_went_down = false;
  bool new_went_down = false;

  Retry next(bool is_baseline, bool has_time) const;
};
RetryCounts count_retries(const Run& run, const CaseResult& suspect, const std::vector<CaseResult>& suspects);

// The crash that the case has caused on this side, or null.
const Crash* crash_in(const Run& run, const std::string& side, const CaseResult& result);

// Lets a suspect stand, clears it, or leaves it inconclusive. `suspects` are all that the run has.
CaseResult weigh_retries(const Run& run, CaseResult result, const std::vector<CaseResult>& suspects);

// A lead-in is the few cases that its server had run just before the suspect, in their order. A fault may
// need what one of them left behind in a slot or in the cache.
std::vector<CaseId> lead_in_of(const Run& run, const CaseResult& suspect);

}  // namespace bracket
