#include "base/error.hpp"
#include "judge/assess.hpp"
#include "llama/command_line/layer.hpp"

namespace bracket {
namespace {

std::string quoted_line(const Strings& words) {
  return join(mapped(words, shell_quote), " ");
}

// What --new-args gives is beyond the reach of --new-remove.
std::string without_flags(const std::string& text, const Strings& flags) {
  try {
    Layer layer{split_words(text, {})};
    return layer.remove(flags).empty() ? text : quoted_line(layer.args);
  } catch (const InputError&) {
    return text;
  }
}

// `side` is "--old" or "--new". The run's own folder is taken, so --out goes.
Strings fixed_command(const Strings& typed, const std::string& side, const FlagFix& fix,
                      const Strings& only) {
  const auto separator = std::ranges::find(typed, "--");
  Strings words = {"llama-bracket"};
  for (auto it = typed.begin(); it != separator; ++it) {
    const std::string name = it->substr(0, it->find('='));
    const bool is_dropped = name == "--out" || (name == "--only" && !only.empty());
    if (!is_dropped && name != side + "-args") {
      words.push_back(*it);
      continue;
    }
    const std::string value = name != *it || it + 1 == separator ? it->substr(it->find('=') + 1) : *++it;
    if (const std::string left = without_flags(value, fix.remove); !is_dropped && !left.empty())
      words.push_back(fmt::format("{}={}", name, left));
  }
  words.push_back(side + "-remove=" + join(fix.remove, " "));
  if (!fix.add.empty()) words.push_back(side + "-args=" + quoted_line(fix.add));
  if (!only.empty()) append(words, {"--only", join(only, ",")});
  words.insert(words.end(), separator, typed.end());
  return words;
}

// Only the value is quoted, which reads better.
std::string shown_word(const std::string& word) {
  const auto equals = word.find('=');
  const bool is_option = word.starts_with("--") && equals != std::string::npos &&
                         shell_quote(word.substr(0, equals)) == word.substr(0, equals);
  return is_option ? word.substr(0, equals + 1) + shell_quote(word.substr(equals + 1)) : shell_quote(word);
}

}  // namespace

void suggest_working_command(const Run& run, Report& report) {
  const Plan& plan = run.plan();
  const Strings& typed = run.manifest.start_state.typed;
  if (plan.sides.size() != 2 || plan.ranks || typed.empty()) return;
  const auto refusals = pointers_to(run.launches, [](const Launch& it) { return it.flag_fix.has_value(); });
  for (const auto& alike :
       grouped(refusals, [](const Launch& it) { return std::pair(it.side, *it.flag_fix); })) {
    const FlagFix& fix = *alike[0]->flag_fix;
    // A flag that is added would reach the models that never had its predecessor.
    const Strings only =
        fix.add.empty() || alike.size() == plan.models.size() ? Strings() : mapped(alike, &Launch::model);
    const Strings words =
        fixed_command(typed, alike[0]->side == plan.baseline().label ? "--old" : "--new", fix, only);
    report.findings.push_back(
        {Severity::error, FindingCode::flag_refused,
         fmt::format("{} does not take {}. {}\n{}", alike[0]->side, join(fix.remove, ", "),
                     fix.add.empty() ? "This runs it without"
                                     : fmt::format("This runs it with {} in its place", quoted_line(fix.add)),
                     join(mapped(words, shown_word), " "))});
  }
}

}  // namespace bracket
