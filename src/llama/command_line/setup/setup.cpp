#include "llama/command_line/setup/setup.hpp"

#include <regex>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/lists.hpp"
#include "base/units.hpp"
#include "llama/command_line/read_command.hpp"
#include "llama/command_line/secrets.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/server_words.hpp"
#include "llama/command_line/setup/compose_project.hpp"
#include "llama/command_line/setup/running.hpp"
#include "llama/command_line/setup/unit.hpp"
#include "llama/command_line/setup/unit_files.hpp"
#include "llama/command_line/wrapped.hpp"

namespace bracket {
namespace {

bool has_line(std::string_view text, const std::function<bool(std::string_view)>& test) {
  return std::ranges::any_of(split(text, '\n'), [&](const std::string& it) { return test(trim(it)); });
}

// What a pasted command line never has.
bool is_pasted_script(std::string_view text) {
  return text.starts_with("#!") || (contains(text, "\n") && has_line(text, [](std::string_view it) {
                                      return it.starts_with("set -") || it.starts_with("source ") ||
                                             it.starts_with("ulimit ") || it.starts_with("if [") ||
                                             (is_assignment(it) && it.substr(it.find('=')).starts_with("=("));
                                    }));
}

std::string installed_engine(const Environment& outer) {
  const std::string path = variable(outer, "PATH");
  return !find_on_path("docker", path) && find_on_path("podman", path) ? "podman" : "docker";
}

std::optional<PastedCommand> command_in_file(const std::string& text, const std::string& start,
                                             const Environment& outer) {
  const std::string whole = fs::path(start) / expand_home(text);
  const std::size_t mark = is_file(whole) ? std::string::npos : whole.rfind('#');
  const std::string path = whole.substr(0, mark);
  const std::string part = mark == std::string::npos ? "" : whole.substr(mark + 1);
  const std::string extension = lower(fs::path(path).extension().string());
  if (extension == ".service" && is_file(unit_file_for(path)))
    return read_unit(setup_text(unit_file_for(path)), path, outer);
  if (extension == ".service" && text.find_first_of("/ \n") == std::string::npos) {
    const std::string unit = installed_unit(text, outer);
    if (unit.empty())
      throw InputError("'{}' is no file here, and systemd knows no such unit; give the unit's path", text);
    return read_unit(setup_text(unit_file_for(unit)), unit, outer);
  }
  if (is_file(path) && is_one_of(extension, {".yaml", ".yml"}))
    return read_compose_project(compose_call_for(path, part, installed_engine(outer)), outer);
  if (extension == ".container" && is_file(path))
    throw InputError(
        "{} is a Quadlet file; give the .service file that podman makes of it, as `systemctl show -P "
        "FragmentPath` prints it",
        path);
  if (is_one_of(extension, {".bat", ".cmd", ".ps1"}) && is_file(path))
    throw InputError(
        "{} is a script for Windows, and llama-bracket runs on Linux; give the server's command line, with "
        "paths like /mnt/c/... under WSL",
        path);
  if (const auto line = to_number(part); line >= 1 && line < 1e6 && is_shell_script(path)) {
    ScriptCall call =
        call_of_file(fs::absolute(path).lexically_normal(), {}, call_from({.folder = start}, outer));
    call.line = static_cast<int>(*line);
    return start_in(call);
  }
  const std::string lines = replace_all(text, "\r", "");
  if (is_pasted_script(lines)) {
    ScriptCall call = call_from({.folder = start}, outer);
    call.name = "the script";
    call.text = lines;
    call.words = {bash_for(outer), "-c", lines};
    return start_in(call);
  }
  if (has_line(lines, [](std::string_view it) { return it.starts_with("ExecStart="); }))
    return read_unit(lines, "", outer);
  if (contains(lines, "\n") && has_line(lines, [](std::string_view it) { return it == "services:"; }))
    return read_compose_service({lines, fs::path(start) / "the compose file", "", installed_engine(outer)},
                                outer);
  return std::nullopt;
}

// A pasted line is left to the rules for those, unless it runs a script or compose.
std::optional<PastedCommand> command_behind(const std::string& text, const std::string& start, ScriptUse use,
                                            const Environment& outer) {
  const fs::path path = fs::path(start) / expand_home(text);
  if (is_folder(path)) return std::nullopt;
  PastedCommand typed = is_file(path) ? PastedCommand{.words = {fs::absolute(path)}}
                                      : unwrapped(parse_command(text, outer), outer);
  if (typed.words.empty()) return std::nullopt;
  if (use == ScriptUse::wrapped && is_box_program(typed.words[0])) return std::nullopt;
  if (base_name(typed.words[0]) == "systemctl" && use != ScriptUse::wrapped)
    throw InputError(
        "systemctl would start your own service; give the unit itself, as in {}.service, or `running`",
        replace_all(typed.words.back(), ".service", ""));
  const bool has_own_folder = !typed.folder.empty();
  typed.folder = fs::path(start) / typed.folder;
  if (is_box_program(typed.words[0]) || (use == ScriptUse::read && read_container_run(typed.words)))
    return typed;
  auto inner = start_behind(typed, use, outer);
  if (inner && inner->folder == typed.folder && !has_own_folder) inner->folder.clear();
  return inner;
}

bool names_unbuilt(const SetupSource& source) {
  const fs::path path = fs::path(source.folder.empty() ? source.base : source.folder) / source.text;
  return is_unbuilt(source.text) && !is_file(path) && !is_folder(path);
}

Command unbuilt_command(const SetupSource& source, const Environment& outer) {
  const Strings words = split_words(source.text, outer);
  if (words[0] == k_git_prefix)
    throw InputError("'git:' names no commit; write git:master, git:b9222 or git:pull/123");
  Command command{.folder = source.folder,
                  .program = words[0].starts_with(k_git_prefix) ? words[0] : checked_release(words[0]),
                  .args = {words.begin() + 1, words.end()},
                  .prefers_own_libraries = words.size() == 1};
  if (command.folder.empty()) anchor_paths(command.args, source.base);
  return command;
}

// Nothing for a server in a container.
std::optional<Command> command_as_it_runs(const PastedCommand& pasted, const Environment& outer) {
  const Strings& words = pasted.words;
  if (engine_index(words) || is_box_program(words[0])) return std::nullopt;
  const auto program = std::ranges::find_if(words, [](const std::string& it) { return it.starts_with('/'); });
  if (program == words.end() || is_prefix_program(*program)) return std::nullopt;
  Command command{pasted.env,    pasted.unset,
                  pasted.folder, {words.begin(), program},
                  *program,      {program + 1, words.end()}};
  if (!command.wrapper.empty()) command.wrapper[0] = resolve_program(words[0], "", outer);
  return command;
}

}  // namespace

std::string checked_release(const std::string& word) {
  static const std::regex k_release(R"(release:(?:b?([1-9]\d{0,5})|latest|v\d{1,4}(?:\.\d{1,4}){1,2}))");
  std::smatch found;
  const std::string text = shorten(word, 40);
  if (!std::regex_match(text, found, k_release))
    throw InputError("'{}' names no release; write release:b9222, release:v1.0.0 or release:latest", text);
  return found[1].matched ? "release:b" + found[1].str() : text;
}

ServerSetup read_setup(const SetupSource& source, ScriptUse use, const Environment& outer) {
  if (names_unbuilt(source)) return {unbuilt_command(source, outer)};
  const std::string start = source.folder.empty() ? source.base : source.folder;
  ServerSetup setup;
  std::optional<PastedCommand> found;
  if (names_running_server(source.text)) {
    const RunningServer server = read_running_server(source.text, without_placeholders(outer));
    // Its file may be gone, and its words are exact.
    if (const auto own = command_as_it_runs(server.command, outer))
      return {*own, {}, server.command.notes, true, server.live};
    found = server.command;
    setup.live = server.live;
  }
  if (!found) found = command_in_file(source.text, start, outer);
  if (!found && !source.text.empty()) found = command_behind(source.text, start, use, outer);
  if (!found) {
    setup.command = read_command(source.text, source.folder, source.base, outer, setup.notes);
    return setup;
  }
  const std::string place = found->source;
  setup.is_from_file = !place.empty();
  try {
    PastedCommand command = followed(std::move(*found), outer);
    if (setup.is_from_file && !engine_index(command.words) && !server_index(command.words) &&
        !has_server_flags(command.words) && !is_script(place))
      throw InputError(
          "it runs {}, not llama-server; give the file that starts the server, or the server's command",
          command.words.empty() ? "nothing" : base_name(command.words[0]));
    setup.container = take_container(command, outer);
    setup.notes = command.notes;
    setup.command = setup.container
                        ? Command{.env = command.env, .folder = command.folder, .args = command.words}
                        : command_from(command, source.folder, source.base, outer, setup.notes);
  } catch (const InputError& error) {
    if (place.empty() || std::string_view(error.what()).starts_with(place)) throw;
    throw InputError("{}: {}", place, error.what());
  }
  return setup;
}

bool looks_like_image(const SetupSource& source, const Environment& outer) {
  const std::string& text = source.text;
  const fs::path path = fs::path(source.folder.empty() ? source.base : source.folder) / text;
  return text.find_first_of(" \n#$") == std::string::npos && text.find_first_of("/.~") != 0 &&
         contains(text, ":") && !looks_like_url(text) && !names_unbuilt(source) &&
         !names_running_server(text) && !is_file(path) && !is_folder(path) &&
         !find_on_path(text, variable(outer, "PATH"));
}

}  // namespace bracket
