#include "llama/command_line/read_command.hpp"

#include <regex>

#include "base/error.hpp"
#include "base/files.hpp"
#include "llama/command_line/script/script.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/server_words.hpp"
#include "llama/command_line/wrapped.hpp"

namespace bracket {
namespace {

fs::path server_in(const fs::path& folder) {
  for (const char* place : {"llama-server", "bin/llama-server", "build/bin/llama-server", "llama",
                            "bin/llama", "build/bin/llama"}) {
    if (is_file(folder / place)) return folder / place;
  }
  throw InputError(
      "folder '{}' holds no llama-server, nor do its bin/ and build/bin/; build it, or give the binary's "
      "path",
      folder.string());
}

// Someone's own link or script may bear the same name as the unified binary.
bool needs_serve(const std::string& program) {
  std::error_code ignored;
  if (!is_unified_binary(program) || contains(base_name(fs::canonical(program, ignored)), "server"))
    return false;
  const std::string script = is_shell_script(program) ? read_file(program, 1U << 16U).value_or("") : "";
  return !contains(script, "llama-server") || contains(replace_all(script, "server", ""), "serve");
}

}  // namespace

std::string resolve_program(const std::string& word, const std::string& folder, const Environment& env) {
  fs::path path = fs::path(folder) / word;
  if (!contains(word, "/")) {
    const auto found = find_on_path(word, variable(env, "PATH"));
    if (found) return found->string();
    if (is_unbuilt(word))
      throw InputError("{} must begin its side; give variables with --new-env or the like", word);
    if (static const std::regex k_release("(releases?:)?(b[0-9]{3,6}|latest)", std::regex::icase);
        word.size() < 20 && std::regex_match(word, k_release) && !fs::exists(path))
      throw InputError("'{}' is not a program; for upstream's prebuilt one write release:{}", word,
                       word.substr(word.find(':') + 1));
    if (contains(word, ":"))
      throw InputError("'{0}' is not a program; for a running server write http://{0}", word);
    if (!is_file(path) && !is_folder(path))
      throw InputError("'{}' is not on PATH and not in this folder; give its full path", word);
  }
  if (is_folder(path)) path = server_in(path);
  if (!is_file(path))
    throw InputError(
        "'{}' does not exist; give a llama-server binary, its build folder, a command line or a URL",
        path.string());
  if (!is_program(path))
    throw InputError("'{}' is not executable; give the llama-server binary, or run chmod +x on it",
                     path.string());
  return fs::absolute(path).lexically_normal().string();
}

std::size_t program_index(const Strings& words) {
  const std::string first = base_name(words[0]);
  if (!is_prefix_program(first)) return 0;
  for (std::size_t i = 1; i < words.size(); ++i) {
    if (!is_assignment(words[i]) && contains(base_name(words[i]), "llama-server")) return i;
  }
  if (const auto index = server_index(words)) return *index;
  for (std::size_t i = 1; i < words.size(); ++i) {
    if (contains(words[i], "/") && is_program(words[i])) return i;
  }
  throw InputError("no server follows '{}'; give the path of llama-server after it", first);
}

PastedCommand unwrapped(PastedCommand pasted, const Environment& outer) {
  auto& words = pasted.words;
  // Flags that we add would never get inside the quotes, and a key in there would not be seen.
  if (words.size() == 3 && is_shell(words[0]) && words[1].starts_with('-') && words[1].ends_with('c')) {
    PastedCommand inner = parse_command(words[2], server_environment({.env = pasted.env}, outer));
    inner.env.merge(pasted.env);
    inner.folder = inner.folder.empty() ? pasted.folder : (fs::path(pasted.folder) / inner.folder).string();
    inner.dropped.insert(inner.dropped.begin(), words[0] + " " + words[1]);
    pasted = std::move(inner);
  }
  return without_env(std::move(pasted));
}

PastedCommand without_env(PastedCommand pasted) {
  auto& words = pasted.words;
  if (words.size() > 1 && base_name(words[0]) == "env" && !words[1].starts_with('-')) {
    for (words.erase(words.begin()); !words.empty() && is_assignment(words[0]); words.erase(words.begin()))
      assign(pasted.env, words[0]);
  }
  return pasted;
}

Command read_command(std::string_view text, const std::string& folder, const std::string& base,
                     const Environment& outer, Strings& notes) {
  const fs::path path = fs::path(folder.empty() ? base : folder) / expand_home(text);
  const bool is_path = !text.empty() && (is_file(path) || is_folder(path));
  return command_from(
      is_path ? PastedCommand{.words = {fs::absolute(path)}} : unwrapped(parse_command(text, outer), outer),
      folder, base, outer, notes);
}

Command command_from(const PastedCommand& pasted, const std::string& folder, const std::string& base,
                     const Environment& outer, Strings& notes) {
  Command command{.unset = pasted.unset, .folder = folder};
  const fs::path start = folder.empty() ? base : folder;
  const auto& words = pasted.words;
  if (words.empty())
    throw InputError(
        "it names no server; give a llama-server binary, its build folder, a command line or a URL");
  if (!pasted.folder.empty()) command.folder = fs::absolute(start / pasted.folder).string();
  if (!command.folder.empty() && !is_folder(command.folder))
    throw InputError("cd '{}': no such folder; correct the path", command.folder);
  if (!pasted.dropped.empty())
    notes.push_back(fmt::format("dropped `{}`, since it runs without a shell and logs to the run folder",
                                join(pasted.dropped, " ")));

  command.env = pasted.env;
  command.wrapping = wrapping_of(words);
  const auto resolve = [&](const std::string& word) {
    return resolve_program(word, command.folder.empty() ? base : command.folder,
                           command.env.contains("PATH") ? command.env : outer);
  };
  const auto program = words.begin() + static_cast<std::ptrdiff_t>(program_index(words));
  command.wrapper.assign(words.begin(), program);
  if (!command.wrapper.empty()) command.wrapper[0] = resolve(words[0]);
  command.program = resolve(*program);
  command.args.assign(program + 1, words.end());
  if (command.wrapping == Wrapping::none && command.folder.empty()) anchor_paths(command.args, base);
  if (needs_serve(command.program) && (command.args.empty() || looks_like_flag(command.args[0])))
    command.args.insert(command.args.begin(), "serve");
  const bool is_bare = words.size() == 1 || (words.size() == 2 && command.args == Strings{"serve"});
  command.prefers_own_libraries = is_bare && command.env.empty();
  return command;
}

Command on_build(Command command, const std::string& build) {
  Strings notes;
  const Command bare = command_from({.words = {build}}, "", "", {}, notes);
  take_leading_words(command.args);
  command.args.insert(command.args.begin(), bare.args.begin(), bare.args.end());
  command.program = bare.program;
  command.prefers_own_libraries = true;
  return command;
}

}  // namespace bracket
