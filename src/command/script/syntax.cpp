#include "command/script/syntax.hpp"

#include <utility>

#include "util/error.hpp"
#include "util/lists.hpp"

namespace bracket {
namespace {

constexpr auto k_unclosed = std::string_view::npos;
constexpr int k_deepest_nesting = 64;

std::size_t nested_length(std::string_view text, int depth) {
  const std::size_t start =
      text.starts_with("$(") || text.starts_with("${") || text.starts_with("$'") ? 1 : 0;
  if (text.empty() || (start == 0 && !contains("'\"`(", text.substr(0, 1)))) return 0;
  const char opener = text[start];
  const char closer = opener == '(' ? ')' : opener == '{' ? '}' : opener;
  const bool is_literal = opener == '\'' || opener == '`';
  for (std::size_t i = start + 1; i < text.size() && depth < k_deepest_nesting;) {
    if (text[i] == closer) return i + 1;
    std::size_t step = 1;
    if (text[i] == '\\' && (opener != '\'' || start == 1)) {
      step = 2;
    } else if (opener == '(' && text[i] == '#' && contains(" \t\n", text.substr(i - 1, 1))) {
      step = std::min(text.find('\n', i), text.size()) - i;
    } else if (!is_literal && (opener == '(' || text[i] != '(') &&
               (opener != '"' || (text[i] != '\'' && !text.substr(i).starts_with("$'")))) {
      step = std::max<std::size_t>(nested_length(text.substr(i), depth + 1), 1);
    }
    if (step == k_unclosed) break;
    i += step;
  }
  return k_unclosed;
}

class ScriptParser {
 public:
  using enum Statement::Kind;

  explicit ScriptParser(std::string_view text) : m_text(text) {}

  Statement read_all() {
    Statement all = read_list();
    if (!rest().empty())
      refuse(fmt::format("'{}' is not expected here", shorten(split(rest(), '\n')[0], 20)));
    return all;
  }

  Strings read_items() {
    Strings items;
    for (skip_lines(); !rest().empty(); skip_lines()) items.push_back(read_word());
    return items;
  }

 private:
  std::string_view rest() const { return m_text.substr(m_at); }

  int line() {
    m_line += static_cast<int>(std::ranges::count(m_text.substr(m_counted, m_at - m_counted), '\n'));
    m_counted = m_at;
    return m_line;
  }

  [[noreturn]] void refuse(const std::string& problem) {
    throw InputError("{}: {}; correct the script, or give the server's command itself", line(), problem);
  }

  bool take(std::string_view text) {
    skip_blanks();
    if (!rest().starts_with(text)) return false;
    m_at += text.size();
    return true;
  }

  void skip_blanks() {
    while (rest().starts_with(' ') || rest().starts_with('\t') || rest().starts_with("\\\n"))
      m_at += rest().starts_with('\\') ? 2 : 1;
    if (rest().starts_with('#')) m_at = std::min(m_text.find('\n', m_at), m_text.size());
  }

  // The text of a here-document follows the line that opens it.
  void skip_lines() {
    while (take("\n")) {
      for (const auto& marker : std::exchange(m_document_ends, {})) {
        for (std::string_view text; !rest().empty() && trim(text) != marker; m_at += text.size())
          text = rest().substr(0, std::min(rest().find('\n'), rest().size() - 1) + 1);
      }
    }
  }

  std::size_t word_length() {
    const std::string_view text = rest();
    std::size_t end = text.starts_with("<(") || text.starts_with(">(") ? 1 : 0;
    while (end < text.size()) {
      const bool opens_list = text[end] == '(' && end > 0 && contains("=<>", text.substr(end - 1, 1));
      if (!opens_list && contains(" \t\n;&|<>()", text.substr(end, 1))) break;
      const std::size_t step = text[end] == '\\' ? 2 : enclosed_length(text.substr(end));
      if (step == k_unclosed) refuse("a quote or a bracket is never closed");
      end += std::max<std::size_t>(step, 1);
    }
    return std::min(end, text.size());
  }

  std::string_view next_word() {
    skip_blanks();
    return rest().substr(0, word_length());
  }

  std::string read_word() {
    const std::string_view word = next_word();
    if (word.empty()) refuse("a word is missing");
    m_at += word.size();
    return std::string(word);
  }

  bool take_word(std::string_view word) { return next_word() == word && take(word); }

  void expect(std::string_view word) {
    skip_lines();
    if (!take(word)) refuse(fmt::format("'{}' is missing", word));
  }

  bool take_redirect() {
    skip_blanks();
    const std::string_view text =
        rest().substr(std::min(rest().find_first_not_of("0123456789"), rest().size()));
    if (text.starts_with("<(") || text.starts_with(">(")) return false;
    for (const std::string_view sign :
         {"<<<", "<<-", "<<", "&>>", "&>", ">>", ">&", "<&", ">|", "<>", ">", "<"}) {
      if (!text.starts_with(sign)) continue;
      m_at = m_text.size() - text.size() + sign.size();
      std::string target = read_word();
      std::erase_if(target, [](char it) { return it == '\'' || it == '"' || it == '\\'; });
      if (sign == "<<" || sign == "<<-") m_document_ends.push_back(target);
      return true;
    }
    return false;
  }

  bool at_list_end() {
    skip_lines();
    return rest().empty() || rest().starts_with(')') || rest().starts_with(';') ||
           is_one_of(next_word(), {"then", "elif", "else", "fi", "do", "done", "esac", "}"});
  }

  Statement read_list() {
    Statement list{sequence, line()};
    while (!at_list_end()) {
      list.parts.push_back(read_chain());
      if (take("&"))
        list.parts.back() = {subshell, line(), {}, {std::move(list.parts.back())}};
      else if (!rest().starts_with(";;") && !rest().starts_with(";&"))
        take(";");
    }
    return list;
  }

  Statement read_chain() {
    Statement chain = read_pipeline();
    for (int links = 0;; ++links) {
      const bool is_both = take("&&");
      if (!is_both && !take("||")) return chain;
      if (links > k_deepest_nesting) refuse("too many commands are chained");
      skip_lines();
      Statement longer{is_both ? both : either, chain.line};
      longer.parts.push_back(std::move(chain));
      longer.parts.push_back(read_pipeline());
      chain = std::move(longer);
    }
  }

  Statement read_pipeline() {
    const bool is_negated = take_word("!");
    Statement all{pipeline, line(), {}, {read_command()}};
    while (!rest().starts_with("||") && (take("|&") || take("|"))) {
      skip_lines();
      all.parts.push_back(read_command());
    }
    Statement whole = all.parts.size() == 1 ? std::move(all.parts[0]) : std::move(all);
    return is_negated ? Statement{negation, whole.line, {}, {whole}} : whole;
  }

  Statement read_command() {
    if (++m_depth > k_deepest_nesting) refuse("it is nested too deeply");
    Statement command = read_any_command();
    while (take_redirect()) {
    }
    --m_depth;
    return command;
  }

  Statement read_any_command() {
    skip_blanks();
    const int at = line();
    if (rest().starts_with("((")) return read_arithmetic();
    if (take("(")) return {subshell, at, {}, {read_until(")")}};
    if (take_word("{")) return read_until("}");
    if (take_word("if")) return read_branch();
    if (take_word("while")) return {loop, at, {}, {read_until("do"), read_until("done")}};
    if (take_word("until"))
      return {loop, at, {}, {{negation, at, {}, {read_until("do")}}, read_until("done")}};
    if (take_word("for")) return read_each();
    if (take_word("select")) return read_each("$(your choice)");
    if (take_word("case")) return read_choice();
    if (next_word() == "[[") return read_test();
    const bool is_declared = take_word("function");
    Statement command{simple, at};
    while (true) {
      if (command.words.size() == 1 && (take("(") ? take(")") : is_declared)) {
        skip_lines();
        return {function, at, command.words, {read_command()}};
      }
      if (take_redirect()) continue;
      if (next_word().empty()) break;
      command.words.push_back(read_word());
    }
    if (rest().starts_with('(')) refuse("'(' is not expected here");
    return command;
  }

  Statement read_until(std::string_view end) {
    Statement list = read_list();
    expect(end);
    return list;
  }

  Statement read_arithmetic() {
    const std::size_t length = enclosed_length(rest());
    if (length == k_unclosed) refuse("'((' is never closed");
    Statement test{simple, line(), {"[", "$" + std::string(rest().substr(0, length)), "-ne", "0", "]"}};
    m_at += length;
    return test;
  }

  Statement read_test() {
    Statement test{simple, line()};
    while (test.words.empty() || test.words.back() != "]]") {
      skip_lines();
      if (rest().empty()) refuse("']]' is missing");
      const std::size_t length =
          std::max<std::size_t>(word_length(), rest().starts_with("&&") || rest().starts_with("||") ? 2 : 1);
      test.words.emplace_back(rest().substr(0, length));
      m_at += length;
    }
    return test;
  }

  Statement read_branch() {
    if (++m_depth > k_deepest_nesting) refuse("it is nested too deeply");
    Statement whole{branch, line(), {}, {read_until("then"), read_list()}};
    if (take_word("elif")) {
      whole.parts.push_back(read_branch());
    } else {
      take_word("else");
      whole.parts.push_back(read_until("fi"));
    }
    --m_depth;
    return whole;
  }

  Statement read_each(const std::string& only_item = "") {
    skip_blanks();
    Statement whole{each, line()};
    if (rest().starts_with("((")) {
      read_arithmetic();
      whole = {loop, whole.line, {}, {{simple, whole.line, {"for"}}}};
    } else {
      whole.words = {read_word()};
      if (!take_word("in")) whole.words.emplace_back("\"$@\"");
      while (!next_word().empty() && (next_word() != "do" || whole.words.back() != "\"$@\""))
        whole.words.push_back(read_word());
      if (!only_item.empty()) whole.words = {whole.words[0], only_item};
    }
    take(";");
    expect("do");
    whole.parts.push_back(read_until("done"));
    return whole;
  }

  Statement read_choice() {
    Statement whole{choice, line(), {read_word()}};
    expect("in");
    for (skip_lines(); !take_word("esac"); skip_lines()) {
      take("(");
      Strings patterns = {read_word()};
      while (take("|")) patterns.push_back(read_word());
      expect(")");
      whole.parts.push_back(read_list());
      whole.parts.back().words = patterns;
      if (!take(";;&") && !take(";;")) take(";&");
    }
    return whole;
  }

  std::string_view m_text;
  std::size_t m_at = 0;
  std::size_t m_counted = 0;  // lines are counted up to here
  int m_line = 1;
  int m_depth = 0;
  Strings m_document_ends;
};

}  // namespace

std::size_t enclosed_length(std::string_view text) {
  return nested_length(text, 0);
}

Statement parse_script(std::string_view text) {
  return ScriptParser(text).read_all();
}

Strings array_items(std::string_view inside) {
  return ScriptParser(inside).read_items();
}

}  // namespace bracket
