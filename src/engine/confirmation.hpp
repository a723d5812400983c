#pragma once

#include "engine/scheduler.hpp"

// The launches that follow from a failure: those that try it again, and those that look for its cure.
namespace bracket {

// For what the last launch has brought to light, so that a regression is known as soon as it can be.
std::optional<LaunchStep> next_early_confirmation(const CheckList& checks, const Run& run);

// For every suspect that is not settled, once all else is done.
std::optional<LaunchStep> next_confirmation(const CheckList& checks, const Run& run);

// The candidate gets all the baseline's defaults back. If that cures any regression, they are halved
// until one is left that cures the worst of those.
std::optional<LaunchStep> next_cure(const CheckList& checks, const Run& run);

// Of those that are `open` at first, the ones to try after these tries. None when the search is over.
std::vector<Strings> flags_to_try(std::vector<Strings> open, const std::vector<const Cure*>& tried);

// The regressions that a change of flags can be tried on, the worst first: those that failed at every retry,
// and that all the flags together have not failed to cure.
std::vector<CaseResult> curable_regressions(const CheckList& checks, const Run& run, const std::string& model,
                                            bool is_on_stand_in);

}  // namespace bracket
