#include "llama/server/help.hpp"

#include <array>

#include "base/lists.hpp"
#include "base/units.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/side.hpp"
#include "llama/server/invocation.hpp"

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

struct HelpEntry {
  std::string text;  // on one line
  Strings flags;
  std::string variable;

  // Empty when it does not say.
  std::string default_value() const {
    const auto at = text.find("default: ");
    return at == std::string::npos ? "" : plain_value(std::string_view(text).substr(at + 9));
  }

  const HelpEntry* same_in(const std::vector<HelpEntry>& others) const {
    return find_or_null(others, [&](const HelpEntry& it) {
      return std::ranges::find_first_of(it.flags, flags) != it.flags.end();
    });
  }

  bool is_set(const Command& command, const Environment& env) const {
    return env.contains(variable) ||
           std::ranges::any_of(flags, [&](const auto& flag) { return has(command.args, flag); });
  }
};

std::vector<HelpEntry> help_entries(std::string_view help) {
  std::vector<HelpEntry> entries(1);
  for (const auto& line : split(help, '\n')) {
    if (trim(line).starts_with('-') && line.find('-') < 12) entries.emplace_back();
    entries.back().text.append(trim(line)).append(" ");
  }
  for (HelpEntry& entry : entries) {
    for (const auto& word : split(replace_all(entry.text, ",", ""), ' ')) {
      if (!word.empty() && !word.starts_with('-')) break;
      if (!word.empty()) entry.flags.push_back(word);
    }
    if (const auto at = entry.text.find("(env: "); at != std::string::npos)
      entry.variable = entry.text.substr(at + 6, entry.text.find(')', at) - at - 6);
  }
  return entries;
}

}  // namespace

std::string answer_to(Command command, const char* flag, const Environment& outer) {
  constexpr double k_limit_s = 60;         // a CUDA build looks for its devices first
  constexpr const char* k_port = "29999";  // a container publishes it even for this, and may lack root
  if (command.wrapping == Wrapping::none) command.args = take_leading_words(command.args);
  command.args.emplace_back(flag);
  command.stop.clear();
  const TempFolder folder;
  // The fork's exit code is 1 here.
  Process(invocation_of(launch_command(command, "", k_port, outer), outer), folder.path() / "help", {})
      .wait(k_limit_s);
  return read_file(folder.path() / "help", 1U << 20U).value_or("");
}

std::string help_of(const Command& command, const Environment& outer) {
  const std::string text = answer_to(command, "--help", outer);
  return text.find("--port") == std::string::npos ? "" : text;
}

bool has_quiet_log(std::string_view help) {
  return contains(help, "--no-log-prefix");  // the two came together, in b9151
}

bool needs_verbosity_flag(std::string_view help) {
  return has_quiet_log(help) && !contains(help, "LLAMA_ARG_LOG_VERBOSITY");
}

std::map<std::string, std::string> defaults_in(std::string_view help, const Command& command,
                                               const Environment& outer) {
  const Environment env = server_environment(command, outer);
  std::map<std::string, std::string> defaults;
  for (const HelpEntry& entry : help_entries(help)) {
    if (entry.is_set(command, env)) continue;
    const std::string value = entry.default_value();
    const Strings flags = filtered(entry.flags, [](const std::string& flag) {
      return flag.starts_with("--") && !flag.starts_with("--no-");
    });
    if (const std::string names = join(flags, " "); matters(names) && !value.empty()) defaults[names] = value;
  }
  return defaults;
}

std::vector<Strings> old_defaults(std::string_view old_help, std::string_view help, const Command& command,
                                  const Environment& outer) {
  const Environment env = server_environment(command, outer);
  const auto old_entries = help_entries(old_help);
  std::vector<Strings> ways;
  for (const HelpEntry& entry : old_help.empty() ? std::vector<HelpEntry>() : help_entries(help)) {
    const auto* on = find_or_null(
        entry.flags, [](const auto& it) { return it.starts_with("--") && !it.starts_with("--no-"); });
    const auto* off = find_or_null(entry.flags, [](const auto& it) { return it.starts_with("--no-"); });
    if (on == nullptr || !matters(*on) || entry.is_set(command, env)) continue;
    const HelpEntry* before = entry.same_in(old_entries);
    const std::string was = before != nullptr ? before->default_value() : off != nullptr ? "off" : "";
    if (was.empty() || entry.default_value().empty() || was == entry.default_value()) continue;
    ways.push_back(off == nullptr ? Strings{*on, was} : Strings{was == "off" ? *off : *on});
  }
  return ways;
}

std::map<std::string, std::string> lost_variables(std::string_view old_help, std::string_view help,
                                                  const Command& command, const Environment& outer) {
  std::map<std::string, std::string> lost;
  // The fork reads variables that its help does not list.
  if (!contains(help, "(env: ")) return lost;
  const Environment env = server_environment(command, outer);
  const auto entries = help_entries(help);
  for (const HelpEntry& before : help_entries(old_help)) {
    if (!env.contains(before.variable) || has(mapped(entries, &HelpEntry::variable), before.variable))
      continue;
    const HelpEntry* now = before.same_in(entries);
    // LLAMA_ARG_NO_X turns off what LLAMA_ARG_X turns on, and is not listed.
    if (now != nullptr &&
        (now->is_set(command, env) || replace_all(before.variable, "_NO_", "_") == now->variable))
      continue;
    lost[before.variable] = now == nullptr ? "" : now->variable.empty() ? now->flags.back() : now->variable;
  }
  return lost;
}

}  // namespace bracket
