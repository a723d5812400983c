#include "base/os/interrupt.hpp"
#include "checks/speed/speed.hpp"
#include "harness/end_tokens.hpp"
#include "harness/prompt_frame.hpp"
#include "harness/timed_sample.hpp"
#include "llama/requests/prompt.hpp"

namespace bracket {
namespace {

constexpr int k_warm_up_prompt = 512;  // a full batch, so that the batched kernels are warm too

constexpr int k_least_curve_prompt = 4096;

constexpr int k_least_recall_prompt = 512;
constexpr int k_least_recall_reply = 48;

// The last prompt that was sized. The next arm most likely needs the very same length for it.
struct SizeHint {
  std::string id;
  std::size_t body_size = 0;
};

// With small batches there can be thousands.
std::vector<PrefillStep> thinned(const std::vector<PrefillStep>& events) {
  constexpr std::size_t k_most_kept = 64;
  const std::size_t step = events.size() / k_most_kept + 1;
  std::vector<PrefillStep> steps;
  for (std::size_t i = 1; i <= events.size(); ++i) {
    if (i % step == 0 || i == events.size()) steps.push_back(events[i - 1]);
  }
  return steps;
}

// One arm's requests.
class Timer {
 public:
  Timer(CheckContext& context, Arm& arm, SizeHint& hint) : m_context(context), m_arm(arm), m_hint(hint) {}

  void warm_up(const SpeedWorkload& first) {
    m_context.show(m_arm, "warm-up");
    guarded([&] {
      m_end_tokens = find_end_tokens(m_arm);
      m_template_tokens = m_frame.emplace(m_arm, request_with({})).tokens("a");
      const int tokens = std::min(first.prompt, k_warm_up_prompt);
      ChatRequest request = request_with({});
      request.max_tokens = std::min(first.generated, k_warm_up_reply);
      add_sized_message(request, name_for("warm-up"), tokens, 0);
      Client{m_arm, Phase::warm_up}.chat(request, tokens);
    });
  }

  // Everything that must come before the clock starts.
  void prepare(const Workload& workload, int repetition) {
    m_context.show(m_arm, fmt::format("{}, request {}", workload.name, repetition + 1));
    const double start = m_context.clock();
    const PromptName name = name_for(fmt::format("{}/{}", workload.name, repetition));
    m_sample = {.launch = m_arm.launch,
                .bracket = m_context.bracket.number,
                .workload = workload,
                .repetition = repetition,
                .prompt_id = name.id};
    m_request = request_with({});
    const auto& sizes = workload.as<SpeedWorkload>();
    guarded([&] {
      const int depth = sizes.depth > 0 ? fill_depth(workload) : 0;
      m_request.max_tokens = sizes.generated;
      m_request.seed = sampler_seed(name.seed, name.id);
      m_request.wants_progress = sizes.depth == 0 && sizes.prompt >= k_least_curve_prompt;
      m_codes.reset();
      if (m_context.check_plan().needs.planted_codes && sizes.prompt >= k_least_recall_prompt &&
          sizes.generated >= k_least_recall_reply)
        m_codes = make_codes(name.seed, name.id);
      m_sample.sent_tokens = add_sized_message(m_request, name, sizes.prompt, depth, m_codes);
    });
    m_sample.cost_s = m_context.clock() - start;
  }

  void measure() {
    m_sample.log_offset = m_arm.server->log_size();
    m_sample.at_s = m_context.clock();
    if (m_sample.validity == Validity::valid) {
      const Reply reply = Client{m_arm, Phase::timed}.chat(m_request, m_sample.sent_tokens);
      const auto& [prompt, generated, depth] = m_sample.workload.as<SpeedWorkload>();
      judge_sample(m_sample, reply, {prompt, generated, depth, m_template_tokens, m_arm.props.context});
      m_sample.progress = thinned(reply.progress);
      if (m_codes && m_sample.validity == Validity::valid)
        m_sample.recalled = find_codes(reply.reasoning + reply.content, *m_codes);
    }
    m_sample.cost_s += m_context.clock() - m_sample.at_s;
    if (!interrupted() || m_sample.validity == Validity::valid) m_context.folder.append(m_sample);
  }

  // Of the request that has just been timed.
  void offer_long_prompt() {
    constexpr int k_most_tokens = 1 << 18;
    if (m_sample.validity == Validity::valid && m_sample.sent_tokens >= k_least_long_prompt &&
        m_sample.sent_tokens <= k_most_tokens)
      m_arm.long_prompt = m_request;
  }

 private:
  void guarded(const std::function<void()>& work) { guard_sample(m_sample, work); }

  PromptName name_for(const std::string& request) {
    const Manifest& manifest = m_context.run().manifest;
    PromptName name{manifest.plan.seed,
                    fmt::format("{}/{}{}", m_context.bracket.number, request, m_context.visit(m_arm))};
    const std::size_t earlier =
        m_arm.server->is_launched() ? 0 : manifest.salt + 31 * static_cast<std::size_t>(m_arm.launch);
    name.opener = (manifest.plan.seed + earlier) % 1000 + m_prompts++;
    return name;
  }

  ChatRequest request_with(std::vector<Message> messages) const {
    ChatRequest request{.messages = std::move(messages), .ignore_eos = true, .banned_tokens = m_end_tokens};
    // The planted codes must come back within the reply's length.
    if (m_context.check_plan().needs.planted_codes && m_context.baseline_thinks()) {
      request.thinking = false;
      request.ends_thinking = true;
    }
    return request;
  }

  // Makes the request `tokens` longer than the `before` that it has, and gives its new length.
  int add_sized_message(ChatRequest& request, const PromptName& name, int tokens, int before,
                        const std::optional<Codes>& codes = {}) {
    const PromptFrame frame = before == 0 && m_frame ? *m_frame : PromptFrame(m_arm, request);
    PromptText text(name, m_context.inputs.corpus);
    if (codes) text.hide(*codes);
    const std::size_t guess =
        m_hint.id == name.id ? m_hint.body_size : static_cast<std::size_t>(m_bytes_per_token * tokens);
    SizedPrompt sized = size_prompt(
        text, tokens, guess, [&](std::string content) { return frame.tokens(std::move(content)) - before; });
    m_hint = {name.id, sized.body_size};
    m_bytes_per_token = static_cast<double>(sized.body_size) / tokens;
    request.messages.push_back({"user", std::move(sized.text)});
    return before + sized.tokens;
  }

  // The depth is an earlier turn of the conversation. That way the timed prompt extends what the server
  // has read, which even a recurrent model can reuse. After the first time it comes from the cache.
  int fill_depth(const Workload& workload) {
    if (m_depth_of != workload) {
      m_depth_request = request_with({});
      m_depth_request.cache_prompt = true;
      m_depth_request.slot = 0;
      m_depth_tokens = add_sized_message(m_depth_request, name_for(workload.name + "/depth"),
                                         workload.as<SpeedWorkload>().depth, 0);
      m_depth_of = workload;
    }
    const Reply reply = Client{m_arm, Phase::warm_up}.chat(m_depth_request, m_depth_tokens);
    if (!reply.ok()) throw ApiError("filling the depth: " + reply.error, Transport::complete, reply.status);
    m_request = m_depth_request;
    m_request.messages.push_back({"assistant", "Go on."});
    return m_depth_tokens;
  }

  CheckContext& m_context;
  Arm& m_arm;
  SizeHint& m_hint;
  std::optional<PromptFrame> m_frame;  // around a first message
  int m_template_tokens = 0;
  std::vector<int> m_end_tokens;
  std::size_t m_prompts = 0;
  double m_bytes_per_token = 4;
  Workload m_depth_of;
  ChatRequest m_depth_request;
  int m_depth_tokens = 0;
  ChatRequest m_request;
  std::optional<Codes> m_codes;
  Sample m_sample;
};

}  // namespace

void run_speed(CheckContext& context) {
  const auto batches = context.batches();
  if (batches.empty()) return;
  SizeHint hint;
  std::deque<Timer> timers;
  for (Arm& arm : context.arms) timers.emplace_back(context, arm, hint);
  context.alternate(0, [&](std::size_t i) { timers[i].warm_up(batches[0].workload.as<SpeedWorkload>()); });
  const Batch* longest =
      &*std::ranges::max_element(batches, {}, [](const Batch& it) { return it.workload.context_needed; });
  for (const Batch& batch : batches) {
    // Prompts are sized ahead, so that a pair's requests lie as close together as they can. A depth is not
    // filled ahead, because two sides may be one server.
    const bool ahead = batch.workload.as<SpeedWorkload>().depth == 0;
    const auto is_due = [&](int repetition) {
      return context.all_up() && !context.is_out_of_time() &&
             (repetition < batch.repetitions ||
              wants_another_request(context.run(), context.arms[0].launch, batch.workload));
    };
    for (int repetition = 0; is_due(repetition); ++repetition) {
      if (ahead)
        context.alternate(repetition, [&](std::size_t i) { timers[i].prepare(batch.workload, repetition); });
      context.alternate(repetition, [&](std::size_t i) {
        if (!ahead) timers[i].prepare(batch.workload, repetition);
        timers[i].measure();
      });
      // The first is the one that every side is sure to get.
      if (&batch != longest || repetition > 0) continue;
      for (Timer& it : timers) it.offer_long_prompt();
      context.use_long_prompts();
    }
  }
}

}  // namespace bracket
