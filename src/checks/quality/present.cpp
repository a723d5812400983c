#include <cmath>

#include "base/units.hpp"
#include "checks/quality/quality.hpp"
#include "data/store/stored_as.hpp"

namespace bracket {

BRACKET_FIELDS(FirstDivergence, workload, depth, text, old_token, old_probability, new_token, new_probability,
               kl_divergence)
BRACKET_FIELDS(QualityRow, model, side, workload, tokens, kl_divergence, top1_agreement_pct,
               perplexity_change_pct, interval_pct, verdict, prefix_tokens, old_perplexity, new_perplexity,
               control_kl_divergence, first_divergence)

namespace {

std::vector<Phrase> quality_line(const QualityRow& row, const std::string& name) {
  std::vector<Phrase> line = {
      {name},
      {std::to_string(row.tokens)},
      {row.kl_divergence == 0 ? "0"
                              : fmt::format("{:.{}f}", row.kl_divergence, row.kl_divergence < 1e-3 ? 6 : 4)},
      {fmt::format("{:.1f}%", row.top1_agreement_pct)},
      {rise_text(row.perplexity_change_pct)},
      {row.interval_pct ? rise_range(*row.interval_pct) : "-"},
      row.verdict ? quality_phrase(*row.verdict) : Phrase{"rounding alone"}};
  for (auto& phrase : line) phrase.tone = row.verdict ? phrase.tone : Tone::quiet;
  return line;
}

std::string divergence_text(const FirstDivergence& it, const std::string& baseline, const std::string& side) {
  const auto expects = [](const std::string& token, double probability) {
    return fmt::format("\"{}\" ({:.0f}%)", replace_all(token, "\n", "\\n"), 100 * probability);
  };
  return fmt::format(
      "The sides first part widely {} into {}, after \"{}\". There {} expects {}, and {} {}",
      counted(it.depth, "token"), it.workload == k_long_workload ? "the long text" : it.workload, it.text,
      baseline, expects(it.old_token, it.old_probability), side, expects(it.new_token, it.new_probability));
}

void add_quality_tables(Section& section, const Report& report, const QualitySummary& summary) {
  const auto rows = pointers_to(report.rows<QualityRow>(), [&](const QualityRow& it) {
    return it.model == summary.model && it.side == summary.side;
  });
  const QualityRow& all = *rows[0];
  const std::string& baseline = report.sides[0].side;
  const QualityVerdict verdict = summary.verdict;
  Table table{fmt::format("{}: quality of {} against {}: {} over {}", all.model, all.side, baseline,
                          quality_phrase(verdict).text, counted(all.tokens, "token")),
              {{"text"},
               {"tokens", true},
               {"KL", true},
               {"same top token", true},
               {"perplexity", true},
               {"95% interval", true},
               {"verdict"}}};
  // A ranking or a roster has the verdict beside each side.
  const bool has_overview = report.ranks || report.is_roster();
  table.is_detail = has_overview || verdict <= QualityVerdict::within_noise;
  table.keeps_title = !has_overview;
  for (const QualityRow* row : rows)
    table.rows.push_back(
        quality_line(*row, row->workload == k_long_workload || is_far_case(row->workload)
                               ? fmt::format("{} (to {} deep)", row->workload, row->prefix_tokens)
                               : row->workload));
  if (summary.control)
    table.rows.push_back(quality_line(*summary.control, "control: " + baseline + " in other batches"));
  section.tables.push_back(std::move(table));
  const auto* parted =
      find_or_null(rows, [](const QualityRow* it) { return it->first_divergence.has_value(); });
  if (parted != nullptr)
    section.tables.push_back({.title = divergence_text(*(*parted)->first_divergence, baseline, all.side),
                              .is_detail = has_overview});
}

// The texts stand side by side, and at each the candidates.
void draw_quality(std::vector<Chart>& charts, const Report& report, const QualityRow& row) {
  const auto draw = [&](const Chart& fresh, double value, const std::string& shown,
                        std::vector<double> interval) {
    Chart& chart = chart_like(charts, fresh);
    const double at = find_or_add(chart.x_ticks, {static_cast<double>(chart.x_ticks.size()), row.workload},
                                  [&](const Mark& it) { return it.label == row.workload; })
                          .at;
    const std::size_t place = report.place_of(row.side);
    const double offset = 0.7 * (static_cast<double>(place) / static_cast<double>(report.sides.size()) - 0.5);
    line_like(chart, {.name = row.side, .colour = place, .is_joined = false})
        .dots.push_back({at + offset, value, fmt::format("{} on {}: {}", row.side, row.workload, shown),
                         std::move(interval)});
  };
  const auto chart_of = [&](const char* title, const char* y_label, const std::string& caption) {
    return Chart{.title = report.about(row.model) + title,
                 .caption = caption,
                 .x_label = "text",
                 .y_label = y_label,
                 .is_from_zero = true,
                 .has_categories = true};
  };
  const auto interval = row.interval_pct.value_or(std::vector<double>());
  const bool is_drawable = !interval.empty() && 100 + interval.back() <= 4 * (100 + interval.front());
  if (!std::isfinite(row.perplexity_change_pct + row.kl_divergence)) return;
  draw(chart_of("perplexity", "% change", "Higher is worse. A bar is a 95% interval."),
       row.perplexity_change_pct, rise_text(row.perplexity_change_pct),
       is_drawable ? interval : std::vector<double>());
  draw(chart_of("KL divergence", "nats a token",
                fmt::format("0 means the same probabilities as {}.", report.sides[0].side)),
       row.kl_divergence, fmt::format("{:.3g}", row.kl_divergence), {});
}

}  // namespace

Phrase quality_phrase(QualityVerdict verdict) {
  switch (verdict) {
    case QualityVerdict::identical:
      return {"identical", Tone::good};
    case QualityVerdict::within_noise:
      return {"within rounding", Tone::good};
    case QualityVerdict::worse:
      return {"worse", Tone::bad};
    default:
      return {name_of(verdict), Tone::unsure};
  }
}

std::string rise_text(double percent) {
  return percent < 900 ? signed_pct(percent) : fmt::format("x{:.3g}", 1 + percent / 100);
}

std::string rise_range(const std::vector<double>& interval_pct) {
  const double low = interval_pct.front();
  const double high = interval_pct.back();
  if (100 + high <= 4 * (100 + low)) return fmt::format("{} to {}", rise_text(low), rise_text(high));
  return low > 0 ? "at least " + rise_text(low) : "too little to tell";
}

Section present_quality(const Report& report) {
  const auto& rows = report.rows<QualityRow>();
  Section section{.fields = {json_field(k_quality, rows)}, .chart_heading = "Quality"};
  for (const QualitySummary& it : report.rows<QualitySummary>()) add_quality_tables(section, report, it);
  for (const QualityRow& it : rows) {
    draw_quality(section.charts, report, it);
    const Subject of{it.model, it.side, it.workload};
    section.measure(of, "scored", Unit::tokens, it.tokens);
    section.measure(of, "kl_divergence", Unit::ratio, it.kl_divergence);
    section.measure(of, "top1_agreement", Unit::percent, it.top1_agreement_pct);
    section.measure(of, "perplexity_change", Unit::percent, it.perplexity_change_pct);
  }
  return section;
}

}  // namespace bracket
