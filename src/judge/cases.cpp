#include "judge/cases.hpp"

#include "judge/retries.hpp"

namespace bracket {
namespace {

CaseResult result_of(const Check& check, const Comparison& comparison, Ruling ruling) {
  return {.model = comparison.model,
          .side = comparison.side,
          .check = check.name,
          .name = std::move(ruling.name),
          .change = ruling.change,
          .detail = ruling.detail + ruling.particulars,
          .summary = ruling.detail,
          .blocks = is_blocking(ruling),
          .failure = std::move(ruling.failure),
          .is_notable = ruling.is_notable,
          .is_listed = ruling.is_listed,
          .is_tool_call = ruling.is_tool_call,
          .harm = ruling.harm,
          .is_counted = ruling.is_counted,
          .source = std::move(ruling.source),
          .first_on_old = ruling.on_old,
          .first_on_new = ruling.on_new,
          .size = ruling.size,
          .is_optional = ruling.is_optional,
          .headline = std::move(ruling.headline),
          .caveat = std::move(ruling.caveat),
          .cause = std::move(ruling.cause),
          .count = ruling.count,
          .trigger = std::move(ruling.trigger)};
}

// A case that has brought down only the candidate has regressed, whatever its check makes of the replies.
void blame_for_crash(const RunView& view, CaseResult& result) {
  const Crash* crash = crash_in(view.run, result.side, result);
  if (crash == nullptr) return;
  result.harm = Harm::server;
  result.cause = crash->hung ? "the server hangs" : "the server crashes";
  const bool is_told = result.blocks && result.change != Change::inconclusive;
  if (is_told || (view.compares() && crash_in(view.run, view.baseline(), result) != nullptr)) return;
  result.change = view.compares() ? Change::regressed : Change::fail;
  result.blocks = true;
  result.summary = result.detail = "the server " + crash->detail;
  result.headline = fmt::format("{} case {} brings the server down: it {}", result.check, result.name,
                                shorten(crash->detail, 200));
}

}  // namespace

Rulings rulings_of(const Check& check, const Comparison& comparison) {
  return check.compare != nullptr ? check.compare(comparison) : each_case(comparison, works_or_fails);
}

std::vector<CaseResult> first_results(const Check& check, const RunView& view) {
  std::vector<CaseResult> results;
  for (const auto& side : check.has_cases() ? view.plan().judged_sides() : Strings()) {
    const Comparison comparison = comparison_of(view, check.name, side);
    for (Ruling& ruling : rulings_of(check, comparison)) {
      CaseResult result = result_of(check, comparison, std::move(ruling));
      if (!is_reported(view.check_plan().cases, result)) continue;
      blame_for_crash(view, result);
      accept_if_named(view.plan(), result);
      results.push_back(std::move(result));
    }
  }
  return results;
}

}  // namespace bracket
