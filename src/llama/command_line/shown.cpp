#include "llama/command_line/shown.hpp"

#include <regex>

#include "base/files.hpp"
#include "base/lists.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/variables.hpp"

namespace bracket {
namespace {

const Spellings k_key_flags = {"--api-key", "--hf-token", "-hft"};

std::string name_in(std::string_view assignment) {
  return std::string(assignment.substr(0, assignment.find('=')));
}

// The assignments that one word holds. After a flag, `exps=CPU` and `Port=22` are that flag's own business.
Strings assignments_at(const Strings& words, std::size_t at) {
  const std::string& word = words[at];
  const std::string before = at == 0 ? "" : words[at - 1];
  if (word.starts_with("--export=") || before == "--export")
    return filtered(split(replace_all(word, "--export=", ""), ','), is_assignment);
  for (const std::string_view option : {"--env=", "--setenv=", "-e=", "-e"}) {
    if (word.starts_with(option) && is_assignment(word.substr(option.size())))
      return {word.substr(option.size())};
  }
  if (!is_assignment(word) || is_one_of(before, {"-ot", "--override-tensor", "-otd"})) return {};
  const bool is_variable = !before.starts_with('-') ||
                           is_one_of(before, {"-e", "--env", "--setenv", "-i", "--"}) ||
                           is_in_capitals(name_in(word));
  return is_variable ? Strings{word} : Strings();
}

// Each part is a word, a name such as qwen35, or a short number.
bool is_plain(const std::string& text) {
  static const std::regex k_part("[A-Za-z0-9]+");
  static const std::regex k_plain("([A-Z]?[a-z]{1,12}|[A-Z]{1,12})[0-9]{0,2}|[A-Za-z0-9]{1,5}");
  constexpr std::size_t k_longest = 200;
  return text.size() <= k_longest &&
         std::all_of(std::sregex_iterator(text.begin(), text.end(), k_part), std::sregex_iterator(),
                     [](const std::smatch& it) { return std::regex_match(it.str(), k_plain); });
}

bool is_known_variable(const std::string& name) {
  return bears_on_server(name) || has(build_variables(), name);
}

// A CMake option, or a commit's hash. `before` is the text that leads up to the word.
bool is_part_of_build(const std::string& word, std::string_view before) {
  static const std::regex k_option(R"(-D(CMAKE|GGML|LLAMA|BUILD|AMDGPU|GPU)_\w{1,60}=[\w./+-]{0,100})");
  static const std::regex k_hash(R"([0-9a-f]{7,40})");
  constexpr std::size_t k_longest = 200;
  if (word.size() > k_longest) return false;
  if (word.starts_with("-D")) return std::regex_match(word, k_option) && !is_secret_name(name_in(word));
  return std::regex_match(word, k_hash) && contains(before.substr(before.find_last_of(";&|\n") + 1), "git ");
}

// How much of a word may be shown.
std::size_t safe_length(const std::string& word) {
  const std::size_t scheme = word.find("://");
  const std::size_t host = scheme == std::string::npos ? 0 : scheme + 3;
  const std::size_t path = word.find_first_of("/?#", host);
  const std::string origin = word.substr(host, path - host);
  const bool is_address = host > 0 || (contains(origin, ".") && origin[0] != '.' && !is_folder(origin));
  if (is_address && path != std::string::npos && !origin.starts_with("127.0.0.1") &&
      !origin.starts_with("localhost"))
    return is_plain(origin) ? path + 1 : host;
  if (is_assignment(word)) {
    const std::size_t value = word.find('=') + 1;
    if (is_known_variable(name_in(word))) return word.size();
    if (is_in_capitals(name_in(word))) return word[value] == '$' ? word.size() : value;
  }
  if (is_file(expand_home(word))) return word.size();
  std::size_t known = word.rfind('/') + 1;
  while (known > 1 && !is_folder(expand_home(word.substr(0, known)))) known = word.rfind('/', known - 2) + 1;
  return is_plain(word.substr(known)) ? word.size() : known;
}

}  // namespace

bool is_shown(const std::string& name, std::string_view value) {
  return bears_on_server(name) || value.empty() || value == k_port_placeholder;
}

Environment variables_of(const Command& command) {
  Environment env = command.env;
  for (const Strings* words : {&command.wrapper, &command.args, &command.stop}) {
    for (std::size_t at = 0; at < words->size(); ++at) {
      for (const auto& assignment : assignments_at(*words, at)) assign(env, assignment);
    }
  }
  return env;
}

Strings masked(Strings words) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string flag = name_in(words[i]);
    if (has_flag({flag}, k_key_flags)) {
      if (flag != words[i])
        words[i] = fmt::format("{}={}", flag, k_mask);
      else if (i + 1 < words.size())
        words[++i] = k_mask;
      continue;
    }
    for (const auto& assignment : assignments_at(words, i)) {
      if (const std::string name = name_in(assignment); !is_shown(name, assignment.substr(name.size() + 1)))
        words[i] = replace_all(words[i], assignment, fmt::format("{}={}", name, k_mask));
    }
  }
  return words;
}

Command masked(Command command) {
  for (auto& [name, value] : command.env) {
    if (!is_shown(name, value)) value = k_mask;
  }
  for (Strings* words : {&command.wrapper, &command.args, &command.stop}) *words = masked(*words);
  return command;
}

std::string masked_shell(std::string_view text) {
  constexpr std::string_view k_bounds = " \t\r\n'\"`;&|<>()";
  const std::string known = masked(text);
  std::string shown;
  for (std::size_t at = 0; at < known.size();) {
    const std::string word = known.substr(at, known.find_first_of(k_bounds, at) - at);
    const std::size_t end = at + word.size();
    if (is_assignment(word) && word.ends_with('=') && !is_known_variable(name_in(word)) &&
        (known[end] == '"' || known[end] == '\'')) {
      const std::size_t closing = std::min(known.find(known[end], end + 1), known.size());
      keep_private(name_in(word), known.substr(end + 1, closing - end - 1));
      shown += word + std::string(k_mask);
      at = closing + 1;
      continue;
    }
    const std::size_t length =
        word.empty() || is_part_of_build(word, shown) ? word.size() : safe_length(word);
    shown += word.empty() ? known.substr(at, 1) : word.substr(0, length);
    if (length < word.size()) {
      shown += k_mask;
      keep_private("", word.substr(length));  // the command may print it
    }
    at += std::max<std::size_t>(word.size(), 1);
  }
  return shown;
}

Strings unlisted_variables(const Environment& env) {
  constexpr std::size_t k_most_listed = 8;
  const Strings names = filtered(mapped(env, [](const auto& it) { return it.first; }), [](const auto& it) {
    return !bears_on_server(it) && !is_one_of(it, {"LLAMA_API_KEY", "HF_TOKEN"});
  });
  return names.size() > k_most_listed ? names : Strings();
}

}  // namespace bracket
