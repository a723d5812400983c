#include "base/json.hpp"
#include "base/random.hpp"
#include "base/units.hpp"
#include "checks/tools/tools.hpp"
#include "data/scripts.hpp"
#include "harness/calls/judge.hpp"
#include "harness/calls/rulings.hpp"
#include "harness/calls/sender.hpp"

namespace bracket {
namespace {

// Enough for any shipped case, and soon over when a model rambles. One that thinks gets the larger limit.
constexpr int k_reply_tokens = 256;
constexpr int k_thinking_tokens = 4096;

Strings tested_cases(const Tries& tries) {
  Strings names;
  for (const Try* it : tries) {
    if (it->was_tested()) add_once(names, it->name);
  }
  return names;
}

// Whether no side has delivered any call yet, be it a wrong one.
bool nobody_calls(const RunView& view) {
  constexpr std::array k_no_call = {Outcome::no_call, Outcome::leaked_markup, Outcome::http_error,
                                    Outcome::reasoning_used_budget, Outcome::not_testable};
  return std::ranges::all_of(records_of<Try>(view.run, view.model), [&](const Try* it) {
    return it->check != k_tools || has(k_no_call, it->problem.outcome);
  });
}

// The baseline goes as far as its time allows, and the others as far as the baseline did.
bool lacks_time_for(const RunView& view, const std::string& side, const ToolCase& tool_case) {
  const double allowance_s = thinking_allowance_s(view.plan(), view.model);
  const auto is_spent = [](const Tries& tries, double limit_s) {
    const auto cases = static_cast<double>(tested_cases(tries).size());
    double spent_s = 0;
    for (const Try* it : tries) spent_s += it->cost_s;
    return cases > 0 && spent_s + spent_s / cases > limit_s;
  };
  const Tries own = view.tries(side, k_tools);
  const Tries on_baseline = view.tries(view.baseline(), k_tools);
  if (side == view.baseline() || on_baseline.empty()) return is_spent(own, allowance_s);
  return has(tested_cases(on_baseline), tool_case.name) ? is_spent(own, 2 * allowance_s)
                                                        : is_spent(on_baseline, allowance_s);
}

bool is_spared_thinking(const RunView& view, const ToolCase& tool_case) {
  return spares_thinking(view.run, view.model) && tool_case.name != k_thinking_case;
}

// Asks one server for its calls.
class Caller {
 public:
  Caller(const CheckContext& context, Arm& arm)
      : m_context(context),
        m_arm(arm),
        m_strictness{.reasoning_in_content = keeps_reasoning_in_content(*arm.side)},
        m_thinks(context.baseline_thinks()) {}

  // Why the case, at this place among them all, is left out; empty when it is not.
  std::string obstacle(const ToolCase& tool_case, std::size_t place) const {
    const CheckPlan& plan = m_context.check_plan();
    if (no_side_shows_tools(m_context.run(), m_context.model.label)) return "the chat template has no tools";
    if (m_context.retrying != nullptr) return "";
    const bool is_whole_suite = plan.scenarios.empty() && plan.cases.patterns.empty();
    if (place >= k_cases_to_give_up && is_whole_suite && nobody_calls(m_context.view()))
      return fmt::format("no side made any call in the first {} cases", k_cases_to_give_up);
    return m_thinks && lacks_time_for(m_context.view(), m_arm.label(), tool_case)
               ? "the model thinks for too long to try them all; raise --budget, or add --no-think"
               : "";
  }

  // Each `draw` has a seed of its own.
  Problem call(CallSender& sender, const ToolCase& tool_case, int draw) {
    ChatRequest request = request_for(tool_case, tool_case.prompt);
    // The same seed on every side, so that equal builds slip together.
    request.seed = sampler_seed(m_context.plan().seed,
                                fmt::format("{}/{}/{}", tool_case.name, name_of(sender.variant), draw));
    if (is_spared_thinking(m_context.view(), tool_case)) {
      request.thinking = false;
      request.ends_thinking = true;
    }
    // Where no seed has a say, every try would repeat the first one's luck.
    if (m_context.try_number() > 0 && request.messages.back().role == "user" && is_greedy())
      request.messages.back().content.insert(0, fmt::format("(Request {}) ", draw));
    const Reply reply = ask(sender, tool_case, request);
    Problem problem = judge_reply(tool_case, reply, m_strictness);
    if (problem || tool_case.results.empty()) return problem;

    add_tool_results(request, {"assistant", reply.content, reply.reasoning, reply.calls}, tool_case.results);
    request.tool_choice.clear();
    return judge_follow_up(tool_case, ask(sender, tool_case, request), m_strictness);
  }

 private:
  bool is_greedy() const {
    const Json own = parse_json(m_context.check_plan().extra_body).value_or(Json());
    const auto setting = [&](const char* name) {
      return number_at(own, name) ? number_at(own, name) : to_number(variable(m_arm.props.settings, name));
    };
    return setting("temperature") == 0.0 || setting("top_k") == 1.0;
  }

  Reply ask(CallSender& sender, const ToolCase& tool_case, ChatRequest request) {
    const auto given = tool_case.max_tokens ? tool_case.max_tokens : m_context.check_plan().max_tokens;
    request.max_tokens = given.value_or(m_thinks ? k_thinking_tokens : k_reply_tokens);
    Reply reply = sender.send(request);
    // The fork says "stop" at the limit too.
    const bool ran_out = reply.ok() && reply.timings && reply.timings->predicted_n >= request.max_tokens;
    if (ran_out && reply.finish_reason == "stop") reply.finish_reason = "length";
    const bool thought = !reply.reasoning.empty() || is_still_reasoning(reply);
    const bool wants_room = !m_thinks && thought && !given && (ran_out || reply.finish_reason == "length");
    m_thinks |= thought;
    return wants_room ? ask(sender, tool_case, std::move(request)) : reply;
  }

  const CheckContext& m_context;
  Arm& m_arm;
  Strictness m_strictness;
  bool m_thinks;
};

Facts try_call(Attempt& attempt, const ToolCase& tool_case, std::size_t place) {
  auto& caller = attempt.shared<Caller>();
  if (const std::string why = attempt.number == 0 ? caller.obstacle(tool_case, place) : ""; !why.empty())
    return {not_testable(why)};
  const int tries = attempt.context.settings<ToolsSettings>().tries;
  const int retry = attempt.context.try_number();
  CallSender sender{attempt.arm, attempt.variant};
  Problem problem =
      caller.call(sender, tool_case, retry > 0 ? tries + retry : static_cast<int>(attempt.number) % tries);
  return {.problem = std::move(problem), .sent = sender.last, .is_last = attempt.arm.has_crashed()};
}

// Whether the server reads an unstreamed call takes no weights to find out.
bool parser_covers_unstreamed(const Known& known) {
  return known.view && !known.plan.given && known.plan.scenarios.empty() && known.plan.includes(k_parser) &&
         known.plan.needs.timed_arms && std::ranges::all_of(known.view->plan().sides, [&](const Side& side) {
           const auto* derivation = known.view->first<Derivation>(side.label);
           return derivation != nullptr && derivation->reads_own_control;
         });
}

std::vector<Variant> tries_for(const Known& known, const ToolCase& tool_case) {
  const bool is_only_streamed =
      parser_covers_unstreamed(known) || (known.view && thinks_too_long(known.view->run, known.view->model) &&
                                          !is_spared_thinking(*known.view, tool_case));
  const auto each = static_cast<std::size_t>(
      known.retrying != nullptr ? 1 : known.plan.settings.get<ToolsSettings>().tries);
  std::vector tries(is_only_streamed ? 0 : each, Variant::unstreamed);
  tries.insert(tries.end(), each, Variant::streamed);
  return tries;
}

double tools_cost_s(const Run& run, const std::string& model, const Pace& pace) {
  if (no_side_shows_tools(run, model)) return 0;
  constexpr int k_usual_call = 35;
  return find_server_info(run, run.plan().baseline().label, model)->thinks
             ? std::min(all_cases_s(run, model, pace, k_usual_thinking),
                        thinking_allowance_s(run.plan(), model))
             : all_cases_s(run, model, pace, k_usual_call);
}

}  // namespace

Cases tools_cases(const Known& known) {
  auto tool_cases = known.inputs().cases_for(k_tools);
  if (known.view && spares_thinking(known.view->run, known.view->model))
    put_first(tool_cases, [](const ToolCase* it) { return it->name != k_thinking_case; });
  const Strings tested =
      known.arm == nullptr ? Strings() : tested_cases(known.view->tries(known.arm->label(), k_tools));
  Cases cases;
  for (const ToolCase* it : tool_cases) {
    cases.push_back(
        {.name = it->name,
         .run = [it, place = cases.size()](Attempt& attempt) { return try_call(attempt, *it, place); },
         .tries = tries_for(known, *it),
         // A side that gave up must go on once another turns out to make calls.
         .is_open = !has(tested, it->name),
         .is_optional = it->is_generated,
         .informational = it->informational});
  }
  if (!known.view) return cases;
  const bool is_halved =
      parser_covers_unstreamed(known) && !known.view->server(known.view->baseline())->thinks;
  share_cost(cases, tools_cost_s(known.view->run, known.view->model, known.pace) / (is_halved ? 2 : 1));
  return cases;
}

}  // namespace bracket
