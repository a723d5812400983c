#include "report/formats.hpp"
#include "report/markup.hpp"
#include "report/page.hpp"

namespace bracket {
namespace {

// At the start of a line, "- ", "1. " or an indent would begin a block.
std::string paragraph(std::string_view text) {
  std::string out = as_markdown_text(trim(text));
  const auto mark = out.find_first_not_of("0123456789");
  if (mark != std::string::npos && contains(mark == 0 ? "-+=" : ".)", out.substr(mark, 1)))
    out.insert(mark, "\\");
  return out;
}

std::string render_phrase(const Phrase& phrase) {
  const bool bold = phrase.tone == Tone::bad || phrase.tone == Tone::good;
  return bold ? fmt::format("**{}**", as_markdown_text(phrase.text)) : as_markdown_text(phrase.text);
}

std::string markdown_note(const Note& note) {
  std::string out =
      fmt::format("- **{}**: {}\n", as_markdown_text(note.label.text), as_markdown_text(note.text));
  if (note.verbatim.empty()) return out;
  std::string fence = "```";
  while (contains(join(note.verbatim, "\n"), fence)) fence += '`';
  out += "  " + fence + "\n";
  for (const auto& line : note.verbatim) out += "  " + printable(line) + "\n";
  return out + "  " + fence + "\n";
}

std::string markdown_table(const Table& table) {
  if (table.rows.empty()) return paragraph(table.title) + "\n\n";
  std::string out = fmt::format("### {}\n\n|", as_markdown_text(table.title));
  for (const auto& column : table.columns) out += fmt::format(" {} |", as_markdown_text(column.title));
  out += table.remarks.empty() ? "\n|" : " remark |\n|";
  for (const auto& column : table.columns) out += column.is_number ? "--:|" : "---|";
  if (!table.remarks.empty()) out += "---|";
  for (std::size_t i = 0; i < table.rows.size(); ++i) {
    out += "\n|";
    for (const auto& phrase : table.rows[i]) out += fmt::format(" {} |", render_phrase(phrase));
    if (!table.remarks.empty()) out += fmt::format(" {} |", as_markdown_text(table.remarks[i]));
  }
  return out + "\n\n";
}

}  // namespace

std::string render_markdown(const Page& page) {
  std::string out = fmt::format("## llama-bracket\n\n**{}**: {}\n\n", as_markdown_text(page.verdict.text),
                                as_markdown_text(page.reason));
  if (!page.explanation.empty()) out += paragraph(page.explanation) + "\n\n";
  if (!page.card.rows.empty()) out += "| | | |\n|---|---|---|\n";
  for (const auto& row : page.card.rows) {
    out += fmt::format("| {} | {} | {} |\n{}", render_phrase(row[0]),
                       row.size() > 2 ? render_phrase(row[1]) : "", render_phrase(row.back()),
                       &row == &page.card.rows.back() ? "\n" : "");
  }
  for (const auto& note : page.news) out += markdown_note(note) + "\n";
  for (const auto& table : page.ranking) out += markdown_table(table);
  for (const auto& table : page.broken) out += markdown_table(table);
  for (const auto& note : page.errors) out += markdown_note(note) + "\n";
  if (page.worst_failure) out += markdown_note(*page.worst_failure) + "\n";
  if (!page.next_steps.empty()) out += "### What to do next\n\n";
  for (const Note& note : page.next_steps) out += markdown_note(note) + "\n";
  for (const auto& table : page.overviews) out += markdown_table(table);
  for (const auto& table : page.tables) out += markdown_table(table);
  if (!page.failures.empty()) out += "### Failing cases\n\n";
  for (const auto& failure : page.failures) out += markdown_note(failure) + "\n";
  if (!page.notes.empty()) out += "### Findings\n\n";
  for (const auto& note : page.notes) out += markdown_note(note);
  if (!page.sides.empty()) out += page.notes.empty() ? "### Sides\n\n" : "\n### Sides\n\n";
  for (const auto& side : page.sides) out += markdown_note(side);
  for (const auto& line : page.footer) out += "\n" + paragraph(line) + "\n";

  return out;
}

std::string render_markdown(const Report& report) {
  Page page = lay_out(report);
  add_builds_and_host(page, report);
  return render_markdown(page);
}

}  // namespace bracket
