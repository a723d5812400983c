#include "checks/load/load.hpp"

#include <fmt/core.h>

#include <utility>
#include "checks/load/driver.hpp"
#include "plan/load_settings.hpp"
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
class Loader {
 public:
  Loader(Turn& turn, Arm& arm) : m_turn(turn), m_arm(arm), m_settings(turn.checks().load) {}

  void measure(const Workload& workload, int repetition) {
    const double start_s = m_turn.clock();
    wait_for_rest();
    if (!m_arm.is_up() || !prepare(workload)) return;
    Drive drive = drive_for(workload, *m_orders);
    const std::string label = fmt::format("{}: {}", m_arm.side->label, workload_name(workload));
    m_turn.show(label);
    m_turn.folder.append(LoadPass{m_arm.launch, workload, repetition, m_turn.clock(), m_orders->is_exact()});
    drive.keep = [this](LoadRequest request) {
      request.launch = m_arm.launch;
      m_turn.folder.append(request);
    };
    LoadPassEnd end = send_all(drive);
    end.launch = m_arm.launch;
    end.cost_s = m_turn.clock() - start_s;
    m_turn.folder.append(std::move(end));
  }

 private:
  const Limits& limits() const { return m_turn.plan().limits; }

  // Sizes the prompts, and warms the server up with them, unless the last level had the same lengths.
  bool prepare(const Workload& workload) {
    if (m_orders && m_lengths == lengths_name(workload)) return true;
    m_turn.show(fmt::format("{}: preparing prompts", m_arm.side->label));
    const std::size_t log_offset = m_arm.server->log_size();
    try {
      if (workload.load->replays) {
        m_orders.emplace(m_turn, m_arm, m_turn.inputs.replay);
        const Workload filler{.prompt = 128,
                              .generated = k_warm_up_reply,
                              .load = {{.most_prompt = 128, .most_generated = k_warm_up_reply}}};
        Orders orders(m_turn, m_arm, filler);
        warm_up(workload, m_settings.warm_up_s ? *m_orders : orders);
      } else {
        warm_up(workload, m_orders.emplace(m_turn, m_arm, workload));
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
  void warm_up(Workload workload, Orders& orders) {
    if (m_settings.warm_up_s == 0.0 || !m_arm.is_up()) return;
    m_turn.show(fmt::format("{}: warm-up", m_arm.side->label));
    if (!m_settings.warm_up_s) {
      const int slots =
          static_cast<int>(to_number(variable(m_arm.props.settings, "slots")).value_or(k_usual_slots));
      const int streams = m_settings.concurrency.empty() ? k_usual_slots : m_settings.concurrency.back();
      workload.load->concurrency = std::clamp(slots, 1, streams);
    }
    Drive drive = drive_for(workload, orders);
    drive.traffic.duration_s = m_settings.warm_up_s;
    drive.traffic.requests.reset();
    drive.keep = [](const LoadRequest& /*request*/) {};
    orders.rewind(~drive.traffic.seed);
    if (!m_settings.warm_up_s) {
      drive.traffic.requests = workload.load->concurrency;
      drive.drain_s += drive.patience.first_s;
      drive.next_order = [&orders] { return orders.next(k_warm_up_reply); };
    }
    send_all(drive);
    wait_for_rest();
  }

  Drive drive_for(const Workload& workload, Orders& orders) {
    const LoadLevel& level = *workload.load;
    const int prompt = level.replays ? k_typical_replay : workload.depth + level.most_prompt;
    const int reply = level.most_generated > 0 ? level.most_generated : k_typical_replay;
    // As if the server took the streams one after another.
    const int streams = level.is_open() ? k_usual_slots : level.concurrency;
    const double round_s = streams * (m_arm.pace.prefill(prompt) + m_arm.pace.decode(reply, prompt));
    Drive drive{
        .traffic = {level, m_settings.arrivals, Random(m_turn.plan().seed, workload_name(workload)).next(),
                    m_settings.duration_s, m_settings.requests},
        .most_streams = room_for_streams(),
        .wants_exact_stalls = m_settings.goodput.stall_ms.has_value(),
        .drain_s = m_settings.drain_s.value_or(limits().silence_s + 2 * round_s),
        .patience = {prefill_limit_s(m_arm, prompt, limits()), limits().silence_s},
        .own_first_s = limits().prefill_s,
        .next_order = [&orders] { return orders.next(); },
        .is_alive = [this] { return !m_arm.server->death(0); }};
    if (!m_settings.duration_s && !m_settings.requests)
      drive.traffic.requests = static_cast<int>(m_turn.inputs.replay.size());
    orders.rewind(drive.traffic.seed + 1);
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
    m_turn.show(m_arm.side->label + ": waiting for the server to drop the last level's requests");
    send(m_arm, {.messages = {{"user", "Hello"}}}, k_typical_replay, limits());
  }

  LoadPassEnd send_all(const Drive& drive) {
    const std::size_t log_offset = m_arm.server->log_size();
    Driven driven = drive_level(m_arm.server->endpoint(), drive);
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

  Turn& m_turn;
  Arm& m_arm;
  const LoadSettings& m_settings;
  std::optional<Orders> m_orders;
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

Fields find_fields(Endpoint endpoint, const Limits& limits) {
  for (const Fields fields : {Fields::llama, Fields::ignore_eos, Fields::openai, Fields::no_stream_options}) {
    endpoint.fields = fields;
    Reply reply;
    // A server that is too busy to look at a request has not accepted its fields.
    for (int tries = 0; tries < 3 && (tries == 0 || reply.status == 429 || reply.status >= 500); ++tries)
      reply = chat(endpoint, {.messages = {{"user", "Hello"}}, .ignore_eos = true},
                   {limits.load_s, limits.silence_s});
    if (reply.status != 400 && reply.status != 422) return fields;
  }
  return Fields::openai;  // no field was the cause, and preflight will quote what is
}

void run_load(Turn& turn) {
  std::vector<Loader> loaders;
  loaders.reserve(turn.arms.size());
  for (Arm& arm : turn.arms) loaders.emplace_back(turn, arm);
  for (const Batch& batch : turn.bracket.batches) {
    for (int repetition = 0; batch.workload.load && repetition < batch.repetitions; ++repetition) {
      for (std::size_t i = 0; i < loaders.size() && turn.all_up(); ++i)
        loaders[repetition % 2 == 0 ? i : loaders.size() - 1 - i].measure(batch.workload, repetition);
    }
  }
}

}  // namespace bracket
