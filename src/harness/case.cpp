#include "harness/case.hpp"

#include <numeric>
#include "base/os/interrupt.hpp"
#include "harness/context.hpp"

namespace bracket {
namespace {

Try record_of(const Case& test, Attempt& attempt, Facts facts) {
  Arm& arm = attempt.arm;
  if (arm.has_crashed())
    facts.problem = {Outcome::crashed, "the server", "to stay up", "the server " + arm.detail};
  Try made{.launch = arm.launch,
           .check = attempt.context.check,
           .name = test.name,
           .variant = attempt.variant,
           .problem = std::move(facts.problem),
           .values = std::move(facts.values),
           .error_status = arm.error_status,
           .is_optional = test.is_optional,
           .informational = test.informational};
  // A rule may find fault with a try that has no problem of its own. Its first retry then gives the curl
  // line.
  if (facts.sent && (made.has_failed() || facts.sent->is_always_kept || attempt.context.try_number() == 1))
    made.evidence = attempt.context.keep_evidence(arm, test.name, *facts.sent);
  return made;
}

}  // namespace

double Case::core_s() const {
  if (!is_divisible()) return core_tries > 0 ? cost_s : 0;
  return std::accumulate(try_costs_s.begin(), try_costs_s.begin() + static_cast<std::ptrdiff_t>(core_tries),
                         0.0);
}

void share_cost(Cases& cases, double total_s) {
  const auto count = std::ranges::count_if(cases, [](const Case& it) { return it.run != nullptr; });
  for (Case& it : cases) it.cost_s = it.run ? total_s / static_cast<double>(count) : 0;
}

void try_case(const Case& test, Attempt& attempt, const std::function<void(Try)>& keep) {
  const CheckContext& context = attempt.context;
  Arm& arm = attempt.arm;
  std::vector<Try> held;
  for (attempt.number = 0; attempt.number < test.tries.size(); ++attempt.number) {
    if (!arm.is_up() || interrupted() || context.is_out_of_time()) return;
    attempt.variant = test.tries[attempt.number];
    context.begin_case(arm, test.name);
    arm.error_status = 0;
    const double start_s = context.clock();
    Facts facts = test.run(attempt);
    // Neither a request that we broke off nor a neighbour's memory says anything of the server.
    if (interrupted() || arm.ending == Ending::crowded_out) return;
    const bool is_last = facts.is_last;
    Try made = record_of(test, attempt, std::move(facts));
    const bool was_tested = made.was_tested();
    if (was_tested) add_once(arm.health.cases, CaseId{context.check, test.name});
    context.revive(arm, test.name);
    made.cost_s = context.clock() - start_s;
    const bool is_over =
        is_last || !was_tested || context.has_given_up() || attempt.number + 1 == test.tries.size();
    const bool stands = is_over || test.is_divisible() || made.problem.outcome == Outcome::crashed;
    held.push_back(std::move(made));
    for (Try& it : stands ? std::exchange(held, {}) : std::vector<Try>()) keep(std::move(it));
    if (is_over) return;
  }
}

}  // namespace bracket
