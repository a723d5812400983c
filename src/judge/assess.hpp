#pragma once

#include <vector>

#include "harness/assessment.hpp"

namespace bracket {

// What is looked at in every run, whatever its checks. Each part adds what it sees of one model.

// Starting and staying alive.
void assess_launches(const Assessment& assessment);
// What the sides are: their code and their settings.
void assess_builds(const Assessment& assessment);
void assess_offload(const Assessment& assessment);
// The flaws that any exchange may have, before any retry. Those that one of the `cases` tells of are left
// out.
std::vector<CaseResult> compare_health(const RunView& view, const std::string& side,
                                       const std::vector<CaseResult>& cases);
// The same with their retries weighed, among all of the run's `suspects`; and the crashes.
void assess_health(const Assessment& assessment, const std::vector<CaseResult>& suspects);
void assess_crashes(const Assessment& assessment, const std::string& side);

// Timed replies that were left out, and clocks that disagree.
void assess_samples(const Assessment& assessment);
void assess_cells(const Assessment& assessment);

// What a limit on the time has left undone.
void assess_time(const Assessment& assessment);

// Whether the run was stopped, or has broken off a launch with this model for lack of time.
bool was_cut_short(const Run& run, const std::string& model);

// What else the machine was doing. Comes last, since it says more when something is inconclusive.
void assess_conditions(const Assessment& assessment);

// What can be said only once every model has been assessed.

// Lists what was asked for and not tested. A side cannot pass when that is all, or a check that the user
// named.
void find_untested(const CheckList& checks, const Run& run, Report& report, const Coverages& coverage);
// Where a side has refused a flag, our own command line with what would make it start.
void suggest_working_command(const Run& run, Report& report);

// A row for each model and candidate.
void summarize_models(const Run& run, Report& report);
// A finding where the winner depends on the model.
void note_flips(const Run& run, Report& report);

// Gives the side its verdict.
void settle(SideResult& result, const Report& report, const std::string& baseline);

// What to give --accept, for every case that blocks.
std::string accept_value(const Report& report);

// Picks a sweep's best sides, or adds the reason why it has none.
void conclude_sweep(const Run& run, Report& report);

inline std::string how_not_to_interleave(const Plan& plan) {
  return plan.interleave ? "run without --interleave" : "add --no-interleave";
}

}  // namespace bracket
