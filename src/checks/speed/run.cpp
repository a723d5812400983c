#include "checks/speed/run.hpp"

#include <fmt/core.h>

#include "check/end_tokens.hpp"
#include "check/timed_sample.hpp"
#include "util/interrupt.hpp"
#include "util/text.hpp"
#include "workload/prompt.hpp"

namespace bracket {
namespace {

constexpr int k_warm_up_prompt = 512;  // a full batch, so that the batched kernels are warm too
constexpr int k_warm_up_reply = 16;

constexpr int k_least_recall_prompt = 512;
constexpr int k_least_recall_reply = 48;

constexpr std::string_view k_placeholder = "Xyzzy";

// The last prompt that was sized. The next arm most likely needs the very same length for it.
struct SizeHint {
  std::string id;
  std::size_t body_size = 0;
};

// One arm's requests.
class Timer {
 public:
  Timer(CheckContext& context, Arm& arm, SizeHint& hint)
      : m_context(context), m_arm(arm), m_hint(hint), m_expected{.context = arm.props.context} {}

  void warm_up() {
    m_context.show(fmt::format("{}: warm-up", m_arm.side->label));
    guarded([&] {
      m_end_tokens = find_end_tokens(m_arm, served_model(*m_arm.side, m_context.model), limits());
      m_frame = render(request_with({{"user", std::string(k_placeholder)}}), 0);
      m_expected.template_tokens = count(replace_all(m_frame, k_placeholder, "a"), 0);
      const Workload& first = m_context.bracket.batches.front().workload;
      const int tokens = std::min(first.prompt, k_warm_up_prompt);
      ChatRequest request = request_with({});
      request.max_tokens = std::min(first.generated, k_warm_up_reply);
      add_sized_message(request, name_for("warm-up"), tokens, 0);
      send(m_arm, request, tokens, limits());
    });
  }

  // Everything that must come before the clock starts.
  void prepare(const Workload& workload, int repetition) {
    m_context.show(
        fmt::format("{}: {}, request {}", m_arm.side->label, workload_name(workload), repetition + 1));
    const double start = m_context.clock();
    const PromptName name = name_for(fmt::format("{}/{}", workload_name(workload), repetition));
    m_sample = {.launch = m_arm.launch,
                .bracket = m_context.bracket.number,
                .workload = workload,
                .repetition = repetition,
                .prompt_id = name.id};
    m_request = request_with({});
    guarded([&] {
      const int depth = workload.depth > 0 ? fill_depth(workload) : 0;
      m_request.max_tokens = workload.generated;
      m_request.seed = static_cast<std::uint32_t>(Random(name.seed, name.id).next() >> 33U);
      m_codes.reset();
      if (m_context.checks().includes(Check::recall) && workload.prompt >= k_least_recall_prompt &&
          workload.generated >= k_least_recall_reply)
        m_codes = make_codes(name.seed, name.id);
      m_sample.sent_tokens = add_sized_message(m_request, name, workload.prompt, depth, m_codes);
    });
    m_sample.cost_s = m_context.clock() - start;
  }

  void measure() {
    m_sample.log_offset = m_arm.server->log_size();
    m_sample.at_s = m_context.clock();
    if (m_sample.validity == Validity::valid) {
      const Reply reply = send(m_arm, m_request, m_sample.sent_tokens, limits());
      judge_sample(m_sample, reply, m_expected);
      if (m_codes && m_sample.validity == Validity::valid)
        m_sample.recalled = find_codes(reply.reasoning + reply.content, *m_codes);
    }
    m_sample.cost_s += m_context.clock() - m_sample.at_s;
    if (!interrupted() || m_sample.validity == Validity::valid) m_context.folder.append(m_sample);
  }

 private:
  const Limits& limits() const { return m_context.plan().limits; }

  void guarded(const std::function<void()>& work) { guard_sample(m_arm, m_sample, work); }

  // Launched servers are new each time, so the arms of a bracket get the same prompts. A URL is one
  // process for good, and may even be both sides.
  PromptName name_for(const std::string& request) {
    const Manifest& manifest = m_context.run().manifest;
    PromptName name{manifest.plan.seed, fmt::format("{}/{}", m_context.bracket.number, request)};
    if (!m_arm.server->is_launched()) name.id += fmt::format("/{:x}.{}", manifest.salt, m_arm.launch);
    const std::size_t earlier =
        m_arm.server->is_launched() ? 0 : manifest.salt + 31 * static_cast<std::size_t>(m_arm.launch);
    name.opener = (manifest.plan.seed + earlier) % 1000 + m_prompts++;
    return name;
  }

  ChatRequest request_with(std::vector<Message> messages) const {
    return {.messages = std::move(messages), .ignore_eos = true, .banned_tokens = m_end_tokens};
  }

  std::string render(const ChatRequest& request, int about) {
    return apply_template(m_arm.server->endpoint(), request, quick_call_limit_s(limits(), about));
  }

  int count(std::string prompt, int about) {
    return static_cast<int>(
        tokenize(m_arm.server->endpoint(), std::move(prompt), true, quick_call_limit_s(limits(), about))
            .size());
  }

  // Makes the request `tokens` longer than the `before` that it has, and gives its new length.
  int add_sized_message(ChatRequest& request, const PromptName& name, int tokens, int before,
                        const std::optional<Codes>& codes = {}) {
    request.messages.push_back({"user", std::string(k_placeholder)});
    // The template is applied once, not for every guess. The reply's own count shows if that misled.
    const std::string frame = before == 0 && !m_frame.empty() ? m_frame : render(request, before);
    const auto at = frame.rfind(k_placeholder);
    if (at == std::string::npos)
      throw RunError("the server's chat template leaves the user's text out of the prompt");
    PromptText text(name, m_context.inputs.corpus);
    if (codes) text.hide(*codes);
    const std::size_t guess =
        m_hint.id == name.id ? m_hint.body_size : static_cast<std::size_t>(m_bytes_per_token * tokens);
    SizedPrompt sized = size_prompt(text, tokens, guess, [&](std::string content) {
      content.insert(0, frame, 0, at).append(frame, at + k_placeholder.size());
      return count(std::move(content), before + tokens) - before;
    });
    m_hint = {name.id, sized.body_size};
    m_bytes_per_token = static_cast<double>(sized.body_size) / tokens;
    request.messages.back().content = std::move(sized.text);
    return before + sized.tokens;
  }

  // The depth is an earlier turn of the conversation. That way the timed prompt extends what the server
  // has read, which even a recurrent model can reuse. After the first time it comes from the cache.
  int fill_depth(const Workload& workload) {
    if (m_depth_of != workload) {
      m_depth_request = request_with({});
      m_depth_request.cache_prompt = true;
      m_depth_request.slot = 0;
      m_depth_tokens =
          add_sized_message(m_depth_request, name_for(workload_name(workload) + "/depth"), workload.depth, 0);
      m_depth_of = workload;
    }
    const Reply reply = send(m_arm, m_depth_request, m_depth_tokens, limits());
    if (!reply.ok()) throw ApiError("filling the depth: " + reply.error, Transport::complete, reply.status);
    m_request = m_depth_request;
    m_request.messages.push_back({"assistant", "Go on."});
    return m_depth_tokens;
  }

  CheckContext& m_context;
  Arm& m_arm;
  SizeHint& m_hint;
  Expectation m_expected;
  std::string m_frame;  // the prompt for one message of k_placeholder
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
  if (context.bracket.batches.empty() || !context.bracket.batches.front().workload.is_speed()) return;
  SizeHint hint;
  std::vector<Timer> timers;
  timers.reserve(context.arms.size());
  for (Arm& arm : context.arms) {
    if (context.all_up()) timers.emplace_back(context, arm, hint).warm_up();
  }
  for (const Batch& batch : context.bracket.batches) {
    if (!batch.workload.is_speed()) break;
    for (int repetition = 0; repetition < batch.repetitions; ++repetition) {
      const auto in_turn = [&](std::size_t i) -> Timer& {
        return timers[repetition % 2 == 0 ? i : timers.size() - 1 - i];
      };
      // Prompts are sized ahead, so that a pair's requests lie as close together as they can. A depth is
      // not filled ahead, because two sides may be one server.
      const bool ahead = batch.workload.depth == 0;
      for (std::size_t i = 0; ahead && i < timers.size() && context.all_up(); ++i)
        in_turn(i).prepare(batch.workload, repetition);
      for (std::size_t i = 0; i < timers.size() && context.all_up(); ++i) {
        if (!ahead) in_turn(i).prepare(batch.workload, repetition);
        in_turn(i).measure();
      }
    }
  }
}

}  // namespace bracket
