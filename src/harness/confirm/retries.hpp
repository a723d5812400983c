#pragma once

#include "harness/assessment.hpp"
#include "stats/repeats.hpp"

// What the retries of a case show. docs/verdicts.md explains the rule.
namespace bracket {

// Whether the case must happen again before it decides the run.
inline bool is_suspect(const CaseResult& result) {
  return result.blocks && result.change == Change::regressed && !result.is_counted;
}

std::vector<const Retry*> retries_of(const Run& run, const std::string& side, const std::string& model,
                                     const std::string& check, const std::string& name);

// How a suspect is tried. One that never fails alone gets a try after its lead-in, and if it fails there, all
// further ones.
enum class Try { none, alone, with_lead_in };

// The tries so far of one suspect.
struct RetryCounts {
  Try way = Try::alone;
  Repeats repeats;  // of the tries in that way
  int tries_alone = 0;
  bool awaits_lead_in = false;
  bool old_went_down = false;
  bool new_went_down = false;

  Try next(bool is_baseline, bool has_time) const;
};
RetryCounts count_retries(const Run& run, const CaseResult& suspect, int suspects);

// A case that has brought down only the candidate has regressed, whatever its check makes of the replies.
void blame_for_crash(const Assessment& assessment, CaseResult& result, std::string& reason);

// Lets a suspect stand, clears it, or leaves it inconclusive.
void weigh_retries(const Assessment& assessment, CaseResult& result, std::string& reason);

}  // namespace bracket
