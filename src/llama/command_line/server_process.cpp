#include "llama/command_line/server_process.hpp"

#include "base/lists.hpp"
#include "base/os/sandbox/walls.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/server_words.hpp"

namespace bracket {
namespace {

// A shell's own, or those with which systemd and a router talk to that one process.
bool belongs_to_process(const std::string& name) {
  return name.starts_with("BASH_FUNC_") || name.starts_with("LISTEN_") || name.starts_with("WATCHDOG_") ||
         is_one_of(name, {"_", "PWD", "OLDPWD", "SHLVL", "NOTIFY_SOCKET", "JOURNAL_STREAM", "INVOCATION_ID",
                          "SYSTEMD_EXEC_PID", "LLAMA_SERVER_ROUTER_PORT", "LLAMA_SERVER_CHILD_MODE"});
}

bool is_launched_by_a_run(Pid pid) {
  for (ProcessStatus it = status_of(pid); it.parent > 0; it = status_of(it.parent)) {
    if (it.name == "bracket-guard") return true;
  }
  return false;
}

}  // namespace

PastedCommand command_of(const ServerProcess& process, const Environment& outer) {
  PastedCommand command{.folder = process.folder, .words = process.placement};
  if (engine_index(process.words)) command.words.clear();  // it would place only the engine's client
  append(command.words, process.words);
  for (const auto& [name, value] : process.env) {
    if (!belongs_to_process(name) && (!outer.contains(name) || outer.at(name) != value))
      command.env[name] = value;
  }
  for (const auto& [name, value] : outer) {
    if (!belongs_to_process(name) && !process.env.contains(name)) command.unset.push_back(name);
  }
  return command;
}

Strings server_words_of(Pid pid) {
  Strings words = words_of(pid);
  if (words.empty()) return {};
  const std::string program = program_of(pid);
  const bool is_interpreted = is_interpreter(program.empty() ? words[0] : program);
  if (is_interpreted && words.size() > 1 && is_server_name(words[1]) && !ports_of(pid).empty()) {
    words.erase(words.begin());
    words[0] = (fs::path(folder_of(pid)) / words[0]).lexically_normal();
    return words;
  }
  const Strings as_called = words;
  if (!program.empty()) words[0] = program;
  const auto is_server = [](const Strings& it) { return server_index(it) == 0U && starts_server(it); };
  // A renamed binary is known by its libraries.
  const auto has_libraries = [&] {
    return has_flag(words, {"--port", "-m", "--model", "-hf"}) &&
           !names_another_product(base_name(program)) &&
           std::ranges::any_of(mapped_files_of(pid),
                               [](const MappedFile& it) { return contains(it.path, "/libllama"); }) &&
           !ports_of(pid).empty();
  };
  return !is_interpreted && (is_server(words) || is_server(as_called) || has_libraries()) ? words : Strings();
}

bool has_gpu_open(Pid pid) {
  return std::ranges::any_of(list_folder(process_file(pid, "fd")), [](const fs::path& it) {
    std::error_code ignored;
    return is_gpu_device(fs::read_symlink(it, ignored));
  });
}

bool has_gpu_device() {
  return std::ranges::any_of(list_folder("/dev"), is_gpu_device) ||
         std::ranges::any_of(list_folder("/dev/dri"), is_gpu_device);
}

std::vector<Pid> server_processes() {
  return filtered(all_processes(),
                  [](Pid it) { return !server_words_of(it).empty() && !is_launched_by_a_run(it); });
}

}  // namespace bracket
