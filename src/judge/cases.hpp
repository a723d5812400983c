#pragma once

#include "harness/assessment.hpp"

namespace bracket {

// From the tries of a check to the cases of a report.

// By the check's own `compare`, or else by whether each case works.
Rulings rulings_of(const Check& check, const Comparison& comparison);

inline bool is_blocking(const Ruling& ruling) {
  return is_blocking(ruling.change) && !ruling.informational;
}

// What the first tries show of every judged side, before any retry is weighed.
std::vector<CaseResult> first_results(const Check& check, const RunView& view);

}  // namespace bracket
