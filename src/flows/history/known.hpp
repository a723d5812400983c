#pragma once

#include "data/run_summary.hpp"
#include "harness/check.hpp"

// Which of a run's problems the runs before it had too, so that a nightly mail can be short.
namespace bracket {

struct KnownProblem {
  std::string text;
  std::string since;  // the day of the first run in a row that had it
};

struct Novelty {
  Strings fresh;  // new, or worse than they were
  std::vector<KnownProblem> known;
  Strings gone;
  std::string since;  // the earliest of the known ones
};

// `earlier` gives the runs before it, the newest first, and then nothing.
Novelty novelty_of(const RunSummary& run, const std::function<std::optional<RunSummary>()>& earlier);

// Against the runs beside its folder. Nothing when no problem is known, or the run cannot be read.
std::optional<Novelty> find_known(const CheckList& checks, const Report& report);

// For a run that has stood in for a skipped one, so that it counts as last night's.
void note_told_again(const Report& report);

// "known since 2027-01-01, and nothing is new", and the worst problem.
std::string known_reason(const Novelty& novelty);

// A few lines in place of the report.
Page lay_out(const Report& report, const Novelty& novelty);

}  // namespace bracket
