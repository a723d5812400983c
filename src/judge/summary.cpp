#include "harness/broken_case.hpp"
#include "judge/assess.hpp"
#include "judge/ranking.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_best_kept = 4;

const Standing* find_standing(const Report& report, const std::string& model, const std::string& side) {
  return find_or_null(report.ranking,
                      [&](const Standing& it) { return it.model == model && it.side == side && it.rank; });
}

ModelResult model_result(const Run& run, const Report& report, const std::string& model,
                         const std::string& side) {
  const std::string& baseline = run.plan().baseline().label;
  const Reasons against = reasons_against(report.reasons, side, baseline, model);
  ModelResult result{model, side, verdict_of(against), against.empty() ? "" : against.front().text};
  for (const auto& failed : {baseline, side}) {
    if (const std::string reason = failure_reason(run, failed, model); !reason.empty())
      result.reason = fmt::format("{} {}{}", failed, reason,
                                  result.verdict == Verdict::pass
                                      ? fmt::format(". On {} it was only seen to start and answer", side)
                                      : "");
  }
  const Standing* old_standing = find_standing(report, model, baseline);
  const Standing* new_standing = find_standing(report, model, side);
  if (old_standing != nullptr && new_standing != nullptr && !has(new_standing->tied_with, baseline))
    result.winner = new_standing->rank < old_standing->rank ? side : baseline;
  return result;
}

void note_flip(Report& report, const std::string& side) {
  std::array<Strings, 2> won;
  for (const auto& result : report.models) {
    if (result.side == side && result.winner) won.at(result.winner == side ? 1 : 0).push_back(result.model);
  }
  if (won[0].empty() || won[1].empty()) return;
  report.findings.push_back(
      {Severity::warning, FindingCode::winner_flips,
       fmt::format("the winner depends on the model: {} is faster than {} with {}, and slower with {}", side,
                   report.sides[0].side, join(won[1], ", "), join(won[0], ", "))});
}

// Rank by rank, so that each model's winner is among them.
Strings best_sides(const Report& report) {
  auto standings = report.ranking;
  std::erase_if(standings,
                [&](const Standing& it) { return !it.rank || broken_case(report, it) != nullptr; });
  std::map<std::string, std::size_t> seen;
  Strings best = {report.sides[0].side};
  std::vector<std::pair<std::size_t, std::size_t>> order;
  order.reserve(standings.size());
  for (std::size_t i = 0; i < standings.size(); ++i) order.emplace_back(seen[standings[i].model]++, i);
  std::ranges::sort(order);
  for (const auto& [place, index] : order) {
    const Standing& it = standings[index];
    const Standing* baseline = find_standing(report, it.model, best[0]);
    const bool is_loser = baseline != nullptr && baseline->rank < it.rank && !has(it.tied_with, best[0]);
    if (place == 0 || (best.size() <= k_best_kept && !is_loser)) add_once(best, it.side);
  }
  return best.size() > 1 ? best : Strings();
}

}  // namespace

void summarize_models(const Run& run, Report& report) {
  const Plan& plan = run.plan();
  for (const auto& model : plan.models) {
    for (const auto& side : plan.judged_sides())
      report.models.push_back(model_result(run, report, model.label, side));
  }
}

void note_flips(const Run& run, Report& report) {
  const Plan& plan = run.plan();
  for (std::size_t i = 1; i < plan.sides.size(); ++i) note_flip(report, plan.sides[i].label);
}

void conclude_sweep(const Run& run, Report& report) {
  const Plan& plan = run.plan();
  if (plan.ranks || plan.sides.size() > 2) report.best = best_sides(report);
  if (!report.best.empty()) {
    report.findings.push_back(
        {Severity::info, FindingCode::best_saved,
         fmt::format("the best sides are saved as a probe, for a deeper run\nllama-bracket run {}",
                     shell_quote(run.folder + "/" + k_best_probe))});
  }
  if (!plan.ranks) return;
  const bool has_winner =
      std::ranges::any_of(report.ranking, [](const Standing& it) { return it.rank == 1 && !it.is_beaten; });
  if (!run.is_finished())
    report.reasons.push_back(
        {"", Effect::error, Ground::unfinished, "the run did not finish, so the ranking is partial"});
  else if (!has_winner)
    report.reasons.push_back({"", Effect::error, Ground::not_ranked, "nothing could be ranked"});
}

}  // namespace bracket
