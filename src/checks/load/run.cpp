#include "checks/load/run.hpp"

#include <fmt/core.h>

#include <utility>
#include "checks/load/driver.hpp"
#include "checks/load/options.hpp"
#include "util/interrupt.hpp"
#include "util/open_files.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

constexpr int k_other_files = 32;
constexpr int k_warm_up_reply = 16;
constexpr int k_usual_slots = 4;
constexpr int k_typical_replay = 2048;  // tokens, for time limits

int room_for_streams() {
  return static_cast<int>(std::min<long>(most_open_files() - k_other_files, k_most_streams));
}

// One arm's levels.
class LevelRunner {
 public:
  LevelRunner(CheckContext& context, Arm& arm)
      : m_context(context), m_arm(arm), m_settings(context.checks().load) {}

  void measure(const Workload& workload, int repetition) {
    const double start_s = m_context.clock();
    wait_for_rest();
    if (!m_arm.is_up() || !prepare(workload)) return;
    LevelPlan drive = plan_for(workload, *m_requests);
    const std::string label = fmt::format("{}: {}", m_arm.side->label, workload_name(workload));
    m_context.show(label);
    m_context.folder.append(
        LoadPass{m_arm.launch, workload, repetition, m_context.clock(), m_requests->is_exact()});
    drive.keep = [this](LoadRequest request) {
      request.launch = m_arm.launch;
      m_context.folder.append(request);
    };
    LoadPassEnd end = send_all(drive);
    end.launch = m_arm.launch;
    end.cost_s = m_context.clock() - start_s;
    m_context.folder.append(std::move(end));
  }

 private:
  const Limits& limits() const { return m_context.plan().limits; }

  // Sizes the prompts, and warms the server up with them, unless the last level had the same lengths.
  bool prepare(const Workload& workload) {
    if (m_requests && m_lengths == lengths_name(workload)) return true;
    m_context.show(fmt::format("{}: preparing prompts", m_arm.side->label));
    const std::size_t log_offset = m_arm.server->log_size();
    try {
      if (workload.load->replays) {
        m_requests.emplace(m_context, m_arm, m_context.inputs.replay);
        const Workload filler{.prompt = 128,
                              .generated = k_warm_up_reply,
                              .load = {{.most_prompt = 128, .most_generated = k_warm_up_reply}}};
        RequestSource requests(m_context, m_arm, filler);
        warm_up(workload, m_settings.warm_up_s ? *m_requests : requests);
      } else {
        warm_up(workload, m_requests.emplace(m_context, m_arm, workload));
      }
      m_lengths = lengths_name(workload);
    } catch (const ApiError& error) {
      note_broken_call(m_arm, error.transport, error.what(), log_offset);
      m_arm.fail(Ending::failed_request, fmt::format("failed at {}", error.what()));
    }
    return m_arm.is_up() && !interrupted();
  }

  // By default one round that reaches every slot, so that the batched kernels are warm and each holds the
  // prefix.
  void warm_up(Workload workload, RequestSource& requests) {
    if (m_settings.warm_up_s == 0.0 || !m_arm.is_up()) return;
    m_context.show(fmt::format("{}: warm-up", m_arm.side->label));
    if (!m_settings.warm_up_s) {
      const int slots =
          static_cast<int>(to_number(variable(m_arm.props.settings, "slots")).value_or(k_usual_slots));
      const int streams = m_settings.concurrency.empty() ? k_usual_slots : m_settings.concurrency.back();
      workload.load->concurrency = std::clamp(slots, 1, streams);
    }
    LevelPlan drive = plan_for(workload, requests);
    drive.traffic.duration_s = m_settings.warm_up_s;
    drive.traffic.requests.reset();
    drive.keep = [](const LoadRequest& /*request*/) {};
    requests.rewind(~drive.traffic.seed);
    if (!m_settings.warm_up_s) {
      drive.traffic.requests = workload.load->concurrency;
      drive.drain_s += drive.timeouts.first_s;
      drive.next_request = [&requests] { return requests.next(k_warm_up_reply); };
    }
    send_all(drive);
    wait_for_rest();
  }

  LevelPlan plan_for(const Workload& workload, RequestSource& requests) {
    const LoadLevel& level = *workload.load;
    const int prompt = level.replays ? k_typical_replay : workload.depth + level.most_prompt;
    const int reply = level.most_generated > 0 ? level.most_generated : k_typical_replay;
    // As if the server took the streams one after another.
    const int streams = level.is_open() ? k_usual_slots : level.concurrency;
    const double round_s = streams * (m_arm.pace.prefill(prompt) + m_arm.pace.decode(reply, prompt));
    LevelPlan drive{
        .traffic = {level, m_settings.arrivals, Random(m_context.plan().seed, workload_name(workload)).next(),
                    m_settings.duration_s, m_settings.requests},
        .most_streams = room_for_streams(),
        .wants_exact_stalls = m_settings.goodput.stall_ms.has_value(),
        .drain_s = m_settings.drain_s.value_or(limits().silence_s + 2 * round_s),
        .timeouts = {prefill_limit_s(m_arm, prompt, limits()), limits().silence_s},
        .own_first_s = limits().prefill_s,
        .next_request = [&requests] { return requests.next(); },
        .is_alive = [this] { return !m_arm.server->death(0); }};
    if (!m_settings.duration_s && !m_settings.requests)
      drive.traffic.requests = static_cast<int>(m_context.inputs.replay.size());
    requests.rewind(drive.traffic.seed + 1);
    return drive;
  }

  // Then it was only the last request or two that stuck, not the server.
  bool answers_at_once() const {
    const double limit_s = std::min(limits().silence_s, 5.0) + 2 * m_arm.pace.prefill(k_warm_up_reply);
    return chat(m_arm.server->endpoint(), {.messages = {{"user", "Hello"}}}, {limit_s, limit_s}).status ==
           200;
  }

  // Once this is answered, the server has dropped what we gave up, and the next level starts from rest.
  void wait_for_rest() {
    if (!std::exchange(m_has_left_work, false) || !m_arm.is_up()) return;
    m_context.show(m_arm.side->label + ": waiting for the server to drop the last level's requests");
    send(m_arm, {.messages = {{"user", "Hello"}}}, k_typical_replay, limits());
  }

  LoadPassEnd send_all(const LevelPlan& drive) {
    const std::size_t log_offset = m_arm.server->log_size();
    LevelEnd driven = drive_level(m_arm.server->endpoint(), drive);
    if (interrupted()) {
      m_arm.fail(Ending::interrupted, "");
    } else if (!driven.went_quiet.empty() && !answers_at_once()) {
      note_broken_call(m_arm, Transport::silent, driven.went_quiet, log_offset);
    } else if (driven.lost_contact) {
      note_broken_call(m_arm, Transport::cut, "connections fail", log_offset);
    }
    m_has_left_work = driven.left_work;
    return std::move(driven.end);
  }

  CheckContext& m_context;
  Arm& m_arm;
  const LoadSettings& m_settings;
  std::optional<RequestSource> m_requests;
  std::string m_lengths;
  bool m_has_left_work = false;
};

}  // namespace

void require_room_for_load(const LoadSettings& load, std::size_t replayed) {
  // An open loop must at least hold what falls due in a second.
  const int streams =
      load.rates.empty() ? load.concurrency.back() : static_cast<int>(std::ceil(load.rates.back()));
  if (streams > room_for_streams()) {
    throw InputError(
        fmt::format("{} {} needs {} open files, and the limit is {}; raise it with `ulimit -n {}` (as root, "
                    "or LimitNOFILE= in a service), or give less",
                    load.rates.empty() ? "--concurrency" : "--rate", streams, streams + k_other_files,
                    most_open_files(), 2 * streams + k_other_files));
  }
  if (!load.duration_s && !load.requests && load.rates.empty() &&
      replayed < static_cast<std::size_t>(streams)) {
    throw InputError(fmt::format(
        "--replay '{}' has too few requests ({}) to fill {} streams; add --duration or --requests, "
        "and it goes round again, or give a lower --concurrency",
        load.replay, replayed, streams));
  }
}

RequestFields find_fields(Endpoint endpoint, const Limits& limits) {
  for (const RequestFields fields : {RequestFields::llama, RequestFields::ignore_eos, RequestFields::openai,
                                     RequestFields::no_stream_options}) {
    endpoint.fields = fields;
    Reply reply;
    // A server that is too busy to look at a request has not accepted its fields.
    for (int tries = 0; tries < 3 && (tries == 0 || reply.status == 429 || reply.status >= 500); ++tries)
      reply = chat(endpoint, {.messages = {{"user", "Hello"}}, .ignore_eos = true},
                   {limits.load_s, limits.silence_s});
    if (reply.status != 400 && reply.status != 422) return fields;
  }
  return RequestFields::openai;  // no field was the cause, and preflight will quote what is
}

void run_load(CheckContext& context) {
  std::vector<LevelRunner> runners;
  runners.reserve(context.arms.size());
  for (Arm& arm : context.arms) runners.emplace_back(context, arm);
  for (const Batch& batch : context.bracket.batches) {
    for (int repetition = 0; batch.workload.load && repetition < batch.repetitions; ++repetition) {
      for (std::size_t i = 0; i < runners.size() && context.all_up(); ++i)
        runners[repetition % 2 == 0 ? i : runners.size() - 1 - i].measure(batch.workload, repetition);
    }
  }
}

}  // namespace bracket
