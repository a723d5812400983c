// Who has won a sweep, in words.
#include "harness/broken_case.hpp"
#include "report/sentences.hpp"

namespace bracket {
namespace {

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

}  // namespace

std::string winners_text(const Plan& plan, const Report& report) {
  Strings winners;
  Strings unranked;
  for (const auto& model : plan.models) {
    if (const std::string text = winners_of(report, model.label); !text.empty())
      winners.push_back(report.about(model.label) + text);
    else if (model.checks.needs.timed_arms)
      unranked.push_back(model.label + ": not ranked");
  }
  append(winners, unranked);
  const bool loops = has(mapped(report.findings, &Finding::code), FindingCode::looping);
  return join(winners, "; ") + (loops ? "; but some of the text loops, which flatters drafting" : "");
}

}  // namespace bracket
