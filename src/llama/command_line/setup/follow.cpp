#include "llama/command_line/setup/follow.hpp"

#include <regex>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/lists.hpp"
#include "llama/command_line/read_command.hpp"
#include "llama/command_line/secrets.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/server_words.hpp"
#include "llama/command_line/setup/compose_project.hpp"
#include "llama/command_line/wrapped.hpp"

namespace bracket {
namespace {

// `inner` is what `outer` starts, and keeps what that has set.
PastedCommand within(PastedCommand inner, const PastedCommand& outer) {
  for (const auto& [name, value] : outer.env) {
    if (!has(inner.unset, name)) inner.env.emplace(name, value);
  }
  append(inner.unset, outer.unset);
  if (inner.folder.empty()) inner.folder = outer.folder;
  if (!outer.source.empty() && inner.source.ends_with(" -c")) inner.source = outer.source;
  append(inner.notes, outer.notes);
  append(inner.dropped, outer.dropped);
  return inner;
}

PastedCommand service_of_compose_command(const PastedCommand& command, const Environment& outer) {
  const Strings& words = command.words;
  const auto up = std::ranges::find(words, "up");
  if (up == words.end())
    throw InputError("only `compose up` can be read; give the compose file, or `running`");
  ComposeCall call{
      .files = flag_values({words.begin(), up}, {"-f", "--file"}),
      .folder = call_from(command, outer).folder,
      .engine = base_name(words[*engine_index(words)]).starts_with("podman") ? "podman" : "docker"};
  for (const char* option : {"--env-file", "-p", "--project-name", "--project-directory"}) {
    for (const auto& value : flag_values({words.begin(), up}, {option}))
      append(call.options, {option, value});
  }
  if (up + 1 != words.end() && !words.back().starts_with('-')) call.service = words.back();
  PastedCommand service = read_compose_project(call, server_environment({.env = command.env}, outer));
  if (*engine_index(words) == 1) service.words.insert(service.words.begin(), words[0]);
  return service;
}

// Where the script, or the shell that runs one, stands behind numactl and the like.
std::size_t script_index(const PastedCommand& command) {
  const Strings& words = command.words;
  const bool is_detached = !command.source.empty() && is_detaching_program(words[0]) && !engine_index(words);
  for (std::size_t at = 1; at < words.size() && (is_prefix_program(words[0]) || is_detached); ++at) {
    const std::string file = fs::path(command.folder) / words[at];
    if (is_interpreter(words[at]) || (contains(words[at], "/") && is_program(file) && is_script(file)))
      return at;
    if (server_index(words) == at) break;
  }
  return 0;
}

// The call, when the words from `start` on are `sh -c TEXT`, `sh FILE`, `python FILE` or a script's own.
std::optional<ScriptCall> script_call(const PastedCommand& command, std::size_t start,
                                      const Environment& outer) {
  const auto first = command.words.begin() + static_cast<std::ptrdiff_t>(start);
  const Strings words(first, command.words.end());
  ScriptCall call = call_from(command, outer);
  for (const auto& word : filtered(Strings(command.words.begin(), first), is_assignment))
    assign(call.env, word);
  const auto path_of = [&](const std::string& word) {
    return (fs::path(call.folder) / word).lexically_normal().string();
  };
  const std::string program =
      contains(words[0], "/")
          ? path_of(words[0])
          : find_on_path(words[0], variable(call.env, "PATH")).value_or(path_of(words[0])).string();
  const auto operand = std::find_if(words.begin() + 1, words.end(), [](const std::string& it) {
    return !it.starts_with('-') && it != "pipefail";
  });
  if (!is_shell(words[0]) && !is_interpreter(words[0])) {
    if (program.ends_with(".sh") && !is_file(program))
      throw InputError("the script '{}' does not exist; correct the path", program);
    // distrobox is a script, and so is docker where it stands for podman.
    const bool is_known = is_server_name(program) ? !is_shell_script(program) : runs_another_program(program);
    if (!is_script(program) || is_known) return std::nullopt;
    return call_of_file(program, {words.begin() + 1, words.end()}, call);
  }
  if (operand == words.end()) return std::nullopt;
  call.words = words;
  call.words[0] = is_program(program) || !is_shell(words[0]) ? program : "/bin/" + base_name(program);
  if (!is_program(call.words[0])) return std::nullopt;
  if (is_shell(words[0]) && operand[-1].starts_with('-') && operand[-1].ends_with('c')) {
    call.name = base_name(words[0]) + " -c";
    call.text = *operand;
    return call;
  }
  call.name = call.file = path_of(*operand);
  if (is_shell(words[0]) && !is_file(call.file))
    throw InputError("the script '{}' does not exist; correct the path", call.file);
  if (!is_file(call.file) || is_server_name(call.file)) return std::nullopt;
  call.text = setup_text(call.file);
  call.words[static_cast<std::size_t>(operand - words.begin())] = call.file;
  return call;
}

bool is_for_shell(const ScriptCall& call) {
  return call.file.empty() || is_shell(call.words[0]) || is_shell_script(call.file);
}

ScriptCall with_probe(ScriptCall call) {
  if (is_unified_binary(call.file) && call.words.back() == call.file) call.words.emplace_back("serve");
  append(call.words, probe_flags());
  return call;
}

bool takes_arguments(const ScriptCall& call) {
  constexpr std::array k_signs = {"$@", "${@", "$*", "${*", "$#", "shift", "getopts", "$argv"};
  return !is_for_shell(call) ||
         std::ranges::any_of(k_signs, [&](const char* it) { return contains(call.text, it); });
}

// The start of a script that passes its arguments on as they are. Nothing for one that picks the model or the
// port.
std::optional<ScriptedStart> start_of_wrapper(const ScriptCall& call) {
  // Without a port of ours, a server that is a script itself would only run on.
  const auto own = is_for_shell(call) ? read_script(call).starts : std::vector<ScriptedStart>();
  const auto picks_model = [&](const PastedCommand& it) {
    const bool has_one = has_flag(it.words, {"--models-dir", "--models-preset"}) ||
                         chooses_model({.env = it.env, .args = it.words}, {});
    const Spellings flag = {"-m", "--model", "-hf", "--models-dir"};
    return has_one &&
           (!has_flag(call.words, flag) || flag_value(call.words, flag) != flag_value(it.words, flag));
  };
  if (own.empty() ? is_for_shell(call) && read_script(call).has_run_away : picks_model(own[0].command))
    return std::nullopt;
  const ScriptReading& reading = read_script(with_probe(call));
  if (reading.starts.size() != 1 || !reading.obstacle.empty()) return std::nullopt;
  ScriptedStart start = reading.starts[0];
  Strings& words = start.command.words;
  const auto probe = std::ranges::search(words, probe_flags());
  if (probe.empty() || flag_value(words, {"--port"}) != probe_flags().back()) return std::nullopt;
  words.erase(probe.begin(), probe.end());
  if (picks_model(start.command)) return std::nullopt;
  start.command.source = call.name;
  return start;
}

// One that is called llama-server is the server, unless it turns out to be a start-up script of that name, or
// would write to the log of the user's own.
std::optional<PastedCommand> start_behind_server_name(const ScriptCall& call) {
  try {
    if (read_script(call).starts.empty()) return std::nullopt;
    if (const auto wrapper = takes_arguments(call) ? start_of_wrapper(call) : std::nullopt)
      return wrapper->writes_files ? std::optional(wrapper->command) : std::nullopt;
    const bool is_proxy = takes_arguments(call) && !contains(call.text, ".gguf");
    return is_proxy ? std::nullopt : std::optional(start_in(call));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// As `python3 server.py` is, when it starts no other and stops none. A launch will show whether it serves.
bool is_server_of_its_own(const ScriptCall& call, const Strings& words) {
  if (is_for_shell(call) ? !contains(base_name(call.file), "server") || call.file.ends_with(".sh")
                         : !is_interpreter(words[0]))
    return false;
  const ScriptReading& reading = read_script(with_probe(call));
  return reading.starts.empty() && (is_for_shell(call) ? reading.has_done_nothing : !reading.has_signalled);
}

std::optional<PastedCommand> start_behind_script(const ScriptCall& call, const Strings& words,
                                                 ScriptUse use) {
  // A roster also has other servers, which may take long to start.
  const bool is_foreign =
      !is_for_shell(call) && !contains(lower(call.text), "llama") && !has_server_flags(words);
  if (use == ScriptUse::read && is_foreign) return std::nullopt;
  if (is_server_name(call.file)) return start_behind_server_name(call);
  if (use == ScriptUse::wrapped) {
    const ScriptReading& reading = read_script(call);
    return reading.has_changed && reading.starts.size() == 1 && server_index(reading.starts[0].command.words)
               ? std::optional(start_in(call))
               : std::nullopt;
  }
  if (const auto wrapper = takes_arguments(call) ? start_of_wrapper(call) : std::nullopt) {
    const bool is_server_itself = has(wrapper->command.words, call.file);
    const bool can_launch = call.file.empty() || is_program(call.file);
    if (is_server_itself && read_script(with_probe(call)).has_signalled)
      throw InputError(
          "{} would signal other processes at every launch; give the server's own command, or `running`",
          call.name);
    if (is_server_itself || (wrapper->is_plain && use == ScriptUse::launch && can_launch))
      return std::nullopt;
    return wrapper->command;
  }
  return is_server_of_its_own(call, words) ? std::nullopt : std::optional(start_in(call));
}

// The files of a container are out of sight, so its shell's text must do without them.
PastedCommand start_in_container(const ContainerRun& run, const std::string& source) {
  static const std::regex k_looks(
      R"(\[ |\btest |\$\((?!\(|nproc\))|`|\*[\w.]*gguf|(^|[;&\n] *)(source|\.) )");
  static const std::regex k_redirect(R"(>>? ?/[\w./-]+)");
  constexpr const char* k_folder = "LLAMA_BRACKET_FOLDER";
  const auto text =
      std::ranges::find_if(run.command,
                           [](const auto& it) { return it.starts_with('-') && it.ends_with('c'); }) +
      1;
  if (text >= run.command.end() || std::regex_search(*text, k_looks))
    throw InputError(
        "{}: its command depends on files or programs inside the container; start it as usual, and give "
        "`running` as the side",
        source);
  const TempFolder stand_ins;
  for (const char* name : {"llama-server", "llama"}) fs::create_symlink("/bin/true", stand_ins.path() / name);
  ScriptCall call{.name = source + ": its command",
                  .text = *text,
                  .words = {base_name(run.command[0]) == "sh" ? "/bin/sh" : bash_for({}), "-c",
                            fmt::format("cd() {{ export {}=\"$1\"; }}; mkdir() {{ :; }}\n{}", k_folder,
                                        std::regex_replace(*text, k_redirect, ">/dev/null"))},
                  .folder = "/"};
  call.words.insert(call.words.end(), text + 1, run.command.end());
  for (const Strings& option : run.options) {
    if (option[0] == "--env" && is_assignment(option.back())) assign(call.env, option.back());
  }
  call.env["PATH"] = stand_ins.path().string() + ":/usr/bin:/bin";
  PastedCommand start = start_in(call);
  start.folder = variable(start.env, k_folder);
  start.env.erase(k_folder);
  if (start.words[0].starts_with(stand_ins.path().string())) start.words[0] = base_name(start.words[0]);
  if (contains(*text, "./" + start.words[0].substr(1))) start.words[0].insert(0, ".");
  return start;
}

}  // namespace

ScriptCall call_from(const PastedCommand& command, const Environment& outer) {
  ScriptCall call{
      .folder = (fs::absolute(fs::path(command.folder) / ".").lexically_normal() / "").parent_path(),
      .env = server_environment({.env = command.env, .unset = command.unset}, without_placeholders(outer))};
  call.env["PWD"] = call.folder;
  return call;
}

std::optional<PastedCommand> start_behind(const PastedCommand& command, ScriptUse use,
                                          const Environment& outer) {
  if (runs_compose(command.words)) return service_of_compose_command(command, outer);
  const std::size_t index = script_index(command);
  const auto call = script_call(command, index, outer);
  auto start =
      call
          ? start_behind_script(
                *call, {command.words.begin() + static_cast<std::ptrdiff_t>(index), command.words.end()}, use)
          : std::nullopt;
  if (!start) return std::nullopt;
  if (!engine_index(start->words))
    start->words.insert(start->words.begin(), command.words.begin(),
                        command.words.begin() + static_cast<std::ptrdiff_t>(index));
  return within(std::move(*start), command);
}

PastedCommand followed(PastedCommand command, const Environment& outer) {
  constexpr int k_most_links = 8;
  for (int link = 0; link < k_most_links && !command.words.empty(); ++link) {
    command = without_env(std::move(command));
    auto inner = start_behind(command, ScriptUse::read, outer);
    if (!inner) break;
    command = std::move(*inner);
  }
  // The server must be our own child, and stay in the foreground.
  const auto index = server_index(command.words);
  if (!command.source.empty() && index && !engine_index(command.words) &&
      is_detaching_program(command.words[0])) {
    command.dropped.push_back(base_name(command.words[0]));
    const auto inner =
        std::find_if(command.words.begin(), command.words.begin() + static_cast<std::ptrdiff_t>(*index),
                     is_prefix_program);
    command.words.erase(command.words.begin(), inner);
  }
  return command;
}

std::optional<Container> take_container(PastedCommand& command, const Environment& outer) {
  if (!command.words.empty() && is_box_program(command.words[0])) return take_box(command);
  auto run = read_container_run(command.words);
  if (!run) return std::nullopt;
  // Flags that we add would never get inside the quotes of `sh -c`.
  if (run->command.size() > 2 && is_shell(run->command[0])) {
    const PastedCommand start = start_in_container(*run, command.source);
    run->command = start.words;
    run->sets_entry_point = true;
    for (const auto& assignment : assignments(start.env)) run->options.push_back({"--env", assignment});
    if (!start.folder.empty()) run->options.push_back({"--workdir", start.folder});
    append(command.notes, start.notes);
  }
  return take_container(std::move(*run), command, outer);
}

}  // namespace bracket
