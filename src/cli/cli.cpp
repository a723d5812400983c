#include "cli/cli.hpp"

#include <CLI/CLI.hpp>

#include "base/error.hpp"
#include "base/os/self.hpp"
#include "base/os/terminal.hpp"
#include "cli/command_line.hpp"
#include "llama/command_line/secrets.hpp"
#include "plan/options.hpp"

namespace bracket {
namespace {

// Only the first stray word is named, since the next may be a key.
void refuse_strays(const CLI::App& app) {
  const auto strays = app.remaining(true);
  if (strays.empty()) return;
  const std::string word = strays[0].substr(0, strays[0].find('='));
  const bool has_command = !app.get_subcommands().empty();
  Strings known;
  if (has_command) {
    for (const CLI::Option* option : app.get_subcommands()[0]->get_options())
      known.push_back(option->get_name());
  } else {
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  }
  const auto takers =
      app.get_subcommands([&](const CLI::App* it) { return it->get_option_no_throw(word) != nullptr; });
  // A command that starts a server may have been given that server's flag of the same name.
  const bool starts_none =
      has_command && app.get_subcommands()[0]->get_option_no_throw("--load-timeout") == nullptr;
  if (starts_none && word.starts_with("--") && !takers.empty())
    throw InputError("'{}' is not an option of `{}`; it is for {}", word,
                     app.get_subcommands()[0]->get_name(), join(mapped(takers, &CLI::App::get_name), ", "));
  const std::string guess = word.size() > 4 ? nearest(word, known) : "";
  const std::string fix = !has_command ? "choose from " + join(known, ", ")
                          : word.starts_with('-')
                              ? "flags for llama-server go after --, and --help lists ours"
                              : "put a command line, or a list of flags, in quotes";
  throw InputError("'{}' is not understood; {}{}", word,
                   guess.empty() ? "" : fmt::format("did you mean {}? Otherwise, ", guess), fix);
}

// CLI11 would read -ngl as "-n gl", and then complain of something else.
void refuse_server_flags(const Strings& words) {
  for (std::size_t i = 1; i < words.size() && words[i - 1] != "--"; ++i) {
    const std::string& word = words[i];
    const bool is_value = words[i - 1].ends_with("-args") || words[i - 1].ends_with("-remove") ||
                          words[i - 1].ends_with("-api-key") || words[i - 1] == "--build-command";
    const bool is_word = word.size() > 2 && word[0] == '-' &&
                         word.find_first_not_of("abcdefghijklmnopqrstuvwxyz", 1) == std::string::npos;
    if (is_word && !is_value && (word[1] != 'o' || !from_name<Format>(word.substr(2))))
      throw InputError("'{}' is not understood; flags for llama-server go after --, and --help lists ours",
                       word);
  }
}

int dispatch(const CheckList& checks, const std::string& command, Typed& typed) {
  if (!typed.flags.server_flags.empty() &&
      is_one_of(command, {"report", "model", "history", "resume", "record"}))
    throw InputError(command + (command == "resume" ? " keeps the run's own flags" : " launches no server") +
                     "; remove what follows --");
  Flags& flags = typed.flags;
  if (command == "report") return report_command(checks, typed.path, flags.settings);
  if (command == "resume") return resume_command(checks, typed.path, flags);
  if (command == "history") return history_command(checks, typed.path, flags.settings);
  if (command == "record")
    return record_command(flags.only_side.text, typed.listen, typed.path, flags.settings);
  if (command == "model") return model_command(typed.model_kind, typed.path);

  if (command == "bisect")
    return bisect_command(checks, {typed.path, typed.ends, flags, typed.dry_run, typed.words});
  const bool has_roster_builds = flags.settings[option::k_new_llama_swap] ||
                                 (flags.settings[option::k_llama_swap] && !flags.old_side.text.empty());
  if (command == "compare" && flags.new_texts.empty() && !has_roster_builds)
    throw InputError("--new is required; give the build to try, and --help lists the options");
  if (command == "doctor") flags.only_side.flag = "SIDE";
  const Environment outer = current_environment();
  const RunOptions options =
      combine(command == "run" ? load_probe(checks, typed.path, outer) : Probe(), flags, outer);
  if (command == "doctor") return doctor_command(checks, options);
  return typed.dry_run ? dry_run_command(checks, options) : run_command(checks, options, typed.words);
}

int parse_and_dispatch(const CheckList& checks, const Strings& words) {
  CLI::App app("", "llama-bracket");
  app.set_version_flag("--version", "llama-bracket " BRACKET_VERSION);
  app.set_help_all_flag("--help-all");
  app.allow_extras()->require_subcommand(0, 1);
  Typed typed{.checks = checks, .words = words};
  add_commands(app, typed);

  refuse_server_flags(words);
  try {
    parse_words(app, typed);
  } catch (const CLI::ParseError& error) {
    if (error.get_name() == "CallForVersion") return app.exit(error);
    if (error.get_exit_code() == 0) {
      const bool wants_all = error.get_name() == "CallForAllHelp";
      write_to(
          Standard::output,
          app.get_subcommands().empty()
              ? program_help(table_of(checks, app)) +
                    (wants_all ? "\n" + command_help(entry_of(checks, *app.get_subcommand("compare")), true)
                               : "")
              : command_help(entry_of(checks, *app.get_subcommands()[0]), wants_all));
      return 0;
    }
    refuse_strays(app);
    throw InputError("{}; --help lists the options", error.what());
  }
  refuse_strays(app);
  if (app.get_subcommands().empty()) {
    write_to(Standard::error, program_help(table_of(checks, app)));
    return k_exit_bad_input;
  }
  if (app.got_subcommand("completion")) {
    write_to(Standard::output, completion_script(typed.path, table_of(checks, app)));
    return 0;
  }
  return dispatch(checks, app.get_subcommands()[0]->get_name(), typed);
}

int fail(const std::exception& error, int code) {
  write_to(Standard::error, "llama-bracket: " + printable(masked(error.what())) + "\n");
  return code;
}

}  // namespace
int run_cli(const CheckList& checks, const Strings& words) {
  prepare_process();
  note_secrets_of(current_environment());
  note_secrets_in(join(words, "\n"));
  try {
    return parse_and_dispatch(checks, words);
  } catch (const InputError& error) {
    return fail(error, k_exit_bad_input);
  } catch (const std::exception& error) {
    return fail(error, k_exit_error);
  }
}

}  // namespace bracket
