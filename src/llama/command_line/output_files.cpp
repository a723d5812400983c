#include "llama/command_line/output_files.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "llama/command_line/ini_file.hpp"
#include "llama/command_line/known_flags.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/side.hpp"

namespace bracket {
namespace {

// The last three are ik_llama.cpp's.
const Spellings k_log_flags = {"--log-file", "--log-prompts-dir", "--logdir", "-ld", "--sql-save-file"};

const Spellings k_state_flags = {"--slot-save-path", "--lookup-cache-dynamic", "-lcd"};

bool names_log(const std::string& variable_name) {
  return variable_name == "LLAMA_LOG_FILE" || has(k_log_flags, flag_of_variable(variable_name));
}

// The server empties the file as soon as it reads the line, so no later flag can save it.
void refuse_log_in_config(const Environment& env) {
  for (const std::string& file : {std::string(k_system_config), user_config(env)}) {
    if (has_flag(flags_of(config_entries(file)), {"--log-file"}))
      throw InputError(
          "{} sets log-file, so each copy that we launch would empty your server's log; move that setting to "
          "your server's command line",
          file);
  }
}

bool has_preset_with_log(const Command& command, const Environment& env) {
  const fs::path file =
      fs::path(command.folder) /
      flag_value(command.args, {"--models-preset"}).value_or(variable(env, "LLAMA_ARG_MODELS_PRESET"));
  return is_file(file) &&
         std::ranges::any_of(read_ini_file(file, "--models-preset"), [](const IniSection& it) {
           return has_flag(flags_of(it.entries), {"--log-file"});
         });
}

}  // namespace

bool names_state_files(const Strings& words) {
  return has_flag(words, k_state_flags);
}

bool names_output_files(const Strings& words, const Environment& env) {
  return has_flag(words, k_log_flags) || names_state_files(words) ||
         std::ranges::any_of(env, [](const auto& it) { return names_log(it.first); });
}

void drop_log_files(Side& side, const Environment& outer) {
  Command& command = side.command;
  const Command before = command;
  const Environment env = server_environment(command, outer);
  if (side.is_local() && !command.program.empty()) refuse_log_in_config(env);
  remove_flag(command.args, k_log_flags);
  std::erase_if(command.env, [](const auto& it) { return names_log(it.first); });
  for (const auto& [name, value] : outer) {
    if (names_log(name)) add_once(command.unset, name);
  }
  // As in `env NAME=file` and `docker run --env=NAME=file`.
  for (Strings* words : {&command.wrapper, &command.args}) {
    for (std::string& word : *words) {
      const auto name = word.find("LLAMA_");
      const auto equals = word.find('=', name);
      if (equals != std::string::npos && names_log(word.substr(name, equals - name)))
        word = word.substr(0, equals) + "=/dev/null";
    }
  }
  // A router hands its own flags to its models, in place of the presets'.
  if (command.wrapping == Wrapping::none && has_preset_with_log(command, env))
    append(command.args, {"--log-file", "/dev/null"});
  if (command != before)
    side.notes.emplace_back("dropped its log file, so as not to overwrite that of your own server");
  if (command.wrapping == Wrapping::none && names_state_files(command.args))
    side.notes.emplace_back(
        "saves slots and its lookup cache to a temporary folder, whatever its command says");
}

void move_state_files(Command& command, const fs::path& scratch) {
  for (std::size_t i = 1; i < command.args.size(); ++i) {
    std::string& value = command.args[i];
    const std::string flag = looks_like_flag(command.args[i - 1]) ? long_spelling(command.args[i - 1]) : "";
    if (flag == "--slot-save-path") value = scratch / "";
    if (flag != "--lookup-cache-dynamic") continue;
    std::error_code ignored;  // the server will say that it is missing
    fs::copy_file(fs::path(command.folder) / value, scratch / "lookup-cache", ignored);
    value = scratch / "lookup-cache";
  }
}

}  // namespace bracket
