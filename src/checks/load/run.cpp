#include "base/os/interrupt.hpp"
#include "base/os/open_files.hpp"
#include "base/units.hpp"
#include "checks/load/driver.hpp"
#include "checks/load/load.hpp"
#include "harness/exchange.hpp"
#include "harness/timed_sample.hpp"

namespace bracket {
namespace {

constexpr int k_other_files = 32;

constexpr int k_usual_slots = 4;
constexpr int k_typical_replay = 2048;  // tokens, for time limits

int room_for_streams() {
  return static_cast<int>(std::min<long>(most_open_files() - k_other_files, k_most_streams));
}

// One arm's levels.
class LevelRunner {
 public:
  LevelRunner(CheckContext& context, Arm& arm)
      : m_context(context), m_arm(arm), m_settings(context.settings<LoadSettings>()) {}

  void measure(const Workload& workload, int repetition) {
    const double start_s = m_context.clock();
    wait_for_rest();
    if (!m_arm.is_up() || !prepare(workload)) return;
    LevelPlan plan = plan_for(workload, *m_requests);
    m_context.show(m_arm, workload.name);
    m_context.folder.append(
        LoadPass{m_arm.launch, workload, repetition, m_context.clock(), m_requests->is_exact()});
    plan.keep = [this](LoadRequest request) {
      request.launch = m_arm.launch;
      m_context.folder.append(request);
    };
    LevelEnd ended = send_all(plan, Phase::traffic);
    if (ended.was_paused) {
      m_context.folder.append(LoadPassVoid{m_arm.launch});
      m_context.folder.append(
          Finding{Severity::info, FindingCode::paused,
                  fmt::format("llama-bracket was stopped during {} on {}, and did that level again",
                              workload.name, m_arm.label())});
      // The server has seen these prompts' numbers, so the same source goes on.
      return measure(workload, repetition);
    }
    LoadPassEnd& end = ended.end;
    end.launch = m_arm.launch;
    end.cost_s = m_context.clock() - start_s;
    m_context.folder.append(std::move(end));
  }

 private:
  const Limits& limits() const { return m_context.plan().limits; }

  // Sizes the prompts, and warms the server up with them, unless the last level had the same lengths.
  bool prepare(const Workload& workload) {
    if (m_requests && m_lengths == load_of(workload).lengths()) return true;
    m_context.show(m_arm, "preparing prompts");
    try {
      if (load_of(workload).level.replays) {
        m_requests.emplace(m_context, m_arm, m_context.inputs.own.get<Replay>());
        const Workload filler =
            load_workload({128, k_warm_up_reply, 0, {.most_prompt = 128, .most_generated = k_warm_up_reply}});
        RequestSource requests(m_context, m_arm, filler);
        warm_up(workload, m_settings.warm_up_s ? *m_requests : requests);
      } else {
        warm_up(workload, m_requests.emplace(m_context, m_arm, workload));
      }
      m_lengths = load_of(workload).lengths();
    } catch (const ApiError& error) {
      m_arm.fail(Ending::failed_request, fmt::format("failed at {}", error.what()));
    }
    return m_arm.is_up() && !interrupted();
  }

  // By default one round that reaches every slot, so that the batched kernels are warm and each holds the
  // prefix.
  void warm_up(Workload workload, RequestSource& requests) {
    if (m_settings.warm_up_s == 0.0 || !m_arm.is_up()) return;
    m_context.show(m_arm, "warm-up");
    if (!m_settings.warm_up_s) {
      const int slots = m_arm.props.slots.value_or(k_usual_slots);
      const int streams = m_settings.concurrency.empty() ? k_usual_slots : m_settings.concurrency.back();
      LoadWorkload sizes = load_of(workload);
      sizes.level.concurrency = std::clamp(slots, 1, streams);
      workload = load_workload(sizes);
    }
    LevelPlan plan = plan_for(workload, requests);
    plan.traffic.duration_s = m_settings.warm_up_s;
    plan.traffic.requests.reset();
    plan.keep = [](const LoadRequest& /*request*/) {};
    requests.rewind(~plan.traffic.seed);
    if (!m_settings.warm_up_s) {
      plan.traffic.requests = load_of(workload).level.concurrency;
      plan.drain_s += plan.timeouts.first_s;
      plan.next_request = [&requests] { return requests.next(k_warm_up_reply); };
    }
    send_all(plan, Phase::warm_up);
    wait_for_rest();
  }

  LevelPlan plan_for(const Workload& workload, RequestSource& requests) {
    const LoadLevel& level = load_of(workload).level;
    const int prompt = level.replays ? k_typical_replay : load_of(workload).shared_prefix + level.most_prompt;
    const int reply = level.most_generated > 0 ? level.most_generated : k_typical_replay;
    // As if the server took the streams one after another.
    const int streams = level.is_open() ? k_usual_slots : level.concurrency;
    const double round_s = streams * (m_arm.pace.prefill(prompt) + m_arm.pace.decode(reply, prompt));
    LevelPlan plan{
        .traffic = {level, m_settings.arrivals, Random(m_context.plan().seed, workload.name).next(),
                    m_settings.duration_s, m_settings.requests},
        .most_streams = room_for_streams(),
        .wants_exact_stalls = m_settings.goodput.stall_ms.has_value(),
        .drain_s = m_settings.drain_s.value_or(limits().silence_s + 2 * round_s),
        .timeouts = {prefill_limit_s(m_arm, prompt), limits().silence_s, "",
                     activity_of(m_arm, !level.is_open())},
        .own_first_s = limits().prefill_s,
        .next_request = [&requests] { return requests.next(); },
        .is_alive = [this] { return !m_arm.server->death(0); }};
    if (!m_settings.duration_s && !m_settings.requests)
      plan.traffic.requests = static_cast<int>(m_context.inputs.own.get<Replay>().size());
    requests.rewind(plan.traffic.seed + 1);
    return plan;
  }

  // Then it was only the last request or two that stuck, not the server.
  bool answers_at_once() const {
    const double limit_s = std::min(limits().silence_s, 5.0) + 2 * m_arm.pace.prefill(k_warm_up_reply);
    return Client{m_arm, Phase::traffic, Excused::everything}
               .chat({.messages = {{"user", "Hello"}}}, Timeouts{limit_s, limit_s})
               .status == 200;
  }

  // Once this is answered, the server has dropped what we gave up, and the next level starts from rest.
  void wait_for_rest() {
    if (!std::exchange(m_has_left_work, false) || !m_arm.is_up()) return;
    m_context.show(m_arm, "waiting for the server to drop the last level's requests");
    Client{m_arm, Phase::warm_up}.chat({.messages = {{"user", "Hello"}}}, k_typical_replay);
  }

  LevelEnd send_all(const LevelPlan& plan, Phase phase) {
    const std::size_t log_offset = m_arm.server->log_size();
    LevelEnd ended = drive_level(m_arm, phase, plan);
    if (interrupted()) {
      m_arm.fail(Ending::interrupted, "");
    } else if (!ended.went_quiet.empty() && !answers_at_once()) {
      diagnose(m_arm, Transport::silent, ended.went_quiet, log_offset);
    } else if (ended.lost_contact) {
      diagnose(m_arm, Transport::cut, "connections fail", log_offset);
    }
    m_has_left_work = ended.left_work;
    return ended;
  }

  CheckContext& m_context;
  Arm& m_arm;
  const LoadSettings& m_settings;
  std::optional<RequestSource> m_requests;
  std::string m_lengths;
  bool m_has_left_work = false;
};

}  // namespace

void prepare_load(CheckPlan& plan, Inputs& inputs) {
  const auto& load = plan.settings.get<LoadSettings>();
  if (!load.replay.empty()) inputs.own.edit<Replay>() = load_replay(load.replay);
  const std::size_t replayed = inputs.own.get<Replay>().size();
  // An open loop must at least hold what falls due in a second.
  const int streams =
      load.rates.empty() ? load.concurrency.back() : static_cast<int>(std::ceil(load.rates.back()));
  if (streams > room_for_streams()) {
    throw InputError(
        "{} {} needs {} open files, and the limit is {}; raise it with `ulimit -n {}` (as root, or "
        "LimitNOFILE= in a service), or give less",
        load.rates.empty() ? "--concurrency" : "--rate", streams, streams + k_other_files, most_open_files(),
        2 * streams + k_other_files);
  }
  if (!load.duration_s && !load.requests && load.rates.empty() &&
      replayed < static_cast<std::size_t>(streams)) {
    throw InputError(
        "--replay '{}' has too few requests ({}) to fill {} streams; add --duration or --requests, and it "
        "goes round again, or give a lower --concurrency",
        load.replay, replayed, streams);
  }
}

void run_load(CheckContext& context) {
  std::deque<LevelRunner> runners;
  for (Arm& arm : context.arms) runners.emplace_back(context, arm);
  for (const Batch& batch : context.batches()) {
    for (int repetition = 0; repetition < batch.repetitions; ++repetition)
      context.alternate(repetition, [&](std::size_t i) { runners[i].measure(batch.workload, repetition); });
  }
}

}  // namespace bracket
