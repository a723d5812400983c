#include "llama/command_line/pasted_command.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/lists.hpp"
#include "llama/command_line/known_flags.hpp"
#include "llama/command_line/server_words.hpp"
#include "llama/command_line/shell.hpp"

namespace bracket {
namespace {

// A prompt such as "(venv) me@box:~$ ", or llama-swap's "cmd: |", copied along with the command.
std::string_view without_prompt(std::string_view text) {
  text = trim(text);
  const std::string_view first = text.substr(0, text.find_first_of(" \r\n"));
  const bool is_prompt =
      is_one_of(first, {"$", "%", ">", "\u276F", "cmd:", "|", "|-", ">-"}) ||
      (first.starts_with('(') && first.ends_with(')')) ||
      (contains(first, "@") && !contains(first, "=") && (first.ends_with('$') || first.ends_with('#')));
  // Root's prompt would be a comment, if any other line held the command.
  const bool is_roots = first == "#" && !contains(replace_all(replace_all(text, "\r", ""), "\\\n", ""), "\n");
  return is_prompt || is_roots ? without_prompt(text.substr(first.size())) : text;
}

// A terminal puts "> " ahead of each further line. No redirect's file begins with a dash.
std::string without_further_prompts(std::string_view text) {
  return contains(text, "\n> ") && contains(replace_all(text, " ", ""), "\n>-")
             ? replace_all(text, "\n> ", "\n")
             : std::string(text);
}

// Takes what may stand ahead of the program. False when `word` is the program.
bool take_preamble(PastedCommand& command, const std::string& word, const NextToken& next_token) {
  if (is_assignment(word)) {
    assign(command.env, word);
  } else if (word == "cd") {
    const auto folder = next_token();
    if (!folder || folder->kind != ShellToken::Kind::word) throw InputError("cd has no folder; name one");
    command.folder = folder->text;
  } else if (is_one_of(word, {"time", "nohup", "exec", "setsid"})) {
    command.dropped.push_back(word);
  } else {
    return word == "export";
  }
  return true;
}

// Lines need no continuation, as in llama-swap's config. So one may begin with a flag's value, or with the
// image or the server that a launcher is to run.
bool is_second_command(const Strings& before, const std::string& word, const Environment& outer) {
  const auto is_server = [](const std::string& it) {
    return base_name(it) == "llama-server" || is_unified_binary(it);
  };
  if (before.empty() || word.starts_with('-')) return false;
  const bool has_server = std::ranges::any_of(before, is_server);
  if (!has_server && runs_another_program(before[0])) return false;
  const bool is_command =
      is_server(word) || is_one_of(word, {"cd", "export", "source", "wait", "exit"}) ||
      (contains(word, "/")
           ? is_program(word) && is_one_of(fs::path(word).extension().string(), {"", ".sh", ".py"})
           : find_on_path(word, variable(outer, "PATH")).has_value());
  const bool may_be_value =
      (before.back().starts_with('-') && !is_switch(before.back())) || word.find_first_of("0123456789") == 0;
  return is_command || (has_server && !may_be_value);
}

}  // namespace

bool is_prefix_program(const std::string& program) {
  return is_one_of(base_name(program), {"env", "numactl", "taskset", "nice", "ionice", "chrt", "stdbuf",
                                        "prlimit", "timeout", "time"});
}

bool is_detaching_program(const std::string& program) {
  return is_one_of(base_name(program),
                   {"sudo", "doas", "screen", "tmux", "systemd-run", "systemd-inhibit", "caffeinate"});
}

bool runs_another_program(const std::string& program) {
  return is_prefix_program(program) || is_detaching_program(program) ||
         is_one_of(base_name(program), {"srun", "docker", "podman", "nerdctl", "docker-compose",
                                        "podman-compose", "ssh", "toolbox", "distrobox", "distrobox-enter",
                                        "distrobox-host-exec", "flatpak-spawn", "apptainer", "singularity"});
}

PastedCommand parse_command(std::string_view text, Environment outer) {
  PastedCommand command;
  const std::string typed = without_further_prompts(without_prompt(text));
  const NextToken next_token = read_tokens(typed, command.env, outer);
  std::string ended_by;
  while (auto token = next_token()) {
    if (token->kind == ShellToken::Kind::word) {
      if (!ended_by.empty() && token->text != "disown") {
        throw InputError(
            "a second command follows '{}'; give only the server's command, and quote a value that holds "
            "'{}'",
            ended_by, ended_by);
      }
      if (!ended_by.empty()) continue;
      if (token->starts_line && is_second_command(command.words, token->text, outer))
        throw InputError(
            "a second command, '{}', is on a line of its own; give only the server's command, or end the "
            "line before it with \\",
            shorten(token->text, 60));
      if (!command.words.empty() || !take_preamble(command, token->text, next_token))
        command.words.push_back(std::move(token->text));
      if (!command.folder.empty()) outer["PWD"] = absolute_path(command.folder);
    } else if (token->kind == ShellToken::Kind::pipe && !trim(token->text.substr(1)).starts_with("tee ")) {
      throw InputError("'{}' needs a shell; remove the pipe, or quote a pattern that holds '|'",
                       shorten(token->text, 30));
    } else {
      if (token->kind != ShellToken::Kind::separator) command.dropped.push_back(token->text);
      if (token->kind != ShellToken::Kind::redirect && !command.words.empty()) ended_by = token->text;
    }
  }
  return command;
}

}  // namespace bracket
