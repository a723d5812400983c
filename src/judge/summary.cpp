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

ModelResult model_result(const Run& run, const Reasons& reasons, const Report& report,
                         const std::string& model, const std::string& side) {
  const std::string& baseline = run.plan().baseline().label;
  const Reasons against = reasons_against(reasons, side, baseline, model);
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

// The side's name, with what speaks against it.
std::string with_drawbacks(const Report& report, const Standing& standing) {
  Strings drawbacks;
  Strings told;
  for (const SideBrief& it : report.briefs) {
    if (it.model != standing.model || it.side != standing.side || it.drawback.empty()) continue;
    drawbacks.push_back(it.drawback);
    told.push_back(it.check);
  }
  if (const CaseResult* broken = broken_case(report, standing);
      broken != nullptr && !has(told, broken->check))
    drawbacks.insert(drawbacks.begin(),
                     fmt::format("its {} case {} newly fails", broken->check, broken->name));
  return standing.side + (drawbacks.empty() ? "" : " (but " + join(drawbacks, ", and ") + ")");
}

// How far apart the sides that share first place measured, in a gated cell.
double spread_among(const Report& report, const std::string& model, const Strings& sides) {
  std::map<std::string, std::vector<double>> deltas;
  for (const auto& cell : report.cells) {
    if (cell.model != model || !cell.gated || !cell.delta_pct || !has(sides, cell.side)) continue;
    auto& list = deltas[fmt::format("{} {}", cell.workload.name, name_of(cell.metric))];
    list.push_back(*cell.delta_pct);
    if (has(sides, report.sides[0].side)) list.push_back(0);
  }
  double spread = 0;
  for (const auto& [name, list] : deltas)
    spread = std::max(spread, *std::ranges::max_element(list) - *std::ranges::min_element(list));
  return spread;
}

std::string winners_of(const Report& report, const std::string& model) {
  Strings first;
  Strings named;
  Strings unbeaten;
  for (const auto& it : report.ranking) {
    if (it.model != model || !it.rank || it.is_beaten) continue;
    (it.rank == 1 ? first : unbeaten).push_back(it.side);
    if (it.rank == 1) named.push_back(with_drawbacks(report, it));
  }
  if (first.empty()) return "";
  if (first.size() == 1)
    return named[0] + (unbeaten.empty() ? " is fastest"
                                        : " leads, but noise leaves it open against " +
                                              shorten(join(unbeaten, ", "), 100));
  const Strings doubtful = filtered(named, [&](const std::string& it) { return !has(first, it); });
  const std::string many = counted(std::ssize(first), "side") +
                           (doubtful.empty() ? "" : ", among them " + join(doubtful, ", ") + ",");
  const std::string tie = (first.size() > 4 ? many : join(named, ", ")) + " tie for first";
  const double spread = spread_among(report, model, first);
  return spread <= 2 * report.margin_pct
             ? tie
             : fmt::format("{} only for want of data: {} leads, and they measured up to {:.0f}% apart", tie,
                           first[0], spread);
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

// The finding has the cause, which a sweep leaves out of each side's reason.
std::string why_none_ran(const Report& report) {
  const Finding* failed =
      find_or_null(report.findings, [](const Finding& it) { return it.code == FindingCode::launch_failed; });
  return failed == nullptr ? report.reason : shorten(split(failed->message, '\n')[0], 400);
}

}  // namespace

void summarize_models(const Run& run, const Reasons& reasons, Report& report) {
  const Plan& plan = run.plan();
  for (const auto& model : plan.models) {
    for (const auto& side : plan.judged_sides())
      report.models.push_back(model_result(run, reasons, report, model.label, side));
  }
}

void note_flips(const Run& run, Report& report) {
  const Plan& plan = run.plan();
  for (std::size_t i = 1; i < plan.sides.size(); ++i) note_flip(report, plan.sides[i].label);
}

void conclude_sweep(const Run& run, Report& report, Reasons& reasons) {
  const Plan& plan = run.plan();
  if (plan.ranks || plan.sides.size() > 2) report.best = best_sides(report);
  if (!report.best.empty()) {
    report.findings.push_back(
        {Severity::info, FindingCode::best_saved,
         fmt::format("the best sides are saved as a probe, for a deeper run\nllama-bracket run {}",
                     shell_quote(run.folder + "/" + k_best_probe))});
  }
  if (!plan.ranks) return;
  Strings winners;
  for (const auto& model : plan.models) {
    const std::string text = winners_of(report, model.label);
    if (!text.empty())
      winners.push_back(plan.models.size() > 1 ? fmt::format("{}: {}", model.label, text) : text);
  }
  for (const auto& model : plan.models) {
    if (!winners.empty() && model.checks.needs.timed_arms && winners_of(report, model.label).empty())
      winners.push_back(model.label + ": not ranked");
  }
  if (!run.is_finished() || winners.empty()) {
    report.reason = run.is_finished() ? "nothing could be ranked. " + why_none_ran(report)
                                      : "the run did not finish, so the ranking is partial";
    reasons.push_back({"", Effect::error, report.reason});
  }
  if (verdict_of(reasons, Policy::best_side_wins) != Verdict::pass) return;
  const bool loops = has(mapped(report.findings, &Finding::code), FindingCode::looping);
  report.reason =
      join(winners, "; ") + (loops ? "; but some of the text loops, which flatters drafting" : "");
}

}  // namespace bracket
