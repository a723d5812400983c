
#include "base/units.hpp"
#include "checks/speed/speed.hpp"
#include "data/store/stored_as.hpp"
#include "harness/costs.hpp"
#include "harness/prompt_settings.hpp"

namespace bracket {

BRACKET_FIELDS(PromptSettings, prompt_tokens, depths, generated_tokens, repetitions, sizes_given,
               repetitions_given, corpus, reply_given)
BRACKET_FIELDS(SpeedWorkload, prompt, generated, depth)

namespace {

void configure_speed(Settings& settings, CheckPlan& plan) {
  using namespace option;
  const PromptSettings defaults = settings[k_interleave].is_on()
                                      ? PromptSettings{{k_interleaved_prompt}, {0}, k_interleaved_reply}
                                  : settings[k_quick].is_on() ? PromptSettings{{1024}, {0}, 32, 2}
                                                              : PromptSettings{{1024, 32768}};
  auto& prompts = plan.settings.edit<PromptSettings>() = {
      .prompt_tokens =
          settings[k_prompt_tokens].token_list(k_shortest_prompt).value_or(defaults.prompt_tokens),
      .depths = settings[k_depths].token_list(0).value_or(std::vector{0}),
      // Decode is timed from the first token, so it needs a second.
      .generated_tokens = settings[k_generated_tokens].tokens(2).value_or(defaults.generated_tokens),
      .repetitions =
          settings[k_repetitions].count(1, k_most_given_repetitions).value_or(defaults.repetitions),
      .sizes_given = static_cast<bool>(settings[k_prompt_tokens]),
      .repetitions_given = static_cast<bool>(settings[k_repetitions]),
      .corpus = settings[k_corpus].path(),
      .reply_given = static_cast<bool>(settings[k_generated_tokens])};
  for (const int depth : prompts.depths) {
    if (depth > 0 && depth < k_shortest_prompt)
      throw InputError("{} '{}' is too shallow; give 0, or {} or more", settings[k_depths].source, depth,
                       k_shortest_prompt);
  }
}

double request_cost_s(const Run& run, const std::string& side, const std::string& model,
                      const Workload& workload) {
  const auto& [prompt, generated, depth] = workload.as<SpeedWorkload>();
  const Pace pace = pace_of(run, side, model);
  const double depth_share_s =
      pace.prefill(depth) / run.plan().checks(model).settings.get<PromptSettings>().repetitions;
  return sample_cost_s(run, side, model, workload)
      .value_or(depth_share_s + pace.prefill(prompt, depth) + pace.decode(generated, depth + prompt));
}

std::string outline(const Plan& /*plan*/, const CheckPlan& checks) {
  const auto& prompts = checks.settings.get<PromptSettings>();
  return fmt::format("-p {} -n {} -d {} -r {}", join(mapped(prompts.prompt_tokens, format_tokens), ","),
                     prompts.generated_tokens, join(mapped(prompts.depths, format_tokens), ","),
                     prompts.repetitions);
}

}  // namespace

// Prefill and decode, on prompts that no cache has seen.
Check speed_check() {
  return {.name = k_speed,

          .configure = configure_speed,
          .stored = {.settings = settings_named<PromptSettings>(k_speed),
                     .workload = workload_of<SpeedWorkload, speed_workload>()},
          .timed = Timed{.fit = fit_speed,
                         .run = run_speed,
                         .cost_s = request_cost_s,
                         .cells = speed_cells,
                         .gated_cells = gated_speed_cells,
                         .shares_noise = [](const Cell& peer, const Cell& /*cell*/) { return peer.gated; },
                         .outline = outline,
                         .size_flags = "-p, -n or -d",
                         .adapts_repetitions = true,
                         .names = {{.name = "pp", .is_prefix = true}}},
          .assess = trace_speed,
          .explain = explain_speed,
          .present = present_speed};
}

}  // namespace bracket
