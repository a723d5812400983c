#include <utility>

#include "command/read_command.hpp"
#include "command/secrets.hpp"
#include "command/wrapped.hpp"
#include "config/rosters.hpp"
#include "util/error.hpp"
#include "util/yaml.hpp"

namespace bracket {
namespace {

using Macros = std::map<std::string, std::string>;
constexpr int k_deepest_macro = 32;
constexpr std::size_t k_most_expansions = 10'000;

void add_macros(Macros& macros, const Yaml* node) {
  if (node == nullptr) return;
  for (const auto& entry : node->items) macros[entry.key] = entry.text;
}

std::string without_comment_lines(std::string_view text) {
  Strings lines = split(text, '\n');
  std::erase_if(lines, [](const std::string& line) { return trim(line).starts_with('#'); });
  return join(lines, "\n");
}

struct Expander {
  const Macros& macros;
  const Environment& outer;
  std::size_t expansions = 0;

  std::string value_of(const std::string& name, int depth) {
    if (name == "PORT") return std::string(k_port_placeholder);
    if (name.starts_with("env.")) {
      if (!outer.contains(name.substr(4))) throw InputError("${} is not set; export it", name.substr(4));
      return outer.at(name.substr(4));
    }
    if (!macros.contains(name))
      throw InputError("the macro ${{{}}} is not defined; add it under macros", shorten(name, 60));
    if (depth > k_deepest_macro || ++expansions > k_most_expansions)
      throw InputError("the macro ${{{}}} expands without end; take the loop out", name);
    return expand(without_comment_lines(macros.at(name)), depth + 1);
  }

  std::string expand(std::string_view text, int depth = 0) {
    std::string result;
    for (auto start = text.find("${"); start != std::string_view::npos; start = text.find("${")) {
      const auto end = text.find('}', start);
      if (end == std::string_view::npos) break;
      result.append(text.substr(0, start))
          .append(value_of(std::string(text.substr(start + 2, end - start - 2)), depth));
      text.remove_prefix(end + 1);
      if (result.size() > k_largest_yaml) throw InputError("its macros expand to over 1 MiB; use fewer");
    }
    return result.append(text);
  }
};

// llama-swap runs no shell: it honours quotes and backslashes, and `|`, `$` and `;` are plain text.
Strings split_as_llama_swap(std::string_view text) {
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

bool is_llama_server(const std::string& word) {
  const std::string name = lower(base_name(word));
  return !is_assignment(word) && !word.starts_with('-') && contains(name, "llama") &&
         contains(name, "server");
}

void read_entry(Roster& roster, ModelOptions model, const Yaml& entry, Macros macros,
                const Environment& outer) {
  const Yaml* command = entry.find("cmd");
  if (command == nullptr) throw InputError("it has no cmd; add one, or remove the entry");
  add_macros(macros, entry.find("macros"));
  macros["MODEL_ID"] = entry.key;
  Expander expander{macros, outer};
  const PastedCommand pasted =
      unwrapped({.words = split_as_llama_swap(expander.expand(without_comment_lines(command->text)))}, outer);
  const Strings& words = pasted.words;
  if (words.empty()) throw InputError("its cmd is empty; fill it, or remove the entry");
  const auto program = std::ranges::find_if(words, is_llama_server);
  const std::string first = base_name(words[0]);
  if (wrapping_of(words) != Wrapping::none) {
    roster.skipped[entry.key] = fmt::format("it runs through {}, where the binary cannot be changed", first);
    return;
  }
  if (program == words.end() || (program != words.begin() && program_index(words) == 0)) {
    roster.skipped[entry.key] = fmt::format("it runs {}, not llama-server", first);
    return;
  }
  if (!pasted.folder.empty()) model.base = (fs::path(model.base) / pasted.folder).string();
  model.program = shell_quote(
      contains(*program, "/") ? (fs::path(model.base) / expand_home(*program)).string() : *program);
  model.layer = {.args = {program + 1, words.end()}, .prefix = {words.begin(), program}};
  if (const Yaml* env = entry.find("env")) {
    for (const auto& item : env->items) {
      const std::string assignment = expander.expand(item.text);
      if (!is_assignment(assignment)) throw InputError("an item of its env is not NAME=value; write it so");
      assign(model.layer.env, assignment);
    }
  }
  model.layer.add({.env = pasted.env});
  if (const Yaml* aliases = entry.find("aliases")) {
    for (const auto& alias : aliases->items) model.aliases.push_back(alias.text);
  }
  if (entry.find("filters") != nullptr)
    model.notes.emplace_back("llama-swap's filters are not applied; --extra-body can send the same fields");
  roster.add(std::move(model));
}

}  // namespace

Roster read_llama_swap(const std::string& file, const Environment& outer) {
  const std::string text = read_text_file(expand_home(file), "--llama-swap", k_largest_yaml);
  note_secrets_in(text);
  const Yaml root = parse_yaml(text, file);
  const Yaml* models = root.find("models");
  if (models == nullptr || !models->is(Yaml::Kind::map))
    throw InputError("{} has no map of models; give llama-swap's config.yaml", file);
  Macros macros;
  add_macros(macros, root.find("macros"));
  Roster roster;
  for (const auto& entry : models->items) {
    const ModelOptions model{.label = entry.key,
                             .source = fmt::format("{}:{}", file, entry.line),
                             .base = fs::path(absolute_path(file)).parent_path().string()};
    try {
      read_entry(roster, model, entry, macros, outer);
    } catch (const InputError& error) {
      roster.broken[entry.key] = fmt::format("{}: {}: {}", model.source, entry.key, error.what());
    }
  }
  return roster;
}

}  // namespace bracket
