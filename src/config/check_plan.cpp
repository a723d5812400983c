#include "config/check_plan.hpp"

#include <fmt/core.h>

#include "checks/load/options.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

constexpr int k_default_growth_prompts = 40;
constexpr int k_shortest_prompt = 32;  // the chat template takes some tokens itself

std::vector<Check> make_list(const OptionValue& given) {
  constexpr auto k_all = names(Check{});
  const std::vector<std::string> known(k_all.begin(), k_all.end());
  std::vector<Check> checks;
  for (const auto& name : given ? split(join(given.values, ","), ',') : known) {
    const auto check = from_name<Check>(trim(name));
    if (!check)
      throw InputError(fmt::format("{} '{}' is not a check of this version; choose from {}", given.source,
                                   name, join(known, ", ")));
    if (given || check != Check::load) add_once(checks, *check);
  }
  return checks;
}

PromptSettings make_speed(const Settings& settings) {
  // Alternating cancels only the noise that outlasts a pair of requests, so they should be short.
  const bool is_short = settings.interleave.is_on();
  PromptSettings speed{.prompt_tokens = is_short ? std::vector{512} : std::vector{1024, 32768},
                       .generated_tokens = is_short ? 16 : 256};
  if (const OptionValue& sizes = settings.prompt_tokens) {
    speed.prompt_tokens = parse_token_list(sizes.source, join(sizes.values, ","), k_shortest_prompt);
    speed.sizes_given = true;
  }
  if (const OptionValue& depths = settings.depths)
    speed.depths = parse_token_list(depths.source, join(depths.values, ","), 0);
  for (const int depth : speed.depths) {
    if (depth > 0 && depth < k_shortest_prompt)
      throw InputError(fmt::format("{} '{}' is too shallow; give 0, or {} or more", settings.depths.source,
                                   depth, k_shortest_prompt));
  }
  // Decode is timed from the first token, so it needs a second.
  if (const OptionValue& tokens = settings.generated_tokens)
    speed.generated_tokens = parse_tokens(tokens.source, tokens.text(), 2);
  if (const OptionValue& repetitions = settings.repetitions) {
    speed.repetitions = parse_count(repetitions.source, repetitions.text(), 1, 10'000);
    speed.repetitions_given = true;
  }
  if (settings.corpus) speed.corpus = absolute_path(settings.corpus.text());
  return speed;
}

SpecSettings make_spec(const Settings& settings, const PromptSettings& speed) {
  SpecSettings spec{.contexts_given = static_cast<bool>(settings.spec_context),
                    .reply_given = static_cast<bool>(settings.generated_tokens)};
  if (const OptionValue& sizes = settings.spec_context)
    spec.contexts = parse_token_list(sizes.source, join(sizes.values, ","), 0);
  if (spec.reply_given) spec.reply_tokens = speed.generated_tokens;
  if (speed.repetitions_given) spec.repetitions = speed.repetitions;
  return spec;
}

void add_timed_checks(CheckPlan& checks, Settings settings) {
  if (asks_for_load(settings)) add_once(checks.list, Check::load);
  if (checks.includes(Check::load)) checks.load = make_load(settings);
  const bool sizes_are_loads = checks.includes(Check::load) && !checks.includes(Check::speed);
  if (sizes_are_loads) {
    if (settings.replay && settings.prompt_tokens)
      throw InputError(fmt::format("{} has prompts of its own; remove {}", settings.replay.source,
                                   settings.prompt_tokens.source));
    if (settings.depths)
      throw InputError(settings.depths.source + " is for the speed check; under load, give --shared-prefix");
    // They may be ranges, which only load can draw from. Preflight takes its size from here.
    settings.prompt_tokens.values = {std::to_string(checks.load.prompts.back().most)};
    if (!checks.includes(Check::spec)) settings.generated_tokens = {};
  }
  checks.speed = make_speed(settings);
  checks.spec = make_spec(settings, checks.speed);
}

MemorySettings make_memory(const Settings& settings) {
  const auto mib = [](const OptionValue& given) {
    return given ? std::optional(parse_mib(given.source, given.text())) : std::nullopt;
  };
  MemorySettings memory{settings.max_growth ? k_default_growth_prompts : 0, mib(settings.max_ram),
                        mib(settings.max_vram), mib(settings.max_growth)};
  if (const OptionValue& prompts = settings.memory_growth)
    memory.growth_prompts = parse_count(prompts.source, prompts.text(), 4, 100'000);
  if (const OptionValue& ready = settings.max_ready)
    memory.most_ready_s = parse_seconds(ready.source, ready.text());
  return memory;
}

void add_extra_body(CheckPlan& checks, const OptionValue& given, bool no_think) {
  auto body = parse_json(given ? given.text() : "{}");
  if (!body || !body->is_object()) {
    throw InputError(
        fmt::format(R"({} '{}' is not a JSON object; write it in single quotes, like '{{"top_k": 20}}')",
                    given.source, shorten(given.text(), 80)));
  }
  for (const char* key : {"messages", "tools", "tool_choice", "stream"}) {
    if (body->contains(key))
      throw InputError(fmt::format("{} sets '{}', which would change every case; set it in a scenario",
                                   given.source, key));
  }
  // Only the tools check may obey a limit.
  for (const char* key : {"max_tokens", "max_completion_tokens", "n_predict"}) {
    if (body->contains(key))
      checks.tool_max_tokens =
          parse_count(fmt::format("{}'s {}", given.source, key), to_text(body->at(key)), 1, 1'000'000);
    body->erase(key);
  }
  if (no_think) body->merge_patch({{"chat_template_kwargs", {{"enable_thinking", false}}}});
  if (!body->empty()) checks.extra_body = to_text(*body);
}

}  // namespace

CheckPlan make_checks(const Settings& settings) {
  CheckPlan checks{.list = make_list(settings.checks),
                   .given = static_cast<bool>(settings.checks),
                   .scenarios = settings.scenarios.values};
  add_timed_checks(checks, settings);
  if (const OptionValue& tries = settings.tool_tries)
    checks.tool_tries = parse_count(tries.source, tries.text(), 1, 60);
  if (settings.chat_template_file)
    checks.chat_template_file = absolute_path(settings.chat_template_file.text());
  checks.memory = make_memory(settings);
  checks.deep_recall = settings.deep_recall.is_on();
  // What is asked for is run, so that no limit goes unchecked.
  if (checks.memory.growth_prompts > 0 || settings.max_ram || settings.max_vram || settings.max_ready)
    add_once(checks.list, Check::memory);
  if (checks.deep_recall) add_once(checks.list, Check::recall);
  std::ranges::sort(checks.list);
  add_extra_body(checks, settings.extra_body, settings.no_think.is_on());
  return checks;
}

}  // namespace bracket
