#include "report/analyze.hpp"

#include "judge/judge_run.hpp"
#include "report/first_screen.hpp"
#include "report/sentences.hpp"

namespace bracket {

Report analyze(const CheckList& checks, const Run& run) {
  Report report = judge_run(checks, run);
  add_sentences(run.plan(), report);
  name_sides(run.plan(), report);
  for (SideResult& it : report.sides) {
    if (it.verdict && !report.ranks) it.card = card_of(checks, report, it);
  }
  add_configs(run, report);
  report.how_to_switch = how_to_switch(run, report);
  report.advice = advice_for(report, report.verdict);
  report.headline = headline_of(checks, report);
  return with_sections(checks, std::move(report));
}

std::string news_so_far(const CheckList& checks, const Run& run) {
  const Report report = analyze(checks, run);
  if (report.verdict == Verdict::regression)
    return fmt::format("{}: {}", report.advice.text, report.headline);
  const SideResult& side = report.worst_side();
  if (side.card.row(Question::works).answer != CardAnswer::yes || report.is_roster()) return "";
  // One bracket shows nothing of the noise between launches.
  const Cell* doubtful = most_doubtful_cell(report, side.side);
  if (doubtful == nullptr || doubtful->brackets < 2 || doubtful->is_too_vague() ||
      doubtful->worst_loss_pct() <= 0)
    return side.name + " works";
  return fmt::format("{} works, and may be up to {:.0f}% slower", side.name,
                     std::ceil(doubtful->worst_loss_pct()));
}

Report with_sections(const CheckList& checks, Report report) {
  for (const Check* check : checks.in_report_order()) {
    if (check->present == nullptr) continue;
    Section section = check->present(report);
    section.check = check->name;
    section.is_timed = check->timed.has_value();

    report.sections.push_back(std::move(section));
  }
  Section& offload = report.sections.emplace_back(Section{.check = "offload"});
  for (const auto& [model, side, own] : report.offloads) {
    offload.measure({model, side}, "gpu_layers", Unit::count, own.gpu_layers);
    for (const DeviceShare& it : own.devices)
      offload.measure({model, side, it.device}, "weights", Unit::mib, it.weights_mib);
  }
  put_first(report.sections, &Section::is_timed);
  return report;
}

}  // namespace bracket
