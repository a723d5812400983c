#pragma once

#include <optional>

#include "harness/check.hpp"

// What to measure on a model: at first, and when what the run has seen calls for something else.
namespace bracket {

// Those that have not failed. One may still be waiting for its preflight.
Strings working_candidates(const Run& run, const std::string& model);

// `sharing` is the number of models that divide what is left of the budget.
Schedule first_schedule(const CheckList& checks, const Run& run, const std::string& model,
                        std::size_t sharing);

// Whether the candidate has less context than the baseline's cases have counted on, so that they must be done
// again.
bool lacks_context_for_cases(const CheckList& checks, const Run& run, const std::string& model);

// The first schedule was made for the baseline alone. This replaces it if the candidate, which has just had
// its preflight, has another context, drafts unasked, or is far slower.
std::optional<Schedule> refitted_schedule(const CheckList& checks, const Run& run, const std::string& model);

// For the rest of the run, if the brackets so far show that more of them will not decide, and two servers fit
// the machine. `open` are the cells that are still to be measured.
std::optional<Schedule> interleaved_schedule(const CheckList& checks, const Run& run, const Bracket& next,
                                             const std::vector<Cell>& open, double time_left_s);

// Back to brackets, if the two servers have turned out not to fit after all.
std::optional<Schedule> schedule_after_crowding(const Run& run, const std::string& model);

}  // namespace bracket
