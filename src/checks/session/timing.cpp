#include <cmath>

#include "checks/session/session.hpp"
#include "harness/budget.hpp"
#include "harness/prompt_settings.hpp"
#include "harness/timed_sample.hpp"

namespace bracket {
namespace {

constexpr int k_usual_reply = 256;
constexpr double k_bytes_per_token = 3.5;

const std::vector<SessionOutline>& outlines(const Run& run, const std::string& model) {
  return run.plan().checks(model).settings.get<SessionSettings>().sessions;
}

// The time up to the end of each turn. A request that has grown is taken to go on from the one before it.
std::vector<double> turn_ends_s(const SessionOutline& session, const Pace& pace) {
  std::vector<double> ends;
  double known = 0;
  double sum_s = 0;
  for (std::size_t i = 0; i < session.request_bytes.size(); ++i) {
    const double tokens = session.request_bytes[i] / k_bytes_per_token;
    if (tokens <= known) known = 0;
    const int reply = session.reply_tokens[i] > 0 ? session.reply_tokens[i] : k_usual_reply / 2;
    ends.push_back(sum_s += pace.prefill(tokens - known, known) + pace.decode(reply, tokens));
    known = tokens;
  }
  return ends;
}

// The cache shows from the second turn on.
int turns_within(const std::vector<double>& ends_s, double seconds) {
  const auto fitting = std::ranges::upper_bound(ends_s, seconds) - ends_s.begin();
  return static_cast<int>(std::min(std::max<std::ptrdiff_t>(fitting, 2), std::ssize(ends_s)));
}

double replay_cost_s(const Run& run, const std::string& side, const std::string& model,
                     const Workload& workload) {
  const auto& [session, turns] = workload.as<SessionWorkload>();
  const auto ends_s =
      turn_ends_s(outlines(run, model).at(static_cast<std::size_t>(session)), pace_of(run, side, model));
  return sample_cost_s(run, side, model, workload).value_or(ends_s.at(static_cast<std::size_t>(turns) - 1));
}

void fit_sessions(Fitting& fitting) {
  constexpr double k_enough_for_an_arm_s = 10;
  const Run& run = fitting.run;
  const std::string& model = fitting.first.model;
  const auto& sessions = outlines(run, model);
  const auto& prompts = run.plan().checks(model).settings.get<PromptSettings>();
  const auto timed_checks = std::ranges::count_if(fitting.checks.in_run_order(&run.plan().checks(model)),
                                                  [](const Check* it) { return it->timed.has_value(); });
  const double share = 1.0 / static_cast<double>(sessions.size()) / (timed_checks > 1 ? 2 : 1);
  std::vector<Batch> batches;
  for (std::size_t i = 0; i < sessions.size(); ++i) {
    const auto batch_of = [&](int turns, int repetitions) {
      return Batch{session_workload(sessions[i].name, {static_cast<int>(i), turns}), repetitions};
    };
    const auto fits = [&](const Batch& batch) {
      return fits_budget(fitting, {batch}, fitting.brackets, share);
    };
    const int least = prompts.repetitions_given ? prompts.repetitions : 1;
    int turns = turns_for_cases(run, model, sessions[i]);
    while (turns > 2 && !fits(batch_of(turns, least))) turns -= std::max(turns / 8, 1);
    Batch& batch = batches.emplace_back(batch_of(turns, least));
    const double cost_s = replay_cost_s(run, run.plan().baseline().label, model, batch.workload);
    while (!prompts.repetitions_given && batch.repetitions < 3 &&
           batch.repetitions * cost_s < k_enough_for_an_arm_s && fits(batch_of(turns, batch.repetitions + 1)))
      ++batch.repetitions;
    if (turns < std::ssize(sessions[i].request_bytes))
      fitting.schedule.notes.push_back(
          fmt::format("to fit the budget, {} is timed on its first {} of {} turns", sessions[i].name, turns,
                      sessions[i].request_bytes.size()));
  }
  fitting.schedule.batches.insert(fitting.schedule.batches.begin(), batches.begin(), batches.end());
}

// Scaling a few tokens up also scales what a reply costs whatever its length.
bool writes_far_less(const Run& run, const std::string& model, const std::string& side,
                     const Workload& workload) {
  const auto& sizes = workload.as<SessionWorkload>();
  const auto written_by = [&](const std::string& label) {
    const SessionPass* pass = pass_of(first_tries(run, label, model, k_session),
                                      outlines(run, model).at(static_cast<std::size_t>(sizes.session)).name);
    return pass == nullptr ? 0 : tokens_written(*pass, sizes.turns);
  };
  return written_by(side) < 0.67 * written_by(run.plan().baseline().label);
}

std::vector<CellSource> session_cells(const Run& run, const std::string& model, const Strings& sides) {
  const auto samples = std::make_shared<SamplesByLaunch>(usable_samples(run, model));
  std::vector<CellSource> sources;
  for (const auto& side : sides) {
    for (const auto& workload : workloads_of(run, model, k_session)) {
      for (const Metric metric : {Metric::conversation, Metric::ttft}) {
        Cell cell = sample_cell(run, side, workload, metric, true);
        cell.unit = Unit::ms;
        cell.higher_is_better = false;
        cell.in_history = true;
        cell.caption = ", at old's lengths of reply";
        if (!run.plan().compares()) cell.caption.clear();
        if (metric == Metric::conversation && writes_far_less(run, model, side, workload))
          cell.unfair_because =
              "its replies are far shorter than the baseline's, so its time is mostly an estimate";
        sources.push_back({std::move(cell), [=](int launch) {
                             std::vector<Reading> readings;
                             for (const Sample* it : (*samples)[static_cast<std::size_t>(launch)]) {
                               const double ms =
                                   metric == Metric::ttft ? it->first_token_ms.value_or(0) : it->total_ms;
                               if (it->workload == workload && ms > 0)
                                 readings.push_back({it->repetition, -std::log(ms)});
                             }
                             return readings;
                           }});
      }
    }
  }
  return sources;
}

}  // namespace

Workload session_workload(const std::string& name, const SessionWorkload& sizes) {
  return {
      .check = k_session, .name = fmt::format("{} ({})", name, counted(sizes.turns, "turn")), .sizes = sizes};
}

int turns_for_cases(const Run& run, const std::string& model, const SessionOutline& session) {
  const double share = 0.5 / static_cast<double>(outlines(run, model).size());
  return turns_within(turn_ends_s(session, pace_of(run, run.plan().baseline().label, model)),
                      side_share_s(run.plan(), share));
}

// The first pass is also a timed one, so it adds only the turns beyond those.
double session_cases_cost_s(const Run& run, const std::string& model, const Pace& pace) {
  constexpr double k_timed_share = 0.1;  // of the budget, for one pass, until the schedule says better
  double cost_s = 0;
  for (const SessionOutline& session : outlines(run, model))
    cost_s +=
        turn_ends_s(session, pace).at(static_cast<std::size_t>(turns_for_cases(run, model, session)) - 1);
  return std::max(cost_s - side_share_s(run.plan(), k_timed_share), 0.0);
}

// A reply that is cut short shows nothing of its calls, so it gets some room beyond the recorded length.
int replay_limit(int recorded_tokens) {
  return recorded_tokens > 0
             ? std::min(recorded_tokens, 1 << 20) + std::max(std::min(recorded_tokens, 1 << 20) / 2, 32)
             : k_usual_reply;
}

std::optional<PassTimes> times_at_like_lengths(const SessionPass& pass, const SessionPass& reference,
                                               int turns) {
  PassTimes times;
  int counted_turns = 0;
  int failed_turns = 0;
  double wanted_steps = 0;
  double steps = 0;
  double steps_ms = 0;
  double reference_ms = 0;
  for (const ReplayedTurn& usual : reference.turns) {
    if (usual.number > turns || usual.ending == TurnEnding::error) continue;
    const ReplayedTurn* own = turn_of(pass, usual.number);
    if (own == nullptr) return std::nullopt;
    // A refusal is quick, and must not pass for speed.
    if (own->ending == TurnEnding::error) ++failed_turns;
    const ReplayedTurn& turn = own->ending == TurnEnding::error ? usual : *own;
    ++counted_turns;
    times.first_token_ms += turn.first_token_ms;
    wanted_steps += std::max(usual.reply_tokens - 1, 0);
    reference_ms += usual.total_ms - usual.first_token_ms;
    if (turn.reply_tokens > 1 || usual.reply_tokens <= 1) steps_ms += turn.total_ms - turn.first_token_ms;
    steps += std::max(turn.reply_tokens - 1, 0);
  }
  if (2 * failed_turns >= counted_turns) return std::nullopt;
  const double writing_ms = wanted_steps == 0 && steps == 0 ? steps_ms
                            : steps == 0                    ? reference_ms
                                                            : steps_ms * wanted_steps / steps;
  times.total_ms = times.first_token_ms + writing_ms;
  times.first_token_ms /= counted_turns;
  return times;
}

int tokens_written(const SessionPass& pass, int turns) {
  int tokens = 0;
  for (const ReplayedTurn& it : pass.turns)
    tokens += it.number <= turns ? std::min(it.reply_tokens, 100'000) : 0;
  return tokens;
}

Timed timed_sessions() {
  return {.fit = fit_sessions,
          .run = time_sessions,
          .cost_s = replay_cost_s,
          .cells = session_cells,
          .gated_cells =
              [](const Run& run, const std::string& model, const std::string& /*side*/) {
                return 2 * static_cast<int>(workloads_of(run, model, k_session).size());
              },
          .shares_noise = [](const Cell& peer, const Cell& cell) { return peer.metric == cell.metric; },
          .outline =
              [](const Plan& /*plan*/, const CheckPlan& checks) {
                return join(mapped(checks.settings.get<SessionSettings>().sessions, &SessionOutline::name),
                            ", ");
              }};
}

}  // namespace bracket
