#pragma once

#include "stats/statistics.hpp"

// When a failure has been tried again often enough, and what the tries show. The failure itself only picked
// the case, so it is not among them. docs/verdicts.md explains the rule.
namespace bracket {

struct Repeats {
  Tally on_old;
  Tally on_new;
  int suspects = 1;  // so many cases share the run's 1% chance of a false alarm
};

enum class Repeated { only_on_new, never, on_both, unclear };

// Without time, only the fewest tries that can show a certain fault are wanted.
bool wants_new_again(const Repeats& repeats, bool has_time);
bool wants_old_again(const Repeats& repeats, bool has_time);

Repeated outcome_of(const Repeats& repeats);

}  // namespace bracket
