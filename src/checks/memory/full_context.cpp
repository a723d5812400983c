// Buffers grow with the context, so a build may run out of memory only when that is nearly full. Only new
// gets the request. Old gets it in the retries, if new fails.
#include "base/json.hpp"
#include "base/units.hpp"
#include "checks/memory/memory.hpp"
#include "harness/costs.hpp"
#include "harness/exchange.hpp"
#include "harness/filler.hpp"

namespace bracket {
namespace {

constexpr int k_last_tokens = 16;

Facts fill_context(Attempt& attempt) {
  Arm& arm = attempt.arm;
  const int tokens = arm.props.context - 2 * k_last_tokens;
  std::vector<int> prose;
  try {
    prose = Client{arm, Phase::sizing}.tokenize(
        Filler(attempt.context, arm).text("full", std::min(tokens, 8192)), true);
  } catch (const ApiError& error) {
    return {not_testable(error.what())};
  }
  if (prose.size() < 2) return {not_testable("the server does not tokenize")};
  for (std::size_t i = 1; std::ssize(prose) < tokens; ++i) prose.push_back(prose[i]);
  prose.resize(static_cast<std::size_t>(tokens));
  // The grammar keeps a model that is out of its depth from writing broken UTF-8.
  const std::string body = body_for(arm, {{"prompt", prose},
                                          {"n_predict", k_last_tokens},
                                          {"temperature", 0},
                                          {"cache_prompt", false},
                                          {"grammar", "root ::= [a-z ]+"}});
  const Fetched fetched = Client{arm}.fetch("/completion", body, prefill_limit_s(arm, tokens));
  return {problem_of(fetched.ok() ? ""
                                  : fmt::format("a prompt that fills its context of {} tokens gets {}",
                                                arm.props.context, failure_text(fetched))),
          Growth{tokens}, Sent{"/completion", {body, fetched.body}}};
}

// 0 when it is not to be done at all.
double filling_s(const RunView& view, const std::string& side) {
  const ServerInfo* info = view.server(side);
  const bool is_wanted = view.settings<MemorySettings>().fills_context && !view.check_plan().embeds &&
                         !view.check_plan().routes && has(view.plan().judged_sides(), side) &&
                         !view.side_named(side).url &&
                         is_chosen(view.check_plan().cases, k_memory, k_full_context_case);
  return is_wanted && info != nullptr && info->context > 4 * k_last_tokens
             ? std::max(info->pace.prefill(info->context), 1e-3)
             : 0;
}

}  // namespace

bool wants_full_context(const RunView& view, const std::string& side) {
  const double cost_s = filling_s(view, side);
  // Old needs as long only if new fails.
  return cost_s > 0 && cost_s < 2 * spare_time_s(view) &&
         tries_named(view.tries(side, k_memory), k_full_context_case).empty();
}

Cases full_context_cases(const Known& known) {
  if (!known.plan.settings.get<MemorySettings>().fills_context) return {};
  const bool is_due = is_late_launch(known) &&
                      (known.retrying != nullptr || wants_full_context(*known.view, known.arm->label()));
  return {{.name = k_full_context_case, .run = is_due ? fill_context : nullptr}};
}

Rulings rule_full_context(const Comparison& comparison) {
  Ruling ruling{.harm = Harm::request, .name = k_full_context_case};
  const Tries tries = tries_named(comparison.after, k_full_context_case);
  if (tries.empty()) {
    const double cost_s = comparison.is_retry ? 0 : filling_s(comparison, comparison.side);
    ruling.detail =
        fmt::format("filling the context takes {}, which the budget did not leave", format_seconds(cost_s));
    return cost_s > 0 ? Rulings{ruling} : Rulings();
  }
  const Try& made = *tries[0];
  ruling.detail = made.problem.received;
  if (!made.was_tested()) return {ruling};
  ruling.change = comparison.change_of(true, !made.has_failed());
  ruling.cause = "the full context no longer fits";
  if (made.has_failed())
    ruling.failure = comparison.failure_in(made, "a reply", ruling.detail);
  else
    ruling.detail = fmt::format("it reads {} and answers", counted(made.get<Growth>().prompts, "token"));
  return {ruling};
}

}  // namespace bracket
