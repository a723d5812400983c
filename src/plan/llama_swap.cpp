#include <utility>

#include "base/error.hpp"
#include "base/yaml.hpp"
#include "llama/command_line/script/script.hpp"
#include "llama/command_line/secrets.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/server_words.hpp"
#include "plan/rosters.hpp"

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

// A macro that cannot be expanded matters only in an entry that is ours to run.
struct Expander {
  const Macros& macros;
  const Environment& outer;
  std::size_t expansions = 0;
  std::string problem;

  std::string lacking(std::string what) {
    if (problem.empty()) problem = std::move(what);
    return "unset";
  }

  std::string value_of(const std::string& name, int depth) {
    const bool is_variable = name.starts_with("env.");
    const bool is_macro = !name.empty() && name.find_first_not_of(std::string(k_name_letters) + "-",
                                                                  is_variable ? 4 : 0) == std::string::npos;
    if (!is_macro || name == "PORT") return "${" + name + "}";
    if (is_variable)
      return outer.contains(name.substr(4))
                 ? outer.at(name.substr(4))
                 : lacking(fmt::format("${} is not set; export it", name.substr(4)));
    if (!macros.contains(name))
      return lacking(fmt::format("the macro ${{{}}} is not defined; add it under macros", shorten(name, 60)));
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

PastedCommand command_of(const Yaml& entry, Expander& expander, const ModelOptions& model) {
  const std::string text = expander.expand(without_comment_lines(entry.find("cmd")->text));
  refuse_windows_paths(text);
  PastedCommand typed{.folder = model.base, .words = split_without_shell(text), .source = model.source};
  if (typed.words.empty()) throw InputError("its cmd is empty; fill it, or remove the entry");
  for (const auto& item : entry.find("env") == nullptr ? std::vector<Yaml>() : entry.find("env")->items) {
    const std::string assignment = expander.expand(item.text);
    if (!is_assignment(assignment)) throw InputError("an item of its env is not NAME=value; write it so");
    assign(typed.env, assignment);
  }
  Environment outer = expander.outer;
  outer["PORT"] = k_port_placeholder;
  try {
    return followed(typed, outer);
  } catch (const InputError&) {
    // A script that starts another kind of server is no fault of the roster's.
    const std::string script =
        read_file(fs::path(typed.folder) / typed.words[is_shell(typed.words[0]) ? typed.words.size() - 1 : 0],
                  k_largest_yaml)
            .value_or("");
    if (contains(replace_all(lower(text + script), "ollama", ""), "llama") || starts_server(typed.words))
      throw;
    return typed;
  }
}

std::string foreign_program(const Strings& words) {
  if (const auto container = read_container_run(words)) return container->image;
  return is_shell(words[0]) && words.size() > 1 ? shorten(join({words.begin() + 1, words.end()}, " "), 60)
                                                : base_name(words[0]);
}

void read_entry(Roster& roster, ModelOptions model, const Yaml& entry, Macros macros,
                const Environment& outer) {
  if (entry.find("cmd") == nullptr) return roster.left_out.push_back({entry.key, "it has no cmd", true});
  add_macros(macros, entry.find("macros"));
  macros["MODEL_ID"] = entry.key;
  Expander expander{macros, outer};
  PastedCommand command = command_of(entry, expander, model);
  const Strings& words = command.words;
  const bool has_unknown_program = !expander.problem.empty() && contains(words[0], "unset");
  const bool runs_elsewhere =
      is_one_of(base_name(words[0]), {"ssh", "srun"}) || (engine_index(words) && !read_container_run(words));
  if (runs_elsewhere && contains(join(words, " "), "llama"))
    throw InputError("it runs through {}; give its command as a side of its own", base_name(words[0]));
  if (!starts_server(words) && !has_unknown_program)
    return roster.left_out.push_back(
        {entry.key, fmt::format("it runs {}, not llama-server", foreign_program(words)), true});
  if (!expander.problem.empty()) throw InputError(expander.problem);
  model.base = command.folder;
  model.container = take_container(command, outer);
  model.layer = {words, command.env};
  if (!model.container) {
    const auto program = words.begin() + static_cast<std::ptrdiff_t>(server_index(words).value_or(0));
    model.program = shell_quote(
        contains(*program, "/") ? (fs::path(model.base) / expand_home(*program)).string() : *program);
    model.layer = {
        .args = {program + 1, words.end()}, .env = command.env, .prefix = {words.begin(), program}};
    take_leading_words(model.layer.args);
  }
  if (const Yaml* aliases = entry.find("aliases")) model.aliases = mapped(aliases->items, &Yaml::text);
  model.notes = command.notes;
  if (entry.find("filters") != nullptr)
    model.notes.emplace_back("llama-swap's filters are not applied; --extra-body can send the same fields");
  roster.add(std::move(model));
}

}  // namespace

Roster read_llama_swap(const std::string& file, const Environment& outer) {
  // As with llama-swap's -config-dir.
  const Strings files =
      !is_folder(expand_home(file))
          ? Strings{file}
          : filtered(mapped(list_folder(expand_home(file)), [](const fs::path& it) { return it.string(); }),
                     [](const std::string& it) { return it.ends_with(".yaml") || it.ends_with(".yml"); });
  std::vector<Yaml> roots;
  Macros macros;
  for (const auto& name : files) {
    const std::string text = read_text_file(expand_home(name), "--llama-swap", k_largest_yaml);
    note_secrets_in(text);
    add_macros(macros, roots.emplace_back(parse_yaml(text, name)).find("macros"));
  }
  Roster roster;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const Yaml* models = roots[i].find("models");
    if (models == nullptr || !models->is(Yaml::Kind::map)) continue;
    for (const auto& entry : models->items) {
      const ModelOptions model{.label = entry.key,
                               .source = fmt::format("{}:{}", files[i], entry.line),
                               .base = fs::path(absolute_path(files[i])).parent_path().string()};
      try {
        read_entry(roster, model, entry, macros, outer);
      } catch (const InputError& error) {
        roster.left_out.push_back({entry.key, fmt::format("{}: {}", model.source, error.what())});
      }
    }
  }
  if (roster.models.empty() && roster.left_out.empty())
    throw InputError("{} has no map of models; give llama-swap's config.yaml", file);
  return roster;
}

}  // namespace bracket
