#include "llama/command_line/script/trial.hpp"

#include <regex>

#include "base/lists.hpp"
#include "base/units.hpp"
#include "llama/command_line/output_files.hpp"
#include "llama/command_line/script/detaching.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/server_process.hpp"
#include "llama/command_line/server_words.hpp"
#include "llama/command_line/setup/container.hpp"

namespace bracket {
namespace {

using Programs = std::vector<SandboxedProgram>;

constexpr const char* k_line_variable = "LLAMA_BRACKET_LINE";
constexpr const char* k_keyboard = "the keyboard";

Strings words_with_file(const SandboxedProgram& program) {
  Strings words = program.words;
  words[0] = program.file;
  return words;
}

bool has_probe(const Strings& words) {
  return std::ranges::search(words, probe_flags()).begin() != words.end();
}

// A script of the user's may be named start-llama-server.sh, and a link to the server may have any name.
bool is_server_start(const SandboxedProgram& program) {
  Strings words = words_with_file(program);
  std::error_code ignored;
  if (const fs::path real = fs::canonical(words[0], ignored); is_server_name(real)) words[0] = real;
  if (is_one_of(base_name(words[0]), {"env", "time"}) ||
      (is_detaching_program(words[0]) && !engine_index(words)) ||
      (!program.exists && !contains(program.words[0], "/")) || !starts_server(words))
    return false;
  if (engine_index(words)) return true;
  const std::string server = fs::path(program.folder) / words[server_index(words).value_or(0)];
  return is_server_name(server) || (!is_script(server) && !is_folder(server));
}

// The line on which the command begins, where it goes on over several.
int first_line_of(const std::string& text, int line) {
  const Strings lines = split(text, '\n');
  while (line > 1 && line <= std::ssize(lines) && lines[static_cast<std::size_t>(line - 2)].ends_with('\\'))
    --line;
  return line;
}

class TrialRunner {
 public:
  TrialRunner(const ScriptCall& call, const Pretence& pretence, const std::vector<Pid>& servers)
      : m_call(call), m_pretence(pretence), m_servers(servers) {}

  ScriptTrial run() {
    SandboxJob job{.words = m_call.words,
                   .variables = assignments(m_call.env),
                   .folder = m_call.folder,
                   .files = {{probe_flags()[1], ""}},
                   .hidden = m_pretence.is_server_stopped ? m_servers : std::vector<Pid>(),
                   .on_start = [this](const Programs& it) { return react(it); },
                   .on_listen = [](const SandboxedProgram& it) { return serves(it); }};
    const auto typed = m_pretence.answers.find(k_keyboard);
    for (int line = 0; line < 20; ++line)
      job.input += typed == m_pretence.answers.end() ? "\n" : typed->second.output;
    // Saved with CRLF or a byte-order mark, it reads like a clean file.
    if (!m_call.file.empty() && read_file(m_call.file, m_call.text.size() + 1) != m_call.text)
      job.files[fs::canonical(m_call.file)] = m_call.text;
    ScriptTrial trial{.outcome = run_in_sandbox(job)};
    add_starts(trial);
    add_unknowns(trial);
    return trial;
  }

 private:
  // A server of another name shows itself by listening.
  static bool serves(const SandboxedProgram& program) {
    return has_probe(program.words) ||
           (!is_interpreter(program.file) && !is_script(program.file) && has_server_flags(program.words) &&
            !names_another_product(lower(base_name(program.file))));
  }

  int line_of(const SandboxedProgram& program) const {
    const std::string number = variable(environment_of(program.variables), k_line_variable);
    return first_line_of(m_call.text, static_cast<int>(to_number(number).value_or(0)));
  }

  bool runs_script(const Programs& programs, const SandboxedProgram& program) const {
    return program.pid == programs[0].pid || is_shell(program.file) ||
           (is_shell_script(program.file) && !asks_for_held_memory(program));
  }

  // Numbers are left out, since a process id or a date is another each time.
  Unknown unknown_of(const Programs& programs, const SandboxedProgram& program) const {
    const bool is_after_start =
        std::any_of(programs.data(), &program, [](const auto& it) { return it.is_held; });
    std::string key = join(program.words, " ") + (is_after_start ? " afterwards" : "");
    std::erase_if(key, [](char letter) { return letter >= '0' && letter <= '9'; });
    const bool is_script = runs_script(programs, program);
    return {key, is_script ? "a connection that it opens" : base_name(program.file),
            program.is_output_used && !is_script, is_after_start};
  }

  // A build or another kind of server takes too long, and sudo would not be root.
  static bool is_unknown_beforehand(const SandboxedProgram& program) {
    std::error_code ignored;
    return is_one_of(base_name(program.file), {"cmake", "make", "ninja", "vllm", "ollama"}) ||
           (is_file(program.file) &&
            (fs::status(program.file, ignored).permissions() & fs::perms::set_uid) != fs::perms::none);
  }

  // With the user's server up, less memory is free than when the script really starts it.
  bool asks_for_held_memory(const SandboxedProgram& program) const {
    static const std::regex k_ram("^free |Mem(Free|Available)");
    static const std::regex k_vram(R"(memory\.(free|used)|--showmeminfo|vram_used)");
    const std::string text = join(program.words, " ").substr(0, 500) + " ";
    const auto may_hold_vram = [&](Pid it) {
      return has_gpu_open(it) || program_of(it).empty() || contains(m_call.text, "kill") ||
             contains(m_call.text, "stop");
    };
    return !m_servers.empty() &&
           (std::regex_search(text, k_ram) ||
            (std::regex_search(text, k_vram) && std::ranges::any_of(m_servers, may_hold_vram)));
  }

  static bool has_failed_for_us(const SandboxedProgram& program) {
    return program.wanted_network || (program.was_refused && program.exit_code != 0);
  }

  Reaction react(const Programs& programs) {
    const SandboxedProgram& program = programs.back();
    if (programs.size() > 1 && is_server_start(program)) {
      const bool is_other = m_call.line > 0 && line_of(program) != first_line_of(m_call.text, m_call.line);
      // It may be the front end's, with the server still to come.
      if (runs_compose(words_with_file(program)) && !is_other)
        m_compose_commands.push_back(programs.size() - 1);
      return is_other || runs_compose(words_with_file(program)) ? Reaction(reaction::Answer())
                                                                : reaction::Hold();
    }
    if (!program.exists) return reaction::Run();
    if (base_name(program.file) == "sleep")
      return reaction::Sleep{to_number(program.words.back()).value_or(1e9)};
    if (auto inner = command_detached_by(programs, m_call.env)) return *inner;
    const std::string key = unknown_of(programs, program).key;
    const auto answer = m_pretence.answers.find(key);
    if (runs_script(programs, program)) return reaction::Run{answer != m_pretence.answers.end()};
    // One that has failed once need not be run again, as when a loop polls with it.
    const bool is_unknown = is_unknown_beforehand(program) || asks_for_held_memory(program) ||
                            has(m_failed, key) ||
                            std::any_of(programs.data(), &program, [&](const SandboxedProgram& it) {
                              return has_failed_for_us(it) && it.words == program.words;
                            });
    if (!is_unknown && answer == m_pretence.answers.end()) return reaction::Run();
    add_once(m_failed, key);
    return answer == m_pretence.answers.end() ? reaction::Answer{1} : answer->second;
  }

  // Behind a proxy that has taken our port, the server has another one. Then the proxy is what to launch.
  static const SandboxedProgram* server_for(const Programs& programs, const SandboxedProgram& held) {
    if (held.parent < 0 || has_probe(held.words) || !has(held.words, probe_flags()[1])) return &held;
    const SandboxedProgram& parent = programs[static_cast<std::size_t>(held.parent)];
    const bool has_other_port = has_flag(held.words, {"--port"}) && !has(held.words, probe_flags().back());
    return has_other_port && has_probe(parent.words) && !is_shell(parent.file) &&
                   !is_shell_script(parent.file)
               ? &parent
               : &held;
  }

  // What has found nothing to stop today may find something tomorrow.
  bool is_plain_start(const SandboxOutcome& outcome, const SandboxedProgram& server) const {
    const Programs& programs = outcome.programs;
    const bool may_stop_others =
        &server != programs.data() && (contains(m_call.text, "kill") ||
                                       std::any_of(programs.data(), &server, [&](const SandboxedProgram& it) {
                                         return it.looked_at.contains("/proc") || is_unknown_beforehand(it) ||
                                                is_detaching_program(it.file);
                                       }));
    // What the server itself writes before it listens is not the script's doing.
    const bool has_changed = std::ranges::any_of(outcome.changes, [&](const SandboxedChange& it) {
      return &programs[static_cast<std::size_t>(it.program)] != &server;
    });
    return server.pid == programs[0].pid && !has_changed && !may_stop_others;
  }

  static bool logs_to_file(const Programs& programs, const SandboxedProgram& server) {
    return std::ranges::any_of(programs, [&](const SandboxedProgram& it) {
      return &it == &server ? it.prints_to_file : base_name(it.file) == "tee" && it.input == server.output;
    });
  }

  void add_starts(ScriptTrial& trial) const {
    const Programs& programs = trial.outcome.programs;
    std::vector<const SandboxedProgram*> servers;
    for (const SandboxedProgram& it : programs) {
      if (it.is_held) add_once(servers, server_for(programs, it));
    }
    // One in the background may be overtaken by the next.
    std::ranges::sort(servers, {}, &SandboxedProgram::pid);
    if (servers.empty()) servers = mapped(m_compose_commands, [&](std::size_t at) { return &programs[at]; });
    for (const SandboxedProgram* it : servers) {
      ServerProcess server{words_with_file(*it), environment_of(it->variables), it->folder, it->placement};
      server.env.erase(k_line_variable);
      if (!it->exists) server.words[0] = it->words[0];
      PastedCommand command = command_of(server, m_call.env);
      if (std::error_code ignored; fs::equivalent(command.folder, m_call.folder, ignored))
        command.folder.clear();
      const auto is_same = [&](const ScriptedStart& other) { return other.command.words == command.words; };
      if (std::ranges::any_of(trial.starts, is_same)) continue;
      const bool writes_files = names_output_files(command.words, command.env) || logs_to_file(programs, *it);
      trial.starts.push_back(
          {command, line_of(*it), writes_files, !writes_files && is_plain_start(trial.outcome, *it)});
    }
  }

  static std::string fetched_settings(const Programs& programs, const SandboxedProgram& source) {
    for (std::size_t at = 1; at < source.words.size(); ++at) {
      const std::string& flag = source.words[at - 1];
      const bool is_output = flag == "--output" || (flag.starts_with('-') && !flag.starts_with("--") &&
                                                    contains("oO", flag.substr(flag.size() - 1)));
      std::error_code ignored;
      const std::string file = fs::weakly_canonical(fs::path(source.folder) / source.words[at], ignored);
      if (!is_output || file.starts_with("/dev/") || contains(file, ".gguf") || file.ends_with(".jinja"))
        continue;
      if (std::ranges::any_of(programs, [&](const SandboxedProgram& it) {
            return it.words != source.words && it.looked_at.contains(file);
          }))
        return source.words[at];
    }
    return "";
  }

  // What reads an unknown's output through a pipe is unknown too.
  void add_unknowns(ScriptTrial& trial) const {
    const Programs& programs = trial.outcome.programs;
    auto unknown = pointers_to(programs, [&](const SandboxedProgram& it) {
      return !it.is_held && (has_failed_for_us(it) || has(m_failed, unknown_of(programs, it).key));
    });
    for (std::size_t i = 0; i < unknown.size(); ++i) {
      const SandboxedProgram& source = *unknown[i];
      const auto readers = pointers_to(programs, [&](const SandboxedProgram& it) {
        return it.input == source.output && it.input.starts_with("pipe:") && !runs_script(programs, source);
      });
      for (const SandboxedProgram* it : readers) add_once(unknown, it);
      Unknown found = unknown_of(programs, source);
      found.is_read &= readers.empty();
      found.fetched = fetched_settings(programs, source);
      const auto* writer = find_or_null(unknown, [&](const auto* it) {
        return it->output == source.input && it != &source && source.input.starts_with("pipe:");
      });
      if (writer != nullptr) found.name = base_name((*writer)->file) + " | " + found.name;
      find_or_add(trial.unknowns, found, [&](const Unknown& it) { return it.key == found.key; });
    }
    if (trial.outcome.has_read_input) trial.unknowns.push_back({k_keyboard, "what you type", true});
  }

  const ScriptCall& m_call;
  const Pretence& m_pretence;
  const std::vector<Pid>& m_servers;
  Strings m_failed;  // the keys of those that were not run
  std::vector<std::size_t> m_compose_commands;
};

}  // namespace

const Strings& probe_flags() {
  static const Strings k_flags = {"-m", "/llama-bracket-probe.gguf", "--port", "54321"};
  return k_flags;
}

ScriptTrial try_script(const ScriptCall& call, const Pretence& pretence, const std::vector<Pid>& servers) {
  return TrialRunner(call, pretence, servers).run();
}

ScriptCall with_lines(ScriptCall call) {
  const Strings arguments(std::ranges::find(call.words, call.file), call.words.end());
  call.words = {
      bash_for(call.env), "-T", "-c",
      fmt::format(R"(trap '[[ ${{BASH_SOURCE-}} != "$0" ]] || export {}=$LINENO' DEBUG; . "$0" "$@")",
                  k_line_variable)};
  append(call.words, arguments);
  return call;
}

}  // namespace bracket
