#include "checks/cancel/cancel.hpp"
#include "data/store/stored_as.hpp"

namespace bracket {

BRACKET_FIELDS(HangUp, launch, name, untested, wait_s, allowed_s, next_flaw, cost_s)

namespace {

struct CancelRow {
  std::string model;
  std::string side;
  std::string name;
  bool freed = false;
  double wait_ms = 0;
};
BRACKET_FIELDS(CancelRow, model, side, (name, "case"), freed, wait_ms)

bool goes_well(const HangUp& it) {
  return it.is_freed() && it.next_flaw.empty();
}

CaseResult judge_hang_up(const Assessment& assessment, const std::string& side, const HangUp& before,
                         const HangUp& after) {
  CaseResult result = assessment.new_case(side, after.name);
  result.is_optional = !assessment.check_plan().given;
  result.detail = after.untested.empty() ? before.untested : after.untested;
  if (!result.detail.empty()) return result;
  result.change = assessment.change_of(goes_well(before), goes_well(after));
  // Two waits that lie close may fall on either side of the limit.
  const bool is_close = std::max(before.wait_s, after.wait_s) < 1.5 * std::min(before.wait_s, after.wait_s);
  if (assessment.compares() && before.is_freed() != after.is_freed() && is_close)
    result.change = assessment.change_of(before.next_flaw.empty(), after.next_flaw.empty());
  if (!before.is_freed() && before.next_flaw.empty() && !after.next_flaw.empty())
    result.change = assessment.change_of(true, false);
  result.harm = after.next_flaw.empty() ? Harm::long_wait : Harm::answer;
  result.detail =
      !after.next_flaw.empty() ? "after a client hangs up, " + after.next_flaw
      : after.is_freed()
          ? fmt::format("the slot is free {:.2f} s after its client hangs up", after.wait_s)
          : fmt::format("the slot is still busy {:.1f} s after its client hangs up", after.wait_s);
  if (assessment.compares() && after.next_flaw.empty())
    result.detail += fmt::format(" ({:.2f} s on {})", before.wait_s, assessment.baseline());
  return result;
}

void assess_cancel(const Assessment& assessment) {
  for (const auto& side : assessment.plan().sides) {
    for (const HangUp* it : assessment.records<HangUp>(side.label)) {
      if (it->untested.empty())
        assessment.report.add_row(
            CancelRow{assessment.model, side.label, it->name, it->is_freed(), 1000 * it->wait_s});
    }
  }
  const auto old_results = assessment.records<HangUp>(assessment.baseline());
  for (const auto& side : assessment.judged_sides()) {
    Strings reasons;
    bool has_tested = false;
    for (const HangUp* after : assessment.records<HangUp>(side)) {
      const auto* before =
          find_or_null(old_results, [&](const HangUp* it) { return it->name == after->name; });
      if (before == nullptr) continue;
      CaseResult result = judge_hang_up(assessment, side, **before, *after);
      has_tested |= result.change != Change::not_testable;
      reasons.push_back(result.detail);
      assessment.add(std::move(result));
    }
    if (!has_tested && !reasons.empty()) assessment.note_coverage(side, reasons[0]);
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
  return {
      .name = "cancel",
      .runs = ByDefault::when_comparing,
      .case_names = [](const CheckPlan& /*plan*/,
                       const Inputs& /*inputs*/) { return plain_cases(cancel_case_names()); },
      .stored = {.records = {record_named<HangUp>("hang_up")}},
      .cost_s = [](const Run& /*run*/, const std::string& /*model*/, const Pace& /*pace*/) { return 7.0; },
      .run = run_cancel,
      .assess = assess_cancel,
      .present = present_cancel};
}

}  // namespace bracket
