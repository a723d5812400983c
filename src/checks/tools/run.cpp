#include "check/calls/judge.hpp"
#include "check/calls/trial.hpp"
#include "checks/tools/retries.hpp"
#include "checks/tools/tools.hpp"
#include "util/interrupt.hpp"
#include "util/random.hpp"

namespace bracket {
namespace {

// Enough for any shipped case, and soon over when a model rambles. One that thinks gets the larger limit.
constexpr int k_reply_tokens = 256;
constexpr int k_thinking_tokens = 4096;
constexpr std::size_t k_cases_to_give_up = 3;
constexpr std::array k_variants = {Variant::unstreamed, Variant::streamed};

class CaseRunner {
 public:
  CaseRunner(CheckContext& context, Arm& arm)
      : m_context(context),
        m_arm(arm),
        m_strictness{.reasoning_in_content = keeps_reasoning_in_content(*arm.side)},
        m_cases(context.inputs.cases_for(k_tools)) {}

  // Tries each case that this side has not tried yet.
  void screen() {
    const ToolOutcomes before = outcomes();
    for (std::size_t i = 0; i < m_cases.size() && can_go_on(); ++i) {
      if (i == k_cases_to_give_up && m_context.check_plan().scenarios.empty() && outcomes().never_calls())
        return give_up(before);
      for (const Variant variant : k_variants) {
        if (!before.of(side(), m_cases[i]->name, variant).empty()) continue;
        for (int attempt = 0; attempt < m_context.settings<ToolsSettings>().tries && can_go_on(); ++attempt) {
          if (try_case(*m_cases[i], variant, attempt) == Outcome::crashed) break;
        }
      }
    }
  }

  // One more try of each case on which the sides disagree. False when none is wanted.
  bool repeat(bool has_time) {
    const ToolOutcomes before = outcomes();
    bool repeated = false;
    for (const ToolCase* tool_case : m_cases) {
      for (const Variant variant : k_variants) {
        if (!can_go_on() || !before.wants_repeat(side(), tool_case->name, variant, has_time)) continue;
        try_case(*tool_case, variant, static_cast<int>(before.of(side(), tool_case->name, variant).size()));
        repeated = true;
      }
    }
    return repeated;
  }

 private:
  const std::string& side() const { return m_arm.label(); }
  bool can_go_on() const { return m_arm.is_up() && !interrupted(); }
  ToolOutcomes outcomes() const { return {m_context.run(), m_context.model.label}; }

  void give_up(const ToolOutcomes& before) {
    for (std::size_t i = k_cases_to_give_up; i < m_cases.size() && !before.has_tried(side()); ++i) {
      record_untested(m_context, m_arm.launch, *m_cases[i],
                      fmt::format("no side made any call in the first {} cases", k_cases_to_give_up));
    }
  }

  Reply ask(TrialRun& trial, const ToolCase& tool_case, ChatRequest request) {
    const auto given = tool_case.max_tokens ? tool_case.max_tokens : m_context.check_plan().max_tokens;
    request.max_tokens = given.value_or(m_thinks ? k_thinking_tokens : k_reply_tokens);
    Reply reply = trial.send(request);
    // The fork says "stop" at the limit too.
    const bool ran_out = reply.ok() && reply.timings && reply.timings->predicted_n >= request.max_tokens;
    if (ran_out && reply.finish_reason == "stop") reply.finish_reason = "length";
    const bool thought = !reply.reasoning.empty() || is_still_reasoning(reply);
    const bool wants_room = !m_thinks && thought && !given && (ran_out || reply.finish_reason == "length");
    m_thinks |= thought;
    return wants_room ? ask(trial, tool_case, std::move(request)) : reply;
  }

  Outcome try_case(const ToolCase& tool_case, Variant variant, int attempt) {
    TrialRun trial(m_context, m_arm, tool_case, variant);
    ChatRequest request = request_for(tool_case, tool_case.prompt);
    // The same seed on every side, so that equal builds slip together and need no repeats.
    request.seed = sampler_seed(m_context.plan().seed,
                                fmt::format("{}/{}/{}", tool_case.name, name_of(variant), attempt));
    const Reply reply = ask(trial, tool_case, request);
    const Judgement judgement = judge_reply(tool_case, reply, m_strictness);
    if (judgement.outcome != Outcome::pass || tool_case.results.empty()) return trial.finish(judgement);

    add_tool_results(request, {"assistant", reply.content, reply.reasoning, reply.calls}, tool_case.results);
    request.tool_choice.clear();
    return trial.finish(judge_follow_up(tool_case, ask(trial, tool_case, request), m_strictness));
  }

  CheckContext& m_context;
  Arm& m_arm;
  Strictness m_strictness;
  std::vector<const ToolCase*> m_cases;
  bool m_thinks = false;
};

}  // namespace

void run_tools(CheckContext& context) {
  std::deque<CaseRunner> runners;
  for (Arm& arm : context.arms) runners.emplace_back(context, arm);
  // Twice, because a side that gave up must go on once another side turns out to make calls.
  for (int pass = 0; pass < 2; ++pass) {
    for (auto& runner : runners) runner.screen();
  }
  const Plan& plan = context.plan();
  const double allowance_s =
      plan.budget_s / static_cast<double>(plan.models.size() * (plan.sides.size() + 1));
  // Candidates first: what the baseline must repeat depends on them.
  for (const bool is_baseline : {false, true}) {
    for (std::size_t i = 0; i < runners.size(); ++i) {
      if ((context.arms[i].label() == plan.baseline().label) != is_baseline) continue;
      const double deadline_s = context.clock() + allowance_s;
      while (runners[i].repeat(plan.brackets || context.clock() < deadline_s)) {
      }
    }
  }
}

}  // namespace bracket
