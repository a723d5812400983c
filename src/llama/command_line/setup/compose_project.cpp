#include "llama/command_line/setup/compose_project.hpp"

#include <regex>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "llama/command_line/secrets.hpp"
#include "llama/command_line/setup/ask_tool.hpp"
#include "llama/command_line/setup/variable_file.hpp"
#include "llama/command_line/wrapped.hpp"

namespace bracket {
namespace {

const Strings k_default_files = {"compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"};

std::string first_file_in(const fs::path& folder, const Strings& names) {
  const std::string* found = find_or_null(names, [&](const std::string& it) { return is_file(folder / it); });
  return found == nullptr ? "" : (folder / *found).string();
}

// Empty where it is not installed.
Strings compose_program(const Environment& env) {
  for (const Strings& words : {Strings{"docker", "compose"}, Strings{"docker-compose"}}) {
    Strings question = words;
    question.emplace_back("version");
    if (const ToolAnswer answer = ask_tool(question, env);
        answer.ok && contains(lower(answer.text), "compose"))
      return words;
  }
  return {};
}

// It may quote a line of a file of variables, and any value.
std::string complaint_of(const std::string& complaints) {
  static const std::regex k_value(
      R"((in variable name|unterminated quoted value|invalid template:|You may need to escape).*)");
  const Strings lines = filtered(split(trim(complaints), '\n'),
                                 [](const std::string& it) { return !contains(it, "level=warning"); });
  return masked_output(
      std::regex_replace(lines.empty() ? "it gave no reason" : lines[0].substr(0, 400), k_value, "$1 ***"));
}

// Compose goes on with a blank, and would serve something else than was meant.
Strings unset_variables(const std::string& complaints) {
  static const std::regex k_unset(R"(The \\?"?(\w+)\\?"? variable is not set)");
  Strings names;
  for (std::sregex_iterator it(complaints.begin(), complaints.end(), k_unset), end; it != end; ++it)
    add_once(names, it->str(1));
  return names;
}

PastedCommand by_compose(Strings words, const ComposeCall& call, const std::string& file,
                         const Environment& env) {
  for (const auto& it : call.files) append(words, {"-f", it});
  append(words, call.options);
  append(words, {"--profile", "*", "config"});
  const ToolAnswer answer = ask_tool(words, env, call.folder);
  if (!answer.ok)
    throw InputError("{}: compose says: {}; correct that, so that `docker compose config` works", file,
                     complaint_of(answer.complaints));
  PastedCommand command = read_compose_service({answer.text, file, call.service, call.engine, true}, env);
  // One that only a file of variables names may be the part of a password behind a $.
  const std::string text = setup_text(file);
  const Strings names = filtered(unset_variables(answer.complaints),
                                 [&](const std::string& it) { return contains(text, "${" + it); });
  if (!names.empty())
    command.notes.push_back(fmt::format("compose leaves {} blank, since no value is set", join(names, ", ")));
  return command;
}

// What only compose can work out, if the project has any of it.
std::string need_for_compose(const ComposeCall& call, const Environment& env) {
  if (call.files.size() > 1) return "several files";
  if (!call.options.empty()) return call.options[0];
  if (env.contains("COMPOSE_ENV_FILES")) return "COMPOSE_ENV_FILES";
  if (!call.files.empty()) return "";
  if (env.contains("COMPOSE_FILE")) return "COMPOSE_FILE";
  return base_name(
      first_file_in(call.folder, {"compose.override.yaml", "compose.override.yml",
                                  "docker-compose.override.yml", "docker-compose.override.yaml"}));
}

PastedCommand read_project(const ComposeCall& call, const Environment& outer) {
  const std::string file = call.files.empty() ? first_file_in(call.folder, k_default_files)
                                              : (fs::path(call.folder) / call.files[0]).string();
  if (file.empty()) throw InputError("'{}' holds no compose file; give the file's path", call.folder);
  const std::string text = setup_text(file);
  // Our own reading notes its secrets, and refuses values that grow without end.
  Environment env = outer;
  if (const fs::path defaults = fs::path(file).parent_path() / ".env"; is_file(defaults))
    env.merge(read_variable_file(defaults, VariableSyntax::compose, outer));
  const bool is_project = contains(text, "services") || contains(text, "include");
  if (const Strings program = is_project ? compose_program(outer) : Strings(); !program.empty())
    return by_compose(program, call, file, outer);
  if (const std::string need = need_for_compose(call, env); !need.empty())
    throw InputError(
        "{} comes with {}, which only compose can apply; install docker compose, or start the service and "
        "give `running` as the side",
        file, need);
  return read_compose_service({text, file, call.service, call.engine}, outer);
}

}  // namespace

ComposeCall compose_call_for(const std::string& file, const std::string& service, const std::string& engine) {
  const fs::path path = fs::absolute(file).lexically_normal();
  const bool is_default = first_file_in(path.parent_path(), k_default_files) == path;
  return {is_default ? Strings() : Strings{path}, {}, path.parent_path(), service, engine};
}

PastedCommand read_compose_project(const ComposeCall& call, const Environment& outer) {
  return read_project(call, without_placeholders(outer));
}

}  // namespace bracket
