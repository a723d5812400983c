#include <climits>

#include "checks/load/cells.hpp"
#include "checks/load/load.hpp"
#include "data/store/stored_as.hpp"

namespace bracket {

BRACKET_FIELDS(TokenRange, least, most)
BRACKET_FIELDS(GoodputLimits, ttft_ms, tpot_ms, stall_ms, latency_ms)
BRACKET_FIELDS(LoadSettings, concurrency, rates, arrivals, duration_s, requests, warm_up_s, drain_s, prompts,
               prompts_given, generated, shared_prefix, replay, goodput)
BRACKET_FIELDS(LoadLevel, concurrency, rate, most_prompt, most_generated, replays)
BRACKET_FIELDS(LoadWorkload, prompt, generated, (shared_prefix, "depth"), (level, "load"))
BRACKET_FIELDS(LoadPassVoid, launch)
BRACKET_FIELDS(LoadPass, launch, workload, repetition, at_s, is_exact)
BRACKET_FIELDS(LoadRequest, launch, outcome, due_s, sent_ms, first_token_ms, last_token_ms, total_ms,
               stall_ms, prompt_ms, prompt_tokens, cached_tokens, tokens)
BRACKET_FIELDS(LoadPassEnd, launch, sending_s, ended_early, busy_share, longest_pause_ms, stall_error_ms,
               lacked_streams, drafted, examples, cost_s)

namespace {

LoadPass* pass_under_way(Run& run, int launch) {
  auto& passes = run.lists.edit<std::deque<LoadPass>>();
  return passes.empty() || passes.back().launch != launch ? nullptr : &passes.back();
}

std::string history_key(const CheckPlan& plan) {
  const auto& load = plan.settings.get<LoadSettings>();
  return load.replay + " " + name_of(load.arrivals);
}

void fit_load(Fitting& fitting) {
  const Plan& plan = fitting.run.plan();
  add_load_levels(fitting.schedule, plan, plan.checks(fitting.first.model), fitting.most_context);
}

std::string outline(const Plan& plan, const CheckPlan& checks) {
  Schedule levels;
  add_load_levels(levels, plan, checks, INT_MAX);
  return join(mapped(levels.batches, [](const Batch& it) { return it.workload.name; }), ", ");
}

}  // namespace

bool add_record(Run& run, LoadRequest request) {
  LoadPass* pass = pass_under_way(run, request.launch);
  if (pass != nullptr) pass->requests.push_back(request);
  return pass != nullptr;
}

bool add_record(Run& run, LoadPassEnd end) {
  LoadPass* pass = pass_under_way(run, end.launch);
  if (pass == nullptr) return false;
  run.launches[static_cast<std::size_t>(end.launch)].work_s += end.cost_s;
  pass->end = std::move(end);
  return true;
}

bool add_record(Run& run, LoadPassVoid record) {
  if (pass_under_way(run, record.launch) == nullptr) return false;
  run.lists.edit<std::deque<LoadPass>>().pop_back();
  return true;
}

// Throughput and latency with many requests at once.
Check load_check() {
  return {
      .name = k_load,
      .runs = ByDefault::never,
      .takes_any_server = true,
      .options = load_options(),
      .options_follow = option::k_repetitions.key,
      .configure = configure_load,
      .prepare = prepare_load,
      .files = [](const CheckPlan& plan) { return std::vector{plan.settings.get<LoadSettings>().replay}; },
      .history_key = history_key,
      .stored = {.settings = settings_named<LoadSettings>(k_load),
                 .records = {record_named<LoadPass>("load_pass"), record_named<LoadRequest>("load_request"),
                             record_named<LoadPassEnd>("load_pass_end"),
                             record_named<LoadPassVoid>("load_pass_void")},
                 .workload = workload_of<LoadWorkload, load_workload>(),
                 .unmasked_keys = {"arrivals"}},
      .timed =
          Timed{.fit = fit_load,
                .run = run_load,
                .cost_s = level_cost_s,
                .cells = load_cells,
                .gated_cells = gated_load_cells,
                // A level's throughput and latency are one fact told twice.
                .shares_noise = [](const Cell& peer,
                                   const Cell& cell) { return peer.gated && peer.workload != cell.workload; },
                .outline = outline,
                .size_flags = "-p, -n or -d"},
      .assess = assess_load,
      .present = present_load,
      .command = OwnCommand{"Send many requests at once, and report throughput and latency",
                            {"n-depth", "scenarios", "accept", "budget"},
                            {{"n-prompt", "Prompt tokens, fixed or drawn from a range like 256-1k (512)"},
                             {"n-gen", "Generated tokens, fixed or drawn from a range (128)"},
                             {"repetitions", "Passes over each level (1)"}}}};
}

}  // namespace bracket
