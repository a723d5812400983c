#include "command/script/shell_state.hpp"

#include <fmt/format.h>

#include "command/known_flags.hpp"
#include "command/script/syntax.hpp"
#include "command/server_flags.hpp"
#include "util/files.hpp"
#include "util/lists.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

std::string unset_obstacle(const std::string& name) {
  return fmt::format(
      "${} is not set; {}", name,
      to_number(name) ? "give the script its arguments, in quotes with its path" : "export it");
}

std::string unknown_obstacle(const std::string& what, const std::string& why) {
  return fmt::format(
      "{} depends on {}, which only running the script would tell; write its value into a copy of the "
      "script, "
      "or give the server's command itself",
      what, why);
}

void add_words(ScriptedStart& start, const std::vector<WordExpander::Field>& fields, const ScriptCall& call,
               const std::string& folder) {
  Strings& words = start.command.words;
  const auto object = [&](const std::string& obstacle) {
    if (start.obstacle.empty()) start.obstacle = obstacle;
  };
  for (const auto& field : fields) {
    const std::string flag = words.empty() || !looks_like_flag(words.back()) ? "" : words.back();
    const std::string text = plain_text(field.value);
    const auto why = why_unknown(text);
    const auto unset = unset_name_in(field.value);
    const bool lacks_value =
        text.empty() && !flag.empty() && !is_switch(flag) && option_of(flag) != "--flash-attn";
    // These have no say in what is measured.
    if ((why || (unset && lacks_value)) &&
        is_one_of(long_spelling(flag),
                  {"--host", "--port", "--log-file", "--alias", "--name", "--api-key"})) {
      words.pop_back();
      continue;
    }
    const bool is_needed_file = call.is_in_sight && (words.empty() || option_of(flag) == "--model");
    if (option_of(flag) == "--model" && contains(text, "*"))
      object(fmt::format("no file matches {}; correct the path", text));
    if (why) object(unknown_obstacle(flag.empty() ? "the server's command" : flag, *why));
    if (unset && (lacks_value || (is_needed_file && !is_file(fs::path(folder) / text) &&
                                  (!words.empty() || contains(text, "/") || field.is_quoted))))
      object(unset_obstacle(*unset));
    if (!text.empty() || field.is_quoted) words.push_back(text);
  }
}

}  // namespace

ShellState ShellState::at_start(const ScriptCall& call) {
  ShellState state{.exports_all = true};
  for (const auto& [name, value] : call.env) state.set(name, {value});
  state.exports_all = false;
  state.variables["@"] = call.arguments;
  state.variables["0"] = state.variables["BASH_SOURCE"] = {call.name};
  state.variables["PWD"] = {call.folder};
  return state;
}

std::string ShellState::value(const std::string& name) const {
  const auto found = variables.find(name);
  return found == variables.end() || found->second.empty() ? "" : plain_text(found->second[0]);
}

void ShellState::set(const std::string& name, Strings items) {
  variables[name] = std::move(items);
  if (exports_all) exported.insert(name);
}

bool ShellState::assign(const std::string& typed, const WordExpander& expander) {
  const std::string name = assigned_name(typed);
  if (name.empty()) return false;
  const std::size_t equals = typed.find('=');
  const std::string text = typed.substr(equals + 1);
  const auto entry = [&](const std::string& word, std::size_t from) {
    return fmt::format("{}[{}]", name,
                       plain_text(expander.whole(word.substr(from + 1, word.find(']') - from - 1))));
  };
  Strings items = typed[equals - 1] == '+' && variables.contains(name) ? variables[name] : Strings();
  if (text.starts_with('(') && text.ends_with(')')) {
    for (const auto& item : array_items(std::string_view(text).substr(1, text.size() - 2))) {
      if (item.starts_with('[') && contains(item, "]="))
        set(entry(item, 0), {expander.whole(item.substr(item.find("]=") + 2))});
      else
        append(items, expander.words({item}));
    }
  } else {
    items.resize(std::max<std::size_t>(items.size(), 1));
    items[0] += expander.whole(text);
  }
  set(typed[name.size()] == '[' ? entry(typed, name.size()) : name, std::move(items));
  return true;
}

void ShellState::merge(const ShellState& other, const std::string& doubt) {
  for (const auto& [name, items] : other.variables)
    variables.try_emplace(name, Strings{unknown_value(doubt)});
  for (auto& [name, items] : variables) {
    const auto theirs = other.variables.find(name);
    if (theirs == other.variables.end() || theirs->second != items) items = {unknown_value(doubt)};
  }
  exported.insert(other.exported.begin(), other.exported.end());
  if (output != other.output) output = unknown_value(doubt);
}

std::string assigned_name(std::string_view typed) {
  const std::string_view name = typed.substr(0, typed.find_first_not_of(k_name_letters));
  std::string_view rest = typed.substr(name.size());
  if (rest.starts_with('[')) rest.remove_prefix(rest.find(']') + 1);
  return is_assignment(std::string(name) + "=") && (rest.starts_with('=') || rest.starts_with("+="))
             ? std::string(name)
             : "";
}

ScriptedStart start_of(const std::vector<WordExpander::Field>& fields, const ShellState& state,
                       const ScriptCall& call) {
  ScriptedStart start;
  const std::string folder = state.value("PWD");
  add_words(start, fields, call, folder);
  if (const auto why = why_unknown(folder); why && start.obstacle.empty())
    start.obstacle = unknown_obstacle("the working folder", *why);
  if (folder != call.folder) start.command.folder = folder;
  for (const auto& name : state.exported) {
    const std::string value = state.value(name);
    const auto why = why_unknown(value);
    if (name == "PWD" || !state.variables.contains(name) ||
        (call.env.contains(name) && call.env.at(name) == value))
      continue;
    if (!why)
      start.command.env[name] = value;
    else if (!bears_on_server(name))
      start.command.notes.push_back(
          fmt::format("left out ${}, which only running the script would tell", name));
    else if (start.obstacle.empty())
      start.obstacle = unknown_obstacle("$" + name, *why);
  }
  for (const auto& [name, value] : call.env) {
    if (!state.variables.contains(name)) start.command.unset.push_back(name);
  }
  return start;
}

}  // namespace bracket
