#include "data/cell.hpp"

#include <cmath>

#include "base/units.hpp"

namespace bracket {

double Cell::worst_loss_pct() const {
  if (!interval_pct) return HUGE_VAL;
  return higher_is_better ? -interval_pct->front() : interval_pct->back();
}

std::string Cell::doubt() const {
  if (!interval_pct) return name() + " has no complete bracket";
  if (is_too_vague()) return "there is too little to tell of " + name();
  return fmt::format("a loss of up to {:.1f}% in {} is not ruled out", worst_loss_pct(), name());
}

std::string Cell::interval_text() const {
  if (!interval_pct) return "-";
  if (is_too_vague()) {
    const double nearer = interval_pct->front() > 0 ? interval_pct->front() : interval_pct->back();
    const bool shows_change = interval_pct->front() > 0 || interval_pct->back() < 0;
    return shows_change && verdict != CellVerdict::inconclusive ? "beyond " + signed_pct(nearer)
                                                                : "too little to tell";
  }
  return fmt::format("{} to {}", signed_pct(interval_pct->front()), signed_pct(interval_pct->back()));
}

std::string Cell::loss_text() const {
  return fmt::format("{:.1f}% {}", std::abs(*delta_pct), higher_is_better ? "slower" : "longer");
}

}  // namespace bracket
