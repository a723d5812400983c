#include "command/script/script.hpp"

#include <fnmatch.h>

#include <deque>

#include "command/script/programs.hpp"
#include "command/script/shell_state.hpp"
#include "command/script/syntax.hpp"
#include "command/server_words.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/lists.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

using Flow = ShellState::Flow;
using Fields = std::vector<WordExpander::Field>;
using Way = std::function<Truth()>;

constexpr int k_most_steps = 20'000;
constexpr int k_deepest_call = 200;
constexpr int k_most_rounds = 200;
constexpr std::size_t k_largest_script = 1U << 20U;

// It already names its script and line.
struct PlacedError : InputError {
  using InputError::InputError;
};

class ScriptReader {
 public:
  explicit ScriptReader(const ScriptCall& call) : m_call(call), m_state(ShellState::at_start(call)) {}

  ScriptReading read() {
    run_file(m_call.name, m_call.text);
    if (!m_reading.starts.empty()) m_reading.early_exit.clear();
    return std::move(m_reading);
  }

 private:
  WordExpander expander() {
    return {m_state.variables, [this](std::string_view script) { return output_of(script); }};
  }

  std::string doubt() const { return fmt::format("the test at line {}", m_line); }
  std::string place() const { return fmt::format("{}:{}", m_file, m_line); }

  Truth run_file(const std::string& name, const std::string& text) {
    try {
      m_trees.push_back(parse_script(text));
    } catch (const InputError& error) {
      throw PlacedError("{}:{}", name, error.what());
    }
    const std::string caller = std::exchange(m_file, name);
    const int line = m_line;
    const Truth truth = run_to(Flow::returned, [&] { return run(m_trees.back()); });
    m_file = caller;
    m_line = line;
    return truth;
  }

  // Text inside a line keeps that line's number.
  Truth run_text(std::string_view text) {
    return run(m_trees.emplace_back(
        parse_script(std::string(static_cast<std::size_t>(m_line - 1), '\n').append(text))));
  }

  Truth in_subshell(const Way& work) {
    ShellState outside = m_state;
    const Truth truth = run_to(Flow::exited, work);
    outside.output = std::move(m_state.output);
    m_state = std::move(outside);
    return truth;
  }

  std::string output_of(std::string_view script) {
    const std::string before = std::exchange(m_state.output, "");
    const std::string typed = fmt::format("$({})", shorten(trim(script), 60));
    const Strings passed_over = m_passed_over;
    in_subshell([&] {
      return run_text(trim(script).starts_with('<') ? "cat " + std::string(trim(script).substr(1)) : script);
    });
    m_passed_over = passed_over;
    const std::string output = std::exchange(m_state.output, before);
    return why_unknown(output) ? unknown_value(typed) : output.substr(0, output.find_last_not_of('\n') + 1);
  }

  // Work that `end`, such as a `return`, may leave early, perhaps on only one of the ways that it can go.
  Truth run_to(Flow end, const Way& work) {
    const auto earlier = std::exchange(m_left_early, {});
    Truth truth = work();
    if (m_state.flow <= end) m_state.flow = Flow::on;
    for (auto& [state, why] : std::exchange(m_left_early, earlier)) {
      if (state.flow > end) {
        m_left_early.emplace_back(std::move(state), why);
        continue;
      }
      state.flow = Flow::on;
      join_ways(std::move(state), why);
      truth = Truth::unknown;
    }
    return truth;
  }

  void join_ways(ShellState other, const std::string& why) {
    if (m_state.flow > other.flow) std::swap(m_state, other);
    if (other.flow == m_state.flow)
      m_state.merge(other, why);
    else if (other.flow != Flow::exited)
      m_left_early.emplace_back(std::move(other), why);
  }

  Truth fork(const Way& test, const Way& if_true, const Way& if_false) {
    const int looks = m_looks;
    const Truth truth = test();
    if (m_state.flow != Flow::on) return truth;
    const bool has_looked = m_looks > looks;
    const std::string why = doubt();
    const ShellState before = m_state;
    const int starts = m_start_count;
    const Truth first = truth == Truth::no ? if_false() : if_true();
    // A guard against a missing file is passed over: a run has its own, and -m may name another file.
    const bool is_guard = has_looked && m_state.flow == Flow::exited && m_start_count == starts;
    if (truth != Truth::unknown && !is_guard) return first;
    ShellState other = std::exchange(m_state, before);
    const Truth second = truth == Truth::no ? if_true() : if_false();
    join_ways(std::move(other), why);
    return is_guard || first == second ? second : Truth::unknown;
  }

  Truth run(const Statement& statement) {
    if (m_state.flow != Flow::on) return Truth::unknown;
    m_line = statement.line;
    if (++m_steps > k_most_steps || ++m_depth > k_deepest_call)
      throw PlacedError("{}: the script goes on too long to be read; give the server's command itself",
                        place());
    try {
      const Truth truth = run_by_kind(statement);
      --m_depth;
      return truth;
    } catch (const PlacedError&) {
      throw;
    } catch (const InputError& error) {
      throw PlacedError("{}: {}", place(), error.what());
    }
  }

  Truth run_by_kind(const Statement& statement) {
    using enum Statement::Kind;
    const auto part = [&](std::size_t i) {
      return [this, &statement, i] { return run(statement.parts[i]); };
    };
    Truth truth = Truth::yes;
    switch (statement.kind) {
      case simple:
        return run_simple(statement.words);
      case sequence:
        for (const auto& it : statement.parts) truth = m_state.flow == Flow::on ? run(it) : truth;
        return truth;
      case both:
        return fork(part(0), part(1), [] { return Truth::no; });
      case either:
        return fork(
            part(0), [] { return Truth::yes; }, part(1));
      case negation:
        return opposite(part(0)());
      case pipeline:
        return run_pipeline(statement.parts);
      case subshell:
        return in_subshell(part(0));
      case branch:
        return fork(part(0), part(1), part(2));
      case loop:
        return run_to(Flow::broken, [&] { return run_loop(statement); });
      case each:
        return run_to(Flow::broken, [&] { return run_each(statement); });
      case choice:
        return run_choice(statement, plain_text(expander().whole(statement.words[0])), 0);
      case function:
        m_functions[statement.words[0]] = statement.parts.data();
    }
    return truth;
  }

  // Of all filters, only `head -1` is common enough to know.
  Truth run_pipeline(const std::vector<Statement>& parts) {
    const std::string before = std::exchange(m_state.output, "");
    for (const Statement& part : parts) {
      const std::string input = m_state.output;
      const bool takes_first = is_one_of(join(part.words, ""), {"head-1", "head-n1"});
      if (!takes_first) in_subshell([&] { return run(part); });
      if (&part != parts.data())
        m_state.output = takes_first ? split(input, '\n')[0] : unknown_value("a pipe");
    }
    m_state.output.insert(0, before);
    return Truth::unknown;
  }

  Truth run_round(const Statement& body) {
    return run_to(Flow::continued, [&] { return run(body); });
  }

  // A loop that restarts the server has shown all in its first round.
  Truth run_loop(const Statement& loop) {
    const int starts = m_start_count;
    Truth goes_on = Truth::yes;
    for (int round = 0; goes_on == Truth::yes && m_state.flow == Flow::on && m_start_count == starts;
         ++round) {
      fork([&] { return goes_on = round < k_most_rounds ? run(loop.parts[0]) : Truth::unknown; },
           [&] { return run_round(loop.parts[1]); }, [] { return Truth::yes; });
    }
    return Truth::unknown;
  }

  Truth run_each(const Statement& loop) {
    for (const auto& item : expander().words({loop.words.begin() + 1, loop.words.end()})) {
      if (m_state.flow != Flow::on) break;
      const bool is_pattern = contains(item, "*");
      m_state.set(loop.words[0], {is_pattern ? unknown_value("the files that match " + item) : item});
      const int outer_round = std::exchange(m_round, m_steps);
      run_round(loop.parts[0]);
      m_round = outer_round;
    }
    return Truth::unknown;
  }

  Truth run_choice(const Statement& choice, const std::string& subject, std::size_t index) {
    if (index == choice.parts.size()) return Truth::yes;
    const auto test = [&] {
      m_line = choice.line;
      const Strings patterns =
          mapped(choice.parts[index].words, [&](const auto& it) { return plain_text(expander().whole(it)); });
      if (why_unknown(subject + join(patterns, "")) && !has(patterns, "*")) return Truth::unknown;
      return truth_of(std::ranges::any_of(
          patterns, [&](const auto& it) { return fnmatch(it.c_str(), subject.c_str(), 0) == 0; }));
    };
    return fork(
        test, [&] { return run(choice.parts[index]); },
        [&] { return run_choice(choice, subject, index + 1); });
  }

  Truth run_simple(const Strings& typed) {
    const auto program =
        std::ranges::find_if(typed, [](const auto& it) { return assigned_name(it).empty(); });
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
    if (program == typed.begin() || (!rest.empty() && rest[0] == "read"))
      return run_fields(std::move(fields));
    // Ahead of a program, they are for it alone.
    if (!rest.empty()) return in_subshell([&] { return assign_all(), run_fields(fields); });
    assign_all();
    return rest.empty() && !why_unknown(m_state.value(assigned_name(typed.back()))) ? Truth::yes
                                                                                    : run_fields(fields);
  }

  Truth declare(const Strings& typed) {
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

  Truth run_fields(Fields fields) {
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

  static Strings values_from(const Fields& fields, std::size_t first) {
    return mapped(
        Fields(fields.begin() + static_cast<std::ptrdiff_t>(std::min(first, fields.size())), fields.end()),
        &WordExpander::Field::value);
  }

  std::optional<Truth> run_builtin(const Strings& words, const Fields& fields) {
    const std::string& name = words[0];
    const Strings operands = filtered(Strings(words.begin() + 1, words.end()),
                                      [](const auto& it) { return !it.starts_with('-'); });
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

  Truth leave(const Strings& words) {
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

  Truth ask_user(const Strings& names) {
    for (const auto& name : names.empty() ? Strings{"REPLY"} : names)
      m_state.set(name, {unknown_value(fmt::format("what is read or printed at line {}", m_line))});
    return Truth::unknown;
  }

  Truth call_function(const Statement& body, Strings arguments) {
    m_shadowed.push_back({{"@", std::exchange(m_state.variables["@"], std::move(arguments))}});
    const Truth truth = run_to(Flow::returned, [&] { return run(body); });
    for (auto& [name, items] : m_shadowed.back()) m_state.variables[name] = std::move(items);
    m_shadowed.pop_back();
    return truth;
  }

  Truth source(const std::string& name) {
    const fs::path path = fs::path(m_state.value("PWD")) / name;
    if (!m_call.is_in_sight || !is_file(path)) {
      add_once(m_passed_over, "source " + why_unknown(name).value_or(name));
      return Truth::unknown;
    }
    const Strings outer_name = std::exchange(m_state.variables["BASH_SOURCE"], {path});
    const Truth truth = run_file(path, read_text_file(path, "the script", k_largest_script));
    m_state.variables["BASH_SOURCE"] = outer_name;
    return truth;
  }

  // Another script, or the text of `sh -c`.
  std::optional<Truth> run_inner_script(const Strings& words, const Fields& fields) {
    const auto operand = std::ranges::find_if(words.begin() + 1, words.end(), [](const auto& it) {
      return !it.starts_with('-') && it != "pipefail";
    });
    const auto at = is_shell(words[0]) ? static_cast<std::size_t>(operand - words.begin()) : 0;
    if (at == words.size()) return std::nullopt;
    const bool is_text = at > 1 && words[at - 1].ends_with('c');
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

  Truth run_program(const Strings& words, const Fields& fields) {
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
    } else if (!is_one_of(words[0], {"printf", "trap", "sleep", "wait", "clear", "shopt", "cat", "exec",
                                     "set", "for"})) {
      add_once(m_passed_over, base_name(why_unknown(words[0]).value_or(words[0])));
    }
    return Truth::unknown;
  }

  void note_start(const Fields& fields) {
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

  const ScriptCall& m_call;
  ShellState m_state;
  std::vector<std::pair<ShellState, std::string>> m_left_early;  // with the doubt that each hangs on
  std::vector<ScriptVariables> m_shadowed;                       // by the functions under way
  std::map<std::string, const Statement*> m_functions;
  std::deque<Statement> m_trees;
  ScriptReading m_reading;
  Strings m_passed_over;
  std::string m_unseen_variables;  // an obstacle to any start from here on
  std::string m_last_said;
  std::string m_file;
  int m_line = 1;
  int m_start_count = 0;
  int m_round = 0;
  int m_looks = 0;
  int m_steps = 0;
  int m_depth = 0;
};

}  // namespace

ScriptReading read_script(const ScriptCall& call) {
  return ScriptReader(call).read();
}

bool is_shell(const std::string& program) {
  return is_one_of(base_name(program), {"sh", "bash", "zsh", "dash"});
}

bool is_shell_script(const std::string& path) {
  if (!is_file(path)) return false;
  const std::string first = split(read_file(path, 100).value_or(""), '\n')[0];
  if (!first.starts_with("#!")) return path.ends_with(".sh");
  return std::ranges::any_of(split(trim(first.substr(2)), ' '), is_shell);
}

}  // namespace bracket
