#include "engine/cases.hpp"

#include <deque>

#include "harness/case_patterns.hpp"
#include "harness/costs.hpp"

namespace bracket {
namespace {

// Those that this launch can run.
Cases cases_for(const Check& check, const Attempt& attempt) {
  const CheckContext& context = attempt.context;
  Cases cases = check.cases({context.check_plan(), context.view(),
                             pace_of(context.run(), attempt.arm.label(), context.model.label), &attempt.arm,
                             context.retrying});
  std::erase_if(cases,
                [&](const Case& it) { return !it.run || (attempt.player != nullptr && !it.is_scripted); });
  return cases;
}

bool is_wanted(const CheckContext& context, const Case& test) {
  return (test.is_always_run || is_chosen(context.check_plan().cases, context.check, test.name)) &&
         !context.has_given_up();
}

// Whether any case was tested.
bool run_due_cases(const Check& check, Attempt& attempt) {
  const CheckContext& context = attempt.context;
  std::map<std::string_view, const Try*> last_tries;
  bool had_scripted_model = false;
  for (const Try* it : context.tries(attempt.arm.label())) {
    last_tries[it->name] = it;
    had_scripted_model |= is_scripted(context.run().launch(it->launch).purpose);
  }
  bool has_tested = false;
  for (Case& test : cases_for(check, attempt)) {
    const Try* last = last_tries.contains(test.name) ? last_tries[test.name] : nullptr;
    if ((last != nullptr && !test.is_open) || !is_wanted(context, test)) continue;
    if (test.is_scripted && attempt.player == nullptr) {
      if (had_scripted_model) continue;
      test.run = [](Attempt& /*attempt*/) {
        return Facts{not_testable("it needs every side launched here, on the scripted model")};
      };
    }
    try_case(test, attempt, [&](Try made) {
      has_tested |= made.was_tested();
      // An open case is asked again and again, and need say only once that it cannot be tested.
      if (made.was_tested() || last == nullptr || last->was_tested()) context.record(std::move(made));
    });
  }
  return has_tested;
}

}  // namespace

void run_cases(const Check& check, CheckContext& context, ScriptPlayer* player) {
  context.check = check.name;
  // The baseline goes first, since it shows what the model can do.
  std::deque<Attempt> attempts;
  for (const bool is_baseline : {true, false}) {
    for (Arm& arm : context.arms) {
      if ((arm.label() == context.view().baseline()) == is_baseline)
        attempts.push_back({context, arm, player});
    }
  }
  // What one side has shown may make more cases due, on either.
  for (bool has_tested = true; std::exchange(has_tested, false);) {
    for (Attempt& attempt : attempts) has_tested |= run_due_cases(check, attempt);
  }
  for (Arm& arm : context.arms) arm.case_name.clear();
}

std::vector<Try> run_cases_again(const Check& check, CheckContext& context, ScriptPlayer* player) {
  context.check = check.name;
  const Retrying& retrying = *context.retrying;
  const auto is_retried = [&](const Case& test) {
    return test.is_always_run || has(retrying.lead_in, CaseId{check.name, test.name}) ||
           has(mapped(retrying.suspects, &CaseResult::case_to_run), test.name);
  };
  Attempt attempt{context, context.arms.front(), player};
  std::vector<Try> tries;
  for (const Case& test : cases_for(check, attempt)) {
    if (test.is_scripted == (player != nullptr) && is_retried(test))
      try_case(test, attempt, [&](Try made) { tries.push_back(std::move(made)); });
  }
  return tries;
}

}  // namespace bracket
