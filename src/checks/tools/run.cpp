#include "base/json.hpp"
#include "base/os/interrupt.hpp"
#include "base/random.hpp"
#include "base/units.hpp"
#include "checks/tools/tools.hpp"
#include "harness/calls/judge.hpp"
#include "harness/calls/trial.hpp"

namespace bracket {
namespace {

// Enough for any shipped case, and soon over when a model rambles. One that thinks gets the larger limit.
constexpr int k_reply_tokens = 256;
constexpr int k_thinking_tokens = 4096;
constexpr std::array k_variants = {Variant::unstreamed, Variant::streamed};

class CaseRunner {
 public:
  CaseRunner(CheckContext& context, Arm& arm)
      : m_context(context),
        m_arm(arm),
        m_strictness{.reasoning_in_content = keeps_reasoning_in_content(*arm.side)},
        m_cases(context.inputs.cases_for(k_tools)),
        m_thinks(context.baseline_thinks()) {
    if (spares_thinking(context.run(), context.model.label))
      put_first(m_cases, [](const ToolCase* it) { return it->name != k_thinking_case; });
  }

  // Tries each case that this side has not tried yet.
  void screen() {
    const auto before = sent_trials(m_arm.label());
    const bool is_retry = m_context.try_number() > 0;
    const bool is_whole_suite =
        m_context.check_plan().scenarios.empty() && m_context.check_plan().cases.patterns.empty();
    const int tries = m_context.settings<ToolsSettings>().tries;
    if (no_side_shows_tools(m_context.run(), m_context.model.label))
      return leave_out(0, "the chat template has no tools");
    for (std::size_t i = 0; i < m_cases.size() && can_go_on(); ++i) {
      if (i == k_cases_to_give_up && !is_retry && is_whole_suite && nobody_calls())
        return leave_out(i, fmt::format("no side made any call in the first {} cases", k_cases_to_give_up));
      if (!m_context.wants(m_cases[i]->name) || has(before, m_cases[i]->name)) continue;
      if (!is_retry && lacks_time_for(*m_cases[i]))
        return leave_out(i,
                         "the model thinks for too long to try them all; raise --budget, or add --no-think");
      for (const Variant variant : k_variants) {
        if (variant == Variant::unstreamed && is_only_streamed(*m_cases[i])) continue;
        for (int attempt = 0; attempt < (is_retry ? 1 : tries) && can_go_on(); ++attempt) {
          const int number = is_retry ? tries + m_context.try_number() : attempt;
          if (try_case(*m_cases[i], variant, number) == Outcome::crashed) break;
        }
      }
    }
  }

 private:
  bool can_go_on() const { return m_arm.is_up() && !interrupted(); }

  std::vector<const Trial*> trials(const std::string& side) const {
    return filtered(m_context.records<Trial>(side), [](const Trial* it) { return it->check == k_tools; });
  }

  Strings sent_trials(const std::string& side) const {
    Strings names;
    for (const Trial* it : trials(side)) {
      if (it->judgement.outcome != Outcome::not_testable) add_once(names, it->name);
    }
    return names;
  }

  // Whether no side has delivered any call yet, be it a wrong one.
  bool nobody_calls() const {
    constexpr std::array k_no_call = {Outcome::no_call, Outcome::leaked_markup, Outcome::http_error,
                                      Outcome::reasoning_used_budget, Outcome::not_testable};
    return std::ranges::all_of(
        records_of<Trial>(m_context.run(), m_context.model.label),
        [&](const Trial* it) { return it->check != k_tools || has(k_no_call, it->judgement.outcome); });
  }

  bool is_spared_thinking(const ToolCase& tool_case) const {
    return spares_thinking(m_context.run(), m_context.model.label) && tool_case.name != k_thinking_case;
  }

  bool is_only_streamed(const ToolCase& tool_case) const {
    return thinks_too_long(m_context.run(), m_context.model.label) && !is_spared_thinking(tool_case);
  }

  // The baseline goes as far as its time allows, and the others as far as the baseline did.
  bool lacks_time_for(const ToolCase& tool_case) const {
    const std::string& baseline = m_context.plan().baseline().label;
    const double allowance_s = thinking_allowance_s(m_context.plan(), m_context.model.label);
    const auto is_spent = [&](const std::string& side, double limit_s) {
      const auto cases = static_cast<double>(sent_trials(side).size());
      double spent_s = 0;
      for (const Trial* it : trials(side)) spent_s += it->cost_s;
      return cases > 0 && spent_s + spent_s / cases > limit_s;
    };
    if (!m_thinks) return false;
    if (m_arm.label() == baseline || trials(baseline).empty()) return is_spent(m_arm.label(), allowance_s);
    return has(sent_trials(baseline), tool_case.name) ? is_spent(m_arm.label(), 2 * allowance_s)
                                                      : is_spent(baseline, allowance_s);
  }

  void leave_out(std::size_t first, const std::string& reason) {
    const auto known = mapped(trials(m_arm.label()), &Trial::name);
    for (std::size_t i = first; i < m_cases.size(); ++i) {
      if (!has(known, m_cases[i]->name)) record_untested(m_context, m_arm.launch, *m_cases[i], reason);
    }
  }

  bool is_greedy() const {
    const Json own = parse_json(m_context.check_plan().extra_body).value_or(Json());
    const auto setting = [&](const char* name) {
      return number_at(own, name) ? number_at(own, name) : to_number(variable(m_arm.props.settings, name));
    };
    return setting("temperature") == 0.0 || setting("top_k") == 1.0;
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
    // The same seed on every side, so that equal builds slip together.
    request.seed = sampler_seed(m_context.plan().seed,
                                fmt::format("{}/{}/{}", tool_case.name, name_of(variant), attempt));
    if (is_spared_thinking(tool_case)) {
      request.thinking = false;
      request.ends_thinking = true;
    }
    // Where no seed has a say, every try would repeat the first one's luck.
    if (m_context.try_number() > 0 && request.messages.back().role == "user" && is_greedy())
      request.messages.back().content.insert(0, fmt::format("(Request {}) ", attempt));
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
  bool m_thinks;
};

}  // namespace

void run_tools(CheckContext& context) {
  std::deque<CaseRunner> runners;
  for (Arm& arm : context.arms) runners.emplace_back(context, arm);
  // Twice, because a side that gave up must go on once another side turns out to make calls.
  for (int pass = 0; pass < 2; ++pass) {
    for (auto& runner : runners) runner.screen();
  }
}

}  // namespace bracket
