#include <array>
#include <span>

#include "base/lists.hpp"
#include "cli/command_table.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_help_width = 100;
constexpr std::size_t k_help_column = 26;

struct CommandGuide {
  std::string_view name;
  std::string_view examples;
  std::string_view usual;  // options; empty where there are so few that all are shown
  std::string_view closing;
};

constexpr std::string_view k_about_sides =
    R"(A SIDE is a build folder, a llama-server binary, a command line in quotes, a start-up script,
a .service or compose file, a URL, release:b9222 or release:latest (which are downloaded),
git:REF (with --repo), or running[:PORT], which is a copy of the server that you are running,
and the default for --old. Flags after -- go to every server.
Exit codes: 0 pass, 1 regression, 2 bad input, 3 cannot tell, 4 could not measure.
)";

constexpr std::array<CommandGuide, 12> k_guides = {{
    {"compare", R"(  # Can I switch? Tests tool calls, the API, quality and speed on both builds.
  llama-bracket compare --old ~/llama-old/build --new ~/llama-new/build -m model.gguf -- -ngl 99

  # Is this flag faster?
  llama-bracket compare --old BUILD --new BUILD --new-args '-fa on' -m model.gguf --checks speed

  # Does this pull request fix the case that fails?
  llama-bracket compare --old ~/llama.cpp/build --new git:pull/123 -m model.gguf --case api:chat-usage
)",
     "--old --new --model --checks --case --new-args --n-prompt --n-gen --budget --margin --accept --output "
     "--dry-run",
     k_about_sides},
    {"check", R"(  # Does this one build work with my model?
  llama-bracket check --server ~/llama.cpp/build -m model.gguf -- -ngl 99

  # Do tool calls work on the server that is running?
  llama-bracket check --server http://localhost:8080 --checks tools
)",
     "--server --model --checks --case --n-prompt --n-gen --scenarios --budget --api-key --output --dry-run",
     k_about_sides},
    {"load", R"(  # Throughput and latency at 1, 2, 4 and 8 requests at once
  llama-bracket load --server http://localhost:8080 --concurrency 1,2,4,8

  # Two requests a second for a minute, against a limit on the time to first token
  llama-bracket load --server http://localhost:8080 --rate 2 --duration 1m --goodput ttft=500ms
)",
     "--server --model --concurrency --rate --duration --n-prompt --n-gen --goodput --api-key --output",
     k_about_sides},
    {"run",
     R"(  # A first look in two minutes, against your running server; pre-upgrade runs every default check
  llama-bracket run quick --new ~/llama-new/build

  # Is MTP faster, and at what depth?
  llama-bracket run mtp --server ~/llama-new/build -m model.gguf -- -ngl 99

  # Your own plan, from cron
  llama-bracket run ~/nightly.yaml --quiet
)",
     "--old --new --server --model --llama-swap --only --case --budget --accept --quiet --output --dry-run",
     k_about_sides},
    {"bisect", R"(  # Which commit brought the regression that this run found?
  llama-bracket bisect results/2027-01-01-030000Z --repo ~/llama.cpp

  # Which prebuilt release did? This needs no compiler.
  llama-bracket bisect --good release:b9100 --bad release:latest -m model.gguf -- -ngl 99

  # Which commit, with no run?
  llama-bracket bisect --good b9100 --bad master --repo ~/llama.cpp -m model.gguf -- -ngl 99

  # Which of the builds that I have kept?
  llama-bracket bisect --builds ~/builds/b9100 ~/builds/b9150 ~/builds/b9200 -m model.gguf
)",
     "--good --bad --backend --repo --builds --cmake-args --build-command --model --checks --case --output "
     "--dry-run",
     "Flags after -- go to every server. Building a commit runs its code.\n"
     "Exit codes: 0 found, 2 bad input, 3 only a range or not reproduced, 4 did not finish.\n"},
    {"doctor", "  llama-bracket doctor ~/llama.cpp/build\n  llama-bracket doctor llama.service\n",
     "--model --verbose --out --output", k_about_sides},
    {"report",
     "  llama-bracket report results/2027-01-01-030000Z -o html > report.html\n  llama-bracket report "
     "server.log\n"},
    {"resume", "  llama-bracket resume results/2027-01-01-030000Z\n"},
    {"history", "  llama-bracket history\n  llama-bracket history results -o html > history.html\n"},
    {"record",
     "  # Point your client at port 8081; then replay it with compare --session work.jsonl\n"
     "  llama-bracket record --server http://localhost:8080 --listen 8081 work.jsonl\n"},
    {"model", "  llama-bracket model random tiny.gguf\n"},
    {"completion",
     "  source <(llama-bracket completion bash)    # in ~/.bashrc\n"
     "  source <(llama-bracket completion zsh)     # in ~/.zshrc, after compinit\n"
     "  llama-bracket completion fish | source     # in ~/.config/fish/config.fish\n"},
}};

// In the order of --help-all. A check's own options follow the second.
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> k_groups = {{
    {"Builds and models", "--old --new --server --good --bad --builds --model --server-url --server-stop"},
    {"What to test",
     "--checks --case --accept --n-prompt --n-gen --n-depth --repetitions --corpus --scenarios --no-think "
     "--extra-body"},
    {"For one side only",
     "--old-args --old-env --old-remove --old-model --old-url --old-stop --old-api-key --new-args --new-env "
     "--new-remove --new-model --new-url --new-stop --new-api-key --new-like-old"},
    {"Releases, and building from git", "--backend --repo --cmake-args --build-command"},
    {"Many models", "--llama-swap --models-preset --new-llama-swap --only --except"},
    {"How long to measure", "--budget --brackets --margin --interleave --cooldown --rank --seed"},
    {"Output", "--output --verbose --quiet --out --results --dry-run"},
    {"Unattended runs",
     "--skip-unchanged --keep --before --after --hook --webhook --lock --no-lock --lock-wait"},
    {"Connections",
     "--timeout --load-timeout --prefill-timeout --api-key --api-key-file --ca-file --insecure"},
}};

std::string help_row(const std::string& name, const std::string& help, std::size_t column) {
  std::string out = "  " + name;
  std::size_t width = out.size();
  for (bool is_first = true; const auto& word : split(help, ' ')) {
    if (is_first ? width + 2 > column : width + 1 + word.size() > k_help_width) {
      out += '\n';
      width = 0;
    }
    const std::size_t gap = width < column ? column - width : 1;
    out += std::string(gap, ' ') + word;
    width += gap + word.size();
    is_first = false;
  }
  return out + "\n";
}

bool is_opposite(const CommandEntry& command, const OptionEntry& option) {
  return option.help == "The opposite" &&
         has(mapped(command.options, &OptionEntry::flag), "--" + option.flag.substr(5));
}

std::string option_row(const CommandEntry& command, const OptionEntry& option) {
  if (option.flag.empty()) return help_row(option.value, option.help, k_help_column);
  const bool can_be_undone = std::ranges::any_of(command.options, [&](const OptionEntry& it) {
    return it.flag == "--no-" + option.flag.substr(2) && is_opposite(command, it);
  });
  return help_row((option.short_flag.empty() ? "" : option.short_flag + ", ") + option.flag +
                      (option.value.empty() ? "" : " " + option.value),
                  option.help + (can_be_undone ? "; undone by --no-" + option.flag.substr(2) : ""),
                  k_help_column);
}

// Takes the options that it lists out of `left`.
std::string help_group(const CommandEntry& command, std::string_view title, const Strings& flags,
                       std::vector<OptionEntry>& left) {
  std::string rows;
  for (const auto& flag : flags) {
    for (const OptionEntry& it : left) rows += it.flag == flag ? option_row(command, it) : "";
    std::erase_if(left, [&](const OptionEntry& it) { return it.flag == flag; });
  }
  return rows.empty() ? "" : fmt::format("\n{}:\n{}", title, rows);
}

}  // namespace

std::string program_help(const CommandTable& commands) {
  std::string out =
      R"(llama-bracket tells you whether a new llama-server build is safe to switch to, and whether it is faster.

Start here, with your server running, or with two builds and a model. It takes about two minutes:
  llama-bracket run quick --new release:latest
  llama-bracket run quick --old ~/llama-old/build --new ~/llama-new/build -m model.gguf -- -ngl 99

Then, in place of `run quick`:
  run pre-upgrade   Can I switch to this build?
  run tool-calls    Do tool calls still work?
  run mtp           Is MTP faster? (one build: --server BUILD)
  run nightly       Did last night's build break anything?

Commands:
)";
  for (const CommandEntry& it : commands) out += help_row(it.name, it.summary, 14);
  return out + "\n`llama-bracket COMMAND --help` has examples and options.\n";
}

std::string command_help(const CommandEntry& command, bool all) {
  const CommandGuide* found =
      find_or_null(k_guides, [&](const CommandGuide& it) { return it.name == command.name; });
  const CommandGuide guide = found == nullptr ? CommandGuide() : *found;
  std::string out = fmt::format("llama-bracket {}: {}\n", command.name, command.summary);
  if (!guide.examples.empty()) out += fmt::format("\nExamples:\n{}", guide.examples);
  auto left = filtered(command.options, [&](const OptionEntry& it) { return !is_opposite(command, it); });
  out += help_group(command, "Arguments", {""}, left);
  if (!all && !guide.usual.empty()) {
    out += help_group(command, "Usual options", split(guide.usual, ' '), left);
    out += help_row("--help-all", fmt::format("The other {} options, in groups", left.size()), k_help_column);
    left.clear();
  }
  for (const auto& [title, flags] :
       guide.usual.empty() ? std::span(k_groups).first(0) : std::span(k_groups).first(k_groups.size())) {
    out += help_group(command, title, split(flags, ' '), left);
    if (title != k_groups[1].first) continue;
    const auto own = filtered(left, [](const OptionEntry& it) { return !it.check.empty(); });
    for (const auto& options : grouped(own, &OptionEntry::check))
      out += help_group(command, fmt::format("The {} check", options[0]->check),
                        mapped(options, &OptionEntry::flag), left);
  }
  out += help_group(command, "Options", mapped(left, &OptionEntry::flag), left);
  return guide.closing.empty() ? out : fmt::format("{}\n{}", out, guide.closing);
}

}  // namespace bracket
