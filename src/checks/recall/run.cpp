#include "check/exchange.hpp"
#include "check/filler.hpp"
#include "checks/recall/recall.hpp"
#include "client/request_body.hpp"
#include "util/interrupt.hpp"

namespace bracket {
namespace {

constexpr int k_answer_tokens = 64;
constexpr int k_natural_tokens = 256;
constexpr int k_deep_tokens = 8192;
constexpr std::size_t k_concurrent = 4;
constexpr std::array<const char*, k_recall_tries> k_questions = {
    "In two or three sentences, why does ice float?", "In two or three sentences, what is a leap year for?",
    "In two or three sentences, how does a kite stay up?",
    "In two or three sentences, why do onions make people cry?"};

struct Answer {
  ChatRequest request;
  Reply reply;
  std::string problem;
};

class RecallRunner {
 public:
  RecallRunner(CheckContext& context, Arm& arm) : m_context(context), m_arm(arm) {}

  void examine() {
    run("natural-reply", &RecallRunner::natural_reply);
    run("codes", &RecallRunner::codes);
    run("after-cache-restore", &RecallRunner::after_restore);
    run("concurrent", &RecallRunner::concurrent);
    if (m_context.settings<RecallSettings>().deep_recall)
      run("near-context-limit", &RecallRunner::near_limit);
  }

 private:
  std::vector<const Observation*> tries(const std::string& side, const std::string& name) const {
    return recall_tries(m_context.run(), side, m_context.model.label, name);
  }

  // What the baseline cannot do at its easiest, the model cannot do.
  std::string obstacle(const std::string& name) const {
    const auto control = tries(m_context.plan().baseline().label, "codes");
    if (!is_one_of(name, {"natural-reply", "codes"}) && !control.empty() &&
        control[0]->outcome != CaseOutcome::works)
      return "the model does not recall codes even from a short prompt";
    return name == "near-context-limit" && m_arm.props.context == 0
               ? "the server does not say how long its context is"
               : "";
  }

  void run(const std::string& name, Answer (RecallRunner::*attempt)(std::size_t)) {
    while (m_arm.is_up() && !interrupted()) {
      const std::size_t done = tries(m_arm.label(), name).size();
      if (done >= (sides_disagree(m_context.run(), m_context.model.label, name) ? k_recall_tries : 1)) return;
      Observation seen{.launch = m_arm.launch,
                       .check = k_recall,
                       .name = name,
                       .variant = Variant::streamed,
                       .outcome = CaseOutcome::not_testable,
                       .problem = obstacle(name)};
      if (seen.problem.empty()) {
        m_context.show(m_arm, fmt::format("recall {}", name));
        const double start = m_context.clock();
        if (!m_filler) m_filler.emplace(m_context, m_arm);
        describe(seen, (this->*attempt)(done));
        seen.cost_s = m_context.clock() - start;
      }
      m_context.record(std::move(seen));
    }
  }

  void describe(Observation& seen, const Answer& answer) {
    seen.problem = m_arm.has_crashed() ? "the server " + m_arm.detail : answer.problem;
    seen.outcome = seen.problem.empty() ? CaseOutcome::works : CaseOutcome::fails;
    seen.tokens = answer.reply.timings.value_or(Timings()).predicted_n;
    seen.ran_to_limit = seen.tokens >= answer.request.max_tokens;
    if (seen.problem.empty()) return;
    seen.evidence = m_context.keep_evidence(m_arm, seen.name, "/v1/chat/completions",
                                            request_body(m_arm.endpoint(), answer.request), answer.reply.raw);
    m_context.revive(m_arm, seen.name);
  }

  ChatRequest question(std::string text) const {
    const bool is_deep = m_context.settings<RecallSettings>().deep_recall;
    return {.messages = {{"user", std::move(text)}},
            .max_tokens = is_deep ? 8 * k_answer_tokens : k_answer_tokens,
            .cache_prompt = std::nullopt,
            .thinking = false,
            .greedy = true,
            .keeps_raw_reply = true};
  }

  std::pair<ChatRequest, Codes> with_codes(const std::string& id, int tokens) const {
    const Filler& filler = m_filler.value();
    const Codes codes = make_codes(filler.seed(), id);
    ChatRequest request =
        question(fmt::format("{}\n{}", plant(filler.text(id, tokens), codes), k_ask_for_codes));
    request.max_tokens = filler.at_most(request.max_tokens, 0.05);
    return {std::move(request), codes};
  }

  Answer ask(const ChatRequest& request, const Codes& codes, int tokens,
             const std::vector<Codes>& foreign = {}) {
    Reply reply = Client{m_arm}.chat(request, tokens);
    std::string problem = judge_recall(reply, codes, foreign);
    return {request, std::move(reply), std::move(problem)};
  }

  int size(int wanted, double share) const { return m_filler.value().at_most(wanted, share); }

  // Thinking stays as the user has it, since a build that begins to think uses up a client's budget.
  Answer natural_reply(std::size_t number) {
    ChatRequest request = question(k_questions.at(number));
    request.thinking.reset();
    request.max_tokens =
        size(m_context.settings<RecallSettings>().deep_recall ? k_deep_tokens : k_natural_tokens, 0.7);
    Reply reply = Client{m_arm}.chat(request, 100);
    std::string problem = judge_text(reply);
    return {request, std::move(reply), std::move(problem)};
  }

  Answer codes(std::size_t number) {
    const auto [request, codes] = with_codes(fmt::format("codes {}", number), size(600, 0.3));
    return ask(request, codes, 600);
  }

  // The first conversation is put aside for another, and then goes on from what the server kept of it.
  Answer after_restore(std::size_t number) {
    auto [request, codes] = with_codes(fmt::format("restore {}", number), size(1000, 0.3));
    auto [other, other_codes] = with_codes(fmt::format("between {}", number), size(400, 0.15));
    ChatRequest opening = request;
    opening.max_tokens = other.max_tokens = 2;
    for (const ChatRequest* earlier : {&opening, &other}) Client{m_arm}.chat(*earlier, 1000);
    request.messages.push_back({"assistant", "One moment."});
    request.messages.push_back({"user", std::string(k_ask_for_codes)});
    return ask(request, codes, 1000, {other_codes});
  }

  Answer concurrent(std::size_t number) {
    const int tokens = size(300, 0.08);

    // A server with one slot makes the last wait for all the others.
    const double wait_s =
        2 * quick_call_limit_s(m_arm) +
        10.0 * k_concurrent * (m_arm.pace.prefill(tokens) + m_arm.pace.decode(k_answer_tokens, tokens));
    std::vector<Codes> all;
    std::vector<ChatRequest> requests;
    for (std::size_t i = 0; i < k_concurrent; ++i)
      std::tie(requests.emplace_back(), all.emplace_back()) =
          with_codes(fmt::format("concurrent {} {}", number, i), tokens);
    const auto replies = Client{m_arm}.chat_at_once(requests, {wait_s, wait_s});
    std::vector<Answer> answers(k_concurrent);
    for (std::size_t i = 0; i < k_concurrent; ++i)
      answers[i] = {requests[i], replies[i], judge_recall(replies[i], all[i], all)};
    const auto gravity = [](const Answer& it) {
      return it.problem == k_foreign_code ? 2 : it.problem.empty() ? 0 : 1;
    };
    return *std::ranges::max_element(answers, {}, gravity);
  }

  Answer near_limit(std::size_t number) {
    const int tokens = size(m_arm.props.context, 0.9) - 200;
    const auto [request, codes] = with_codes(fmt::format("limit {}", number), std::max(tokens, 100));
    return ask(request, codes, tokens);
  }

  CheckContext& m_context;
  Arm& m_arm;
  std::optional<Filler> m_filler;
};

}  // namespace

void run_recall(CheckContext& context) {
  // Twice, so that a baseline that is up beside a candidate repeats what that one failed.
  for (int pass = 0; pass < 2; ++pass) {
    for (Arm& arm : context.arms) RecallRunner(context, arm).examine();
  }
}

}  // namespace bracket
