#include "llama/command_line/script/detaching.hpp"

#include <utility>

#include "base/files.hpp"
#include "base/lists.hpp"
#include "llama/command_line/script/script.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/server_words.hpp"
#include "llama/command_line/shell.hpp"
#include "llama/command_line/variables.hpp"

namespace bracket {
namespace {

bool changes_user(const std::string& name) {
  return is_one_of(name, {"sudo", "doas"});
}

// Past the program's own options; at the end when it is to run neither a server nor a script.
Strings::const_iterator command_in(const SandboxedProgram& program) {
  const std::string name = base_name(program.file);
  const Strings& words = program.words;
  const auto server = server_index(words);
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    const bool is_value = changes_user(name) ? is_one_of(word[-1], {"-u", "-g"})
                                             : is_one_of(word[-1], {"-s", "-n", "-t", "-e", "-c", "-f"}) ||
                                                   (name == "tmux" && word[-1] == "-L") ||
                                                   (word[-1].starts_with('-') && word[-1].ends_with('S'));
    if (is_value || word->starts_with('-')) continue;
    if (is_shell(*word) || is_prefix_program(*word) || is_detaching_program(*word) ||
        (contains(*word, "/") && is_shell_script(fs::path(program.folder) / *word)) ||
        (server && std::cmp_equal(word - words.begin(), *server)) || (name == "tmux" && contains(*word, " ")))
      return word;
    if (changes_user(name) && !is_assignment(*word)) break;  // as in `sudo pkill llama-server`
  }
  return words.end();
}

std::string change_of_folder(const Strings& tmux_words) {
  const auto folder = flag_value(tmux_words, {"-c"});
  return folder ? fmt::format("cd {} || exit\n", plain_shell_quote(*folder)) : "";
}

// All that has been typed into the pane so far, since a `cd` or an `export` may have gone before.
std::string typed_into_pane(const std::vector<SandboxedProgram>& programs) {
  const auto pane = flag_value(programs.back().words, {"-t"});
  std::string folder;
  std::string text;
  for (const SandboxedProgram& it : programs) {
    Strings words = it.words;
    while (words.size() > 2 && is_one_of(words[1], {"-L", "-S", "-f"}))
      words.erase(words.begin() + 1, words.begin() + 3);
    if (base_name(it.file) != "tmux" || words.size() < 2) continue;
    if (words[1].starts_with("new") || words[1].starts_with("split")) folder = change_of_folder(words);
    if (words[1] != "send-keys" || flag_value(words, {"-t"}) != pane) continue;
    remove_flag(words, {"-t"});
    for (auto key = words.begin() + 2; key < words.end(); ++key)
      text += is_one_of(*key, {"Enter", "ENTER", "C-m"}) ? "\n" : key->starts_with("C-") ? "" : *key;
  }
  return folder + text;
}

// The same for `screen -S NAME -X stuff TEXT`.
std::string typed_into_screen(const std::vector<SandboxedProgram>& programs) {
  std::string text;
  for (const SandboxedProgram& it : programs) {
    if (base_name(it.file) == "screen" && has(it.words, "stuff") &&
        flag_value(it.words, {"-S"}) == flag_value(programs.back().words, {"-S"}))
      text += it.words.back();
  }
  for (const char* enter : {"\\n", "\\r", "\\015", "^M", "\r"}) text = replace_all(text, enter, "\n");
  return replace_all(text, "^C", "");
}

}  // namespace

std::optional<reaction::RunOther> command_detached_by(const std::vector<SandboxedProgram>& programs,
                                                      const Environment& outer) {
  const SandboxedProgram& program = programs.back();
  const std::string name = base_name(program.file);
  const Strings& words = program.words;
  const bool is_tmux = name == "tmux";
  const bool is_typed = is_tmux ? has(words, "send-keys") : name == "screen" && has(words, "stuff");
  if (!is_detaching_program(name) || (name == "screen" && has(words, "-X") && !is_typed)) return std::nullopt;
  const auto inner = is_typed ? words.begin() : command_in(program);
  if (inner == words.end()) return std::nullopt;
  const Strings options(words.begin(), inner);
  const Strings command(inner, is_tmux ? std::find(inner, words.end(), ";") : words.end());
  std::string text =
      is_tmux && command.size() == 1 ? command[0] : join(mapped(command, plain_shell_quote), " ");
  if (is_tmux) text = change_of_folder(options) + text;
  if (is_typed) text = is_tmux ? typed_into_pane(programs) : typed_into_screen(programs);
  if (is_tmux || name == "screen") text = fmt::format("(:\n{}\n) &", text);

  const bool forgets_variables = (changes_user(name) || name == "systemd-run") &&
                                 !has_flag(options, {"-E", "--preserve-env", "--scope"});
  Environment env = forgets_variables ? outer : environment_of(program.variables);
  for (const auto& it : options) {
    if (const std::string word = replace_all(it, "--setenv=", "");
        is_assignment(word) && is_in_capitals(word.substr(0, word.find('='))))
      assign(env, word);
  }
  return reaction::RunOther{{bash_for(outer), "-c", text}, assignments(env)};
}

}  // namespace bracket
