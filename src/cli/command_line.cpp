#include "cli/command_line.hpp"

#include <CLI/CLI.hpp>

#include "llama/requests/shipped.hpp"
#include "plan/options.hpp"

namespace bracket {
namespace {

// CLI11 would split a value such as "[a,b]" of a list option, so each use is taken as it stands.
CLI::Option* add_list(CLI::App& app, const std::string& name, const char* type, Strings& list,
                      const std::string& help) {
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

void add_setting(CLI::App& app, Typed& typed, const Option& option) {
  OptionValue& given = typed.flags.settings[option];
  const std::string flag = fmt::format("--{}", option.key);
  const std::string help =
      std::string(option.help) + (option.key == option::k_checks.key ? join(typed.checks.names(), ", ") : "");
  given.source = option.short_flag.empty() ? flag : std::string(option.short_flag);
  const std::string spellings = option.short_flag.empty() ? flag : given.source + "," + flag;
  if (option.kind == OptionKind::on_off) {
    app.add_flag_callback(
        spellings, [&given] { given.values = {"true"}; }, help);
    // These are the ones that a probe may have turned on.
    if (option.scope == OptionScope::comparing || is_one_of(option.key, {"quiet", "skip-unchanged"}))
      app.add_flag_callback(
          fmt::format("--no-{}", option.key), [&given] { given.values = {"false"}; }, "The opposite");
    return;
  }
  CLI::Option* added = add_list(app, spellings, std::string(option.value_name).c_str(), given.values, help);
  if (option.kind != OptionKind::list && option.kind != OptionKind::paths)
    added->multi_option_policy(CLI::MultiOptionPolicy::Throw);
}

void add_some_settings(CLI::App& app, Typed& typed, std::initializer_list<std::string_view> keys) {
  for (const Option& option : all_options(typed.checks)) {
    if (is_one_of(option.key, keys)) add_setting(app, typed, option);
  }
}

// Each scope takes in those before it.
void add_settings(CLI::App& app, Typed& typed, OptionScope widest) {
  add_list(app, "-m,--model", "FILE", typed.flags.models,
           "A GGUF model; may be repeated. For a URL, the name to ask for");
  for (const Option& option : all_options(typed.checks)) {
    if (option.scope <= widest) add_setting(app, typed, option);
  }
  if (widest != OptionScope::serving)
    app.add_flag("--dry-run", typed.dry_run, "Print each side's command and the order, and launch nothing");
}

void add_wrapping_options(CLI::App& app, const std::string& flag, SideOptions& side) {
  app.add_option(flag + "-url", side.url,
                 "Where it answers, when it is started through docker, ssh or the like")
      ->type_name("URL");
  app.add_option(flag + "-stop", side.stop, "A command that stops it")->type_name("COMMAND");
}

void add_side_options(CLI::App& app, SideOptions& side) {
  add_list(app, side.flag + "-args", "FLAGS", side.args, "Server flags for that side only");
  add_list(app, side.flag + "-env", "NAME=VALUE", side.env, "Environment for that side only");
  add_list(app, side.flag + "-remove", "FLAGS", side.remove,
           "Server flags to take out of that side's command");
  app.add_option(side.flag + "-api-key", side.api_key, "A key for that URL only")->type_name("KEY");
  app.add_option(side.flag + "-model", side.model, "A model for that side only")->type_name("FILE");
  add_wrapping_options(app, side.flag, side);
}

// An unset variable in a script must not leave a probe's own side in its place.
std::string refuse_empty(const std::string& text) {
  return trim(text).empty() ? "it names no server" : "";
}

void add_two_sides(CLI::App& app, Typed& typed) {
  Flags& flags = typed.flags;
  app.add_option("--old", flags.old_side.text,
                 "The baseline (by default `running`: the llama-server that runs here now)")
      ->type_name("SIDE")
      ->check(refuse_empty);
  add_list(app, "--new", "SIDE", flags.new_texts, "A candidate; may be repeated");
  add_settings(app, typed, OptionScope::comparing);
  add_side_options(app, flags.old_side);
  add_side_options(app, flags.new_side);
}

void add_one_side(CLI::App& app, const std::string& name, SideOptions& side) {
  app.add_option(name, side.text, "The one build or server")->type_name("SIDE")->check(refuse_empty);
  add_wrapping_options(app, "--server", side);
}

// It is `check --checks NAME`, without the other checks' options.
void add_own_command(CLI::App& app, Typed& typed, const Check& check) {
  CLI::App& command = *app.add_subcommand(check.name, check.command->help);
  add_one_side(command, "--server", typed.flags.only_side);
  add_settings(command, typed, OptionScope::model);
  Strings without = check.command->without;
  without.emplace_back(option::k_checks.key);
  for (const Check& other : typed.checks.all()) {
    for (const Option& it : other.options) {
      if (&other != &check && it.scope != OptionScope::probe) without.emplace_back(it.key);
    }
  }
  for (const auto& key : without) command.remove_option(command.get_option("--" + key));
  for (const auto& [key, help] : check.command->option_helps)
    command.get_option("--" + key)->description(help);
}

void add_bisect(CLI::App& app, Typed& typed) {
  CLI::App& bisect =
      *app.add_subcommand("bisect", "Find the commit or the release that brought a regression");
  bisect.add_option("RUN", typed.path, "A run that found one; it gives the builds, the model and the flags");
  bisect
      .add_option("--good", typed.ends.good,
                  "One that works: release:bN, a commit, tag or branch, or one of --builds")
      ->type_name("REF");
  bisect.add_option("--bad", typed.ends.bad, "A later one that does not, or pull/N")->type_name("REF");
  add_list(bisect, "--builds", "DIR...", typed.ends.builds, "Ready builds, oldest first, in place of --repo")
      ->expected(1, CLI::detail::expected_max_vector_size)
      ->allow_extra_args();
  add_settings(bisect, typed, OptionScope::comparing);
  for (const char* name : {"--keep", "--skip-unchanged", "--no-skip-unchanged", "--rank", "--no-rank",
                           "--new-llama-swap", "--new-like-old", "--no-new-like-old"})
    bisect.remove_option(bisect.get_option(name));
  bisect.get_option("-o")->description("text, md, json, html or issue");
  bisect.get_option("--out")->description("The folder of the search (default: a new one under results/)");
  bisect.get_option("--dry-run")->description("Say what would be searched, and build nothing");
}

// Where a value is one of a few words, its help ends by listing them: "text, md or json".
Strings choices_in(const OptionEntry& option) {
  if (!is_one_of(option.value, {"FORMAT", "KIND", "PROBE", "SHELL"}) && option.flag != "--checks") return {};
  std::string listed = replace_all(replace_all(option.help, " (default)", ""), ", for --rate", "");
  for (const std::string_view lead : {": ", "one of "}) {
    if (contains(listed, lead)) listed.erase(0, listed.rfind(lead) + lead.size());
  }
  Strings words = split(replace_all(replace_all(listed, " or ", " "), ",", ""), ' ');
  std::erase(words, "");
  return words;
}

}  // namespace

void add_commands(CLI::App& app, Typed& typed) {
  CLI::App& compare = *app.add_subcommand("compare", "Run old, new, old, and say whether to switch");
  add_two_sides(compare, typed);

  CLI::App& check = *app.add_subcommand("check", "Run the checks on one side, comparing nothing");
  add_one_side(check, "--server", typed.flags.only_side);
  add_settings(check, typed, OptionScope::model);

  for (const Check& it : typed.checks.all()) {
    if (it.command) add_own_command(app, typed, it);
  }

  CLI::App& run = *app.add_subcommand("run", "Carry out a probe: a saved plan of sides, models and checks");
  const auto shipped = mapped(shipped_probes(), [](const auto& it) { return it.first; });
  run.add_option("PROBE", typed.path, "A YAML file, or one of " + join(shipped, ", "))->required();
  add_one_side(run, "--server", typed.flags.only_side);
  add_two_sides(run, typed);

  add_bisect(app, typed);

  CLI::App& doctor = *app.add_subcommand("doctor", "See that a side finds its libraries, starts and answers");
  add_one_side(doctor, "SIDE", typed.flags.only_side);
  doctor.get_option("SIDE")->required();
  add_settings(doctor, typed, OptionScope::serving);

  CLI::App& report = *app.add_subcommand("report", "Print a run's report again, or sum up a server's log");
  report.add_option("RUN", typed.path, "The run folder, or a log file")->required();
  add_some_settings(report, typed, {"output", "verbose", "case"});
  report.get_option("--case")->description("With -o issue, the regression to write up (the worst)");

  CLI::App& resume = *app.add_subcommand("resume", "Finish a run or a search that was killed or interrupted");
  resume.add_option("RUN", typed.path, "The run folder")->required();
  add_some_settings(resume, typed,
                    {"output", "verbose", "quiet", "before", "after", "hook", "webhook", "lock", "no-lock",
                     "lock-wait", "api-key", "api-key-file", "extra-body", "build-command"});
  for (SideOptions* side : {&typed.flags.old_side, &typed.flags.new_side})
    resume.add_option(side->flag + "-api-key", side->api_key, "A key for that URL only")->type_name("KEY");

  CLI::App& history = *app.add_subcommand("history", "Show runs over time, and when a change began");
  history.add_option("RESULTS", typed.path,
                     "The folder that holds the runs (results/, or else the nightly probe's)");
  add_some_settings(history, typed, {"output", "verbose"});
  history.get_option("-o")->description("text, md, json, csv or html");
  history.get_option("-v")->description("Show every run, not only the last ten");

  CLI::App& record = *app.add_subcommand("record", "Save a client's requests, for --session to replay");
  record.add_option("--server", typed.flags.only_side.text, "The running server to pass them on to")
      ->type_name("URL")
      ->required();
  record.add_option("--listen", typed.listen, "Where the client is to send them; on loopback without a HOST")
      ->type_name("[HOST:]PORT")
      ->required();
  record.add_option("FILE", typed.path, "The file to write, or to add to")->required();
  add_some_settings(record, typed, {"ca-file", "insecure"});

  CLI::App& model = *app.add_subcommand("model", "Write a small model to try the tool with");
  model
      .add_option("KIND", typed.model_kind,
                  "random, mtp, projector, or a family's shape: harmony (gpt-oss), hybrid (Qwen3.5), window "
                  "(Gemma) or moe")
      ->required();
  model.add_option("FILE", typed.path, "The .gguf file to write")->required();

  CLI::App& completion = *app.add_subcommand("completion", "Print the tab completion for a shell");
  completion.add_option("SHELL", typed.path, "bash, zsh or fish")->required();
}

void parse_words(CLI::App& app, Typed& typed) {
  const Strings& words = typed.words;
  const auto separator = std::ranges::find(words, "--");
  Strings ours(std::make_reverse_iterator(separator), words.rend());  // CLI11 reads from the back
  app.parse(ours);
  typed.flags.server_flags = {separator == words.end() ? separator : separator + 1, words.end()};
  for (const CLI::App* command : app.get_subcommands()) {
    if (const std::string& name = command->get_name(); has(typed.checks.names(), name))
      typed.flags.settings[option::k_checks] = {{name}, name};
  }
}

std::string parse_words(Typed& typed) {
  CLI::App app;
  app.require_subcommand(1);
  add_commands(app, typed);
  parse_words(app, typed);
  return app.get_subcommands()[0]->get_name();
}

CommandEntry entry_of(const CheckList& checks, const CLI::App& app) {
  CommandEntry command{app.get_name(), app.get_description()};
  for (const CLI::Option* it : app.get_options()) {
    if (it == app.get_help_ptr() || it == app.get_help_all_ptr()) continue;
    const bool stands_alone = it->get_lnames().empty();
    OptionEntry option{stands_alone ? "" : "--" + it->get_lnames()[0],
                       it->get_snames().empty() ? "" : "-" + it->get_snames()[0],
                       stands_alone                  ? it->get_name()
                       : it->get_expected_max() == 0 ? ""
                                                     : it->get_type_name(),
                       it->get_description()};
    for (const Check& check : checks.all()) {
      if (!stands_alone && has(mapped(check.options, &Option::key), it->get_lnames()[0]))
        option.check = check.name;
    }
    option.choices = choices_in(option);

    command.options.push_back(std::move(option));
  }
  return command;
}

CommandTable table_of(const CheckList& checks, const CLI::App& app) {
  return mapped(app.get_subcommands({}), [&](const CLI::App* it) { return entry_of(checks, *it); });
}

}  // namespace bracket
