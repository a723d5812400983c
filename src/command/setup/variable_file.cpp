#include "command/setup/variable_file.hpp"

#include "command/secrets.hpp"
#include "util/error.hpp"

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
    text.remove_prefix(is_braced || text.starts_with('$') ? end + 1 : end);
  }
  return result.append(text);
}

Environment read_variable_file(const fs::path& path, VariableSyntax syntax, const Environment& outer) {
  const std::string text = read_text_file(path, "the file of variables", k_largest_variable_file);
  note_secrets_in(text);
  Environment own;
  Environment known = outer;
  const Strings lines = split(syntax == VariableSyntax::systemd ? replace_all(text, "\\\n", "") : text, '\n');
  for (std::size_t i = 0; i < lines.size(); ++i) {
    std::string_view line = trim(lines[i]);
    if (line.starts_with("export ")) line = trim(line.substr(7));
    const std::string name(trim(line.substr(0, line.find('='))));
    if (!contains(line, "=") || !is_assignment(name + "=")) continue;
    std::string value(trim(line.substr(line.find('=') + 1)));
    const char quote = syntax != VariableSyntax::docker && (value.starts_with('"') || value.starts_with('\''))
                           ? value[0]
                           : '\0';
    if (quote != 0) {
      while (value.rfind(quote) == 0 && i + 1 < lines.size()) value += "\n" + lines[++i];
      value = value.substr(1, value.rfind(quote) - 1);
      if (quote == '"') value = replace_all(value, "\\\"", "\"");
    } else if (syntax == VariableSyntax::compose) {
      value = std::string(trim(value.substr(0, value.find(" #"))));
    }
    Strings unset;
    known[name] = own[name] =
        syntax == VariableSyntax::compose && quote != '\'' ? interpolate(value, known, unset) : value;
  }
  return own;
}

}  // namespace bracket
