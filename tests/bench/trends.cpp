// How often `history` finds a step or a creep in simulated nights, and how often it is wrong. Prints
// Markdown.

#include <algorithm>

#include "stats/trends.hpp"
#include "support/nights.hpp"

namespace {

using namespace bracket;

constexpr int k_rows = 2000;

struct Case {
  const char* name;
  int nights;
  double step;
  double creep;  // over all nights
};

void print_row(const Case& it) {
  const auto middle = static_cast<std::size_t>(it.nights / 2);
  int steps = 0;
  int creeps = 0;
  int dated = 0;
  int sure_and_wrong = 0;
  for (int seed = 0; seed < k_rows; ++seed) {
    const auto trends = find_trends(
        test::noisy_nights(
            static_cast<std::uint64_t>(seed), it.nights, 0.01,
            [&](int night) { return (2 * night >= it.nights ? it.step : 0) + it.creep * night / it.nights; }),
        0.02);
    const auto any = [&](auto test) { return std::ranges::any_of(trends, test) ? 1 : 0; };
    steps += any([](const Trend& trend) { return trend.kind == ShiftKind::step; });
    creeps += any([](const Trend& trend) { return trend.kind == ShiftKind::creep; });
    const auto is_dated = [&](const Trend& trend) {
      return it.step != 0 && trend.kind == ShiftKind::step && trend.earliest <= middle &&
             middle <= trend.latest;
    };
    dated += any(is_dated);
    sure_and_wrong += any([&](const Trend& trend) {
      if (trend.kind == ShiftKind::lately || (trend.is_ambiguous && it.step + it.creep != 0)) return false;
      return trend.kind == ShiftKind::step ? !is_dated(trend) : it.creep == 0;
    });
  }
  const auto share = [](int count) { return 100.0 * count / k_rows; };
  fmt::print("| {} | {} | {:.1f}% | {:.1f}% | {:.1f}% | {:.1f}% |\n", it.name, it.nights, share(steps),
             share(dated), share(creeps), share(sure_and_wrong));
}

}  // namespace

int main() {
  fmt::print(
      "| Truth | Nights | A step is told | on the right nights | A creep is told | Something false, with no "
      "doubt given |\n|---|--:|--:|--:|--:|--:|\n");
  for (const Case& it : {Case{"No change", 10, 0, 0},
                         {"No change", 30, 0, 0},
                         {"No change", 365, 0, 0},
                         {"A 10% step", 14, -0.1, 0},
                         {"A 5% step", 30, -0.05, 0},
                         {"A 3% step", 60, -0.03, 0},
                         {"0.2% a night", 30, 0, -0.06},
                         {"0.05% a night", 90, 0, -0.045}})
    print_row(it);
}
