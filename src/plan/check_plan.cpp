
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/units.hpp"
#include "plan/options.hpp"
#include "plan/run_options.hpp"

namespace bracket {
namespace {

Strings named_checks(const CheckList& checks, const OptionValue& given) {
  return mapped(split(join(given.values, ","), ','), [&](const std::string& name) {
    if (has(checks.names(), trim(name))) return std::string(trim(name));
    throw InputError("{} '{}' is not a check of this version; choose from {}", given.source, name,
                     join(checks.names(), ", "));
  });
}

bool is_turned_on(const Check& check, const Settings& settings) {
  return check.options_turn_it_on && std::ranges::any_of(check.options, [&](const Option& it) {
           // A built-in probe's own keys must not undo the user's --checks.
           return it.scope != OptionScope::probe &&
                  (it.kind == OptionKind::on_off ? settings[it].is_on() : static_cast<bool>(settings[it]));
         });
}

std::vector<GivenOption> given_options(const CheckList& checks, const Settings& settings) {
  using namespace option;
  std::vector options = {k_prompt_tokens, k_generated_tokens, k_depths, k_repetitions, k_corpus};
  for (const Check& check : checks.all()) append(options, check.options);
  std::vector<GivenOption> given;
  for (const Option& it : options) {
    const OptionValue& value = settings[it];
    if (!value || value.text().empty()) continue;
    given.push_back({std::string(it.key),
                     it.kind == list ? value.items()
                     : it.kind == paths
                         ? mapped(value.values, [](const std::string& file) { return absolute_path(file); })
                         : Strings{it.kind == path ? value.path() : value.text()}});
  }
  return given;
}

void add_extra_body(CheckPlan& checks, const OptionValue& given, bool no_think) {
  auto body = parse_json(given ? given.text() : "{}");
  if (!body || !body->is_object())
    throw InputError(R"({} '{}' is not a JSON object; write it in single quotes, like '{{"top_k": 20}}')",
                     given.source, shorten(given.text(), 80));
  for (const char* key : {"messages", "tools", "tool_choice", "stream"}) {
    if (body->contains(key))
      throw InputError("{} sets '{}', which would change every case; set it in a scenario", given.source,
                       key);
  }
  // Most requests need a limit of their own.
  for (const char* key : {"max_tokens", "max_completion_tokens", "n_predict"}) {
    if (body->contains(key))
      checks.max_tokens =
          parse_count(fmt::format("{}'s {}", given.source, key), to_text(body->at(key)), 1, 1'000'000);
    body->erase(key);
  }
  if (no_think) body->merge_patch({{"chat_template_kwargs", {{"enable_thinking", false}}}});
  if (!body->empty()) checks.extra_body = to_text(*body);
}

}  // namespace

CheckPlan make_check_plan(const CheckList& checks, Settings settings, RunKind kind) {
  const OptionValue named = settings[option::k_checks];
  Strings chosen = named ? named_checks(checks, named) : Strings();
  for (const Check& check : checks.all()) {
    const bool is_default = check.runs == ByDefault::always ||
                            (check.runs == ByDefault::with_several_sides && kind != RunKind::one_side) ||
                            (check.runs == ByDefault::when_comparing && kind == RunKind::comparison);
    if ((!named && is_default) || is_turned_on(check, settings)) chosen.push_back(check.name);
  }
  CheckPlan plan{.given = static_cast<bool>(named), .scenarios = settings[option::k_scenarios].values};
  plan.cases.patterns = settings[option::k_case].items();
  if (settings[option::k_case] && plan.cases.patterns.empty())
    throw InputError("{} is empty; name a case, or remove it", settings[option::k_case].source);
  plan.options = given_options(checks, settings);
  checks.choose(plan, chosen);
  // Those that are on come first, and may narrow what the others get to read.
  auto in_turn = checks.in_run_order();
  put_first(in_turn, [&](const Check* it) { return plan.includes(it->name); });
  for (const Check* check : in_turn) {
    if (check->configure != nullptr) check->configure(settings, plan);
  }
  add_extra_body(plan, settings[option::k_extra_body], settings[option::k_no_think].is_on());
  return plan;
}

}  // namespace bracket
