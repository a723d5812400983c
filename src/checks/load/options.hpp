#pragma once

#include "config/option_table.hpp"
#include "model/plan.hpp"

namespace bracket {

constexpr int k_most_streams = 10'000;
constexpr int k_most_rate = 5'000;

// Whether any setting is given that only the load check has.
bool asks_for_load(const Settings& settings);

// Throws InputError, naming the value and the fix.
LoadSettings make_load(const Settings& settings);

}  // namespace bracket
