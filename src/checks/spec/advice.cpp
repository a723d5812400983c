#include "base/units.hpp"
#include "checks/spec/spec.hpp"
#include "data/store/stored_as.hpp"
#include "harness/broken_case.hpp"
#include "llama/command_line/shown.hpp"

namespace bracket {
namespace {

bool is_one_setup(const Assessment& assessment) {
  const Side& baseline = assessment.side_named(assessment.baseline());
  return std::ranges::all_of(assessment.judged_sides(), [&](const std::string& label) {
    const Side& side = assessment.side_named(label);
    return !side.url && side.own_model == baseline.own_model &&
           differ_only_in_drafting(side.command, baseline.command);
  });
}

void name_the_choice(const Assessment& assessment, const DraftRequest& on_old) {
  const DraftRequest on_new =
      draft_request_of(assessment.run, assessment.judged_sides()[0], assessment.model);
  if (on_old.is_made == on_new.is_made || assessment.plan().models.size() > 1) return;
  const std::string& name = (on_new.is_made ? on_new : on_old).name;
  assessment.report.choice = {fmt::format("turn {} {}", name, on_new.is_made ? "on" : "off"),
                              fmt::format("leave {} {}", name, on_new.is_made ? "off" : "on")};
}

const Standing* best_drafter(const Assessment& assessment) {
  const Report& report = assessment.report;
  return find_or_null(report.ranking, [&](const Standing& it) {
    return it.model == assessment.model && it.rank && broken_case(report, it) == nullptr &&
           drafts(assessment.run, it.side, it.model);
  });
}

void recommend(const Assessment& assessment) {
  DraftAdvice advice{assessment.model};
  const Standing* best = best_drafter(assessment);
  std::vector<double> totals_pct;
  bool has_loss = false;
  for (const Cell& cell : assessment.report.cells) {
    if (best == nullptr || cell.model != best->model || cell.side != best->side ||
        cell.workload.check != k_spec || cell.metric != Metric::decode || !cell.delta_pct)
      continue;
    advice.task_gains_pct.emplace_back(cell.workload.name, *cell.delta_pct);
    if (!cell.workload.is_total()) continue;
    totals_pct.push_back(*cell.delta_pct);
    advice.is_proven |= cell.verdict == CellVerdict::faster;
    has_loss |= cell.verdict == CellVerdict::slower;
  }
  if (best != nullptr) {
    advice.side = best->side;
    advice.gain_pct = mean(totals_pct);
    advice.is_proven &= !has_loss;
    advice.loops = mostly_loops(assessment.run, best->side, best->model);
    if (advice.gain_pct > assessment.plan().margin_pct)
      advice.flags =
          join(mapped(drafting_flags(masked(assessment.side_named(best->side).command)), shell_quote), " ");
  }
  assessment.report.add_row(std::move(advice));
}

std::string sentence_of(const DraftAdvice& advice) {
  if (advice.side.empty())
    return "leave drafting off: each drafter failed to run, drafted nothing or broke a case";
  const std::string tasks = join(
      mapped(advice.task_gains_pct, [](const auto& it) { return it.first + " " + signed_pct(it.second); }),
      ", ");
  if (advice.flags.empty())
    return fmt::format("leave drafting off: even the best drafter, {}, shows no gain. Decode by task: {}",
                       advice.side, tasks);
  return fmt::format(
      "{} decodes {:.0f}% faster than no drafting{}{}. By task: {}. {}", advice.side, advice.gain_pct,
      advice.is_proven ? "" : ", which is not proven and may be noise",
      advice.loops ? ", on text that loops, which flatters it" : "", tasks,
      advice.is_proven ? "Add these flags to your server" : "A larger --budget can tell. Its flags are");
}

}  // namespace

void advise_on_drafting(const Assessment& assessment) {
  if (!assessment.compares() || !is_one_setup(assessment)) return;
  const DraftRequest on_old = draft_request_of(assessment.run, assessment.baseline(), assessment.model);
  const auto sides = assessment.judged_sides();
  const bool is_ranked = has(mapped(assessment.report.ranking, &Standing::side), assessment.baseline());
  const bool all_draft = std::ranges::all_of(
      sides, [&](const auto& it) { return draft_request_of(assessment.run, it, assessment.model).is_made; });
  if (!assessment.plan().ranks && sides.size() == 1) name_the_choice(assessment, on_old);
  if (assessment.plan().ranks && is_ranked && all_draft && !on_old.is_made) recommend(assessment);
}

void present_advice(Section& section, const Report& report) {
  std::vector<Json> rows;
  for (const DraftAdvice& advice : report.rows<DraftAdvice>()) {
    const auto tasks = mapped(advice.task_gains_pct, [](const auto& it) {
      return Json{{"workload", it.first}, {"delta_pct", it.second}};
    });
    rows.push_back({{"model", advice.model},
                    {"side", advice.side.empty() ? Json() : Json(advice.side)},
                    {"flags", advice.flags},
                    {"proven", advice.is_proven},
                    {"tasks", tasks}});
    section.advice.push_back({{"drafting"},
                              report.about(advice.model) + sentence_of(advice),
                              advice.flags.empty() ? Strings() : Strings{advice.flags}});
  }
  if (!rows.empty()) section.fields.push_back(json_field("drafting_advice", rows, "cases"));
}

}  // namespace bracket
