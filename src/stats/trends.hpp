#pragma once

#include <cstddef>
#include <vector>

#include "base/names.hpp"

// Steps and slopes in a row of noisy log values. docs/history.md explains the method.

namespace bracket {

// `lately` is the last run or two, which may yet prove to be either a step or a bad night.
BRACKET_NAMED_ENUM(ShiftKind, step, creep, lately);

constexpr std::size_t k_fewest_for_trends = 6;

struct Trend {
  ShiftKind kind = ShiftKind::step;
  double size = 0;
  // Places in the row.
  std::size_t began = 0;
  std::size_t earliest = 0;  // a step may as well have begun anywhere from here
  std::size_t latest = 0;    // to here
  std::size_t until = 0;
  bool is_ambiguous = false;  // a step and a creep fit about as well
};

// Those of at least `least`, in the order that they began.
std::vector<Trend> find_trends(const std::vector<double>& values, double least);

}  // namespace bracket
