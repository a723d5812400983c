#include "harness/calls/rulings.hpp"

#include <array>

#include "harness/evidence.hpp"

namespace bracket {
namespace {

// "Wrong value" alone would not tell the reader what broke.
std::string what_broke(const Try& failed) {
  const Problem& it = failed.problem;
  if (it.outcome != Outcome::wrong_value && it.outcome != Outcome::bad_envelope) return failure_kind(failed);
  return fmt::format("{}; in {}, expected {}, received {}", failure_kind(failed), it.place,
                     shorten(it.expected, 40), shorten(it.received, 40));
}

}  // namespace

std::string failure_kind(const Try& failed) {
  const Outcome outcome = failed.problem.outcome;
  std::string kind =
      replace_all(replace_all(replace_all(name_of(outcome), "_", " "), "json", "JSON"), "http", "HTTP");
  if (outcome == Outcome::crashed) kind = "the server died or hung";
  if (outcome == Outcome::vetoed) kind += " by the grammar";
  if (outcome == Outcome::reasoning_used_budget) kind = "reasoning used up the budget";
  return failed.variant == Variant::unstreamed
             ? kind
             : fmt::format("{} ({})", kind, replace_all(name_of(failed.variant), "_", " "));
}

Ruling with_failure(const Comparison& comparison, const CasePair& pair, Ruling ruling) {
  const Try* on_new = first_failed(pair.after);
  const Try* failed = on_new != nullptr ? on_new : first_failed(pair.before);
  if (failed == nullptr) return ruling;
  ruling.informational = failed->informational || (failed->is_optional && !comparison.compares());
  if (ruling.informational) {
    ruling.detail += " (informational)";
    if (has(std::array{Change::regressed, Change::fixed, Change::inconclusive}, ruling.change))
      ruling.change = Change::changed;
  }
  const Problem& problem = failed->problem;
  ruling.failure = failure_of(comparison.run, *failed, problem);
  ruling.particulars =
      fmt::format(". In {}, expected {}, received {}", problem.place, problem.expected, problem.received);
  const std::string what = fmt::format("{} case {}", failed->check, failed->name);
  ruling.headline =
      ruling.change == Change::inconclusive
          ? fmt::format("{} may have got worse ({})", what, ruling.detail)
          : fmt::format("{} {}: {}", what, ruling.change == Change::fail ? "fails" : "newly fails",
                        what_broke(*failed));
  return ruling;
}

Rulings as_tool_calls(Rulings rulings) {
  for (Ruling& it : rulings) {
    it.harm = Harm::tool_call;
    it.is_tool_call = true;
  }
  return rulings;
}

}  // namespace bracket
