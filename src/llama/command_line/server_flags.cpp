#include "llama/command_line/server_flags.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/lists.hpp"
#include "base/units.hpp"
#include "llama/command_line/known_flags.hpp"

namespace bracket {
namespace {

bool is_flag(std::string_view word, Spellings flag) {
  return has(flag, word.starts_with("--") ? replace_all(word, "_", "-") : std::string(word));
}

}  // namespace

bool has_flag(const Strings& args, Spellings flag) {
  return std::ranges::any_of(args, [&](const auto& word) { return is_flag(word, flag); });
}

Strings remove_flag(Strings& args, Spellings flag) {
  Strings kept;
  Strings values;
  for (std::size_t i = 0; i < args.size(); ++i) {
    const auto equals = args[i].find('=');
    if (is_flag(args[i], flag) && i + 1 < args.size()) {
      values.push_back(args[++i]);
    } else if (equals != std::string::npos && is_flag(args[i].substr(0, equals), flag)) {
      values.push_back(args[i].substr(equals + 1));
    } else {
      kept.push_back(args[i]);
    }
  }
  args = std::move(kept);
  return values;
}

Strings flag_values(const Strings& args, Spellings flag) {
  auto copy = args;
  return remove_flag(copy, flag);
}

std::optional<std::string> flag_value(const Strings& args, Spellings flag) {
  const auto values = flag_values(args, flag);
  if (values.empty()) return std::nullopt;
  return values.back();
}

void refuse_typography(const Strings& args) {
  for (const auto& word : args) {
    for (const char* mark : {"\u2013", "\u2014", "\u2018", "\u201C"}) {
      if (word.starts_with(mark))
        throw InputError(
            "a word begins with the typographic '{}'; type a plain - or a plain quote in its place", mark);
    }
  }
}

bool looks_like_flag(std::string_view word) {
  return word.starts_with('-') && !to_number(word);
}

std::vector<Strings> flag_groups(const Strings& args) {
  std::vector<Strings> groups;
  for (const auto& word : args) {
    const bool is_text = word.size() < 2 || contains(word.substr(0, word.find('=')), " ") ||
                         std::isdigit(static_cast<unsigned char>(word[1])) != 0;
    if (groups.empty() || (word.starts_with('-') && !is_text)) groups.emplace_back();
    groups.back().push_back(word);
  }
  return groups;
}

Strings take_leading_words(Strings& args) {
  Strings words(args.begin(), std::ranges::find_if(args, looks_like_flag));
  args.erase(args.begin(), args.begin() + std::ssize(words));
  return words;
}

bool names_file(std::string_view flag) {
  return flag.starts_with('-') && !contains(flag, "=") &&
         is_one_of(long_spelling(flag),
                   {"--model", "--model-draft", "--mmproj", "--lora", "--control-vector",
                    "--chat-template-file", "--grammar-file", "--json-schema-file", "--api-key-file",
                    "--ssl-key-file", "--ssl-cert-file", "--slot-save-path", "--log-file",
                    "--lookup-cache-static", "--lookup-cache-dynamic", "--models-dir", "--models-preset"});
}

void move_paths(Strings& args, Environment& env, const std::function<std::string(const std::string&)>& move) {
  for (std::size_t i = 1; i < args.size(); ++i) {
    if (names_file(args[i - 1])) args[i] = move(args[i]);
  }
  for (auto& [name, value] : env) {
    if (names_file(flag_of_variable(name))) value = move(value);
  }
}

void anchor_paths(Strings& args, const std::string& base) {
  for (std::size_t i = 1; i < args.size(); ++i) {
    if (names_file(args[i - 1]) && !args[i].empty())
      args[i] = (fs::path(base) / expand_home(args[i])).string();
  }
}

}  // namespace bracket
