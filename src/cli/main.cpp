#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "cli/commands.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

// Everything that the command line can say.
struct Typed {
  Options options;
  Output output;
  SideOptions old_side{.flag = "--old", .default_label = "old"};
  SideOptions new_side{.flag = "--new", .default_label = "new"};
  std::vector<std::string> new_texts;
  SideOptions only_side{.flag = "--server", .default_label = "server"};
  std::string path;
  std::string model_kind;
};

CLI::Option* add_text(CLI::App& app, const std::string& name, const char* type, Options::Text& text,
                      const std::string& help) {
  return app
      .add_option_function<std::string>(
          name, [&text](const std::string& value) { text = value; }, help)
      ->type_name(type);
}

// CLI11 would split a value such as "[a,b]" of a list option, so each use is taken as it stands.
CLI::Option* add_list(CLI::App& app, const std::string& name, const char* type,
                      std::vector<std::string>& list, const std::string& help) {
  return app
      .add_option(
          name,
          [&list](const CLI::results_t& values) {
            list = values;
            return true;
          },
          help)
      ->type_name(type)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void add_format(CLI::App& app, Typed& typed) {
  app.add_option("-o,--output", typed.output.format, "text, md or json")->type_name("FORMAT");
}

void add_serving_options(CLI::App& app, Typed& typed) {
  Options& options = typed.options;
  add_list(app, "-m,--model", "FILE", options.models,
           "A GGUF model; may be repeated. For a URL, the name to ask for");
  add_format(app, typed);
  app.add_option("--out", typed.output.folder, "The run folder (default: a new one under results/)")
      ->type_name("DIR");
  add_text(app, "--timeout", "T", options.timeout, "Longest silence once a server is generating (60s)");
  add_text(app, "--load-timeout", "T", options.load_timeout,
           "Longest wait for a server to load (10 times --timeout)");
  add_text(app, "--prefill-timeout", "T", options.prefill_timeout,
           "Longest wait for a first token (from the measured rate)");
  add_text(app, "--api-key", "KEY", options.api_key, "For URL sides");
  add_text(app, "--api-key-file", "FILE", options.api_key_file, "The same, from the first line of a file");
  add_text(app, "--ca-file", "FILE", options.ca_file, "Trust this certificate for HTTPS sides");
  app.add_flag("--insecure", options.insecure, "Do not verify HTTPS certificates");
  app.footer(
      "A SIDE is a llama-server binary, its build folder, a quoted command line or an http(s):// URL;\n"
      "label=SIDE names it. Flags after -- go to every server that is launched.");
}

void add_measuring_options(CLI::App& app, Options& options) {
  constexpr auto k_checks = names(Check{});
  add_list(app, "--checks", "LIST", options.checks,
           "Exactly these of: " + join({k_checks.begin(), k_checks.end()}, ", "));
  add_list(app, "-p,--n-prompt", "LIST", options.prompt_tokens, "Prompt tokens (1k,32k, shrunk to fit)");
  add_text(app, "-n,--n-gen", "N", options.generated_tokens, "Generated tokens (256)");
  add_list(app, "-d,--n-depth", "LIST", options.depths, "Tokens already in the context (0)");
  add_text(app, "-r,--repetitions", "N", options.repetitions,
           "Requests per workload and arm (3, then as pays best)");
  add_text(app, "--corpus", "FILE", options.corpus, "Take the prompts' text from this file");
  add_list(app, "--scenarios", "PATH", options.scenarios,
           "Tool-call cases: a file, a folder or a shipped name; may be repeated");
  add_text(app, "--tool-tries", "N", options.tool_tries,
           "Tries of each case before the sides are compared (1)");
  add_text(app, "--chat-template-file", "FILE", options.chat_template_file,
           "The template for the parser check; needs no -m");
  app.add_flag("--no-think", options.no_think, "Send chat_template_kwargs: {\"enable_thinking\": false}");
  add_text(app, "--extra-body", "JSON", options.extra_body, "Fields to add to every request");
  add_text(app, "--budget", "T", options.budget, "Time for the whole run (20m a model)");
  add_text(app, "--seed", "N", options.seed, "Reproduces the prompts");
}

void add_side_options(CLI::App& app, SideOptions& side) {
  add_list(app, side.flag + "-args", "FLAGS", side.args, "Server flags for that side only");
  add_list(app, side.flag + "-env", "NAME=VALUE", side.env, "Environment for that side only");
  app.add_option(side.flag + "-api-key", side.api_key, "A key for that URL only")->type_name("KEY");
  app.add_option(side.flag + "-model", side.model, "A model for that side only")->type_name("FILE");
}

void add_compare(CLI::App& app, Typed& typed) {
  Options& options = typed.options;
  CLI::App& compare = *app.add_subcommand("compare", "Run old, new, old, and say whether to switch");
  compare.add_option("--old", typed.old_side.text, "The baseline")->type_name("SIDE")->required();
  add_list(compare, "--new", "SIDE", typed.new_texts, "A candidate; may be repeated")->required();
  add_serving_options(compare, typed);
  add_measuring_options(compare, options);
  add_side_options(compare, typed.old_side);
  add_side_options(compare, typed.new_side);
  add_text(compare, "--brackets", "N", options.brackets,
           "Exactly N (default: until decided or out of budget)");
  add_text(compare, "--margin", "PERCENT", options.margin, "The smallest change that matters (2)");
  add_text(compare, "--cooldown", "T", options.cooldown, "Wait between arms");
  compare.add_flag_callback(
      "--interleave", [&options] { options.interleave = true; },
      "Keep both sides loaded and alternate short requests");
  compare.add_flag_callback(
      "--no-interleave", [&options] { options.interleave = false; },
      "One side at a time, even for URLs on two hosts");
}

void add_commands(CLI::App& app, Typed& typed) {
  add_compare(app, typed);
  CLI::App& check = *app.add_subcommand("check", "Run the checks on one side, comparing nothing");
  check.add_option("--server", typed.only_side.text, "The side")->type_name("SIDE")->required();
  add_serving_options(check, typed);
  add_measuring_options(check, typed.options);

  CLI::App& doctor = *app.add_subcommand("doctor", "See that a side finds its libraries, starts and answers");
  doctor.add_option("SIDE", typed.only_side.text, "The side")->required();
  add_serving_options(doctor, typed);

  CLI::App& report = *app.add_subcommand("report", "Print a run's report again, with no server");
  report.add_option("RUN", typed.path, "The run folder")->required();
  add_format(report, typed);

  CLI::App& model = *app.add_subcommand("model", "Write a small model to try the tool with");
  model.add_option("KIND", typed.model_kind, "random")->required();
  model.add_option("FILE", typed.path, "The .gguf file to write")->required();
}

// Only the first stray word is named, since the next may be a key.
void refuse_strays(const CLI::App& app) {
  const auto strays = app.remaining(true);
  if (strays.empty()) return;
  const std::string word = strays[0].substr(0, strays[0].find('='));
  const bool has_command = !app.get_subcommands().empty();
  std::vector<std::string> known;
  if (has_command) {
    for (const CLI::Option* option : app.get_subcommands()[0]->get_options())
      known.push_back(option->get_name());
  } else {
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  }
  const std::string guess = word.size() > 4 ? nearest(word, known) : "";
  const std::string mend = !has_command ? "choose from " + join(known, ", ")
                           : word.starts_with('-')
                               ? "flags for llama-server go after --, and --help lists ours"
                               : "put a command line, or a list of flags, in quotes";
  throw InputError(fmt::format("'{}' is not understood; {}{}", word,
                               guess.empty() ? "" : fmt::format("did you mean {}? Otherwise, ", guess),
                               mend));
}

// CLI11 would read -ngl as "-n gl", and then complain of something else.
void refuse_server_flags(const std::vector<std::string>& words) {
  for (std::size_t i = 1; i < words.size() && words[i - 1] != "--"; ++i) {
    const std::string& word = words[i];
    const bool is_value = words[i - 1].ends_with("-args") || words[i - 1].ends_with("-api-key");
    const bool is_word = word.size() > 2 && word[0] == '-' &&
                         word.find_first_not_of("abcdefghijklmnopqrstuvwxyz", 1) == std::string::npos;
    if (is_word && !is_value && !(word[1] == 'o' && from_name<Format>(word.substr(2)))) {
      throw InputError(fmt::format(
          "'{}' is not understood; flags for llama-server go after --, and --help lists ours", word));
    }
  }
}

int dispatch(const std::string& command, Typed& typed, const std::vector<std::string>& server_flags) {
  if (!server_flags.empty() && is_one_of(command, {"report", "model"}))
    throw InputError(command + " launches no server; remove what follows --");
  if (command == "report") return report_command(typed.path, typed.output);
  if (command == "model") return model_command(typed.model_kind, typed.path);

  auto& sides = typed.options.sides;
  if (command == "doctor") typed.only_side.flag = "SIDE";
  sides = {command == "compare" ? typed.old_side : typed.only_side};
  for (const auto& text : typed.new_texts) {
    SideOptions& side = sides.emplace_back(typed.new_side);
    side.text = text;
    if (sides.size() > 2) side.default_label += std::to_string(sides.size() - 1);
  }
  for (auto& side : sides) side.shared_args = server_flags;
  return command == "doctor" ? doctor_command(typed.options, typed.output)
                             : run_command(typed.options, typed.output);
}

int run_cli(const std::vector<std::string>& words) {
  CLI::App app("Tells whether you can switch to a new llama-server build, and whether it is faster.",
               "llama-bracket");
  app.set_version_flag("--version", "llama-bracket " BRACKET_VERSION);
  app.allow_extras()->require_subcommand(0, 1);
  Typed typed;
  add_commands(app, typed);

  refuse_server_flags(words);
  const auto separator = std::find(words.begin(), words.end(), "--");
  try {
    std::vector<std::string> ours(std::make_reverse_iterator(separator),
                                  words.rend());  // CLI11 reads from the back
    app.parse(ours);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    refuse_strays(app);
    throw InputError(fmt::format("{}; --help lists the options", error.what()));
  }
  refuse_strays(app);
  if (app.get_subcommands().empty()) {
    write_all(STDERR_FILENO, app.help());
    return k_exit_bad_input;
  }
  return dispatch(app.get_subcommands()[0]->get_name(), typed,
                  {separator == words.end() ? separator : separator + 1, words.end()});
}

int fail(const std::exception& error, int code) {
  write_all(STDERR_FILENO, "llama-bracket: " + printable(error.what()) + "\n");
  return code;
}

}  // namespace
}  // namespace bracket

int main(int argc, char** argv) {
  // A closed socket or a full quota is an error to report, not a reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return bracket::run_cli({argv + 1, argv + argc});
  } catch (const bracket::InputError& error) {
    return bracket::fail(error, bracket::k_exit_bad_input);
  } catch (const std::exception& error) {
    return bracket::fail(error, bracket::k_exit_error);
  }
}
