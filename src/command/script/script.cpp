#include "command/script/script.hpp"

#include "command/script/reader.hpp"
#include "util/files.hpp"

namespace bracket {

ScriptReading read_script(const ScriptCall& call) {
  return ScriptReader(call).read();
}

bool is_shell(const std::string& program) {
  return is_one_of(base_name(program), {"sh", "bash", "zsh", "dash"});
}

std::optional<Operand> operand_of(const Strings& words) {
  if (!is_shell(words[0])) return Operand();
  for (std::size_t at = 1; at < words.size(); ++at) {
    if (!words[at].starts_with('-') && words[at] != "pipefail")
      return Operand{at, at > 1 && words[at - 1].ends_with('c')};
  }
  return std::nullopt;
}

bool is_shell_script(const std::string& path) {
  if (!is_file(path)) return false;
  const std::string first = split(replace_all(read_file(path, 100).value_or(""), "\r", "\n"), '\n')[0];
  if (!first.starts_with("#!")) return path.ends_with(".sh");
  return std::ranges::any_of(split(trim(first.substr(2)), ' '), is_shell);
}

}  // namespace bracket
