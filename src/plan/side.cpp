#include "plan/side.hpp"

#include <fmt/core.h>

#include "plan/secrets.hpp"
#include "plan/server_flags.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

std::string take_label(std::string_view& text) {
  const auto end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.+-");
  if (end == 0 || end == std::string_view::npos || text[end] != '=' || text[0] == '-' || text[0] == '.')
    return "";
  std::string label(text.substr(0, end));
  if (label.size() > 64) throw InputError("its label is over 64 characters; shorten it");
  text = trim(text.substr(end + 1));
  return label;
}

fs::path server_in(const fs::path& folder) {
  for (const char* place : {"llama-server", "bin/llama-server", "build/bin/llama-server"}) {
    if (is_file(folder / place)) return folder / place;
  }
  throw InputError(
      fmt::format("folder '{}' holds no llama-server, nor do its bin/ and build/bin/; build it, or give the "
                  "binary's path",
                  folder.string()));
}

std::string resolve_program(const std::string& word, const Command& command, const Environment& outer) {
  fs::path path = fs::path(command.folder) / word;
  if (!contains(word, "/")) {
    const auto found =
        find_on_path(word, variable(command.env.contains("PATH") ? command.env : outer, "PATH"));
    if (found) return found->string();
    if (contains(word, ":"))
      throw InputError(fmt::format("'{0}' is not a program; for a running server write http://{0}", word));
    if (!is_file(path) && !is_folder(path))
      throw InputError(fmt::format("'{}' is not on PATH and not in this folder; give its full path", word));
  }
  if (is_folder(path)) path = server_in(path);
  if (!is_file(path)) {
    throw InputError(fmt::format(
        "'{}' does not exist; give a llama-server binary, its build folder, a command line or a URL",
        path.string()));
  }
  if (!is_program(path))
    throw InputError(fmt::format(
        "'{}' is not executable; give the llama-server binary, or run chmod +x on it", path.string()));
  return fs::absolute(path).lexically_normal().string();
}

std::string base_name(const std::string& word) {
  return fs::path(word).filename().string();
}

// Where the server's own words begin.
std::size_t program_index(const std::vector<std::string>& words) {
  const std::string first = base_name(words[0]);
  if (is_one_of(first, {"docker", "podman", "ssh", "srun", "sudo", "doas"})) {
    throw InputError(fmt::format(
        "a server started through {} could not be stopped for certain; start it yourself and give its URL",
        first));
  }
  if (!is_one_of(first, {"env", "numactl", "taskset", "nice", "ionice", "chrt", "stdbuf", "prlimit",
                         "timeout", "time"}))
    return 0;
  for (std::size_t i = 1; i < words.size(); ++i) {
    if (!is_assignment(words[i]) && contains(base_name(words[i]), "llama-server")) return i;
  }
  for (std::size_t i = 1; i < words.size(); ++i) {
    if (contains(words[i], "/") && is_program(words[i])) return i;
  }
  throw InputError(fmt::format("no server follows '{}'; give the path of llama-server after it", first));
}

Command read_command(std::string_view text, const Environment& outer, std::vector<std::string>& notes) {
  Command command;
  if (const std::string path = expand_home(text); is_file(path) || is_folder(path)) {
    command.program = resolve_program(fs::absolute(path).string(), command, outer);
    command.prefers_own_libraries = true;
    return command;
  }
  PastedCommand pasted = parse_command(text, outer);
  auto& words = pasted.words;
  // Flags that we add would never get inside the quotes, and a key in there would not be seen.
  if (words.size() == 3 && is_one_of(base_name(words[0]), {"sh", "bash", "zsh", "dash"}) &&
      words[1].starts_with('-') && words[1].ends_with('c')) {
    PastedCommand inner = parse_command(words[2], server_environment({.env = pasted.env}, outer));
    inner.env.merge(pasted.env);
    inner.folder = inner.folder.empty() ? pasted.folder : (fs::path(pasted.folder) / inner.folder).string();
    inner.dropped.insert(inner.dropped.begin(), words[0] + " " + words[1]);
    pasted = std::move(inner);
  }
  if (words.size() > 1 && base_name(words[0]) == "env" && !words[1].starts_with('-')) {
    for (words.erase(words.begin()); !words.empty() && is_assignment(words[0]); words.erase(words.begin()))
      assign(pasted.env, words[0]);
  }
  if (words.empty())
    throw InputError(
        "it names no server; give a llama-server binary, its build folder, a command line or a URL");
  if (!pasted.folder.empty() && !is_folder(pasted.folder))
    throw InputError(fmt::format("cd '{}': no such folder; correct the path", pasted.folder));
  if (!pasted.dropped.empty())
    notes.push_back(fmt::format("dropped `{}`, since it runs without a shell and logs to the run folder",
                                join(pasted.dropped, " ")));

  command.env = pasted.env;
  if (!pasted.folder.empty()) command.folder = fs::absolute(pasted.folder).string();
  const auto program = words.begin() + static_cast<std::ptrdiff_t>(program_index(words));
  command.wrapper.assign(words.begin(), program);
  if (!command.wrapper.empty()) command.wrapper[0] = resolve_program(words[0], command, outer);
  command.program = resolve_program(*program, command, outer);
  command.args.assign(program + 1, words.end());
  command.prefers_own_libraries = words.size() == 1 && command.env.empty();
  return command;
}

void add_options(Command& command, const SideOptions& options, const Environment& outer) {
  for (const auto& text : options.env) {
    const auto words = split_words(text, outer);
    if (std::all_of(words.begin(), words.end(), is_assignment)) {
      for (const auto& word : words) assign(command.env, word);
    } else if (is_assignment(text)) {  // one value with spaces, whose quotes the user's shell took
      assign(command.env, text);
    } else {
      throw InputError(
          fmt::format("{}-env '{}' is not an assignment; write it like NAME=value", options.flag, text));
    }
  }
  // The server takes the last of a repeated flag, so a side's own flags follow the shared ones.
  command.args.insert(command.args.end(), options.shared_args.begin(), options.shared_args.end());
  for (const auto& text : options.args) {
    for (auto& word : split_words(text, outer)) command.args.push_back(std::move(word));
  }
}

// A blog or a word processor turns -- and quotes into look-alikes.
void refuse_typography(const std::vector<std::string>& args) {
  for (const auto& word : args) {
    for (const char* mark : {"\u2013", "\u2014", "\u2018", "\u201C"}) {
      if (word.starts_with(mark))
        throw InputError(fmt::format(
            "a word begins with the typographic '{}'; type a plain - or a plain quote in its place", mark));
    }
  }
}

// Removes a setting that each launch makes itself, and gives the values that it had.
std::vector<std::string> take_setting(Command& command, Spellings flag, const std::string& name,
                                      const Environment& outer) {
  std::vector<std::string> values = remove_flag(command.args, flag);
  if (const auto value = variable(server_environment(command, outer), name); !value.empty())
    values.insert(values.begin(), value);
  command.env.erase(name);
  std::erase_if(command.wrapper, [&](const auto& word) { return word.starts_with(name + "="); });
  return values;
}

void take_address(Side& side, const Environment& outer) {
  std::vector<std::string> replaced;
  for (const auto& host : take_setting(side.command, {"--host"}, "LLAMA_ARG_HOST", outer))
    replaced.push_back("--host " + host);
  for (const auto& port : take_setting(side.command, {"--port"}, "LLAMA_ARG_PORT", outer)) {
    if (port != k_port_placeholder) replaced.push_back("--port " + port);
  }
  if (!replaced.empty())
    side.notes.push_back(
        fmt::format("replaced {} with a fresh loopback port per launch", join(replaced, " ")));
}

void take_model(Side& side, const SideOptions& options, const Environment& outer) {
  const auto own = take_setting(side.command, {"-m", "--model"}, "LLAMA_ARG_MODEL", outer);
  const bool overridden = options.plan_has_model || !options.model.empty();
  if (!options.model.empty()) side.own_model = fs::absolute(expand_home(options.model)).string();
  if (overridden && downloads_model(side.command, outer)) {
    throw InputError(
        "its flags download a model (-hf or the like), and a model file was given too; keep only one of "
        "them");
  }
  if (own.empty()) return;
  if (overridden) {
    side.notes.push_back(
        fmt::format("replaced its own -m {} with the model given to llama-bracket", own.back()));
  } else {
    side.own_model = fs::absolute(fs::path(side.command.folder) / own.back()).string();
  }
}

void note_inherited(Side& side, const Environment& outer) {
  std::vector<std::string> inherited;
  for (const auto& [name, value] : outer) {
    const bool replaced = side.command.env.contains(name) ||
                          is_one_of(name, {"LLAMA_ARG_HOST", "LLAMA_ARG_PORT", "LLAMA_ARG_MODEL"});
    if (!replaced &&
        (name.starts_with("LLAMA_ARG_") || name.starts_with("GGML_") || name.ends_with("_VISIBLE_DEVICES"))) {
      inherited.push_back(name + "=" + (is_secret_name(name) ? std::string(k_mask) : value));
    }
  }
  if (!inherited.empty())
    side.notes.push_back(fmt::format("inherits {} from the environment", join(inherited, " ")));
}

Side read_side(const SideOptions& options, const Environment& outer) {
  Side side;
  std::string_view text = trim(options.text);
  side.label = is_file(text) || is_folder(text) ? "" : take_label(text);
  if (side.label.empty()) side.label = options.default_label;
  if (looks_like_url(text)) {
    if (!options.args.empty() || !options.env.empty()) {
      throw InputError(
          fmt::format("a running server cannot take {0}-args or {0}-env; remove them, or give a command line",
                      options.flag));
    }
    side.url = parse_url(text);
    side.own_model = options.model;
    if (!options.shared_args.empty())
      side.notes.emplace_back("is already running, so the flags after -- do not reach it");
    return side;
  }
  side.command = read_command(text, outer, side.notes);
  add_options(side.command, options, outer);
  refuse_typography(side.command.args);
  take_address(side, outer);
  take_model(side, options, outer);
  note_inherited(side, outer);
  if (const auto keys = server_api_keys(side.command, outer); !keys.empty()) side.api_key = keys.front();
  return side;
}

}  // namespace

Side make_side(const SideOptions& options, const Environment& outer) {
  try {
    return read_side(options, outer);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", options.flag, error.what()));
  }
}

Environment server_environment(const Command& command, const Environment& outer) {
  Environment env = outer;
  for (const auto& [name, value] : command.env) env[name] = value;
  for (const auto& word : command.wrapper) {
    if (is_assignment(word)) assign(env, word);
  }
  return env;
}

bool downloads_model(const Command& command, const Environment& outer) {
  const Environment env = server_environment(command, outer);
  return has_flag(command.args, {"-hf", "-hfr", "--hf-repo", "-mu", "--model-url", "-dr", "--docker-repo"}) ||
         env.contains("LLAMA_ARG_HF_REPO") || env.contains("LLAMA_ARG_MODEL_URL");
}

}  // namespace bracket
