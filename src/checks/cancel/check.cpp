#include "checks/cancel/cancel.hpp"
#include "data/store/stored_as.hpp"
#include "harness/assessment.hpp"

namespace bracket {

BRACKET_FIELDS(HangUp, wait_s, allowed_s)

namespace {

struct CancelRow {
  std::string model;
  std::string side;
  std::string name;
  bool freed = false;
  double wait_ms = 0;
};
BRACKET_FIELDS(CancelRow, model, side, (name, "case"), freed, wait_ms)

Rulings rule_hang_up(const Comparison& comparison, const CasePair& pair) {
  const auto& before = pair.before[0]->get<HangUp>();
  const auto& after = pair.after[0]->get<HangUp>();
  const bool old_answers = !pair.before[0]->has_failed();
  if (const Problem& flaw = pair.after[0]->problem)
    return {{comparison.change_of(old_answers, false), "after a client hangs up, " + flaw.received,
             Harm::answer}};
  // Two waits that lie close may fall on either side of the limit.
  const bool is_close = before.is_freed() != after.is_freed() &&
                        std::max(before.wait_s, after.wait_s) < 1.5 * std::min(before.wait_s, after.wait_s);
  std::string detail =
      after.is_freed()
          ? fmt::format("the slot is free {:.2f} s after its client hangs up", after.wait_s)
          : fmt::format("the slot is still busy {:.1f} s after its client hangs up", after.wait_s);
  if (comparison.compares()) detail += fmt::format(" ({:.2f} s on {})", before.wait_s, comparison.baseline());
  return {{comparison.change_of(old_answers && (is_close || before.is_freed()), is_close || after.is_freed()),
           detail, Harm::long_wait}};
}

Rulings compare_cancel(const Comparison& comparison) {
  Rulings rulings = each_case(comparison, rule_hang_up);
  for (Ruling& it : rulings) it.is_optional = !comparison.check_plan().given;
  return rulings;
}

void assess_cancel(const Assessment& assessment) {
  for (const auto& side : assessment.plan().sides) {
    for (const Try* it : assessment.tries(side.label, assessment.check)) {
      const auto& seen = it->get<HangUp>();
      if (it->was_tested())
        assessment.report.add_row(
            CancelRow{assessment.model, side.label, it->name, seen.is_freed(), 1000 * seen.wait_s});
    }
  }
  for (const auto& side : assessment.judged_sides()) {
    const Rulings rulings = compare_cancel(comparison_of(assessment, assessment.check, side));
    if (!rulings.empty() &&
        std::ranges::all_of(rulings, [](const Ruling& it) { return it.change == Change::not_testable; }))
      assessment.note_coverage(side, rulings[0].detail);
  }
}

Section present_cancel(const Report& report) {
  const auto& rows = report.rows<CancelRow>();
  Section section{.fields = {json_field("cancel", rows)}};
  Table table{.title = "The wait for a slot whose client has hung up",
              .columns = {{"model"}, {"side"}, {"case"}, {"ms", true}},
              .is_detail = true};
  for (const CancelRow& it : rows) {
    table.rows.push_back({{it.model}, {it.side}, {it.name}, {fmt::format("{:.0f}", it.wait_ms)}});
    section.measure({it.model, it.side, it.name}, "cancel_wait", Unit::ms, it.wait_ms);
  }
  if (!rows.empty()) section.tables.push_back(std::move(table));
  return section;
}

}  // namespace

Check cancel_check() {
  return {.name = "cancel",
          .runs = ByDefault::when_comparing,
          .subject = "cancelling",
          .stored = {values_of<HangUp>()},
          .cases = cancel_cases,
          .compare = compare_cancel,
          .assess = assess_cancel,
          .present = present_cancel};
}

}  // namespace bracket
