#include "llama/server/invocation.hpp"

#include <regex>
#include <utility>

#include "base/lists.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/server_words.hpp"
#include "llama/command_line/shown.hpp"
#include "llama/command_line/side.hpp"
#include "llama/command_line/variables.hpp"
#include "llama/command_line/wrapped.hpp"
#include "llama/server/download_cache.hpp"
#include "llama/server/libraries.hpp"

namespace bracket {
namespace {

Strings all_words(const Command& command) {
  Strings words = command.wrapper;
  words.push_back(command.program);
  words.insert(words.end(), command.args.begin(), command.args.end());
  return words;
}

// Every user can read a process's arguments. With `--env NAME` the engine takes the value from its own
// variables, which will not do for those that it obeys itself.
void hide_container_variables(Invocation& invocation) {
  static const std::regex k_engines_own(
      "(DOCKER|CONTAINERS?|PODMAN|XDG|LD|SSL|DBUS)_.*|.*_PROXY|PATH|HOME|TMPDIR|USER", std::regex::icase);
  Strings& words = invocation.argv;
  for (std::size_t i = 1; engine_index(words) == 0U && i < words.size(); ++i) {
    const std::string name = words[i].substr(0, words[i].find('='));
    if (!is_one_of(words[i - 1], {"-e", "--env"}) || !is_assignment(words[i]) || bears_on_server(name) ||
        std::regex_match(name, k_engines_own))
      continue;
    assign(invocation.env, std::exchange(words[i], name));
  }
}

}  // namespace

Command with_own_libraries(Command command, const Environment& outer) {
  if (!command.prefers_own_libraries) return command;
  auto folders = own_library_folders(command.program);
  if (folders.empty()) return command;
  if (const auto rest = variable(server_environment(command, outer), "LD_LIBRARY_PATH"); !rest.empty())
    folders.push_back(rest);
  command.env["LD_LIBRARY_PATH"] = join(folders, ":");
  return command;
}

void add_last_flags(Command& command, const Strings& flags) {
  // A last flag that wants a value on this build, as -fa now does, must not swallow one of ours.
  const bool ends_with_flag = !command.args.empty() && looks_like_flag(command.args.back());
  command.args.insert(command.args.end() - (ends_with_flag ? 1 : 0), flags.begin(), flags.end());
}

Command launch_command(const Command& command, const std::string& model, std::string_view port,
                       const Environment& outer) {
  Command launch = with_own_libraries(command, outer);
  for (auto* words : {&launch.args, &launch.stop}) {
    for (auto& word : *words) word = replace_all(word, k_port_placeholder, port);
  }
  for (auto& [name, value] : launch.env) value = replace_all(value, k_port_placeholder, port);
  launch.address = replace_all(launch.address, k_port_placeholder, port);
  const bool is_wrapped = command.wrapping != Wrapping::none;
  Strings added;
  if (!model.empty() && !(is_wrapped && names_own_model(command)))
    added = {"-m", for_wrapper(command, model)};
  if (!is_wrapped) added.insert(added.end(), {"--host", "127.0.0.1", "--port", std::string(port)});
  add_last_flags(launch, added);
  return launch;
}

Invocation invocation_of(const Command& command, const Environment& outer) {
  Invocation invocation{all_words(command), outer, command.folder, command.stop};
  // On the fork a variable wins over the flag.
  for (const char* name : {"LLAMA_ARG_HOST", "LLAMA_ARG_PORT", "LLAMA_ARG_MODEL"}) invocation.env.erase(name);
  invocation.env.erase("GITHUB_TOKEN");  // it is for the list of releases alone
  for (const auto& name : command.unset) invocation.env.erase(name);
  for (const auto& [name, value] : command.env) invocation.env[name] = value;
  hide_container_variables(invocation);
  if (const std::string cache = stand_in_download_cache(command.program, invocation.env); !cache.empty())
    invocation.env["LLAMA_CACHE"] = cache;
  return invocation;
}

std::string command_line(const Command& command) {
  const Command safe = masked(command);
  Strings words;
  if (!safe.folder.empty()) words = {"cd", shell_quote(safe.folder), "&&"};
  const Strings unset = filtered(
      safe.unset, [](const std::string& it) { return bears_on_server(it) || it == "LLAMA_API_KEY"; });
  if (!unset.empty()) words.push_back("env -u " + join(unset, " -u "));
  const Strings unlisted = unlisted_variables(safe.env);
  for (const auto& [name, value] : safe.env) {
    if (!has(unlisted, name)) words.push_back(name + "=" + shell_quote(value));
  }
  for (const auto& word : all_words(safe)) words.push_back(shell_quote(word));
  return join(words, " ");
}

std::string stop_line(const Command& command) {
  Strings words = masked(command).stop;
  for (auto& word : words) word = shell_quote(word);
  return join(words, " ");
}

}  // namespace bracket
