#include "llama/command_line/shell.hpp"

#include <charconv>
#include <utility>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/os/self.hpp"

namespace bracket {
namespace {

constexpr std::string_view k_hard_space = "\u00A0";  // comes along when a command is copied from a web page
constexpr int k_deepest_fallback = 16;

class Lexer {
 public:
  Lexer(std::string_view text, const Environment& own, const Environment& outer)
      : m_rest(text), m_own(own), m_outer(outer) {}

  std::optional<ShellToken> next() {
    while (m_ready.empty()) {
      skip_blanks();
      if (m_rest.empty()) return std::nullopt;
      if (auto found = read_operator()) return found;
      read_word();
    }
    ShellToken token{.text = m_ready.front(), .starts_line = std::exchange(m_is_on_new_line, false)};
    m_ready.erase(m_ready.begin());
    return token;
  }

  std::string read_all_unsplit() {
    std::string text;
    while (!m_rest.empty()) {
      if (take("$${"))
        text += "${";
      else if (m_rest.starts_with("${") && take("$"))
        text += read_variable();
      else
        text += take_letter();
    }
    return text;
  }

 private:
  bool take(std::string_view prefix) {
    if (!m_rest.starts_with(prefix)) return false;
    m_rest.remove_prefix(prefix.size());
    return true;
  }

  char take_letter() {
    const char letter = m_rest.front();
    m_rest.remove_prefix(1);
    return letter;
  }

  // A line continuation of sh, cmd or PowerShell, with any blanks or comment behind it.
  std::size_t continuation_length() const {
    if (m_rest.empty() || !contains("\\^`", m_rest.substr(0, 1))) return 0;
    auto end = m_rest.find_first_not_of(" \t\r", 1);
    if (end != std::string_view::npos && end > 1 && m_rest[end] == '#') end = m_rest.find('\n', end);
    if (end == std::string_view::npos) return m_rest.size();
    return m_rest[end] == '\n' ? end + 1 : 0;
  }

  bool at_blank() const {
    return contains(" \t\r\n", m_rest.substr(0, 1)) || m_rest.starts_with(k_hard_space);
  }

  void skip_blanks() {
    while (!m_rest.empty()) {
      if (const auto length = continuation_length()) {
        m_rest.remove_prefix(length);
      } else if (m_rest.starts_with('#')) {
        m_rest.remove_prefix(std::min(m_rest.find('\n'), m_rest.size()));
      } else if (m_rest.starts_with("\\ -")) {  // a continuation whose line end was lost in the paste
        m_rest.remove_prefix(1);
      } else if (at_blank()) {
        m_is_on_new_line |= m_rest.starts_with('\n');
        if (!take(k_hard_space)) m_rest.remove_prefix(1);
      } else {
        return;
      }
    }
  }

  std::optional<ShellToken> read_operator() {
    for (const char* text : {"2>&1", "1>&2", ">&2"}) {
      if (take(text)) return ShellToken{ShellToken::Kind::redirect, text};
    }
    for (const char* text : {"&>>", "&>", "1>>", "2>>", "1>", "2>", ">>", ">&", ">", "<"}) {
      if (!take(text)) continue;
      skip_blanks();
      m_expands = false;  // the target is dropped, so `> $LOG` must not need $LOG
      read_word();
      m_expands = true;
      return ShellToken{ShellToken::Kind::redirect,
                        fmt::format("{} {}", text, join(std::exchange(m_ready, {}), " "))};
    }
    if (take("&&")) return ShellToken{ShellToken::Kind::separator, "&&"};
    if (take(";")) return ShellToken{ShellToken::Kind::separator, ";"};
    if (take("|&") || take("|"))
      return ShellToken{ShellToken::Kind::pipe, "|" + std::string(std::exchange(m_rest, {}))};
    if (take("&")) return ShellToken{ShellToken::Kind::background, "&"};
    return std::nullopt;
  }

  // People paste JSON bare, or in double quotes that they did not escape. A shell would wreck both.
  bool read_json() {
    const std::size_t start = m_rest.starts_with('"') ? 1 : 0;
    if (!m_rest.substr(start).starts_with('{') || !trim(m_rest.substr(start + 1)).starts_with('"'))
      return false;
    int depth = 0;
    bool in_string = false;
    for (std::size_t i = start; i < m_rest.size(); ++i) {
      if (in_string && m_rest[i] == '\\')
        ++i;
      else if (m_rest[i] == '"')
        in_string = !in_string;
      else if (!in_string && m_rest[i] == '{')
        ++depth;
      else if (!in_string && m_rest[i] == '}' && --depth == 0) {
        m_ready.emplace_back(m_rest.substr(start, i + 1 - start));
        m_rest.remove_prefix(i + 1);
        if (start == 1) take("\"");
        return true;
      }
    }
    return false;
  }

  std::string read_variable() {
    if (!m_expands) return read_unexpanded();
    if (take("(nproc)")) return std::to_string(usable_cores());
    if (m_rest.starts_with('('))
      throw InputError("$(...) needs a shell; write its value into the command instead");
    const bool braced = take("{");
    const std::string name(m_rest.substr(0, m_rest.find_first_not_of(k_name_letters)));
    if (name.empty() && !braced) return "$";
    m_rest.remove_prefix(name.size());
    std::optional<std::string> fallback;
    if (braced && take(":-"))
      fallback = read_fallback();
    else if (braced && !take("}"))
      throw InputError("${{{}... is not a plain variable; write its value instead", name);
    if (name == "PORT") return std::string(k_port_placeholder);
    std::string value = variable(m_own.contains(name) ? m_own : m_outer, name);
    if (fallback && value.empty()) return Lexer(*fallback, m_own, m_outer).read_all_as_one_word();
    // Search paths are extended with `new:$OLD` whether or not there is an old value.
    if (m_own.contains(name) || m_outer.contains(name) || name.ends_with("LIBRARY_PATH")) return value;
    throw InputError("${} is not set; export it, or write its value in its place", name);
  }

  // Up to its own closing brace, and unexpanded: one that is not needed may name a variable that is not set.
  std::string read_fallback() {
    std::string text = read_until('}');
    while (std::ranges::count(text, '{') > std::ranges::count(text, '}')) text += "}" + read_until('}');
    if (std::ranges::count(text, '{') > k_deepest_fallback)
      throw InputError("a fallback holds over {} others; write its value instead", k_deepest_fallback);
    return text;
  }

  std::string read_all_as_one_word() {
    std::string word = at_home("") && take("~") ? variable(m_outer, "HOME") : "";
    while (!m_rest.empty()) {
      const char letter = take_letter();
      word += letter == '$' ? read_variable() : letter == '"' ? read_double_quoted() : std::string(1, letter);
    }
    return word;
  }

  std::string read_unexpanded() { return take("(") ? "$(" + read_until(')') + ")" : "$"; }

  std::string read_until(char closer) {
    const auto end = m_rest.find(closer);
    if (end == std::string_view::npos) throw InputError("a closing {} is missing; add it", closer);
    std::string text(m_rest.substr(0, end));
    m_rest.remove_prefix(end + 1);
    return text;
  }

  std::string read_double_quoted() {
    std::string text;
    while (!take("\"")) {
      if (m_rest.empty()) throw InputError("a closing \" is missing; add it");
      if (take("\\\n") || take("\\\r\n")) continue;
      const char letter = take_letter();
      if (letter == '$')
        text += read_variable();
      else if (letter == '\\' && !m_rest.empty() && contains("\"\\$`", m_rest.substr(0, 1)))
        text += take_letter();
      else
        text += letter;
    }
    return text;
  }

  std::string read_escaped() {
    std::string text;
    while (!take("'")) {
      if (m_rest.empty()) throw InputError("a closing ' is missing; add it");
      text += m_rest.starts_with('\\') ? take_escape(m_rest).value_or("\\") : std::string(1, take_letter());
    }
    return text;
  }

  bool at_home(std::string_view word) const {
    const bool starts_path =
        word.empty() || (is_assignment(word) && (word.ends_with('=') || word.ends_with(':')));
    return starts_path && m_rest.starts_with('~') &&
           (m_rest.size() == 1 || contains("/ \t\r\n", m_rest.substr(1, 1)));
  }

  // An unquoted variable may hold several words, as in `time $CMD`.
  void append_split(std::string& word, std::string_view value) {
    for (const char letter : value) {
      if (letter != ' ' && letter != '\t' && letter != '\n')
        word += letter;
      else if (!word.empty())
        m_ready.push_back(std::exchange(word, {}));
    }
  }

  void read_word() {
    if (read_json()) return;
    std::string word;
    bool quoted = false;
    while (!m_rest.empty() && !at_blank() && !contains(";&|<>", m_rest.substr(0, 1))) {
      if (const auto length = continuation_length()) {
        m_rest.remove_prefix(length);
        if (m_rest.starts_with('-'))
          break;  // a backslash that touches a value, with the next flag unindented
      } else if (at_home(word)) {
        take("~");
        word += variable(m_outer, "HOME");
      } else if (take("$'")) {
        word += read_escaped();
        quoted = true;
      } else if (const char letter = take_letter(); letter == '\'' || letter == '"') {
        word += letter == '"' ? read_double_quoted() : read_until('\'');
        quoted = true;
      } else if (letter == '$') {
        if (const std::string value = read_variable(); is_assignment(word) || !m_expands)
          word += value;
        else
          append_split(word, value);
      } else if (letter == '`') {
        throw InputError("`...` needs a shell; write its value into the command instead");
      } else {
        word += letter == '\\' ? take_letter() : letter;
      }
    }
    if (quoted || !word.empty()) m_ready.push_back(std::move(word));
  }

  std::string_view m_rest;
  const Environment& m_own;
  const Environment& m_outer;
  Strings m_ready;
  bool m_expands = true;
  bool m_is_on_new_line = false;
};

}  // namespace

std::optional<std::string> take_escape(std::string_view& text) {
  text.remove_prefix(1);
  const char kind = text.empty() ? '\0' : text[0];
  if (const auto at = std::string_view("abefnrtv\\\"'").find(kind); at != std::string_view::npos) {
    text.remove_prefix(1);
    return std::string(1, "\a\b\x1b\f\n\r\t\v\\\"'"[at]);
  }
  const std::size_t hex_digits = kind == 'x' ? 2 : kind == 'u' ? 4 : kind == 'U' ? 8 : 0;
  const std::string_view digits = hex_digits > 0 ? text.substr(1, hex_digits) : text.substr(0, 3);
  std::uint32_t number = 0;
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), number, hex_digits > 0 ? 16 : 8);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  std::string letter;
  hex_digits > 2 ? append_utf8(letter, number) : letter.push_back(static_cast<char>(number));
  return letter;
}

NextToken read_tokens(std::string_view text, const Environment& own, const Environment& outer) {
  return [lexer = Lexer(text, own, outer)]() mutable { return lexer.next(); };
}

Strings split_words(std::string_view text, const Environment& outer) {
  Lexer lexer(text, outer, outer);
  Strings words;
  while (auto token = lexer.next()) {
    if (token->kind != ShellToken::Kind::word)
      throw InputError("'{}' needs a shell; remove it, or quote the value that holds it",
                       shorten(token->text, 30));
    words.push_back(std::move(token->text));
  }
  return words;
}

Strings split_without_shell(std::string_view text) {
  Strings words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    const bool continues =
        letter == '\\' && quote != '\'' && text.find_first_not_of(" \t", i + 1) == text.find('\n', i);
    if (continues || (quote == 0 && contains(" \t\n", {&letter, 1}))) {
      in_word = quote != 0;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (letter == '\\' && (quote == 0 || (quote == '"' && contains("\"\\", text.substr(i + 1, 1))))) {
      words.back() += text[++i];
    } else if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else {
      words.back() += letter;
    }
  }
  if (quote != 0) throw InputError("a closing {} is missing; add it", quote);
  return words;
}

std::string expand_variables(std::string_view text, const Environment& outer) {
  return Lexer(text, outer, outer).read_all_unsplit();
}

std::string shell_quote(std::string_view word) {
  static const std::string k_plain = std::string(k_name_letters) + "-+=.,:/@";
  if (!word.empty() && word.find_first_not_of(k_plain) == std::string_view::npos) return std::string(word);
  // A line end or the like is printed as an escape, and only $'...' reads that back.
  if (printable(word) != word)
    return "$'" + printable(replace_all(replace_all(word, "\\", "\\\\"), "'", "\\'")) + "'";
  return plain_shell_quote(word);
}

std::string plain_shell_quote(std::string_view word) {
  return "'" + replace_all(word, "'", "'\\''") + "'";
}

}  // namespace bracket
