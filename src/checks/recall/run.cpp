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
constexpr const char* k_too_weak = "the model does not recall codes even from a short prompt";
constexpr const char* k_too_slow = "the model thinks for too long; raise --budget";

struct Answer {
  ChatRequest request;
  Reply reply;
  Problem problem;
  std::vector<ChatRequest> other_requests;  // the requests that went before it, or with it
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

// What one side may spend on a model that cannot be kept from thinking.
double recall_allowance_s(const Plan& plan, const std::string& model) {
  return side_share_s(plan, plan.checks(model).needs.timed_arms ? 0.15 : 0.6);
}

// The baseline's try of the easiest recall, or null.
const Try* easiest_recall(const RunView& view) {
  const Tries tries = tries_named(view.tries(view.baseline(), k_recall), "codes");
  return tries.empty() ? nullptr : tries[0];
}

// What the baseline cannot do at its easiest, the model cannot do.
bool is_weak(const RunView& view) {
  const Try* easiest = easiest_recall(view);
  return easiest != nullptr && easiest->problem.outcome != Outcome::pass;
}

// It is a core case, so a tight limit shortens it.
int natural_tokens(const RunView& view) {
  if (view.settings<RecallSettings>().deep_recall) return k_deep_tokens;
  if (!view.plan().budget_is_limit) return k_natural_tokens;
  const double token_s = pace_of(view.run, view.baseline(), view.model).decode(1, 0);
  const double tokens = side_share_s(view.plan(), 0.05) / std::max(token_s, 1e-6);
  return static_cast<int>(std::clamp(tokens, double{k_answer_tokens}, double{k_natural_tokens}));
}

// Asks one try's question.
class Asker {
 public:
  explicit Asker(Attempt& attempt)
      : m_context(attempt.context), m_arm(attempt.arm), m_filler(attempt.shared<Filler>()) {}

  using Question = Answer (Asker::*)();

  Facts facts_of(Question asked) {
    const Answer answer = (this->*asked)();
    const int tokens = answer.reply.timings.value_or(Timings()).predicted_n;
    Sent sent = sent_chat(m_arm, answer.request, answer.reply);
    sent.other_requests = mapped(answer.other_requests,
                                 [&](const ChatRequest& it) { return request_body(m_arm.endpoint(), it); });
    sent.at_once = answer.at_once;
    return {answer.problem, ReplyLength{tokens, tokens >= answer.request.max_tokens}, std::move(sent)};
  }

  // Thinking stays as the user has it, since a build that begins to think uses up a client's budget.
  Answer natural_reply() {
    ChatRequest request = question(plain_question(m_number));
    request.thinking.reset();
    request.ends_thinking = false;
    request.max_tokens = size(natural_tokens(m_context.view()), 0.7);
    Reply reply = Client{m_arm}.chat(request, 100);
    Problem problem = judge_text(reply, m_context.baseline_thinks());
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
    ChatRequest request = question(fmt::format("{}\n\nThose were old notes. Now for something else. {}",
                                               m_filler.text("notes", tokens), plain_question(m_number)));
    Reply reply = Client{m_arm}.chat(request, tokens);
    Problem problem = judge_text(reply, m_context.baseline_thinks());
    return {request, std::move(reply), std::move(problem)};
  }

  Answer codes() {
    const auto [request, codes] = with_codes("codes", size(600, 0.3));
    return ask(request, codes, 600);
  }

  // The first conversation is put aside for another, and then goes on from what the server kept of it.
  Answer after_restore() {
    if (m_is_weak) return {.problem = not_testable(k_too_weak)};
    if (lacks_time_for(2)) return {.problem = not_testable(k_too_slow)};
    auto [request, codes] = with_codes("restore", size(1000, 0.3));
    auto [other, other_codes] = with_codes("between", size(400, 0.15));
    ChatRequest opening = request;
    opening.max_tokens = other.max_tokens = 2;
    for (const ChatRequest* earlier : {&opening, &other}) Client{m_arm}.chat(*earlier, 1000);
    request.messages.push_back({"assistant", "One moment."});
    request.messages.push_back({"user", std::string(k_ask_for_codes)});
    Answer answer = ask(request, codes, 1000, {other_codes});
    answer.other_requests = {opening, other};
    return answer;
  }

  Answer concurrent() {
    return lacks_time_for(2 + k_concurrent) ? Answer{.problem = not_testable(k_too_slow)}
                                            : at_once(/*dictates=*/false);
  }

  // Even random weights can do it, so it shows text that strays from one stream into another.
  Answer dictation() { return at_once(/*dictates=*/true); }

  Answer near_limit() {
    if (m_is_weak) return {.problem = not_testable(k_too_weak)};
    if (m_arm.props.context == 0)
      return {.problem = not_testable("the server does not say how long its context is")};
    const int tokens = size(m_arm.props.context, 0.9) - 200;
    const auto [request, codes] = with_codes("limit", std::max(tokens, 100));
    return ask(request, codes, tokens);
  }

 private:
  // By what the baseline's first recall took, so that all sides try the same cases.
  bool lacks_time_for(double replies) const {
    const Try* easiest = easiest_recall(m_context.view());
    return easiest != nullptr && !m_is_weak && easiest->get<ReplyLength>().tokens > answer_tokens() &&
           replies * easiest->cost_s > recall_allowance_s(m_context.plan(), m_context.model.label);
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
    const Codes codes = make_codes(m_filler.seed(), id);
    ChatRequest request =
        question(fmt::format("{}\n{}", plant(m_filler.text(id, tokens), codes), k_ask_for_codes));
    request.max_tokens = m_filler.at_most(request.max_tokens, 0.05);
    return {std::move(request), codes};
  }

  // A build that begins to think where the baseline does not gets no room for it.
  bool needs_room(const Reply& reply) const {
    return m_context.baseline_thinks() && is_still_reasoning(reply);
  }

  Answer ask(ChatRequest request, int tokens, const std::function<Problem(const Reply&)>& judge) {
    Reply reply = Client{m_arm}.chat(request, tokens);
    if (needs_room(reply) && judge(reply) && m_arm.is_up()) {
      request.max_tokens = std::max(request.max_tokens, thinking_tokens(0.5));
      reply = Client{m_arm}.chat(request, tokens);
    }
    Problem problem = judge(reply);
    return {request, std::move(reply), std::move(problem)};
  }

  Answer ask(const ChatRequest& request, const Codes& codes, int tokens,
             const std::vector<Codes>& foreign = {}) {
    return ask(request, tokens, [&](const Reply& it) { return judge_recall(it, codes, foreign); });
  }

  int size(int wanted, double share) const { return m_filler.at_most(wanted, share); }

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
    for (std::size_t i = 0; m_is_weak && i < k_concurrent; ++i)
      make_multiple_choice(requests[i], all[i], dictates ? std::vector{all[i]} : all, answer_opening(m_arm));
    auto replies = send(requests);
    if (!m_is_weak && m_arm.is_up() &&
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
      return std::pair(it.problem.outcome == Outcome::foreign_code, static_cast<bool>(it.problem));
    };
    const auto worst = std::ranges::max_element(answers, {}, gravity);
    requests.erase(requests.begin() + (worst - answers.begin()));
    worst->other_requests = std::move(requests);
    worst->at_once = true;
    return *worst;
  }

  CheckContext& m_context;
  Arm& m_arm;
  const Filler& m_filler;
  int m_number = m_context.try_number();
  bool m_is_weak = is_weak(m_context.view());
};

// It is not known yet whether the model can be told not to think.
double thinking_cost_s(const Known& known) {
  if (!known.view || !known.view->server(known.view->baseline())->thinks) return 0;
  return std::min(known.pace.decode(2000, 1000), recall_allowance_s(known.view->plan(), known.view->model));
}

}  // namespace

Cases recall_cases(const Known& known) {
  Cases cases;
  const auto add = [&](const char* name, Asker::Question question, int prompt_tokens, int reply_tokens,
                       Strings helpers) {
    cases.push_back({.name = name,
                     .run = [question](Attempt& it) { return Asker(it).facts_of(question); },
                     .cost_s = known.pace.prefill(prompt_tokens) + known.pace.decode(reply_tokens, 500),
                     .tries = {Variant::streamed},
                     .helpers = std::move(helpers)});
  };
  add("natural-reply", &Asker::natural_reply, 30, known.view ? std::min(natural_tokens(*known.view), 120) : 0,
      {});
  cases.back().core_tries = 1;
  add("natural-reply-on-topic", &Asker::reply_on_topic, 30, 60, {});
  add("codes", &Asker::codes, 600, 40, {});
  cases.back().cost_s += thinking_cost_s(known);
  // Whether the model can recall at all decides what the later cases ask, so each has "codes" ahead of it.
  const bool may_be_weak = !known.view || is_weak(*known.view);

  add("after-cache-restore", &Asker::after_restore, 2400, 40, {"codes"});
  add("concurrent", &Asker::concurrent, 1900, 140, {"codes"});
  if (may_be_weak) {
    add("natural-reply-after-long-prompt", &Asker::reply_after_long_prompt, 1000, 40, {"codes"});
    add("concurrent-dictation", &Asker::dictation, 200, 100, {"codes"});
  }
  if (known.plan.settings.get<RecallSettings>().deep_recall) {
    const int context = known.view ? known.view->server(known.view->baseline())->context : 0;
    add("near-context-limit", &Asker::near_limit, context, 40, {"codes"});
  }
  // The timed prompts hold codes too.
  append(cases, {{.name = "legible-reply", .helpers = {"codes"}},
                 {.name = "reply-length", .helpers = {"natural-reply"}},
                 {.name = "pp", .helpers = {"speed:pp*"}, .is_prefix = true}});
  return cases;
}

}  // namespace bracket
