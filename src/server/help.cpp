#include "server/help.hpp"

#include <array>

#include "command/server_flags.hpp"
#include "command/side.hpp"
#include "server/invocation.hpp"
#include "util/lists.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

// /props tells of the context, the slots and the samplers, as they really came out.
bool matters(const std::string& flag) {
  const auto is_part = [&](std::string_view part) { return contains(flag, part); };
  constexpr std::array<std::string_view, 23> k_parts = {
      "batch", "flash",  "cache",   "threads",   "gpu",   "split",   "mmap",       "direct-io",
      "fit",   "shift",  "jinja",   "reasoning", "draft", "spec",    "checkpoint", "kv",
      "swa",   "repack", "timeout", "defrag",    "poll",  "prefill", "load-mode"};
  return std::ranges::any_of(k_parts, is_part);
}

std::string plain_value(std::string_view text) {
  std::string value = replace_all(trim(text.substr(0, text.find_first_of(",;)"))), "'", "");
  if (const auto number = to_number(value)) return fmt::format("{:g}", *number);
  if (is_one_of(value, {"enabled", "true"})) return "on";
  if (is_one_of(value, {"disabled", "false"})) return "off";
  return contains(value, " ") ? "" : value;  // a sentence is reworded too often to compare
}

// Each flag's entry on one line.
Strings help_entries(std::string_view help) {
  Strings entries(1);
  for (const auto& line : split(help, '\n')) {
    if (trim(line).starts_with('-') && line.find('-') < 12) entries.emplace_back();
    entries.back().append(trim(line)).append(" ");
  }
  return entries;
}

}  // namespace

std::string help_of(Command command, const Environment& outer) {
  constexpr double k_limit_s = 60;         // a CUDA build looks for its devices first
  constexpr const char* k_port = "29999";  // a container publishes it even for this, and may lack root
  if (command.wrapping == Wrapping::none) command.args = take_leading_words(command.args);
  command.args.emplace_back("--help");
  command.stop.clear();
  const TempFolder folder;
  // The fork's exit code is 1 here.
  Process(invocation_of(launch_command(command, "", k_port, outer), outer), folder.path() / "help", {})
      .wait(k_limit_s);
  const std::string text = read_file(folder.path() / "help", 1U << 20U).value_or("");
  return text.find("--port") == std::string::npos ? "" : text;
}

bool needs_verbosity_flag(std::string_view help) {
  // The flag came with the quieter log, in b9151.
  return contains(help, "--no-log-prefix") && !contains(help, "LLAMA_ARG_LOG_VERBOSITY");
}

std::map<std::string, std::string> defaults_in(std::string_view help, const Command& command,
                                               const Environment& outer) {
  const Environment env = server_environment(command, outer);
  std::map<std::string, std::string> defaults;
  for (const auto& entry : help_entries(help)) {
    const auto at = entry.find("default: ");
    if (at == std::string::npos) continue;
    Strings flags;
    for (const auto& word : split(replace_all(entry, ",", ""), ' ')) {
      if (!word.empty() && !word.starts_with('-')) break;
      if (!word.empty()) flags.push_back(word);
    }
    const auto variable_at = entry.find("(env: ");
    const bool is_set =
        std::ranges::any_of(flags, [&](const auto& flag) { return has(command.args, flag); }) ||
        (variable_at != std::string::npos &&
         env.contains(entry.substr(variable_at + 6, entry.find(')', variable_at) - variable_at - 6)));
    const std::string value = plain_value(std::string_view(entry).substr(at + 9));
    std::erase_if(
        flags, [](const std::string& flag) { return !flag.starts_with("--") || flag.starts_with("--no-"); });
    if (const std::string names = join(flags, " "); matters(names) && !is_set && !value.empty())
      defaults[names] = value;
  }
  return defaults;
}

}  // namespace bracket
