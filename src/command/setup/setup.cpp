#include "command/setup/setup.hpp"

#include "command/read_command.hpp"
#include "command/script/script.hpp"
#include "command/secrets.hpp"
#include "command/server_flags.hpp"
#include "command/server_words.hpp"
#include "command/setup/compose.hpp"
#include "command/setup/unit.hpp"
#include "command/wrapped.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/lists.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_largest_setup = 1U << 20U;

std::string setup_text(const std::string& path) {
  std::string text = read_text_file(path, "the side", k_largest_setup);
  note_secrets_in(text);
  return text;
}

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

// `inner` is what `outer` starts, and keeps what that has set.
PastedCommand within(PastedCommand inner, const PastedCommand& outer) {
  inner.env.insert(outer.env.begin(), outer.env.end());
  if (inner.folder.empty()) inner.folder = outer.folder;
  if (inner.source.empty()) inner.source = outer.source;
  append(inner.notes, outer.notes);
  append(inner.dropped, outer.dropped);
  return inner;
}

ScriptCall call_from(const PastedCommand& command, const Environment& outer) {
  return {.folder = (fs::absolute(fs::path(command.folder) / ".").lexically_normal() / "").parent_path(),
          .env = server_environment({.env = command.env}, without_placeholders(outer))};
}

// Nothing when the script starts no server, and does not stop early either. `line` picks among several.
std::optional<PastedCommand> start_in(const ScriptCall& call, const std::string& line = "") {
  ScriptReading reading = read_script(call);
  if (!line.empty())
    std::erase_if(reading.starts, [&](const ScriptedStart& it) { return std::to_string(it.line) != line; });
  if (reading.starts.empty() && !line.empty())
    throw InputError("{}:{}: no server is started on this line; give the line where its command begins",
                     call.name, line);
  if (reading.starts.empty() && !reading.early_exit.empty() && contains(lower(call.text), "llama"))
    throw InputError("{}; give it the arguments or variables that it wants, as in 'NAME=value {} ARGUMENT'",
                     reading.early_exit, call.name);
  if (reading.starts.empty()) return std::nullopt;
  ScriptedStart& first = reading.starts[0];
  const auto is_fallback = [&](const ScriptedStart& it) {
    return it.line == first.line && it.round > 0 && (&it == &first || it.round > first.round) &&
           flag_value(it.command.words, {"--port"}) == flag_value(first.command.words, {"--port"});
  };
  if (reading.starts.size() > 1 && std::ranges::all_of(reading.starts, is_fallback)) {
    first.command.notes.push_back(
        fmt::format("the script tries up to {} commands, and this is the first", reading.starts.size()));
  } else if (reading.starts.size() > 1) {
    Strings lines;
    for (const auto& it : reading.starts) add_once(lines, std::to_string(it.line));
    throw InputError("{}:{}: the script may start {} different servers; {}", call.name, join(lines, ","),
                     reading.starts.size(),
                     lines.size() > 1
                         ? fmt::format("pick one by its line, as in '{}#{}'", call.name, first.line)
                         : "give the command of one");
  }
  if (!first.obstacle.empty()) throw InputError(first.obstacle);
  PastedCommand command = first.command;
  command.source = fmt::format("{}:{}", call.name, first.line);
  return command;
}

std::string installed_engine(const Environment& outer) {
  const std::string path = variable(outer, "PATH");
  return !find_on_path("docker", path) && find_on_path("podman", path) ? "podman" : "docker";
}

PastedCommand service_of_compose_command(const PastedCommand& command, const Environment& outer) {
  const Strings& words = command.words;
  const auto up = std::ranges::find(words, "up");
  Strings files = flag_values({words.begin(), up}, {"-f", "--file"});
  if (up == words.end() || files.size() > 1)
    throw InputError(
        "only `compose up` of one file can be read; save the output of `docker compose config`, and give "
        "that file");
  if (files.empty()) files = {"compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"};
  const std::string* found =
      find_or_null(files, [&](const std::string& it) { return is_file(fs::path(command.folder) / it); });
  const std::string file = fs::path(command.folder) / (found == nullptr ? files[0] : *found);
  const std::string name = up + 1 == words.end() || words.back().starts_with('-') ? "" : words.back();
  const std::string engine =
      base_name(words[*engine_index(words)]).starts_with("podman") ? "podman" : "docker";
  PastedCommand service = read_compose_service({setup_text(file), file, name, engine},
                                               server_environment({.env = command.env}, outer));
  if (*engine_index(words) == 1) service.words.insert(service.words.begin(), words[0]);
  return service;
}

// The call, when the command is `sh -c TEXT`, `sh FILE` or a script's own.
std::optional<ScriptCall> script_call(const PastedCommand& command, const Environment& outer) {
  const Strings& words = command.words;
  auto operand = words.begin();
  if (is_shell(words[0]))
    operand = std::find_if(operand + 1, words.end(),
                           [](const auto& it) { return !it.starts_with('-') && it != "pipefail"; });
  if (operand == words.end()) return std::nullopt;
  ScriptCall call = call_from(command, outer);
  if (operand - words.begin() > 1 && (operand - 1)->ends_with('c')) {
    call.name = base_name(words[0]) + " -c";
    call.text = *operand;
    if (operand + 1 != words.end()) call.arguments.assign(operand + 2, words.end());
    return call;
  }
  call.name = (fs::path(command.folder) / *operand).lexically_normal();
  if (!contains(*operand, "/") && operand == words.begin())
    call.name = find_on_path(*operand, variable(call.env, "PATH")).value_or(call.name);
  if (call.name.ends_with(".sh") && !is_file(call.name))
    throw InputError("the script '{}' does not exist; correct the path", call.name);
  if (!is_shell_script(call.name) && (operand == words.begin() || !is_file(call.name))) return std::nullopt;
  call.name = fs::absolute(call.name).lexically_normal();
  call.text = setup_text(call.name);
  call.arguments.assign(operand + 1, words.end());
  return call;
}

// Whether the script can be launched like the server itself, as far as reading it tells.
bool passes_flags_on(ScriptCall call, ScriptUse use) {
  constexpr std::array k_signs = {"$@", "${@", "$*", "${*", "$#", "shift", "getopts"};
  if (std::ranges::none_of(k_signs, [&](const char* it) { return contains(call.text, it); })) return false;
  const std::string port = "54321";
  if (is_unified_binary(call.name) && call.arguments.empty()) call.arguments = {"serve"};
  append(call.arguments, {"--port", port});
  try {
    const auto starts = read_script(call).starts;
    if (starts.size() != 1 || !starts[0].obstacle.empty())
      return use == ScriptUse::run || !contains(call.text, ".gguf");
    const PastedCommand& start = starts[0].command;
    const bool has_model =
        !has_flag(call.arguments, {"-m", "--model", "-hf"}) &&
        (has_flag(start.words, {"-m", "--model", "-hf", "--hf-repo", "--models-dir", "--models-preset"}) ||
         start.env.contains("LLAMA_ARG_MODEL"));
    const bool stops_something = std::ranges::any_of(starts[0].passed_over, [](const std::string& it) {
      return is_one_of(it, {"kill", "pkill", "killall", "fuser", "systemctl", "service", "docker", "podman"});
    });
    return flag_value(start.words, {"--port"}) == port &&
           (!has_model || (use == ScriptUse::run && !stops_something));
  } catch (const InputError&) {
    return use == ScriptUse::run;
  }
}

// Nothing when the command is to be launched as it stands.
std::optional<PastedCommand> start_behind(const PastedCommand& command, ScriptUse use,
                                          const Environment& outer) {
  if (runs_compose(command.words)) return service_of_compose_command(command, outer);
  auto call = script_call(command, outer);
  if (!call) return std::nullopt;
  const bool can_run = is_shell(command.words[0]) || is_program(call->name);
  // A script that stands in for the binary has the server's flags behind it.
  const bool is_wrapper = server_index(command.words) &&
                          (!call->name.ends_with(".sh") || chooses_model({.args = call->arguments}, {}));
  if (can_run && (use != ScriptUse::read || is_wrapper) &&
      passes_flags_on(*call, is_wrapper ? ScriptUse::run : use))
    return std::nullopt;
  auto start = start_in(*call);
  if (!start && !can_run)
    throw InputError("{} starts no llama-server that reading it could find; give the server's command itself",
                     call->name);
  return start ? std::optional(within(std::move(*start), command)) : std::nullopt;
}

std::optional<PastedCommand> command_in_file(const std::string& text, const std::string& start,
                                             const Environment& outer) {
  const std::string whole = fs::path(start) / expand_home(text);
  const std::size_t mark = is_file(whole) ? std::string::npos : whole.rfind('#');
  const std::string path = whole.substr(0, mark);
  const std::string part = mark == std::string::npos ? "" : whole.substr(mark + 1);
  if (path.ends_with(".service") && is_file(unit_file_for(path)))
    return read_unit(setup_text(unit_file_for(path)), path, outer);
  if (is_file(path) && (path.ends_with(".yaml") || path.ends_with(".yml")))
    return read_compose_service({setup_text(path), path, part, installed_engine(outer)}, outer);
  if (path.ends_with(".container") && is_file(path))
    throw InputError(
        "{} is a Quadlet file; give the .service file that podman makes of it, as `systemctl show -P "
        "FragmentPath` prints it",
        path);
  if (to_number(part) && is_shell_script(path)) {
    ScriptCall call = call_from({.folder = start}, outer);
    call.name = fs::absolute(path).lexically_normal();
    call.text = setup_text(path);
    return start_in(call, part);
  }
  const std::string lines = replace_all(text, "\r", "");
  if (is_pasted_script(lines)) {
    ScriptCall call = call_from({.folder = start}, outer);
    call.name = "the script";
    call.text = lines;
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
  if (typed.words.empty() || (use == ScriptUse::launch && !runs_compose(typed.words))) return std::nullopt;
  if (base_name(typed.words[0]) == "systemctl")
    throw InputError(
        "systemctl would start your own service; give its file, as `systemctl show -P FragmentPath {}` "
        "prints it",
        typed.words.back());
  const bool has_own_folder = !typed.folder.empty();
  typed.folder = fs::path(start) / typed.folder;
  if (is_box_program(typed.words[0]) || (use == ScriptUse::read && read_container_run(typed.words)))
    return typed;
  auto inner = start_behind(typed, use, outer);
  if (inner && inner->folder == typed.folder && !has_own_folder) inner->folder.clear();
  return inner;
}

}  // namespace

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

std::optional<Enclosure> take_enclosure(PastedCommand& command, const Environment& outer) {
  if (!command.words.empty() && is_box_program(command.words[0])) return take_box(command);
  auto run = read_container_run(command.words);
  if (!run) return std::nullopt;
  // Flags that we add would never get inside the quotes of `sh -c`.
  if (run->command.size() > 2 && is_shell(run->command[0])) {
    ScriptCall call{.name = command.source + ": its command",
                    .text = run->command.back(),
                    .folder = "/app",
                    .is_in_sight = false};
    for (const Strings& option : run->options) {
      if (option[0] == "--env" && is_assignment(option.back())) assign(call.env, option.back());
      if (option[0] == "--workdir") call.folder = option.back();
    }
    const auto start = start_in(call);
    if (!start)
      throw InputError(
          "{} starts no llama-server that reading it could find; write the server's command there",
          call.name);
    run->command = start->words;
    run->sets_entry_point = true;
    for (const auto& assignment : assignments(start->env)) run->options.push_back({"--env", assignment});
    if (!start->folder.empty()) run->options.push_back({"--workdir", start->folder});
    append(command.notes, start->notes);
  }
  return take_container(std::move(*run), command, outer);
}

ServerSetup read_setup(const SetupSource& source, ScriptUse use, const Environment& outer) {
  const std::string start = source.folder.empty() ? source.base : source.folder;
  auto found = command_in_file(source.text, start, outer);
  if (!found && !source.text.empty()) found = command_behind(source.text, start, use, outer);
  ServerSetup setup;
  if (!found) {
    setup.command = read_command(source.text, source.folder, source.base, outer, setup.notes);
    return setup;
  }
  const std::string place = found->source;
  setup.is_from_file = !place.empty();
  try {
    PastedCommand command = followed(std::move(*found), outer);
    if (setup.is_from_file && !engine_index(command.words) && !server_index(command.words) &&
        !has_server_flags(command.words))
      throw InputError(
          "it runs {}, not llama-server; give the file that starts the server, or the server's command",
          command.words.empty() ? "nothing" : base_name(command.words[0]));
    setup.enclosure = take_enclosure(command, outer);
    if (setup.is_from_file && take_log_file(command.words, command.env))
      command.notes.emplace_back("dropped its log file, so as not to overwrite that of your own server");
    setup.notes = command.notes;
    setup.command = setup.enclosure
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
         contains(text, ":") && !looks_like_url(text) && !is_file(path) && !is_folder(path) &&
         !find_on_path(text, variable(outer, "PATH"));
}

}  // namespace bracket
