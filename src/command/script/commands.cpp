#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "command/script/programs.hpp"
#include "command/script/reader.hpp"
#include "command/server_words.hpp"
#include "util/files.hpp"
#include "util/lists.hpp"
#include "util/units.hpp"

namespace bracket {

Truth ScriptReader::run_simple(const Strings& typed) {
  const auto program = std::ranges::find_if(typed, [](const auto& it) { return assigned_name(it).empty(); });
  const Strings rest(program, typed.end());
  if (!rest.empty() && is_one_of(rest[0], {"export", "local", "declare", "readonly", "typeset"}))
    return declare(rest);
  Fields fields;
  for (const auto& word : rest)
    append(fields, rest[0] == "[[" ? Fields{{expander().whole(word), true}} : expander().fields(word));
  const auto assign_all = [&] {
    for (auto it = typed.begin(); it != program; ++it) {
      m_state.assign(*it, expander());
      if (!rest.empty()) m_state.exported.insert(assigned_name(*it));
    }
  };
  if (program == typed.begin() || (!rest.empty() && rest[0] == "read")) return run_fields(std::move(fields));
  // Ahead of a program, they are for it alone.
  if (!rest.empty()) return in_subshell([&] { return assign_all(), run_fields(fields); });
  assign_all();
  return rest.empty() && !why_unknown(m_state.value(assigned_name(typed.back()))) ? Truth::yes
                                                                                  : run_fields(fields);
}

Truth ScriptReader::declare(const Strings& typed) {
  const std::string line = join(typed, " ");
  // The usual way to load a file of variables: export $(cat .env | xargs)
  if (const auto end = line.find(".env"); contains(line, "xargs") && end != std::string::npos) {
    const auto start = line.find_last_of(" \"'<", end) + 1;
    const bool exported_all = std::exchange(m_state.exports_all, true);
    source(expander().whole(line.substr(start, line.find_first_of(" \"'|)", end) - start)));
    m_state.exports_all = exported_all;
    return Truth::yes;
  }
  for (const auto& word : Strings(typed.begin() + 1, typed.end())) {
    if (word.starts_with('-')) continue;
    const std::string text = assigned_name(word).empty() ? plain_text(expander().whole(word)) : word;
    const std::string name = assigned_name(text).empty() ? text : assigned_name(text);
    if (typed[0] == "local" && !m_shadowed.empty())
      m_shadowed.back().try_emplace(name, m_state.variables[name]);
    if (why_unknown(name) || has(typed, "-n"))
      m_unseen_variables = fmt::format(
          "which variables line {} sets cannot be told by reading it; write them out in a copy of the "
          "script",
          m_line);
    if (text == word)
      m_state.assign(word, expander());
    else if (text != name)
      m_state.set(name, {text.substr(text.find('=') + 1)});
    if (typed[0] == "export" || has(typed, "-x")) m_state.exported.insert(name);
  }
  return Truth::yes;
}

Truth ScriptReader::run_fields(Fields fields) {
  bool replaces_shell = false;
  const auto is_passed_through = [&](const std::string& word) {
    return is_one_of(base_name(word), {"exec", "nohup", "setsid", "time", "builtin"}) ||
           (word == "command" && fields[1].value != "-v");
  };
  while (fields.size() > 1 && is_passed_through(fields[0].value)) {
    replaces_shell |= fields[0].value == "exec";
    fields.erase(fields.begin());
  }
  Strings words;
  for (const auto& it : fields) {
    if (it.is_quoted || !plain_text(it.value).empty()) words.push_back(plain_text(it.value));
  }
  if (words.empty()) return Truth::unknown;
  const auto own = run_builtin(words, fields);
  const Truth truth = own ? *own : run_program(words, fields);
  if (replaces_shell) m_state.flow = Flow::exited;
  return truth;
}

Strings ScriptReader::values_from(const Fields& fields, std::size_t first) {
  return mapped(
      Fields(fields.begin() + static_cast<std::ptrdiff_t>(std::min(first, fields.size())), fields.end()),
      &WordExpander::Field::value);
}

std::optional<Truth> ScriptReader::run_builtin(const Strings& words, const Fields& fields) {
  const std::string& name = words[0];
  const Strings operands =
      filtered(Strings(words.begin() + 1, words.end()), [](const auto& it) { return !it.starts_with('-'); });
  Strings& arguments = m_state.variables["@"];
  if (m_functions.contains(name)) return call_function(*m_functions[name], values_from(fields, 1));
  if (name == "eval") return run_text(join(values_from(fields, 1), " "));
  if ((name == "source" || name == ".") && words.size() > 1) return source(words[1]);
  if (is_one_of(name, {"exit", "return", "break", "continue"})) return leave(words);
  if (name == "getopts")
    return arguments.empty() || !arguments[0].starts_with('-') ? Truth::no
                                                               : ask_user({words.back(), "OPTARG"});
  if (is_one_of(name, {"read", "mapfile", "readarray"})) return ask_user(operands);
  if (name == "printf" && words.size() > 2 && words[1] == "-v") return ask_user({words[2]});
  if (name == "let") {
    for (const auto& sum : operands) expander().whole("$((" + sum + "))");
  } else if (name == "shopt" && has(words, "nullglob")) {
    has(words, "-s") ? m_state.set(k_null_glob, {}) : void(m_state.variables.erase(k_null_glob));
    m_state.exported.erase(k_null_glob);
  } else if (name == "cd" || name == "pushd") {
    const std::string folder =
        (fs::path(m_state.value("PWD")) / (operands.empty() ? m_state.value("HOME") : operands[0]) / "")
            .lexically_normal()
            .parent_path();
    m_state.variables["PWD"] = {folder};
  } else if (name == "shift") {
    const auto count = std::clamp<std::ptrdiff_t>(std::lround(to_number(words.back()).value_or(1)), 0,
                                                  std::ssize(arguments));
    arguments.erase(arguments.begin(), arguments.begin() + count);
  } else if (name == "unset") {
    for (const auto& it : operands) m_state.variables.erase(it == "@" ? "" : it);
  } else if (name == "set" && words.size() > 1) {
    if (words[1] == "--") arguments = values_from(fields, 2);
    if (contains(words[1], "a") || has(words, "allexport")) m_state.exports_all = words[1].starts_with('-');
  } else {
    return std::nullopt;
  }
  return Truth::yes;
}

Truth ScriptReader::leave(const Strings& words) {
  const std::string& name = words[0];
  m_state.flow = name == "exit"     ? Flow::exited
                 : name == "return" ? Flow::returned
                 : name == "break"  ? Flow::broken
                                    : Flow::continued;
  if (name == "exit")
    m_reading.early_exit = fmt::format("{}: the script would stop here{}", place(),
                                       m_last_said.empty() ? "" : ", saying \"" + m_last_said + "\"");
  return words.size() == 1 || why_unknown(words[1]) ? Truth::unknown : truth_of(words[1] == "0");
}

Truth ScriptReader::ask_user(const Strings& names) {
  for (const auto& name : names.empty() ? Strings{"REPLY"} : names)
    m_state.set(name, {unknown_value(fmt::format("what is read or printed at line {}", m_line))});
  return Truth::unknown;
}

Truth ScriptReader::call_function(const Statement& body, Strings arguments) {
  m_shadowed.push_back({{"@", std::exchange(m_state.variables["@"], std::move(arguments))}});
  const Truth truth = run_to(Flow::returned, [&] { return run(body); });
  for (auto& [name, items] : m_shadowed.back()) m_state.variables[name] = std::move(items);
  m_shadowed.pop_back();
  return truth;
}

Truth ScriptReader::source(const std::string& name) {
  const fs::path path = fs::path(m_state.value("PWD")) / name;
  if (!m_call.is_in_sight || !is_file(path)) {
    add_once(m_passed_over, "source " + why_unknown(name).value_or(name));
    return Truth::unknown;
  }
  const Strings outer_name = std::exchange(m_state.variables["BASH_SOURCE"], {path});
  const Truth truth = run_file(path, read_text_file(path, "the script", 1U << 20U));
  m_state.variables["BASH_SOURCE"] = outer_name;
  return truth;
}

// Another script, or the text of `sh -c`.
std::optional<Truth> ScriptReader::run_inner_script(const Strings& words, const Fields& fields) {
  const auto operand = operand_of(words);
  if (!operand) return std::nullopt;
  const std::size_t at = operand->at;
  const bool is_text = operand->is_text;
  const std::string path = fs::path(m_state.value("PWD")) / words[at];
  if (!is_text && (!m_call.is_in_sight || (at == 0 && !path.ends_with(".sh")) || !is_file(path)))
    return std::nullopt;
  return in_subshell([&] {
    m_state.variables["@"] = values_from(fields, at + (is_text ? 2 : 1));
    if (is_text) return run_text(words[at]);
    m_state.variables["0"] = {path};
    return source(path);
  });
}

Truth ScriptReader::run_program(const Strings& words, const Fields& fields) {
  if (const auto truth = run_inner_script(words, fields)) return *truth;
  const Surroundings here{m_state.value("PWD"), m_state.value("PATH"), m_call.is_in_sight};
  if (const auto result = result_of(words, here)) {
    m_looks += result->has_looked ? 1 : 0;
    m_state.output += result->output;
    if (words[0] == "echo" && words.size() > 1 && !why_unknown(result->output) &&
        !trim(result->output).empty())
      m_last_said = shorten(trim(strip_colour(result->output)), 120);
    return result->succeeds;
  }
  m_state.output = unknown_value(words[0]);
  if (is_one_of(words[0], {"tmux", "screen"}) && contains(words.back(), " ") && !has(words, "send-keys"))
    return in_subshell([&] { return run_text(words.back()); });
  if (starts_server(words) || (why_unknown(words[0]) && has_server_flags(words))) {
    note_start(fields);
  } else if (!is_one_of(words[0],
                        {"printf", "trap", "sleep", "wait", "clear", "shopt", "cat", "exec", "set", "for"})) {
    add_once(m_passed_over, base_name(why_unknown(words[0]).value_or(words[0])));
  }
  return Truth::unknown;
}

void ScriptReader::note_start(const Fields& fields) {
  ++m_start_count;
  ScriptedStart start = start_of(fields, m_state, m_call);
  start.line = m_line;
  start.round = m_round;
  start.passed_over = m_passed_over;
  if (start.obstacle.empty()) start.obstacle = m_unseen_variables;
  if (!start.obstacle.empty()) start.obstacle = place() + ": " + start.obstacle;
  if (!m_passed_over.empty())
    start.command.notes.push_back(fmt::format("the script was read, not run, so these were passed over: {}",
                                              join(m_passed_over, ", ")));
  const auto is_same = [&](const ScriptedStart& it) {
    return it.command.words == start.command.words && it.command.env == start.command.env;
  };
  if (std::ranges::none_of(m_reading.starts, is_same)) m_reading.starts.push_back(std::move(start));
}

}  // namespace bracket
