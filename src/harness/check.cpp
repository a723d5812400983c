
#include "harness/check.hpp"

namespace bracket {

CheckList::CheckList(std::vector<Check> checks) : m_checks(std::move(checks)) {
  for (const Check& check : m_checks) {
    const Needs needs{.users_model = check.timed || check.has_users_cases(),
                      .scripted_model = check.has_scripted_cases(),
                      .llama_server = !check.takes_any_server,
                      .timed_arms = check.timed.has_value(),
                      .cases = check.has_users_cases(),
                      .planted_codes = check.plants_codes,
                      .stand_in = check.cases_need == CaseModels::all};
    m_codec.add_check(check.name, needs, check.stored);
  }
}

const Check& CheckList::named(std::string_view name) const {
  return m_checks.at(
      static_cast<std::size_t>(std::ranges::find(m_checks, name, &Check::name) - m_checks.begin()));
}

std::vector<const Check*> CheckList::in_run_order(const CheckPlan* plan) const {
  return pointers_to(m_checks, [&](const Check& it) { return plan == nullptr || plan->includes(it.name); });
}

std::vector<const Check*> CheckList::in_report_order(const CheckPlan* plan) const {
  auto checks = in_run_order(plan);
  std::ranges::stable_sort(checks, {}, &Check::report_order);
  return checks;
}

void CheckList::choose(CheckPlan& plan, const Strings& chosen) const {
  plan.list = filtered(names(), [&](const std::string& name) { return has(chosen, name); });
  plan.needs = plan.cases.narrowed(m_codec.needs_of(plan.list));
}

bool CheckList::has_check_for(const CheckPlan& plan, ModelKind kind) const {
  return has(mapped(in_run_order(&plan), &Check::model_kind), kind);
}

void CheckList::narrow_to(CheckPlan& plan, ModelKind kind) const {
  plan.embeds = kind == ModelKind::vectors;
  const auto kept = pointers_to(m_checks, [&](const Check& it) {
    const bool is_default = plan.embeds && !plan.given && !plan.list.empty() && it.model_kind == kind;
    return is_default ||
           (plan.includes(it.name) && (it.model_kind == kind || it.model_kind == ModelKind::any));
  });
  choose(plan, mapped(kept, &Check::name));
}

}  // namespace bracket
