#include <cmath>

#include "checks/all_checks.hpp"
#include "checks/load/records.hpp"
#include "checks/spec/spec.hpp"
#include "checks/speed/speed.hpp"
#include "data/order.hpp"
#include "engine/scheduler.hpp"
#include "harness/prompt_settings.hpp"
#include "support/simulation.hpp"

namespace bracket::test {
namespace {

constexpr double k_prefill = 1000;
constexpr double k_decode = 50;

class Simulator {
 public:
  explicit Simulator(const Simulation& simulation) : m_simulation(simulation) {
    m_run.manifest.plan = simulation.plan;
  }

  Run run() {
    while (true) {
      try {
        go_on();
        return std::move(m_run);
      } catch (const Killed&) {
        add_record(m_run, resumption_of(all_checks(), m_run));
        m_clock = elapsed_s(m_run);
        m_is_loaded = false;
      }
    }
  }

 private:
  struct Killed : std::exception {};

  void record(std::any record) {
    if (has(m_simulation.kills, m_records++)) throw Killed();
    all_checks().codec().add(m_run, std::move(record));
  }

  void go_on() {
    Bookmark bookmark;
    while (auto step = next_step(all_checks(), m_run, bookmark)) {
      if (const auto* bracket = std::get_if<Bracket>(&*step)) {
        if (bracket->number > m_simulation.most_brackets) break;
        record(*bracket);
      } else if (const auto* schedule = std::get_if<Schedule>(&*step)) {
        record(*schedule);
      } else {
        launch(std::get<LaunchStep>(*step));
      }
    }
    record(RunEnd{.at_s = m_clock});
  }

  void launch(const LaunchStep& step) {
    const bool is_arm = step.purpose == Purpose::arm;
    const int first = static_cast<int>(m_run.launches.size());
    const int count = static_cast<int>(step.sides.size());
    for (const auto& side : step.sides) {
      const bool continues = is_arm && first > 0 && m_run.launch(first - 1).purpose == Purpose::preflight &&
                             m_run.launch(first - 1).side == side && m_is_loaded &&
                             has_preflight_in_arms(m_run.plan(), m_run.plan().model(step.model));
      const double load_s = continues    ? 0
                            : first == 0 ? m_simulation.cold_launch_s.value_or(m_simulation.launch_s)
                                         : m_simulation.launch_s;
      record(Launch{.id = static_cast<int>(m_run.launches.size()),
                    .purpose = step.purpose,
                    .side = side,
                    .model = step.model,
                    .bracket = is_arm ? m_run.brackets.back().number : 0,
                    .started_s = m_clock,
                    .ready_s = m_clock + load_s,
                    .group = first,
                    .continues = continues ? std::optional(first - 1) : std::nullopt});
      m_clock += load_s;
      m_is_loaded = true;
      if (is_arm || has_served(m_run, side, step.model)) continue;
      m_run.manifest.servers.push_back(
          {.side = side,
           .model = step.model,
           .context =
               side == "old" ? m_simulation.context : m_simulation.new_context.value_or(m_simulation.context),
           .pace = {m_simulation.launch_s, 1 / k_prefill, 1 / k_decode}});
    }
    if (is_arm && !m_run.brackets.back().batches.empty()) measure(first, count, step_deadline_s(m_run, step));
    for (int id = first; id < first + count; ++id)
      record(LaunchEnd{.launch = id, .at_s = m_clock, .conditions = m_simulation.conditions});
  }

  void measure(int first, int count, double deadline_s) {
    const Bracket& bracket = m_run.brackets.back();
    const auto& scheduled = find_schedule(m_run, bracket.model)->batches;
    double requests = 0;
    for (const auto& batch : bracket.batches) requests += batch.repetitions;
    double sent = 0;
    for (const auto& batch : bracket.batches) {
      const auto workload =
          std::ranges::find_if(scheduled, [&](const Batch& it) { return it.workload == batch.workload; }) -
          scheduled.begin();
      const auto is_due = [&](int repetition) {
        return m_clock < deadline_s &&
               (repetition < batch.repetitions ||
                (batch.workload.check == k_speed && wants_another_request(m_run, first, batch.workload)));
      };
      for (int repetition = 0; is_due(repetition); ++repetition, ++sent) {
        for (int turn = 0; turn < count; ++turn) {
          const int offset = repetition % 2 == 0 ? turn : count - 1 - turn;
          const bool is_new = m_run.launch(first + offset).side != m_run.plan().baseline().label;
          const LogRates rates = m_simulation.rates(
              {m_arms + offset, is_new, static_cast<int>(workload), repetition,
               std::min(sent / requests, 1.0), m_run.launch(first + offset).side, bracket.model,
               bracket.number, static_cast<int>(m_run.resumptions.size()), count > 1});
          batch.workload.check == k_load ? add_pass(first + offset, batch.workload, repetition, rates)
                                         : add_sample(first + offset, batch.workload, repetition, rates);
        }
      }
    }
    m_arms += count;
  }

  // Four requests one after another, at the decode rate.
  void add_pass(int launch, const Workload& workload, int repetition, const LogRates& rates) {
    const int generated = load_of(workload).generated;
    const double seconds = generated / (k_decode * std::exp(rates.decode));
    record(LoadPass{launch, workload, repetition, m_clock, true});
    for (int i = 0; i < 4; ++i) {
      record(LoadRequest{.launch = launch,
                         .due_s = i * seconds,
                         .first_token_ms = 10,
                         .last_token_ms = 1000 * seconds,
                         .total_ms = 1000 * seconds,
                         .stall_ms = 1,
                         .tokens = generated});
    }
    record(LoadPassEnd{.launch = launch, .cost_s = 4 * seconds});
    m_clock += 4 * seconds;
  }

  void add_sample(int launch, const Workload& workload, int repetition, const LogRates& rates) {
    Sample sample{.launch = launch,
                  .bracket = m_run.brackets.back().number,
                  .workload = workload,
                  .repetition = repetition};
    const SpeedWorkload sizes = workload.is_natural ? SpeedWorkload{workload.as<TaskWorkload>().prompt,
                                                                    workload.as<TaskWorkload>().generated}
                                                    : workload.as<SpeedWorkload>();
    if (workload.is_natural) {
      sample.drafting = Drafting();
      sample.drafted = sizes.generated;
      sample.accepted = static_cast<int>((sizes.generated - 1) * (1 - 1 / rates.tokens_per_step));
    }
    sample.prompt_n = std::max(sizes.prompt, 1);
    sample.prompt_ms = 1000 * sample.prompt_n / (k_prefill * std::exp(rates.prefill));
    sample.predicted_n = sizes.generated;
    sample.predicted_ms = 1000 * (sizes.generated - 1) / (k_decode * std::exp(rates.decode));
    sample.first_token_ms = sample.prompt_ms;
    sample.total_ms = sample.prompt_ms + sample.predicted_ms;
    sample.cost_s = sample.total_ms / 1000;
    m_clock += sample.cost_s;
    record(std::move(sample));
  }

  const Simulation& m_simulation;
  Run m_run;
  double m_clock = 0;
  int m_arms = 0;
  int m_records = 0;
  bool m_is_loaded = false;
};

}  // namespace

Plan simple_plan(int workloads) {
  Plan plan{.sides = {{.label = "old"}, {.label = "new"}}, .models = {{.label = "m"}}, .budget_s = 1e6};
  all_checks().choose(plan.models[0].checks, {k_speed});
  auto& prompts = plan.models[0].checks.settings.edit<PromptSettings>();
  for (int i = 1; i <= workloads; ++i) prompts.prompt_tokens.push_back(1024 * i);
  prompts.sizes_given = prompts.repetitions_given = true;
  return plan;
}

Plan default_plan() {
  Plan plan = simple_plan(0);
  plan.models[0].checks.settings.edit<PromptSettings>() = {.prompt_tokens = {1024, 32768}};
  plan.budget_s = 1200;
  plan.budget_stretches = plan.interleaves_if_noisy = true;
  return plan;
}

Plan task_plan(int tasks) {
  Plan plan = simple_plan(1);
  CheckPlan& checks = plan.models[0].checks = {.given = true};
  all_checks().choose(checks, {k_spec});
  auto& spec = checks.settings.edit<SpecSettings>() = {.contexts = {0}};
  for (int i = 0; i < tasks; ++i) spec.tasks.push_back(std::to_string(i));
  return plan;
}

Run simulate(const Simulation& simulation) {
  return Simulator(simulation).run();
}

}  // namespace bracket::test
