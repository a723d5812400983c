#include <regex>

#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

const Words k_commands = {"compare", "check",  "load",    "run",    "bisect", "doctor",
                          "report",  "resume", "history", "record", "model",  "completion"};

// Those that begin a row.
Strings flags_in(const std::string& help) {
  static const std::regex k_row(R"(\n  (?:-[a-z], )?(--[a-z-]+))");
  Strings flags;
  for (std::sregex_iterator it(help.begin(), help.end(), k_row), end; it != end; ++it)
    flags.push_back((*it)[1]);
  return flags;
}

// What each shell offers at a tab after these words.
struct Completing : Workspace {
  static void check_offers(const std::function<std::string(const std::string&)>& offers) {
    for (const auto& [line, wanted, unwanted] :
         {std::tuple("bis", "bisect", "compare"),
          {"load --conc", "--concurrency", "--checks"},
          {"load --arrivals ", "poisson", "model.gguf"},
          {"run ni", "nightly", "quick"},
          {"report -o j", "junit", "html"},
          {"history -o ", "html", "junit"},
          {"compare --checks speed,lo", "load", "parser"},
          {"compare --max-perp", "--max-perplexity-rise", "--max-ram"}}) {
      const std::string offered = offers(line);
      const std::string story = fmt::format("{}: {}", line, offered);
      INFO(story);
      CHECK(contains(offered, wanted));
      CHECK_FALSE(contains(offered, unwanted));
    }
  }
};

}  // namespace

TEST_CASE_FIXTURE(Workspace, "help fits a screen and begins with examples, and --help-all has every option") {
  const ToolRun bare = run({});
  CHECK(bare.code == 2);
  CHECK_HAS(bare.err, "Start here");
  CHECK(run({"--help"}).out == bare.err);
  const std::string completion = run({"completion", "fish"}).out;
  for (const auto& command : k_commands) {
    INFO(command);
    CHECK_HAS(bare.err, "\n  " + command + " ");
    const ToolRun help = run({command, "--help"});
    CHECK(help.code == 0);
    CHECK(split(help.out, '\n').size() <= 50);
    CHECK(split(help.out, '\n').at(2) == "Examples:");
    const std::string all = run({command, "--help-all"}).out;
    for (const auto& line : split(help.out + all, '\n')) CHECK_MESSAGE(line.size() <= 102, line);
    const std::regex offered(fmt::format("_in {}' -l ([a-z-]+)", command));
    for (std::sregex_iterator it(completion.begin(), completion.end(), offered), end; it != end; ++it) {
      const std::string flag = "--" + (*it)[1].str();
      CHECK_MESSAGE((has(flags_in(all), flag) || contains(all, flag + "\n") || flag.starts_with("--help")),
                    flag);
    }
  }
  CHECK(flags_in(run({"compare", "--help"}).out).size() <= 14);
  CHECK(flags_in(run({"compare", "--help-all"}).out).size() > 80);
  CHECK_FALSE(contains(run({"compare", "--help-all"}).out, "\nOptions:"));  // each has a group
  CHECK(run({"completion", "csh"}).code == 2);
}

TEST_CASE_FIXTURE(Completing, "fish completes commands, options and their values") {
  if (!find_on_path("fish", env["PATH"])) skip_without("fish");
  write_file(path("completion.fish"), run({"completion", "fish"}).out);
  check_offers([&](const std::string& line) {
    return shell(fmt::format(
                     "HOME=$PWD fish -c 'source completion.fish; complete -C \"llama-bracket {}\"' | cut -f1",
                     line))
        .out;
  });
}

TEST_CASE_FIXTURE(Completing, "zsh completes commands, options and their values") {
  if (!find_on_path("zsh", env["PATH"])) skip_without("zsh");
  fs::create_directory(path("functions"));
  write_file(path("functions/_llama-bracket"), run({"completion", "zsh"}).out);
  // It completes only on a terminal. The line is then run, and echoes itself.
  write_file(path("press-tab.zsh"), R"(zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell 'fpath+=$PWD/functions; autoload compinit; compinit -u -D; PS1=; llama-bracket() { echo "$@" DO""NE }; echo REA""DY'
zpty -r shell seen '*READY*'
zpty -w shell "llama-bracket $1"$'\t'
zpty -r shell seen '*DONE*'
print -r -- $seen
)");
  check_offers([&](const std::string& line) {
    const std::string screen = shell("TERM=xterm timeout 60 zsh -f press-tab.zsh " + shell_quote(line)).out;
    return screen.substr(std::min(screen.find(split(line, ' ')[0]), screen.size()));
  });
}

TEST_CASE_FIXTURE(Workspace,
                  "an option of another command is refused as that, and not as a flag of the server's") {
  const ToolRun outcome = run({"report", "run", "--accept", "api:chat-plain"});
  CHECK(outcome.code == 2);
  CHECK_HAS(outcome.err, "is not an option of `report`; it is for compare");
}
