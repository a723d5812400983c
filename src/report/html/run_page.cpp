#include <cmath>

#include "base/units.hpp"
#include "report/html/document.hpp"
#include "report/markup.hpp"
#include "report/page.hpp"

namespace bracket {
namespace {

std::string delta_row(const Report& report, const Cell& cell, double reach_pct) {
  const auto place = [&](double pct) { return 50 + 48 * std::clamp(pct / reach_pct, -1.0, 1.0); };
  const Phrase verdict = cell_verdict(cell);

  const std::string name =
      fmt::format("{}{}{}{}", report.about(cell.model), report.sides.size() > 2 ? cell.side + ": " : "",
                  cell.name(), cell.higher_is_better ? "" : " (less is better)");
  return fmt::format(
      R"(<span>{0}</span><svg class="{1}" role="img" aria-label="{0}"><rect x="{2:.2f}%" width="{3:.2f}%" height="22"/>)"
      R"(<line class="zero" x1="50%" x2="50%" y2="22"/><line x1="{4:.2f}%" x2="{5:.2f}%" y1="11" y2="11"/><circle cx="{6:.2f}%" cy="11" r="5"/></svg>)"
      "<span>{7} <span class=\"quiet\">({8})</span> <b class=\"{1}\">{9}</b></span>\n",
      as_markup_text(name), tone_class(verdict.tone), place(-report.margin_pct),
      place(report.margin_pct) - place(-report.margin_pct), place(cell.interval_pct->front()),
      place(cell.interval_pct->back()), place(*cell.delta_pct), signed_pct(*cell.delta_pct),
      cell.interval_text(), as_markup_text(verdict.text));
}

std::string render_deltas(const Report& report) {
  const auto is_drawn = [](const Cell& it) {
    return it.interval_pct && (it.gated || (it.can_regress() && it.verdict == CellVerdict::slower));
  };
  double reach_pct = 2.5 * report.margin_pct;
  for (const auto& cell : report.cells) {
    if (is_drawn(cell) && !cell.is_too_vague())
      reach_pct = std::max({reach_pct, -cell.interval_pct->front(), cell.interval_pct->back()});
  }
  // Of many, the worst come first, and those that merely hold are folded away.
  constexpr std::size_t k_most_rows = 12;
  auto cells = pointers_to(report.cells, is_drawn);
  if (cells.empty()) return "";
  const bool are_many = cells.size() > k_most_rows;
  if (are_many) std::ranges::stable_sort(cells, {}, [](const Cell* it) { return it->gain->estimate; });
  std::string rows;
  std::string folded;
  for (const Cell* it : cells)
    (are_many && it->verdict == CellVerdict::no_loss ? folded : rows) += delta_row(report, *it, reach_pct);
  if (!folded.empty())
    folded =
        fmt::format("<details><summary>{} with no loss</summary><div class=\"deltas\">\n{}</div></details>",
                    std::ranges::count(folded, '\n'), folded);
  return fmt::format(
      "<h2>Change against {}</h2>\n<figure><div class=\"deltas\">\n{}</div>{}<figcaption><p>Each bar is a "
      "95% "
      "interval, and the "
      "grey strip is the margin of {:g}%. A pass needs every bar to rule out a larger "
      "loss.</p></figcaption></figure>\n",
      as_markup_text(report.sides[0].side), rows, folded, report.margin_pct);
}

std::string render_failure(const Report& report, const CaseResult& result, bool is_open) {
  const CaseFailure& failure = *result.failure;
  const Phrase change = change_phrase(result.change);
  return fmt::format(
      "<details{}><summary>{}: <span class=\"{}\">{}</span>, on {}, in {}</summary><div "
      "class=\"pair\"><div>Expected<pre>{}</pre></div>"
      "<div>Received<pre>{}</pre></div></div>{}</details>\n",
      is_open ? " open" : "",
      as_markup_text(fmt::format("{}{} {}", report.about(result.model), result.check, result.name)),
      tone_class(change.tone), as_markup_text(change.text), as_markup_text(failure.side),
      as_markup_text(failure.place), as_markup_text(failure.expected), as_markup_text(failure.received),
      failure.curl.empty() ? ""
                           : fmt::format("To repeat it<pre>{}\n{}</pre>", as_markup_text(failure.server),
                                         as_markup_text(failure.curl)));
}

// The mark tells the result where colour cannot.
std::string render_tile(const CaseResult& result) {
  const Phrase change = change_phrase(result.change);
  const bool passes = result.change == Change::pass || result.change == Change::both_pass;
  return fmt::format(R"(<span class="{}" title="{}">{} {}</span>)",
                     passes                       ? "good"
                     : change.tone == Tone::plain ? "quiet"
                                                  : tone_class(change.tone),
                     as_markup_text(result.summary), as_markup_text(result.name),
                     passes ? "\u2713" : "(" + as_markup_text(change.text) + ")");
}

// A screen has room for the worst, and for the names of a few more.
std::string render_blocking(const Report& report) {
  constexpr std::size_t k_most_named = 4;
  const auto failures =
      filtered(failures_worst_first(report), [](const CaseResult* it) { return it->blocks; });
  std::string html;
  for (std::size_t i = 0; i < failures.size(); ++i) {
    if (i == k_most_named)
      html += fmt::format("<details><summary>and {} more</summary>\n", failures.size() - i);
    html += render_failure(report, *failures[i], i == 0);
  }
  return failures.size() > k_most_named ? html + "</details>\n" : html;
}

// All of them, folded away, and within each check the passes last.
std::string render_cases(const Report& report) {
  std::string html;
  for (auto cases :
       grouped(report.cases, [](const CaseResult& it) { return std::tie(it.model, it.side, it.check); })) {
    std::ranges::stable_sort(cases, {}, [](const CaseResult* it) {
      return std::pair(!it->blocks, it->change == Change::pass || it->change == Change::both_pass);
    });
    std::string failures;
    for (const CaseResult* it : cases)
      failures += it->failure && !(it->blocks && it->is_listed) ? render_failure(report, *it, false) : "";
    html += fmt::format(
        "<h3>{}</h3><div class=\"matrix\">{}</div>\n{}",
        as_markup_text(fmt::format("{}: {} on {}", cases[0]->model, cases[0]->check, cases[0]->side)),
        join(mapped(cases, [](const CaseResult* it) { return render_tile(*it); }), ""), failures);
  }
  return html.empty()
             ? ""
             : fmt::format("<details class=\"fold\"><summary><h2>Cases</h2> ({})</summary>\n{}</details>\n",
                           report.cases.size(), html);
}

}  // namespace

std::string render_html(const Report& report) {
  Page page = lay_out(report);
  add_builds_and_host(page, report);
  return render_document(page, {render_blocking(report), render_deltas(report) + render_check_charts(report),
                                render_request_charts(report) + render_cases(report)});
}

}  // namespace bracket
