#include "llama/command_line/setup/variable_file.hpp"

#include <utility>

#include "base/error.hpp"
#include "llama/command_line/secrets.hpp"
#include "llama/command_line/shell.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_largest_variable_file = 1U << 20U;

std::size_t closing_brace(std::string_view text) {
  constexpr int k_deepest = 16;
  int depth = 0;
  for (std::size_t i = 0; i < text.size() && depth < k_deepest; ++i) {
    depth += text[i] == '{' ? 1 : text[i] == '}' ? -1 : 0;
    if (depth == 0) return i;
  }
  throw InputError("a closing } is missing; add it");
}

std::string interpolated_variable(std::string_view inside, const Environment& env, Strings& unset) {
  const std::string name(inside.substr(0, inside.find_first_not_of(k_name_letters)));
  std::string value = variable(env, name);
  inside.remove_prefix(name.size());
  const bool has_value = inside.starts_with(':') ? !value.empty() : env.contains(name);
  inside.remove_prefix(inside.starts_with(':') ? 1 : 0);
  if (inside.starts_with('+')) return has_value ? interpolate(inside.substr(1), env, unset) : "";
  if (!has_value && inside.starts_with('-')) return interpolate(inside.substr(1), env, unset);
  if (!has_value) unset.push_back(name);
  return value;
}

char take_first(std::string_view& text) {
  return std::exchange(text, text.substr(1))[0];
}

void skip_blanks(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
}

// Its line end stays.
std::string_view take_line(std::string_view& text) {
  const std::size_t end = std::min(text.find('\n'), text.size());
  return std::exchange(text, text.substr(end)).substr(0, end);
}

// After a closing quote the value goes on, so `"4096" # old` keeps its comment.
std::string take_systemd_value(std::string_view& text) {
  std::string value;
  for (skip_blanks(text); text.starts_with('"') || text.starts_with('\''); skip_blanks(text)) {
    const char quote = take_first(text);
    while (!text.empty() && text[0] != quote) {
      const bool is_escape =
          quote == '"' && text.size() > 1 && text[0] == '\\' && contains("\"\\`$\n", text.substr(1, 1));
      if (is_escape) take_first(text);
      if (const char letter = take_first(text); !is_escape || letter != '\n') value += letter;
    }
    if (!text.empty()) take_first(text);
  }
  std::size_t length = value.size();
  while (!text.empty() && text[0] != '\n') {
    const bool is_escape = text.size() > 1 && text[0] == '\\';
    if (is_escape) take_first(text);
    const char letter = take_first(text);
    if (letter != '\n') value += letter;
    if (is_escape || (letter != ' ' && letter != '\t')) length = value.size();
  }
  return value.substr(0, length);
}

std::string take_compose_value(std::string_view& text, const Environment& known) {
  skip_blanks(text);
  Strings unset;
  if (!text.starts_with('"') && !text.starts_with('\'')) {
    const std::string_view line = take_line(text);
    return interpolate(trim(line.substr(0, line.find(" #"))), known, unset);
  }
  const char quote = take_first(text);
  std::string value;
  while (!text.starts_with(quote)) {
    if (text.empty()) throw InputError("a closing {} is missing; add it", quote);
    if (text[0] != '\\' || text.size() == 1) {
      value += take_first(text);
    } else if (quote == '\'' || text[1] == '$') {
      value += text[1] == quote ? "'" : quote == '"' ? "$$" : text.substr(0, 2);
      text.remove_prefix(2);
    } else {
      const bool is_known = contains("abfnrtv\\\"0", text.substr(1, 1));
      value += is_known ? take_escape(text).value_or("\\") : std::string(1, take_first(text));
    }
  }
  take_line(text);
  return quote == '"' ? interpolate(value, known, unset) : value;
}

}  // namespace

std::string interpolate(std::string_view text, const Environment& env, Strings& unset) {
  std::string result;
  for (auto at = text.find('$'); at != std::string_view::npos; at = text.find('$')) {
    result += text.substr(0, at);
    text.remove_prefix(at + 1);
    const bool is_braced = text.starts_with('{');
    const std::size_t end =
        is_braced ? closing_brace(text) : std::min(text.find_first_not_of(k_name_letters), text.size());
    result += end == 0 ? "$"
                       : interpolated_variable(is_braced ? text.substr(1, end - 1) : text.substr(0, end), env,
                                               unset);
    if (result.size() > k_largest_variable_file) throw InputError("a value grows past 1 MiB; shorten it");
    text.remove_prefix(is_braced || text.starts_with('$') ? end + 1 : end);
  }
  return result.append(text);
}

Environment read_variable_file(const fs::path& path, VariableSyntax syntax, const Environment& outer) {
  const std::string whole = read_text_file(path, "the file of variables", k_largest_variable_file);
  Environment own;
  Environment known = outer;
  std::size_t bytes = 0;
  for (std::string_view text = trim(whole); !text.empty(); text = trim(text)) {
    const char* start = text.data();
    const bool is_compose = syntax == VariableSyntax::compose;
    if (is_compose && text.starts_with("export ")) text = trim(text.substr(7));
    const std::size_t end = std::min(text.find_first_of(is_compose ? "=:\n" : "=\n"), text.size());
    const std::string name(trim(text.substr(0, end)));
    const bool has_value = end < text.size() && text[end] != '\n';
    if (!has_value || !is_assignment(name + "=") ||
        name.find_first_not_of(k_name_letters) != std::string::npos) {
      if (syntax != VariableSyntax::systemd && outer.contains(name)) own[name] = outer.at(name);
      take_line(text);
      continue;
    }
    text.remove_prefix(end + 1);
    try {
      own[name] = is_compose                         ? take_compose_value(text, known)
                  : syntax == VariableSyntax::docker ? std::string(take_line(text))
                                                     : take_systemd_value(text);
      if ((bytes += own[name].size()) > 4 * k_largest_variable_file)
        throw InputError("the values grow past 4 MiB; shorten them");
    } catch (const InputError& error) {
      throw InputError("{}:{}: {}", path.string(), std::count(whole.data(), start, '\n') + 1, error.what());
    }
    if (!outer.contains(name)) known[name] = own[name];
  }
  note_secrets_of(own);
  return own;
}

}  // namespace bracket
