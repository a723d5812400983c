#include <numeric>

#include "report/formats.hpp"
#include "report/page.hpp"

namespace bracket {
namespace {

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; }));
}

std::string painted(const Phrase& phrase, const Terminal& terminal) {
  constexpr std::array<const char*, 5> k_codes = {"", "1;32", "1;31", "1;33", "2"};
  std::string text = printable(phrase.text);
  if (!terminal.colour || phrase.tone == Tone::plain || text.empty()) return text;
  return fmt::format("\x1b[{}m{}\x1b[0m", k_codes.at(static_cast<std::size_t>(phrase.tone)), text);
}

// `column` is where the first line begins.
std::string wrapped(const std::string& text, std::size_t column, const Terminal& terminal,
                    std::size_t indent = 2) {
  std::string out;
  for (const auto& word : split(printable(text), ' ')) {
    const bool breaks = !out.empty() && terminal.width > 0 && column + 1 + width_of(word) > terminal.width;
    out += breaks ? "\n" + std::string(indent, ' ') : out.empty() ? "" : " ";
    column = (breaks ? indent : column + 1) + width_of(word);
    out += word;
  }
  return out;
}

std::string render_note(const Note& note, const Terminal& terminal) {
  std::string out = fmt::format("{}: {}\n", painted(note.label, terminal),
                                wrapped(note.text, width_of(note.label.text) + 1, terminal));
  for (const auto& line : note.verbatim) out += "  " + printable(line) + "\n";
  return out;
}

std::string render_table(const Table& table, const Terminal& terminal) {
  if (table.rows.empty()) return wrapped(table.title, 0, terminal) + "\n";
  std::vector<std::vector<Phrase>> rows = {{}};
  for (const auto& column : table.columns) rows[0].push_back({column.title});
  rows.insert(rows.end(), table.rows.begin(), table.rows.end());
  std::vector<std::size_t> widths(table.columns.size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], width_of(printable(row[i].text)));
  }
  // On a narrow terminal the columns close up, and then the first gets lines of its own.
  const std::size_t bare = std::accumulate(widths.begin(), widths.end(), std::size_t{0});
  const auto fits = [&](std::size_t width) { return terminal.width == 0 || width <= terminal.width; };
  const char* gap = fits(bare + 2 * widths.size() - 2) ? "  " : " ";
  const bool has_headings = !fits(bare + widths.size() - 1);
  std::string out = printable(table.title) + "\n";
  for (const auto& row : rows) {
    if (has_headings && &row != &rows.front() && !row[0].text.empty())
      out += painted(row[0], terminal) + "\n";
    std::string line = has_headings ? " " : "";
    for (std::size_t i = has_headings ? 1 : 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - width_of(printable(row[i].text)), ' ');
      line += table.columns[i].is_number ? padding + painted(row[i], terminal)
                                         : painted(row[i], terminal) + padding;
      line += gap;
    }
    out += line.substr(0, line.find_last_not_of(' ') + 1);
    const auto index = static_cast<std::size_t>(&row - rows.data());
    if (index > 0 && !table.remarks.empty() && !table.remarks[index - 1].empty()) {
      const std::string& remark = table.remarks[index - 1];
      const std::size_t used = bare + 2 * widths.size();
      const bool is_beside = used + width_of(remark) <= (terminal.width == 0 ? 160 : terminal.width);
      out += is_beside ? line.substr(line.find_last_not_of(' ') + 1) + printable(remark)
                       : "\n  " + wrapped(remark, 2, terminal);
    }
    out += "\n";
  }
  return out;
}

std::string render_tables(const std::vector<Table>& tables, const Terminal& terminal) {
  std::string out;
  bool is_in_briefs = false;
  for (const auto& table : tables) {
    const bool is_hidden = table.is_detail && !terminal.verbose;
    if (is_hidden && !table.keeps_title) continue;
    // Lines that stand alone are set close together.
    const bool is_brief = is_hidden || table.rows.empty();
    if (is_brief && is_in_briefs) out.pop_back();
    out += render_table(is_brief ? Table{table.title} : table, terminal) + "\n";
    is_in_briefs = is_brief;
  }
  return out;
}

// The last phrase of each row is prose, and wraps under itself.
std::string render_card(const Table& card, const Terminal& terminal) {
  constexpr std::size_t k_column = 12;
  std::string out;
  for (const auto& row : card.rows) {
    std::string line;
    for (const Phrase& it : std::span(row).first(row.size() - 1))
      line += painted(it, terminal) + std::string(k_column - std::min(width_of(it.text), k_column - 1), ' ');
    const std::size_t indent = k_column * (row.size() - 1);
    line += wrapped(row.back().text, indent - 1, terminal, indent);
    out += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return out.empty() ? out : out + "\n";
}

std::string text_notes(const std::vector<Note>& notes, const Terminal& terminal) {
  std::string out;
  for (const Note& note : notes) out += render_note(note, terminal);
  return out.empty() ? out : out + "\n";
}

}  // namespace

std::string render_text(const Page& page, const Terminal& terminal) {
  std::string out =
      render_note({page.verdict, page.reason}, terminal) + "\n" + render_card(page.card, terminal);
  if (!page.explanation.empty()) out += wrapped(page.explanation, 0, terminal) + "\n\n";
  out += text_notes(page.news, terminal) + render_tables(page.ranking, terminal) +
         render_tables(page.broken, terminal) + text_notes(page.errors, terminal);
  if (page.worst_failure) out += text_notes({*page.worst_failure}, terminal);
  if (!page.next_steps.empty()) out += "What to do next\n" + text_notes(page.next_steps, terminal);
  out += render_tables(page.overviews, terminal) + render_tables(page.tables, terminal);
  for (const Note& note : page.failures) out += terminal.verbose ? text_notes({note}, terminal) : "";
  out += text_notes(page.notes, terminal);
  for (const auto& side : page.sides)
    out += side.is_detail && !terminal.verbose ? "" : render_note(side, terminal);
  for (const auto& line : page.footer) out += painted({line, Tone::quiet}, terminal) + "\n";

  return out;
}

std::string render_text(const Report& report, const Terminal& terminal) {
  Page page = lay_out(report);
  const bool hides =
      std::ranges::any_of(page.tables, [](const Table& it) { return it.is_detail && !it.rows.empty(); });
  if (hides && !terminal.verbose)
    page.footer.push_back(
        fmt::format("All the detail: llama-bracket report {} -v", shell_quote(report.folder)));
  return render_text(page, terminal);
}

std::string render_headline(const Report& report, const Terminal& terminal) {
  const Page page = lay_out(report);
  return render_note({page.verdict, page.reason}, terminal);
}

}  // namespace bracket
