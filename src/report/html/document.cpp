#include "report/html/document.hpp"

#include "report/markup.hpp"

namespace bracket {
namespace {

constexpr int k_most_unfolded = 8;

// The sides' colours can be told apart with the common kinds of colour blindness.
constexpr std::string_view k_style = R"css(
:root { color-scheme: light dark; --paper: #fff; --card: #f6f7f9; --ink: #1b1f24; --quiet: #59636e; --rule: #d5dae0;
  --good: #17702f; --bad: #c0231c; --unsure: #8a5a00;
  --c0: #0b6bb5; --c1: #d9600b; --c2: #00876b; --c3: #b0489a; --c4: #8a7500; --c5: #666f7a }
@media (prefers-color-scheme: dark) { :root { --paper: #12151a; --card: #1b2027; --ink: #e4e8ed; --quiet: #9aa5b1; --rule: #343c47;
  --good: #5bcf7a; --bad: #ff8078; --unsure: #e6b450;
  --c0: #5cb3f5; --c1: #ff9d4d; --c2: #3fd1ac; --c3: #e58fd3; --c4: #d9c84a; --c5: #a5afba } }
* { box-sizing: border-box }
body { margin: 0 auto; max-width: 76rem; padding: 1rem; background: var(--paper); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
header { border-left: .4rem solid; padding: .6rem 1rem; background: var(--card); border-radius: .4rem }
h1 { margin: 0; font-size: 1.5rem } header p { margin: .2rem 0 0; color: var(--ink); font-size: 1.1rem }
dl { display: grid; grid-template-columns: auto 1fr; gap: .25rem 1rem; margin: 1rem 0 } dt { color: var(--quiet); white-space: nowrap }
dd { margin: 0; display: flex } dd b { flex: 0 0 6rem } @media (max-width: 44rem) { dd { display: block } }
h2 { margin: 1.6rem 0 .6rem; font-size: 1.15rem } h3, summary { font-size: .95rem; font-weight: 600 }
h3 { margin: 1rem 0 .3rem } summary { cursor: pointer; margin: .5rem 0 }
.good { color: var(--good) } .bad { color: var(--bad) } .unsure { color: var(--unsure) } .quiet, footer, figcaption { color: var(--quiet) }
.c0 { color: var(--c0) } .c1 { color: var(--c1) } .c2 { color: var(--c2) } .c3 { color: var(--c3) } .c4 { color: var(--c4) } .c5 { color: var(--c5) }
.scroll { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; border-bottom: 1px solid var(--rule); text-align: left; vertical-align: top; white-space: nowrap }
.number { text-align: right } td.prose { white-space: normal; min-width: 16rem }
pre { margin: .3rem 0; padding: .5rem; background: var(--card); border-radius: .3rem; white-space: pre-wrap; font-size: .82rem }
.charts { display: grid; gap: .8rem; grid-template-columns: repeat(auto-fill, minmax(min(100%, 22rem), 1fr)) }
figure { margin: 0; padding: .7rem; background: var(--card); border-radius: .4rem } figure h3 { margin: 0 0 .3rem }
figcaption { font-size: .85rem } figcaption p { margin: .2rem 0 0 } figcaption span { display: inline-block; margin-right: .6rem; color: var(--ink) }
figcaption i { display: inline-block; width: .75em; height: .75em; margin-right: .3em; border-radius: 50%; background: currentColor; border: 2px solid }
figcaption i.dashed { background: none }
svg { display: block; width: 100% } text { fill: var(--quiet); font-size: 12px }
circle { fill: currentColor } path { fill: none } .grid { stroke: var(--rule) } .axis { stroke: var(--quiet) }
.line { stroke: currentColor; stroke-width: 1.5 } .dashed .line { stroke-dasharray: 4 3 } .dashed circle { fill: var(--card); stroke: currentColor }
.column { fill: currentColor; opacity: .09 } .row { fill: currentColor; opacity: .22 } .rule { stroke: var(--quiet); stroke-dasharray: 3 3 }
.deltas { display: grid; grid-template-columns: auto minmax(12rem, 1fr) auto; gap: .1rem .8rem; align-items: center; font-size: .9rem }
.deltas svg { height: 22px } .deltas line { stroke: currentColor; stroke-width: 3; stroke-linecap: round }
.deltas .zero { stroke: var(--quiet); stroke-width: 1 } .deltas rect { fill: var(--quiet); opacity: .22 }
@media (max-width: 44rem) { .deltas { grid-template-columns: 1fr } .deltas > :nth-child(3n) { margin-bottom: .6rem } }
.matrix { display: flex; flex-wrap: wrap; gap: .3rem; font-size: .82rem }
.matrix span { padding: .1rem .45rem; border: 1px solid; border-radius: .3rem } .matrix .bad { font-weight: 700 }
.pair { display: grid; gap: .6rem; grid-template-columns: repeat(auto-fit, minmax(min(100%, 18rem), 1fr)) }
p:has(+ pre) { margin-bottom: 0 } details details { margin-left: 1rem } summary h2 { display: inline } details.fold { margin-top: 1.2rem }
.whisker { stroke: currentColor; stroke-width: 2 }
@media (max-width: 44rem) { .stacked tr { display: flex; flex-wrap: wrap; border-bottom: 1px solid var(--rule) } .stacked th { display: none }
  .stacked td { border: 0; white-space: normal } .stacked td.prose { flex-basis: 100%; min-width: 0 } }
footer { margin-top: 1.5rem; font-size: .85rem } footer p { margin: .1rem 0 }
)css";

std::string html_table(const Table& table) {
  const std::string title = as_markup_text(table.title);
  if (table.rows.empty()) return "<p>" + title + "</p>\n";
  const auto kind = [&](std::size_t column) {
    return table.columns[column].is_number           ? "number"
           : table.columns[column].title == "detail" ? "prose"
                                                     : "";
  };
  // On a phone, a short row's remark goes below it.
  std::string html =
      fmt::format(R"(<div class="scroll"><table{}><tr>)",
                  table.columns.size() == 2 && !table.remarks.empty() ? R"( class="stacked")" : "");
  for (std::size_t i = 0; i < table.columns.size(); ++i)
    html += fmt::format(R"(<th class="{}">{}</th>)", kind(i), as_markup_text(table.columns[i].title));
  for (std::size_t i = 0; i < table.rows.size(); ++i) {
    html += "</tr>\n<tr>";
    for (std::size_t j = 0; j < table.rows[i].size(); ++j)
      html += fmt::format(R"(<td class="{} {}">{}</td>)", kind(j), tone_class(table.rows[i][j].tone),
                          as_markup_text(table.rows[i][j].text));
    if (!table.remarks.empty())
      html += fmt::format(R"(<td class="prose">{}</td>)", as_markup_text(table.remarks[i]));
  }
  html += "</tr></table></div>";
  return table.is_detail ? fmt::format("<details><summary>{}</summary>{}</details>\n", title, html)
                         : fmt::format("<h3>{}</h3>{}\n", title, html);
}

std::string html_card(const Page& page) {
  std::string html = page.explanation.empty() ? "" : "<p>" + as_markup_text(page.explanation) + "</p>\n";
  if (page.card.rows.empty()) return html;
  html += "<dl>";
  for (const auto& row : page.card.rows) {
    const std::string answer =
        row.size() > 2
            ? fmt::format(R"(<b class="{}">{}</b> )", tone_class(row[1].tone), as_markup_text(row[1].text))
            : "";
    html += fmt::format("<dt>{}</dt><dd>{}<span>{}</span></dd>\n", as_markup_text(row[0].text), answer,
                        as_markup_text(row.back().text));
  }
  return html + "</dl>\n";
}

std::string render_notes(std::string_view heading, const std::vector<Note>& notes) {
  std::string html = notes.empty() || heading.empty() ? "" : fmt::format("<h2>{}</h2>\n", heading);
  for (const auto& note : notes) {
    html += fmt::format("<p><b class=\"{}\">{}</b>: {}</p>\n", tone_class(note.label.tone),
                        as_markup_text(note.label.text), as_markup_text(note.text));
    Strings lines(note.verbatim.size());
    std::ranges::transform(note.verbatim, lines.begin(), as_markup_text);
    if (!lines.empty()) html += "<pre>" + join(lines, "\n") + "</pre>\n";
  }
  return html;
}

}  // namespace

const char* tone_class(Tone tone) {
  return std::array{"plain", "good", "bad", "unsure", "quiet"}.at(static_cast<std::size_t>(tone));
}

std::string render_document(const Page& page, const Insets& insets) {
  std::string html = fmt::format(
      R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>llama-bracket: {0}</title>
<style>{1}</style></head><body>
<header class="{2}"><h1>{0}</h1><p>{3}</p></header>
{4})",
      as_markup_text(page.verdict.text), k_style, tone_class(page.verdict.tone), as_markup_text(page.reason),
      html_card(page) + render_notes("", page.news));
  for (const auto& table : page.ranking) html += html_table(table);
  if (!page.broken.empty() || !page.errors.empty()) html += "<h2>What broke</h2>\n";
  for (const auto& table : page.broken) html += html_table(table);
  html += render_notes("", page.errors) + insets.failures + render_notes("What to do next", page.next_steps);
  for (const auto& table : page.overviews) html += html_table(table);
  html += insets.pictures;
  if (!page.tables.empty()) html += "<h2>Figures</h2>\n";
  std::string folded;
  int details = 0;
  for (const auto& table : page.tables) {
    (table.is_detail ? folded : html) += html_table(table);
    details += table.is_detail ? 1 : 0;
  }
  html += details > k_most_unfolded
              ? fmt::format("<details><summary>{} more tables</summary>{}</details>\n", details, folded)
              : folded;
  html += insets.details + render_notes("Findings", page.notes) + render_notes("Sides", page.sides);
  html += "<footer>";
  for (const auto& line : page.footer) html += "<p>" + as_markup_text(line) + "</p>";
  return html + "</footer></body></html>\n";
}

}  // namespace bracket
