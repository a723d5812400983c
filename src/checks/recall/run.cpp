#include "base/os/interrupt.hpp"
#include "checks/recall/recall.hpp"
#include "harness/budget.hpp"
#include "harness/exchange.hpp"
#include "harness/filler.hpp"
#include "harness/reply_format.hpp"
#include "llama/client/request_body.hpp"
#include "llama/requests/prose.hpp"

namespace bracket {
namespace {

constexpr int k_answer_tokens = 64;
constexpr int k_natural_tokens = 256;
constexpr int k_deep_tokens = 8192;
constexpr std::size_t k_concurrent = 4;

struct Answer {
  ChatRequest request;
  Reply reply;
  ReplyProblem problem;
  std::vector<ChatRequest> company;  // the requests that went before it, or with it
  bool at_once = false;
};

// A model that cannot list its codes can still pick them from a few.
void make_multiple_choice(ChatRequest& request, const Codes& own, const std::vector<Codes>& choices,
                          const std::string& opening) {
  request.messages = {
      {"user", fmt::format("The door code is {0}. Remember {0}. What is the door code?", listed(own))}};
  request.grammar = behind_opening(opening, fmt::format(R"(root ::= "The door code is " ("{}"))",
                                                        join(mapped(choices, listed), R"(" | ")")));
  request.max_tokens += static_cast<int>(opening.size());
  request.ends_thinking = false;  // that would force tokens which the grammar forbids
}

class RecallRunner {
 public:
  RecallRunner(CheckContext& context, Arm& arm)
      : m_context(context), m_arm(arm), m_number(context.try_number()) {}

  void examine() {
    run("natural-reply", &RecallRunner::natural_reply);
    run("natural-reply-on-topic", &RecallRunner::reply_on_topic);
    run("codes", &RecallRunner::codes);
    if (is_weak()) run("natural-reply-after-long-prompt", &RecallRunner::reply_after_long_prompt);
    run("after-cache-restore", &RecallRunner::after_restore);
    run("concurrent", &RecallRunner::concurrent);
    if (is_weak()) run("concurrent-dictation", &RecallRunner::dictation);
    if (m_context.settings<RecallSettings>().deep_recall)
      run("near-context-limit", &RecallRunner::near_limit);
  }

 private:
  // What the baseline cannot do at its easiest, the model cannot do.
  bool is_weak() const {
    const auto control = tries_of(
        records_of<Observation>(m_context.run(), m_context.plan().baseline().label, m_context.model.label),
        "codes");
    return !control.empty() && control[0]->outcome != CaseOutcome::works;
  }

  // By what the baseline's first recall took, so that all sides try the same cases.
  bool lacks_time_for(const std::string& name) const {
    const Plan& plan = m_context.plan();
    const auto control = tries_of(
        records_of<Observation>(m_context.run(), plan.baseline().label, m_context.model.label), "codes");
    const double replies = name == "concurrent" ? 2 + k_concurrent : 2;  // up to the end of this case
    return !control.empty() && !is_weak() && control[0]->tokens > answer_tokens() &&
           replies * control[0]->cost_s > recall_allowance_s(plan, m_context.model.label);
  }

  int answer_tokens() const {
    return (m_context.settings<RecallSettings>().deep_recall ? 8 : 1) * k_answer_tokens;
  }

  // For a model that thinks whatever it is told: as much as its time allows, and the same on every side.
  int thinking_tokens(double context_share) const {
    const Plan& plan = m_context.plan();
    const double token_s =
        pace_of(m_context.run(), plan.baseline().label, m_context.model.label).decode(1, 1000);
    const double tokens = recall_allowance_s(plan, m_context.model.label) / std::max(token_s, 1e-6);
    return size(static_cast<int>(std::clamp(tokens, 512.0, 4096.0)), context_share);
  }

  std::string obstacle(const std::string& name) const {
    if (is_one_of(name, {"after-cache-restore", "near-context-limit"}) && is_weak())
      return "the model does not recall codes even from a short prompt";
    if (is_one_of(name, {"after-cache-restore", "concurrent"}) && lacks_time_for(name))
      return "the model thinks for too long; raise --budget";
    return name == "near-context-limit" && m_arm.props.context == 0
               ? "the server does not say how long its context is"
               : "";
  }

  void run(const std::string& name, Answer (RecallRunner::*attempt)()) {
    if (!m_arm.is_up() || interrupted() || !m_context.wants(name) ||
        !tries_of(m_context.records<Observation>(m_arm.label()), name).empty())
      return;
    Observation seen{.launch = m_arm.launch,
                     .check = k_recall,
                     .name = name,
                     .variant = Variant::streamed,
                     .outcome = CaseOutcome::not_testable,
                     .problem = obstacle(name)};
    if (seen.problem.empty()) {
      m_context.begin_case(m_arm, name);
      const double start = m_context.clock();
      if (!m_filler) m_filler.emplace(m_context, m_arm);
      describe(seen, (this->*attempt)());
      seen.cost_s = m_context.clock() - start;
    }
    if (m_arm.ending != Ending::crowded_out) m_context.record(std::move(seen));
  }

  void describe(Observation& seen, const Answer& answer) {
    const ReplyProblem problem =
        m_arm.has_crashed() ? ReplyProblem{"the server " + m_arm.detail} : answer.problem;
    seen.problem = problem.text;
    seen.problem_kind = problem.kind;
    seen.outcome = seen.problem.empty() ? CaseOutcome::works : CaseOutcome::fails;
    seen.tokens = answer.reply.timings.value_or(Timings()).predicted_n;
    seen.ran_to_limit = seen.tokens >= answer.request.max_tokens;
    if (seen.problem.empty()) return;
    const auto body_of = [&](const ChatRequest& it) { return request_body(m_arm.endpoint(), it); };
    seen.evidence =
        m_context.keep_evidence(m_arm, seen.name, k_chat_path, {body_of(answer.request), answer.reply.raw},
                                mapped(answer.company, body_of));
    seen.evidence->at_once = answer.at_once;
    m_context.revive(m_arm, seen.name);
  }

  ChatRequest question(std::string text) const {
    return {.messages = {{"user", std::move(text)}},
            .max_tokens = answer_tokens(),
            .cache_prompt = std::nullopt,
            .thinking = false,
            .ends_thinking = m_context.baseline_thinks(),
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

  // A build that begins to think where the baseline does not gets no room for it.
  bool needs_room(const Reply& reply) const {
    return m_context.baseline_thinks() && is_still_reasoning(reply);
  }

  Answer ask(ChatRequest request, int tokens, const std::function<ReplyProblem(const Reply&)>& judge) {
    Reply reply = Client{m_arm}.chat(request, tokens);
    if (needs_room(reply) && judge(reply) && m_arm.is_up()) {
      request.max_tokens = std::max(request.max_tokens, thinking_tokens(0.5));
      reply = Client{m_arm}.chat(request, tokens);
    }
    ReplyProblem problem = judge(reply);
    return {request, std::move(reply), std::move(problem)};
  }

  Answer ask(const ChatRequest& request, const Codes& codes, int tokens,
             const std::vector<Codes>& foreign = {}) {
    return ask(request, tokens, [&](const Reply& it) { return judge_recall(it, codes, foreign); });
  }

  int size(int wanted, double share) const { return m_filler.value().at_most(wanted, share); }

  // Thinking stays as the user has it, since a build that begins to think uses up a client's budget.
  Answer natural_reply() {
    ChatRequest request = question(plain_question(m_number));
    request.thinking.reset();
    request.ends_thinking = false;
    request.max_tokens =
        size(m_context.settings<RecallSettings>().deep_recall ? k_deep_tokens : k_natural_tokens, 0.7);
    Reply reply = Client{m_arm}.chat(request, 100);
    ReplyProblem problem = judge_text(reply, m_context.baseline_thinks());
    return {request, std::move(reply), std::move(problem)};
  }

  // A damaged model may still write fluent English, about something else.
  Answer reply_on_topic() {
    return ask(question(plain_question(m_number)), 100,
               [&](const Reply& it) { return judge_topic(it, m_number); });
  }

  // It takes no skill, and shows the faults of position that a short prompt hides.
  Answer reply_after_long_prompt() {
    const int tokens = size(1000, 0.4);
    ChatRequest request =
        question(fmt::format("{}\n\nThose were old notes. Now for something else. {}",
                             m_filler.value().text("notes", tokens), plain_question(m_number)));
    Reply reply = Client{m_arm}.chat(request, tokens);
    ReplyProblem problem = judge_text(reply, m_context.baseline_thinks());
    return {request, std::move(reply), std::move(problem)};
  }

  Answer codes() {
    const auto [request, codes] = with_codes("codes", size(600, 0.3));
    return ask(request, codes, 600);
  }

  // The first conversation is put aside for another, and then goes on from what the server kept of it.
  Answer after_restore() {
    auto [request, codes] = with_codes("restore", size(1000, 0.3));
    auto [other, other_codes] = with_codes("between", size(400, 0.15));
    ChatRequest opening = request;
    opening.max_tokens = other.max_tokens = 2;
    for (const ChatRequest* earlier : {&opening, &other}) Client{m_arm}.chat(*earlier, 1000);
    request.messages.push_back({"assistant", "One moment."});
    request.messages.push_back({"user", std::string(k_ask_for_codes)});
    Answer answer = ask(request, codes, 1000, {other_codes});
    answer.company = {opening, other};
    return answer;
  }

  Answer concurrent() { return at_once(/*dictates=*/false); }

  // Even random weights can do it, so it shows text that strays from one stream into another.
  Answer dictation() { return at_once(/*dictates=*/true); }

  Answer at_once(bool dictates) {
    const int tokens = size(300, 0.08);

    // A server with one slot makes the last wait for all the others.
    const auto send = [&](const std::vector<ChatRequest>& requests) {
      const double wait_s = prefill_limit_s(m_arm, tokens * static_cast<int>(k_concurrent)) +
                            quick_call_limit_s(m_arm) +
                            10.0 * k_concurrent * m_arm.pace.decode(requests[0].max_tokens, tokens);
      return Client{m_arm}.chat_at_once(requests, {wait_s, wait_s});
    };
    std::vector<Codes> all;
    std::vector<ChatRequest> requests;
    for (std::size_t i = 0; i < k_concurrent; ++i)
      std::tie(requests.emplace_back(), all.emplace_back()) =
          with_codes(fmt::format("concurrent {}", i), tokens);
    for (std::size_t i = 0; is_weak() && i < k_concurrent; ++i)
      make_multiple_choice(requests[i], all[i], dictates ? std::vector{all[i]} : all, answer_opening(m_arm));
    auto replies = send(requests);
    if (!is_weak() && m_arm.is_up() &&
        std::ranges::any_of(replies, [&](const Reply& it) { return needs_room(it); })) {
      for (auto& it : requests) it.max_tokens = std::max(it.max_tokens, thinking_tokens(0.15));
      replies = send(requests);
    }
    std::vector<Answer> answers(k_concurrent);
    for (std::size_t i = 0; i < k_concurrent; ++i)
      answers[i] = {
          requests[i], replies[i],
          dictates ? judge_dictation(replies[i], all[i], all) : judge_recall(replies[i], all[i], all)};
    const auto gravity = [](const Answer& it) {
      return std::pair(it.problem.kind == ProblemKind::foreign_code, static_cast<bool>(it.problem));
    };
    const auto worst = std::ranges::max_element(answers, {}, gravity);
    requests.erase(requests.begin() + (worst - answers.begin()));
    worst->company = std::move(requests);
    worst->at_once = true;
    return *worst;
  }

  Answer near_limit() {
    const int tokens = size(m_arm.props.context, 0.9) - 200;
    const auto [request, codes] = with_codes("limit", std::max(tokens, 100));
    return ask(request, codes, tokens);
  }

  CheckContext& m_context;
  Arm& m_arm;
  int m_number;
  std::optional<Filler> m_filler;
};

}  // namespace

double recall_allowance_s(const Plan& plan, const std::string& model) {
  return side_share_s(plan, plan.checks(model).needs.timed_arms ? 0.15 : 0.6);
}

void run_recall(CheckContext& context) {
  // The baseline first, since it shows what the model can do.
  for (const bool is_baseline : {true, false}) {
    for (Arm& arm : context.arms) {
      if ((arm.label() == context.plan().baseline().label) == is_baseline)
        RecallRunner(context, arm).examine();
    }
  }
}

}  // namespace bracket
