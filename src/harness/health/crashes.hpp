#pragma once

#include "harness/assessment.hpp"

namespace bracket {

// Whether this crash, with those of its kind that its check has brought about before, is enough to leave the
// rest of the check out. Each costs a load of the user's model.
bool has_crashed_enough(const Run& run, const Crash& crash);

// Tells of the crashes that no case of the report stands for, and of those that both sides have.
void assess_crashes(const Assessment& assessment, const std::string& side);

}  // namespace bracket
