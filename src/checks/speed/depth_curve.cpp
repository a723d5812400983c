// Prefill against depth, from the progress that a server reports while it reads one long prompt.
#include "base/units.hpp"
#include "checks/speed/speed.hpp"
#include "data/store/stored_as.hpp"
#include "harness/timed_sample.hpp"

namespace bracket {

// How fast one side read one stretch of a long prompt.
struct DepthRate {
  std::string model;
  std::string side;
  std::string workload;
  int from = 0;
  int to = 0;
  double tokens_per_s = 0;
  std::optional<double> delta_pct;
};
BRACKET_FIELDS(DepthRate, model, side, workload, from, to, tokens_per_s, delta_pct)

namespace {

constexpr std::size_t k_fewest_stretches = 3;
constexpr int k_most_stretches = 16;

// Two builds need not cut a prompt into the same batches.
std::optional<double> ms_at(const std::vector<PrefillStep>& steps, int tokens) {
  const auto after = std::ranges::lower_bound(steps, tokens, {}, &PrefillStep::tokens);
  if (after == steps.end()) return std::nullopt;
  const PrefillStep before = after == steps.begin() ? PrefillStep() : *(after - 1);
  return before.ms +
         (after->ms - before.ms) * (tokens - before.tokens) / std::max(after->tokens - before.tokens, 1);
}

// The median over the side's fills, for each stretch.
std::vector<double> typical_rates(const std::vector<const Sample*>& fills, const std::vector<int>& edges) {
  const auto curves = filtered(mapped(fills, [&](const Sample* it) { return rates_between(*it, edges); }),
                               [](const auto& it) { return !it.empty(); });
  std::vector<double> rates;
  for (std::size_t i = 0; !curves.empty() && i < edges.size(); ++i)
    rates.push_back(median(mapped(curves, [&](const auto& it) { return it[i]; })));
  return rates;
}

std::string depth_name(int tokens) {
  return fmt::format("{:.3g}k", tokens / 1024.0);
}

void add_curve(Section& section, const Report& report, const std::vector<const DepthRate*>& rows) {
  const std::string title =
      fmt::format("{}prefill t/s by depth, within {}", report.about(rows[0]->model), rows[0]->workload);
  const bool sides_agree = report.compares && std::ranges::none_of(rows, [&](const DepthRate* it) {
                             return std::abs(it->delta_pct.value_or(0)) > report.margin_pct;
                           });
  Table table{.title = title,
              .columns = {{"tokens read"}},
              .is_detail = report.ranks || report.is_roster() || sides_agree};
  Chart chart{.title = title, .x_label = "tokens read", .y_label = "tokens/s", .is_from_zero = true};
  // A table gets every other stretch of a long curve, so as to fit a terminal.
  const auto sides = grouped(rows, &DepthRate::side);
  const std::size_t step = sides[0].size() > k_most_stretches / 2 ? 2 : 1;
  for (const auto& own : sides) {
    std::vector<Phrase> rates = {{own[0]->side}};
    std::vector<Phrase> changes = {{"change", Tone::quiet}};
    for (std::size_t i = 0; i < own.size(); ++i) {
      const DepthRate& it = *own[i];
      line_like(chart, {it.side, report.place_of(it.side)})
          .dots.push_back(
              {1.0 * it.to, it.tokens_per_s,
               fmt::format("{}, {} to {}: {}", it.side, it.from, it.to, figure(it.tokens_per_s))});
      if ((own.size() - 1 - i) % step != 0) continue;
      if (&own == sides.data()) table.columns.push_back({depth_name(it.to), true});
      rates.push_back({figure(it.tokens_per_s)});
      if (it.delta_pct) changes.push_back({signed_pct(*it.delta_pct), Tone::quiet});
    }
    table.rows.push_back(std::move(rates));
    if (changes.size() > 1) table.rows.push_back(std::move(changes));
  }
  section.tables.push_back(std::move(table));
  section.charts.push_back(std::move(chart));
}

}  // namespace

std::vector<int> depth_edges(const Sample& fill) {
  // Another fill may be a little shorter, and ends with a part of a batch.
  const int least = fill.prompt_tokens / k_most_stretches * 9 / 10;
  std::vector<int> edges;
  for (const PrefillStep& step : fill.progress) {
    if (step.tokens - (edges.empty() ? 0 : edges.back()) >= least && step.tokens < fill.prompt_tokens * 0.98)
      edges.push_back(step.tokens);
  }
  if (!edges.empty() && !fill.progress.empty() && fill.progress.back().tokens - edges.back() >= least)
    edges.push_back(fill.progress.back().tokens);
  return edges.size() < k_fewest_stretches ? std::vector<int>() : edges;
}

std::vector<double> rates_between(const Sample& fill, const std::vector<int>& edges) {
  if (fill.progress.empty()) return {};
  std::vector<double> rates;
  PrefillStep last;
  for (const int edge : edges) {
    const int tokens = edge == edges.back() ? fill.progress.back().tokens : edge;
    const auto ms = ms_at(fill.progress, tokens);
    if (!ms || *ms <= last.ms || tokens <= last.tokens) return {};
    rates.push_back(1000 * (tokens - last.tokens) / (*ms - last.ms));
    last = {tokens, *ms};
  }
  return rates;
}

void add_depth_curve(const Assessment& assessment) {
  const SamplesByLaunch usable = usable_samples(assessment.run, assessment.model);
  const auto fills_of = [&](const std::string& side) {
    return filtered(assessment.records<Sample>(side), [&](const Sample* it) {
      return has(usable[static_cast<std::size_t>(it->launch)], it) && !depth_edges(*it).empty();
    });
  };
  std::vector<const Sample*> all;
  for (const auto& side : assessment.plan().sides) append(all, fills_of(side.label));
  if (all.empty()) return;
  const Sample& longest =
      *std::ranges::max(all, {}, [](const Sample* it) { return it->workload.context_needed; });
  const auto edges = depth_edges(longest);
  std::vector<double> on_old;
  for (const auto& side : assessment.plan().sides) {
    const auto rates = typical_rates(
        filtered(fills_of(side.label), [&](const Sample* it) { return it->workload == longest.workload; }),
        edges);
    for (std::size_t i = 0; i < rates.size(); ++i) {
      assessment.report.add_row(DepthRate{
          assessment.model, side.label, longest.workload.name, i == 0 ? 0 : edges[i - 1], edges[i], rates[i],
          on_old.empty() ? std::nullopt : std::optional(100 * (rates[i] / on_old[i] - 1))});
    }
    if (side.label == assessment.baseline()) on_old = rates;
  }
}

void present_depth_curves(Section& section, const Report& report) {
  section.fields.push_back(json_field("depth_curve", report.rows<DepthRate>()));
  for (const auto& rows : grouped(report.rows<DepthRate>(), &DepthRate::model))
    add_curve(section, report, rows);
}

}  // namespace bracket
