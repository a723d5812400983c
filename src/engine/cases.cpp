#include "engine/cases.hpp"

#include <deque>
#include <set>

#include "base/os/interrupt.hpp"
#include "harness/backlog.hpp"
#include "harness/case_patterns.hpp"
#include "harness/costs.hpp"

namespace bracket {
namespace {

Cases all_cases(const Check& check, const CheckContext& context, const Arm& arm) {
  Cases cases =
      check.cases({context.check_plan(), context.view(),
                   pace_of(context.run(), arm.label(), context.model.label), &arm, context.retrying});
  std::erase_if(cases, [](const Case& it) { return !it.run || it.tries.empty(); });
  return cases;
}

bool can_run(const Attempt& attempt, const Case& test) {
  return attempt.player != nullptr ? test.is_scripted : !attempt.arm.is_stand_in || test.suits_stand_in;
}

bool is_wanted(const CheckContext& context, const Case& test) {
  return (test.is_always_run || is_chosen(context.check_plan().cases, context.check, test.name)) &&
         !context.has_given_up();
}

// One check's cases on one server.
class CaseRun {
 public:
  CaseRun(const Check& check, CheckContext& context, Arm& arm, ScriptPlayer* player, Portion portion)
      : m_check(check), m_attempt{context, arm, player}, m_portion(portion) {}

  double baseline_s() const { return m_is_baseline ? m_spent_s : 0; }

  // Whether any case was tested.
  bool run_due_cases() {
    bool has_tested = false;
    const Cases cases = all_cases(m_check, context(), m_attempt.arm);
    const auto last_tries = find_last_tries();
    for (Case test : cases) {
      const auto found = last_tries.find(test.name);
      const Try* last = found == last_tries.end() ? nullptr : found->second;
      if ((last != nullptr && !test.is_open) || !is_due(test)) continue;
      if (!cut_to_portion(test)) break;
      if (test.is_scripted && m_attempt.player == nullptr)
        test.run = [](Attempt& /*attempt*/) {
          return Facts{not_testable("it needs every side launched here, on the scripted model")};
        };
      else
        run_foundations(cases, test);
      const double start_s = context().clock();
      try_case(test, m_attempt, [&](Try made) {
        has_tested |= made.was_tested();
        // An open case is asked again and again, and need say only once that it cannot be tested.
        if (made.was_tested() || last == nullptr || last->was_tested())
          context().folder.append(std::move(made));
      });
      m_spent_s += context().clock() - start_s;
    }
    if (m_portion.which == Portion::all) record_backlog();
    return has_tested;
  }

  // What this side has yet to run.
  Backlog backlog() const {
    Backlog backlog{m_attempt.arm.launch, m_check.name};
    const auto last_tries = find_last_tries();
    for (const Case& test : all_cases(m_check, context(), m_attempt.arm)) {
      if (!is_wanted(context(), test) ||
          (last_tries.contains(test.name) && !(test.is_open && test.is_divisible())))
        continue;
      if (test.is_scripted) {
        backlog.missed.push_back(test.name);
        continue;
      }
      if (backlog.costs_s.empty()) backlog.next_s = test.is_divisible() ? test.try_costs_s[0] : test.cost_s;
      backlog.costs_s[test.name] = test.cost_s;
    }
    return backlog;
  }

 private:
  const CheckContext& context() const { return m_attempt.context; }

  std::map<std::string_view, const Try*> find_last_tries() const {
    std::map<std::string_view, const Try*> last_tries;
    for (const Try* it : context().tries(m_attempt.arm.label())) last_tries[it->name] = it;
    return last_tries;
  }

  bool is_due(const Case& test) const {
    if (!can_run(m_attempt, test) || !is_wanted(context(), test)) return false;
    if (m_portion.which == Portion::core && test.core_tries == 0) return false;
    if (m_portion.which == Portion::behind_long_prompt && !test.follows_long_prompt) return false;
    if (test.is_scripted) return m_attempt.player != nullptr || !m_had_scripted_model;
    // Of a divisible case, the check lists only what the baseline has.
    return m_is_baseline || test.is_divisible() ||
           !baseline_has_put_off(context().run(), context().model.label, m_check.name, test.name);
  }

  // False when nothing of the case fits. The cases behind it then wait too, since they may rest on it.
  bool cut_to_portion(Case& test) const {
    if (m_portion.which == Portion::core) test.tries.resize(std::min(test.tries.size(), test.core_tries));
    if (m_portion.which == Portion::core || !m_is_baseline || test.is_scripted) return true;
    const auto fits = [&](double cost_s, bool is_first) {
      return m_spent_s + cost_s <= m_portion.check_s ||
             (is_first && m_ran.empty() && cost_s <= m_portion.first_case_s);
    };
    if (!test.is_divisible()) return fits(test.cost_s, true);
    std::size_t count = 0;
    for (double cost_s = 0; count < test.tries.size() && fits(cost_s += test.try_costs_s[count], count == 0);)
      ++count;
    test.tries.resize(count);
    return count > 0;
  }

  // The cases that this one rests on may have been run on an earlier server. They are then run again, for
  // what they leave behind.
  void run_foundations(const Cases& cases, const Case& test) {
    for (const Case& it : cases) {
      const bool is_new = (it.is_always_run || it.name == test.name) && m_ran.insert(it.name).second;
      if (it.name == test.name) return;
      if (is_new && can_run(m_attempt, it)) try_case(it, m_attempt, [](const Try& /*again*/) {});
    }
  }

  // A side that has failed is reported as that. A tiny model leaves the other cases to a later launch anyway.
  void record_backlog() const {
    const Arm& arm = m_attempt.arm;
    if (!arm.is_up() && arm.ending != Ending::interrupted) return;
    const Backlog& known = backlog_of(context().run(), arm.label(), context().model.label, m_check.name);
    if (arm.is_tiny && !interrupted() && known.check.empty()) return;
    if (Backlog now = backlog(); now.costs_s != known.costs_s || now.missed != known.missed)
      context().folder.append(std::move(now));
  }

  const Check& m_check;
  Attempt m_attempt;
  Portion m_portion;
  bool m_is_baseline = m_attempt.arm.label() == context().view().baseline();
  bool m_had_scripted_model = std::ranges::any_of(context().tries(m_attempt.arm.label()), [&](const Try* it) {
    return is_scripted(context().run().launch(it->launch).begun_as);
  });
  std::set<std::string> m_ran;  // on this server
  double m_spent_s = 0;
};

// The most that any check may take, so that all of them together take `allowance_s`.
double fair_share_s(std::vector<double> needs_s, double allowance_s) {
  std::ranges::sort(needs_s);
  for (std::size_t i = 0; i + 1 < needs_s.size(); ++i) {
    const double even_s = allowance_s / static_cast<double>(needs_s.size() - i);
    if (needs_s[i] >= even_s) return even_s;
    allowance_s -= needs_s[i];
  }
  return allowance_s;
}

}  // namespace

double run_cases(const Check& check, CheckContext& context, ScriptPlayer* player, Portion portion) {
  context.check = check.name;
  // The baseline goes first, since it shows what the model can do.
  std::deque<CaseRun> runs;
  for (const bool is_baseline : {true, false}) {
    for (Arm& arm : context.arms) {
      if ((arm.label() == context.view().baseline()) == is_baseline)
        runs.emplace_back(check, context, arm, player, portion);
    }
  }
  // What one side has shown may make more cases due, on either.
  for (bool has_tested = true; std::exchange(has_tested, false);) {
    for (CaseRun& it : runs) has_tested |= it.run_due_cases();
  }
  for (Arm& arm : context.arms) arm.case_name.clear();
  return runs.front().baseline_s();
}

void run_core_cases(const std::vector<const Check*>& checks, CheckContext& context) {
  const auto is_done = [&](const std::string& side) {
    return context.view().first<CoreDone>(side) != nullptr;
  };
  if (checks.empty() || std::ranges::all_of(context.arms, is_done, &Arm::label)) return;
  for (const Check* check : checks) run_cases(*check, context, nullptr, {Portion::core});
  const std::string& baseline = context.view().baseline();
  if (!context.all_up() || !(is_done(baseline) || has(mapped(context.arms, &Arm::label), baseline))) return;
  for (const Arm& arm : context.arms) context.record(CoreDone{arm.launch});
}

void run_cases_behind_long_prompt(const std::vector<const Check*>& checks, CheckContext& context) {
  if (std::ranges::none_of(context.arms, [](const Arm& it) { return it.long_prompt.has_value(); })) return;
  const std::string timing = context.check;
  for (const Check* check : checks) run_cases(*check, context, nullptr, {Portion::behind_long_prompt});
  context.check = timing;
  for (Arm& arm : context.arms) arm.long_prompt.reset();
}

void run_other_cases(const std::vector<const Check*>& checks, CheckContext& context, double allowance_s) {
  std::vector<double> needs_s;
  for (const Check* check : checks) {
    context.check = check->name;
    needs_s.push_back(0);
    if (std::isinf(allowance_s)) continue;
    for (const auto& it : CaseRun(*check, context, context.arms.front(), nullptr, {}).backlog().costs_s)
      needs_s.back() += it.second;
  }
  for (const Check* check : checks) {
    allowance_s -= run_cases(*check, context, nullptr,
                             {Portion::all, fair_share_s(needs_s, allowance_s), allowance_s / 2});
    needs_s.erase(needs_s.begin());
  }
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
  for (const Case& test : all_cases(check, context, attempt.arm)) {
    if (can_run(attempt, test) && test.is_scripted == (player != nullptr) && is_retried(test))
      try_case(test, attempt, [&](Try made) { tries.push_back(std::move(made)); });
  }
  return tries;
}

}  // namespace bracket
