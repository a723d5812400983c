#include "command/setup/follow.hpp"

#include "command/read_command.hpp"
#include "command/secrets.hpp"
#include "command/server_flags.hpp"
#include "command/server_words.hpp"
#include "command/setup/compose.hpp"
#include "command/wrapped.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/lists.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_largest_setup = 1U << 20U;

// `inner` is what `outer` starts, and keeps what that has set.
PastedCommand within(PastedCommand inner, const PastedCommand& outer) {
  inner.env.insert(outer.env.begin(), outer.env.end());
  if (inner.folder.empty()) inner.folder = outer.folder;
  if (inner.source.empty()) inner.source = outer.source;
  append(inner.notes, outer.notes);
  append(inner.dropped, outer.dropped);
  return inner;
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
  const auto found = operand_of(words);
  if (!found) return std::nullopt;
  const auto operand = words.begin() + static_cast<std::ptrdiff_t>(found->at);
  ScriptCall call = call_from(command, outer);
  if (found->is_text) {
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

}  // namespace

std::string setup_text(const std::string& path) {
  std::string text = read_text_file(path, "the side", k_largest_setup);
  note_secrets_in(text);
  return text;
}

ScriptCall call_from(const PastedCommand& command, const Environment& outer) {
  return {.folder = (fs::absolute(fs::path(command.folder) / ".").lexically_normal() / "").parent_path(),
          .env = server_environment({.env = command.env}, without_placeholders(outer))};
}

std::optional<PastedCommand> start_in(const ScriptCall& call, const std::string& line) {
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

}  // namespace bracket
