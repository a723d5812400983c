#include "llama/command_line/script/script.hpp"

#include <deque>
#include <regex>

#include "base/clock.hpp"
#include "base/lists.hpp"
#include "llama/command_line/script/trial.hpp"
#include "llama/command_line/secrets.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/server_process.hpp"
#include "llama/command_line/variables.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_most_trials = 100;
constexpr double k_longest_reading_s = 6;
constexpr const char* k_use_running = "start your server as usual, and give `running` as the side";

Strings first_line_words(const std::string& text) {
  Strings words =
      text.starts_with("#!") ? split(trim(text.substr(2, text.find_first_of("\r\n") - 2)), ' ') : Strings();
  std::erase(words, "");
  return words;
}

Strings interpreter_of(const std::string& path) {
  return first_line_words(
      replace_all(is_file(path) ? read_file(path, 200).value_or("") : "", "\xEF\xBB\xBF", ""));
}

// What an unknown may print: nothing, three sizes of number, and each word with which the script compares
// anything.
std::vector<reaction::Answer> answers_for(const Unknown& unknown, const std::string& text) {
  static const std::regex k_compared(
      R"re((?: (?:==?|!=|=~|-eq|-ne) +["'*^\[]*|(?:^|\n|;;| in)[ \t]{0,40}["'*\[]*(?=[\w.-]{1,30}["'*\]]*[|)]))([\w.-]{1,30}))re");
  constexpr std::size_t k_most_words = 20;
  if (!unknown.is_read || unknown.is_after_start) return {{0, "7351\n"}};
  std::vector<reaction::Answer> answers = {{0, "7351\n"}, {0, "\n"}, {0, "0\n"}, {0, "999999999999\n"}};
  for (std::sregex_iterator it(text.begin(), text.end(), k_compared), end;
       it != end && answers.size() < k_most_words; ++it)
    add_once(answers, reaction::Answer{0, it->str(1) + "\n"});
  return answers;
}

// Without what each launch sets for itself.
Strings essence_of(const PastedCommand& command) {
  Strings words = command.words;
  remove_flag(words, {"--host", "--port", "--log-file", "--api-key"});
  for (const auto& [name, value] : command.env) {
    if (bears_on_server(name)) words.push_back(fmt::format("{}={}", name, value));
  }
  words.push_back(command.folder);
  return words;
}

// It may print any value that it knows, so only the words of its own text, paths and a shell's complaints
// pass.
std::string last_words(const ScriptCall& call, const std::string& output) {
  constexpr std::string_view k_complaints =
      "line command not found No such file or directory unbound variable parameter null set Permission "
      "denied Syntax syntax error near unexpected token end of EOF while looking for matching bad "
      "substitution cd";
  const std::string_view all = trim(output);
  Strings words = split(shorten(strip_colour(all.substr(all.rfind('\n') + 1)), 300), ' ');
  for (std::string& word : words) {
    const std::string bare = word.substr(0, word.find_last_not_of(":,.") + 1);
    const bool is_path =
        contains(bare, "/") && (bare.ends_with(".gguf") || is_file(fs::path(call.folder) / bare));
    const bool is_line = word.size() < 6 && word.ends_with(':');
    if (!is_path && !is_line && !contains(call.text, bare) && !contains(k_complaints, bare)) word = k_mask;
  }
  const bool is_legible = 2 * std::ranges::count(words, k_mask) <= std::ssize(words);
  return is_legible ? masked_output(join(words, " ")) : "";
}

std::string why_no_start(const ScriptCall& call, const SandboxOutcome& outcome) {
  using enum SandboxOutcome::Ending;
  if (call.line > 0)
    return fmt::format("{}:{}: no server is started on this line; give the line where its command begins",
                       call.name, call.line);
  if (outcome.ending == floods)
    return fmt::format("{} writes or starts things without end before any server; {}", call.name,
                       k_use_running);
  if (outcome.ending == loops || outcome.ending == hangs)
    return fmt::format("{} loops or waits, and starts no server meanwhile; {}", call.name, k_use_running);
  const std::string said = last_words(call, outcome.output);
  const std::string advice =
      call.file.empty()
          ? ""
          : fmt::format("if it wants arguments or variables, give them, as in 'NAME=value {} ARGUMENT'; or ",
                        base_name(call.name));
  return fmt::format("{} ends without starting llama-server{}; {}{}", call.name,
                     said.empty() ? "" : fmt::format(", saying \"{}\"", said), advice, k_use_running);
}

// Tries the script with each unknown failing and succeeding. Only a command that comes out the same whenever
// there is one can be the real one.
class ScriptExplorer {
 public:
  ScriptExplorer(const ScriptCall& call, ScriptReading& reading)
      : m_call(call), m_reading(reading), m_servers(server_processes()) {}

  void explore() {
    search({});
    // A script may refuse to start a second server.
    if (m_reading.starts.empty() && !m_servers.empty() && !m_reading.has_run_away)
      search({.is_server_stopped = true});
    if (m_reading.starts.empty() && m_reading.obstacle.empty()) m_reading.obstacle = m_first_failure;
    if (m_passed_over.empty()) return;
    for (ScriptedStart& start : m_reading.starts)
      start.command.notes.push_back(fmt::format(
          "the script was tried in a sandbox, so these had no effect: {}", join(m_passed_over, ", ")));
  }

 private:
  struct Step {
    Pretence pretence;
    std::string cause;  // the unknown that it answers anew
  };

  void search(const Pretence& first) {
    Strings seen;
    for (std::deque<Step> steps = {{first}}; !steps.empty() && m_reading.obstacle.empty();
         steps.pop_front()) {
      const Step& step = steps.front();
      if (++m_trials > k_most_trials || now_s() > m_deadline_s) {
        m_reading.obstacle = fmt::format("{} asks the network or other services too much to be read; {}",
                                         m_call.name, k_use_running);
        return;
      }
      const ScriptTrial trial = try_script(m_call, step.pretence, m_servers);
      take(trial, step);
      Step together = step;
      for (const Unknown& unknown : trial.unknowns) {
        if (has(seen, unknown.key)) continue;
        seen.push_back(unknown.key);
        const auto answers = answers_for(unknown, m_call.text);
        for (const auto& answer : answers) {
          steps.push_back({step.pretence, unknown.name});
          steps.back().pretence.answers[unknown.key] = answer;
        }
        together.pretence.answers[unknown.key] = answers[0];
        together.cause = unknown.name;
      }
      if (together.pretence.answers.size() > step.pretence.answers.size() + 1) steps.push_back(together);
    }
  }

  void take(const ScriptTrial& trial, const Step& step) {
    const SandboxOutcome& outcome = trial.outcome;
    m_reading.has_done_nothing &= outcome.changes.empty() && outcome.programs.size() == 1 &&
                                  outcome.programs[0].exit_code == 0 &&
                                  outcome.ending == SandboxOutcome::Ending::ended;
    for (const SandboxedChange& change : outcome.changes) {
      m_reading.has_changed = true;
      m_reading.has_signalled |= change.kind == SandboxedChange::Kind::signal;
      const std::string name = base_name(outcome.programs[static_cast<std::size_t>(change.program)].file);
      if (change.kind == SandboxedChange::Kind::signal)
        add_once(m_passed_over, is_shell(name) ? "kill" : name);
    }
    for (const Unknown& it : trial.unknowns) {
      if (!it.is_after_start && !contains(it.name, " ")) add_once(m_passed_over, it.name);
    }
    if (trial.starts.empty()) {
      if (m_first_failure.empty()) m_first_failure = why_no_start(m_call, outcome);
      m_reading.has_run_away |= outcome.ending >= SandboxOutcome::Ending::hangs;
      return;
    }
    for (const Unknown& it : trial.unknowns) {
      if (!it.fetched.empty() && !it.is_after_start) refuse_unknown("'" + it.fetched + "'", it.name);
    }
    if (!m_reading.starts.empty()) compare(m_reading.starts[0].command, trial.starts[0].command, step.cause);
    for (const auto& file : outcome.made_files) refuse_made_file(trial.starts[0].command, file);
    if (const std::string& folder = trial.starts[0].command.folder; !folder.empty() && !is_folder(folder))
      m_reading.obstacle = fmt::format(
          "{} starts its server in '{}', which does not exist until the script has really run; create that "
          "folder, or {}",
          m_call.name, folder, k_use_running);
    if (trial.starts.size() <= m_reading.starts.size()) return;
    m_reading.starts = trial.starts;
    m_pretence_of_starts = step.pretence;
  }

  void compare(const PastedCommand& first, const PastedCommand& other, const std::string& cause) {
    const Strings ours = essence_of(first);
    Strings theirs = essence_of(other);
    if (ours == theirs) return;
    // What comes from $RANDOM or the clock also differs when nothing else does.
    const auto again = try_script(m_call, m_pretence_of_starts, m_servers).starts;
    const Strings twin = again.empty() ? Strings() : essence_of(again[0].command);
    for (std::size_t i = 0; twin.size() == ours.size() && theirs.size() == ours.size() && i < ours.size();
         ++i) {
      if (twin[i] != ours[i]) theirs[i] = ours[i];
    }
    if (ours == theirs) return;
    const Strings& longer = theirs.size() > ours.size() ? theirs : ours;
    const auto at =
        std::min(std::ranges::mismatch(longer, &longer == &ours ? theirs : ours).in1, longer.end() - 1);
    const std::string part = is_assignment(*at) ? at->substr(0, at->find('='))
                             : at != longer.begin() && looks_like_flag(at[-1]) && !looks_like_flag(*at)
                                 ? at[-1]
                                 : "the command";
    refuse_unknown(part, cause);
  }

  void refuse_unknown(const std::string& part, const std::string& cause) {
    m_reading.obstacle =
        fmt::format("{}: {} depends on {}, which cannot be known without really running the script; {}",
                    m_call.name, part, cause, k_use_running);
  }

  void refuse_made_file(const PastedCommand& command, const std::string& file) {
    // A model that is missing is told of when the run begins.
    if (file.ends_with(".gguf") && !is_file(fs::path(m_call.folder) / command.folder / file)) return;
    const Strings essence = essence_of(command);
    if (std::ranges::none_of(essence,
                             [&](const std::string& it) { return it == file || it.ends_with("=" + file); }))
      return;
    m_reading.obstacle = fmt::format("{} writes '{}' for its server, and our copies would lack that file; {}",
                                     m_call.name, file, k_use_running);
  }

  const ScriptCall& m_call;
  ScriptReading& m_reading;
  std::vector<Pid> m_servers;
  Pretence m_pretence_of_starts;
  Strings m_passed_over;
  std::string m_first_failure;
  std::size_t m_trials = 0;
  double m_deadline_s = now_s() + k_longest_reading_s;
};

[[noreturn]] void refuse_several(const ScriptCall& call, const ScriptReading& reading) {
  Strings lines;
  for (const ScriptedStart& it : call.file.empty() ? reading.starts : read_script(with_lines(call)).starts)
    add_once(lines, std::to_string(it.line));
  throw InputError("{} starts {} different servers{}", call.name, reading.starts.size(),
                   lines.size() > 1 ? fmt::format(", on lines {}; pick one by its line, as in '{}#{}'",
                                                  join(lines, ", "), call.name, lines[0])
                                    : "; give the command of one, or start them and give running:PORT");
}

}  // namespace

std::string bash_for(const Environment& env) {
  return find_on_path("bash", variable(env, "PATH") + ":/bin").value_or("/bin/sh");
}

ScriptCall call_of_file(const std::string& file, const Strings& arguments, ScriptCall surroundings) {
  ScriptCall call = std::move(surroundings);
  call.name = call.file = file;
  call.text = setup_text(file);
  call.words = first_line_words(call.text);
  if (call.words.empty()) call.words = {bash_for(call.env)};
  if (!is_program(call.words[0]))
    throw InputError("{} needs {}, which is not installed; correct its first line", file, call.words[0]);
  call.words.push_back(file);
  append(call.words, arguments);
  return call;
}

// A side is read many times over while a run is planned.
const ScriptReading& read_script(const ScriptCall& call) {
  static std::map<Strings, ScriptReading> readings;
  Strings key = {call.text, call.folder, std::to_string(call.line), join(assignments(call.env), "\n")};
  append(key, call.words);
  if (readings.contains(key)) return readings.at(key);
  if (!is_folder(call.folder)) throw InputError("cd '{}': no such folder; correct the path", call.folder);
  ScriptReading reading;
  try {
    ScriptExplorer(call.line > 0 ? with_lines(call) : call, reading).explore();
  } catch (const NoSandbox& error) {
    throw InputError("{} is a script, which is only ever tried in a sandbox, and {}; {}", call.name,
                     error.what(), k_use_running);
  }
  return readings[key] = std::move(reading);
}

PastedCommand start_in(const ScriptCall& call) {
  const ScriptReading& reading = read_script(call);
  if (!reading.obstacle.empty()) throw InputError(reading.obstacle);
  if (reading.starts.size() > 1) refuse_several(call, reading);
  PastedCommand command = reading.starts[0].command;
  command.source = call.name;
  return command;
}

bool is_shell(const std::string& program) {
  return is_one_of(base_name(program), {"sh", "bash", "zsh", "dash", "ksh", "fish"});
}

bool is_shell_script(const std::string& path) {
  const Strings words = interpreter_of(path);
  return words.empty() ? is_file(path) && path.ends_with(".sh") : std::ranges::any_of(words, is_shell);
}

bool is_script(const std::string& path) {
  return is_shell_script(path) || !interpreter_of(path).empty();
}

}  // namespace bracket
