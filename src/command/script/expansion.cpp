#include "command/script/expansion.hpp"

#include <fmt/format.h>
#include <fnmatch.h>
#include <glob.h>

#include <utility>

#include "command/environment.hpp"
#include "command/script/arithmetic.hpp"
#include "command/script/syntax.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/lists.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_longest_value = 1U << 16U;

bool fits_pattern(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

// ${x#p}, ${x##p}, ${x%p} and ${x%%p}.
std::string without_end(const std::string& text, const std::string& pattern, bool is_front, bool is_longest) {
  for (std::size_t i = 0; i <= text.size(); ++i) {
    const std::size_t length = is_longest ? text.size() - i : i;
    if (fits_pattern(pattern, is_front ? text.substr(0, length) : text.substr(text.size() - length)))
      return is_front ? text.substr(length) : text.substr(0, text.size() - length);
  }
  return text;
}

Strings files_matching(const std::string& pattern, const std::string& folder) {
  const std::string start = pattern.starts_with('/') ? "" : folder + "/";
  glob_t found{};
  Strings paths;
  if (glob((start + pattern).c_str(), 0, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return mapped(paths, [&](const std::string& it) { return it.substr(start.size()); });
}

class Expansion {
 public:
  Expansion(const WordExpander& expander, bool splits) : m_expander(expander), m_splits(splits) {}

  std::vector<WordExpander::Field> of(std::string_view word) {
    expand(word, false);
    end_field();
    return std::move(m_fields);
  }

 private:
  void end_field() {
    if (std::exchange(m_has_pattern, false) && m_splits && !why_unknown(m_field.value)) {
      const Strings files = files_matching(plain_text(m_field.value), join(m_expander.variables["PWD"], ""));
      for (const auto& file : files) m_fields.push_back({file, true});
      if (!files.empty() || m_expander.variables.contains(k_null_glob)) m_field = {};
    }
    if (m_field.is_quoted || !m_field.value.empty()) m_fields.push_back(std::exchange(m_field, {}));
  }

  void add(std::string_view text, bool is_quoted) {
    m_field.is_quoted |= is_quoted;
    for (const char letter : text) {
      m_has_pattern |= letter == '*' && !is_quoted;
      if (m_splits && !is_quoted && (letter == ' ' || letter == '\t' || letter == '\n'))
        end_field();
      else
        m_field.value += letter;
    }
    if (m_field.value.size() + m_fields.size() > k_longest_value)
      throw InputError("a value grows without end; write the command out");
  }

  void add_items(const Strings& items, bool is_quoted) {
    for (std::size_t i = 0; i < items.size(); ++i) {
      if (i > 0) m_splits ? end_field() : add(" ", true);
      add(items[i], is_quoted);
    }
  }

  void expand(std::string_view text, bool is_quoted) {
    if (!is_quoted && (text == "~" || text.starts_with("~/"))) {
      expand_parameter("HOME", true);
      text.remove_prefix(1);
    }
    while (!text.empty()) text.remove_prefix(std::min(expand_first(text, is_quoted), text.size()));
  }

  // Gives the length of what it has taken.
  std::size_t expand_first(std::string_view text, bool is_quoted) {
    if (text[0] == '\\' && text.size() > 1) {
      const bool escapes = !is_quoted || contains("\"\\$`\n", text.substr(1, 1));
      if (text[1] != '\n') add(escapes ? text.substr(1, 1) : text.substr(0, 2), true);
      return 2;
    }
    const bool is_plain = text[0] == '(' || (is_quoted && (text[0] == '\'' || text.starts_with("$'")));
    const std::size_t length = is_plain ? 0 : enclosed_length(text);
    if (length > 0 && length <= text.size()) {
      expand_enclosed(text.substr(0, length), is_quoted);
      return length;
    }
    const std::string_view name = text[0] == '$' ? name_in(text.substr(1), false) : "";
    name.empty() ? add(text.substr(0, 1), is_quoted) : expand_parameter(name, is_quoted);
    return name.size() + 1;
  }

  void expand_enclosed(std::string_view text, bool is_quoted) {
    const std::string_view inside =
        text.substr(text[0] == '$' ? 2 : 1, text.size() - (text[0] == '$' ? 3 : 2));
    if (text.back() == '\'') return add(text[0] == '$' ? replace_all(inside, "\\n", "\n") : inside, true);
    if (text[0] == '"') {
      m_field.is_quoted |= inside.empty();
      return expand(inside, true);
    }
    if (text.back() == '}') return expand_parameter(inside, is_quoted);
    if (!text.starts_with("$((")) return add(m_expander.output_of(inside), is_quoted);
    add(calculated(plain_text(m_expander.whole(inside.substr(1, inside.size() - 2))), text), is_quoted);
  }

  // A sum may assign, as in `n = 2 * n` or `n++`.
  std::string calculated(const std::string& sum, std::string_view typed) const {
    const std::string_view text = trim(sum);
    const std::size_t start = std::min(text.find_first_of(k_name_letters), text.size());
    const std::string name(text.substr(start, text.find_first_not_of(k_name_letters, start) - start));
    const std::string_view rest = trim(text.substr(start + name.size()));
    const bool assigns = rest.starts_with('=') && !rest.starts_with("==");
    const auto number = evaluate_arithmetic(assigns ? rest.substr(1) : text, m_expander.variables);
    std::string value = number ? std::to_string(*number) : unknown_value(shorten(typed, 60));
    const bool changes = contains(text, "++") || contains(text, "--") ||
                         (rest.find('=') == 1 && contains("+-*/%", rest.substr(0, 1)));
    if (assigns || changes)
      m_expander.variables[name] = {assigns ? value : unknown_value(shorten(typed, 60))};
    return value;
  }

  static std::string_view name_in(std::string_view text, bool is_braced) {
    const bool is_special =
        !text.empty() && contains(is_braced ? "@*#?$!" : "@*#?$!0123456789", text.substr(0, 1));
    return text.substr(0, is_special ? 1 : text.find_first_not_of(k_name_letters));
  }

  std::optional<Strings> look_up(const std::string& name, std::string_view subscript) const {
    const ScriptVariables& variables = m_expander.variables;
    if (name.empty() || is_one_of(name, {"?", "$", "!", "RANDOM", "BASH_REMATCH"}))
      return Strings{unknown_value("$" + name)};
    if (name == "#") return Strings{std::to_string(variables.at("@").size())};
    if (name == "@" || name == "*") return variables.at("@");
    const bool is_argument =
        name != "0" && name.size() < 3 && name.find_first_not_of("0123456789") == std::string::npos;
    const std::string key = plain_text(m_expander.whole(subscript));
    if (why_unknown(key)) return Strings{key};
    if (const auto entry = variables.find(name + "[" + key + "]"); entry != variables.end())
      return entry->second;
    const auto found = variables.find(is_argument ? "@" : name);
    if (found == variables.end()) return std::nullopt;
    const Strings& items = found->second;
    // Of an array that is not known, no item is.
    if (key == "@" || key == "*" || (items.size() == 1 && why_unknown(items[0]))) return items;
    const auto index = is_argument   ? std::stoi(name) - 1
                       : key.empty() ? 0
                                     : evaluate_arithmetic(key, variables).value_or(-1);
    if (index < 0 || index >= std::ssize(items)) return std::nullopt;
    return Strings{items[static_cast<std::size_t>(index)]};
  }

  // What stands in ${...}.
  void expand_parameter(std::string_view text, bool is_quoted) {
    const std::string typed = fmt::format("${{{}}}", shorten(text, 60));
    const char prefix = text.size() > 1 && (text[0] == '#' || text[0] == '!') ? text[0] : '\0';
    text.remove_prefix(prefix == 0 ? 0 : 1);
    std::string name(name_in(text, true));
    text.remove_prefix(name.size());
    const std::size_t subscript_end = text.starts_with('[') ? text.find(']') + 1 : 0;
    const std::string_view subscript = subscript_end == 0 ? "" : text.substr(1, subscript_end - 2);
    text.remove_prefix(subscript_end);
    if (prefix == '!' && !subscript.empty()) return add(unknown_value(typed), is_quoted);
    if (prefix == '!') name = plain_text(m_expander.whole("${" + name + "}"));
    auto items = why_unknown(name) ? Strings{name} : look_up(name, subscript);
    const bool is_list = name == "@" || name == "*" || subscript == "@" || subscript == "*";
    const std::string value = plain_text(join(items.value_or(Strings()), " "));
    if (why_unknown(value)) return add_items(*items, is_quoted);
    if (prefix == '#') return add(std::to_string(is_list && items ? items->size() : value.size()), is_quoted);
    if (choose_value(text, name, items && !(is_list && items->empty()), value, is_quoted)) return;
    if (!items) return is_list ? void() : add(unset_value(name), is_quoted);
    if (name == "*" || subscript == "*") items = Strings{value};
    if (!text.empty())
      items =
          edited(value, *items, text, name == "@" ? 1 : 0, is_list).value_or(Strings{unknown_value(typed)});
    add_items(*items, is_quoted);
  }

  // ${x:-y} and its like. False when the variable's own value is to stand; `rest` is then what is left to do.
  bool choose_value(std::string_view& rest, const std::string& name, bool is_set, const std::string& value,
                    bool is_quoted) {
    const std::size_t colon = rest.starts_with(':') ? 1 : 0;
    if (rest.size() == colon || !contains("-=+?", rest.substr(colon, 1))) return false;
    const char sign = rest[colon];
    const std::string_view other = std::exchange(rest, {}).substr(colon + 1);
    const bool has_value = is_set && (colon == 0 || !value.empty());
    if (sign == '=' && !has_value) m_expander.variables[name] = {m_expander.whole(other)};
    if (sign == '?' && !has_value)
      throw InputError("${} is not set; {}", name,
                       to_number(name) ? "give the script its arguments" : "export it");
    if (has_value && sign != '+') return false;
    m_field.is_quoted |= is_quoted;
    if (has_value == (sign == '+')) expand(other, is_quoted);
    return true;
  }

  // Nothing for an edit that we do not make.
  std::optional<Strings> edited(const std::string& value, const Strings& items, std::string_view edit,
                                int first_index, bool is_list) const {
    const bool is_doubled = edit.size() > 1 && edit[1] == edit[0];
    const std::string operand = plain_text(m_expander.whole(edit.substr(is_doubled ? 2 : 1)));
    if (why_unknown(operand)) return std::nullopt;
    if (edit[0] == ':') {
      const auto bounds = mapped(split(operand, ':'), [&](const std::string& it) {
        return evaluate_arithmetic(it, m_expander.variables).value_or(-1);
      });
      if (bounds.front() < first_index || bounds.back() < 0) return std::nullopt;
      const std::size_t size = is_list ? items.size() : value.size();
      const auto from = std::min(static_cast<std::size_t>(bounds.front() - first_index), size);
      const auto count =
          std::min(bounds.size() > 1 ? static_cast<std::size_t>(bounds.back()) : size, size - from);
      const auto start = items.begin() + (is_list ? static_cast<std::ptrdiff_t>(from) : 0);
      return is_list ? Strings(start, start + static_cast<std::ptrdiff_t>(count))
                     : Strings{value.substr(from, count)};
    }
    if (is_list) return std::nullopt;
    if (edit[0] == '#' || edit[0] == '%')
      return Strings{without_end(value, operand, edit[0] == '#', is_doubled)};
    if (edit == ",,") return Strings{lower(value)};
    const std::string from = operand.substr(0, operand.find('/'));
    const std::string to = operand.substr(std::min(from.size() + 1, operand.size()));
    if (edit == "/#\\~/$HOME") return Strings{value.starts_with('~') ? to + value.substr(1) : value};
    if (edit[0] != '/' || from.empty() || from.find_first_of("*?[#%") != std::string::npos)
      return std::nullopt;
    const auto at = value.find(from);
    if (is_doubled || at == std::string::npos) return Strings{replace_all(value, from, to)};
    return Strings{std::string(value).replace(at, from.size(), to)};
  }

  const WordExpander& m_expander;
  bool m_splits;
  bool m_has_pattern = false;
  WordExpander::Field m_field;
  std::vector<WordExpander::Field> m_fields;
};

}  // namespace

std::vector<WordExpander::Field> WordExpander::fields(std::string_view word) const {
  return Expansion(*this, true).of(word);
}

Strings WordExpander::words(const Strings& typed) const {
  Strings all;
  for (const auto& word : typed) {
    for (auto& field : fields(word)) {
      if (field.is_quoted || !plain_text(field.value).empty()) all.push_back(std::move(field.value));
    }
  }
  return all;
}

std::string WordExpander::whole(std::string_view word) const {
  const auto all = Expansion(*this, false).of(word);
  return all.empty() ? "" : all[0].value;
}

}  // namespace bracket
