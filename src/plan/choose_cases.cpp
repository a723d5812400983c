#include "plan/choose_cases.hpp"

#include "base/error.hpp"
#include "harness/case_patterns.hpp"
#include "harness/inputs.hpp"

namespace bracket {
namespace {

struct KnownCase : Case {
  const Check* check = nullptr;
};

// What stands ahead of the colon, if anything.
std::string named_check(const std::string& pattern) {
  return contains(pattern, ":") ? pattern.substr(0, pattern.find(':')) : "";
}

bool suits_model(const Check& check, const CheckPlan& plan) {
  const ModelKind kind = plan.routes ? ModelKind::router : plan.embeds ? ModelKind::vectors : ModelKind::chat;
  return plan.includes(check.name) || check.model_kind == kind;
}

bool lists_cases(const Check& check) {
  return check.has_cases() || (check.timed && !check.timed->names.empty());
}

std::vector<KnownCase> known_cases(const CheckList& checks, CheckPlan plan) {
  const auto listing =
      pointers_to(checks.all(), [&](const Check& it) { return lists_cases(it) && suits_model(it, plan); });
  checks.choose(plan, mapped(listing, &Check::name));
  load_inputs(checks, plan);
  std::vector<KnownCase> cases;
  for (const Check* check : listing) {
    for (const Case& it : check->has_cases() ? check->cases({plan}) : check->timed->names)
      cases.push_back({it, check});
  }
  return cases;
}

bool may_name(const std::string& pattern, const KnownCase& known) {
  const std::string& check = known.check->name;
  if (!known.is_prefix) return names_case(pattern, check, known.name);
  return pattern.starts_with(known.name) || pattern.starts_with(check + ":" + known.name);
}

// What the patterns so far call for.
struct CaseNeeds {
  Strings checks;
  Strings helpers;
  bool users_model = false;
  bool scripted_model = false;

  void add_whole(const std::string& check) {
    add_once(checks, check);
    users_model = scripted_model = true;
  }

  void add(const KnownCase& known) {
    add_once(checks, known.check->name);
    users_model |= !known.is_scripted;
    scripted_model |= known.is_scripted || known.suits_stand_in || known.is_prefix;
    for (const auto& it : known.helpers) {
      add_once(helpers, contains(it, ":") ? it : known.check->name + ":" + it);
      if (contains(it, ":")) add_whole(named_check(it));
    }
  }
};

Strings cases_of_every_run(const std::string& check) {
  if (check == k_launch_cases) return {"start", "stay-alive", "gpu"};
  Strings cases =
      mapped(names(Flaw()), [](const std::string& it) { return case_name(*from_name<Flaw>(it)); });
  cases.emplace_back("crash");
  return cases;
}

// False when the pattern is for no case. The plan's own checks have the first claim on it.
bool add_pattern(CaseNeeds& needs, const std::string& pattern, const std::vector<KnownCase>& known,
                 const CheckList& checks, const CheckPlan& plan) {
  const std::string named = named_check(pattern);
  const auto is_named = [&](const std::string& it) { return names_case(pattern, named, it); };
  if (is_one_of(named, {k_health, k_launch_cases}) &&
      std::ranges::none_of(cases_of_every_run(named), is_named))
    return false;
  // These are looked at in every run: health in every exchange, and the others in preflight.
  if (named == k_health) {
    for (const auto& check : plan.list) needs.add_whole(check);
    add_once(needs.helpers, "*");
  }
  if (named == "settings" && !contains(pattern, "*") && !contains(pattern, "LLAMA_")) return false;
  if (is_one_of(named, {k_health, k_launch_cases, "settings"})) return needs.users_model = true;

  auto found = pointers_to(known, [&](const KnownCase& it) { return may_name(pattern, it); });
  const auto is_on = [&](const KnownCase* it) { return plan.includes(it->check->name); };
  if (std::ranges::any_of(found, is_on)) found = filtered(found, is_on);
  for (const KnownCase* it : found) needs.add(*it);
  if (!found.empty()) return true;

  // The workloads of a timed check are known only once they have been fitted.
  const auto open = filtered(checks.in_run_order(&plan), [&](const Check* it) {
    return named == it->name ? it->timed || !lists_cases(*it) : named.empty() && !lists_cases(*it);
  });
  for (const Check* it : open) needs.add_whole(it->name);
  return !open.empty();
}

Strings successors_of(const CheckList& checks, const std::string& pattern) {
  Strings patterns;
  for (const Check& check : checks.all()) {
    for (const Successor& it : check.successors) {
      if (names_case(pattern, it.former_check, it.former_name))
        patterns.push_back(pattern_for(check.name, it.name));
    }
  }
  return patterns;
}

// A pattern that is only for cases that are gone gives way to their successors.
Strings up_to_date(const CheckList& checks, const CheckPlan& plan, const Strings& patterns) {
  Strings current;
  for (const auto& pattern : patterns) {
    const Strings successors = successors_of(checks, pattern);
    const bool stays =
        successors.empty() || std::ranges::any_of(known_cases(checks, plan),
                                                  [&](const KnownCase& it) { return may_name(pattern, it); });
    append(current, stays ? Strings{pattern} : successors);
  }
  return current;
}

[[noreturn]] void refuse_pattern(const CheckList& checks, const CheckPlan& plan, const std::string& pattern) {
  auto names = mapped(known_cases(checks, plan), [&](const KnownCase& it) {
    return contains(pattern, ":") ? it.check->name + ":" + it.name : it.name;
  });
  for (const std::string check : {k_health, k_launch_cases})
    append(names, mapped(cases_of_every_run(check),
                         [&](const std::string& it) { return fmt::format("{}:{}", check, it); }));
  throw InputError(
      "--case '{}' matches no case; {}", pattern,
      suggestion(pattern, names, "write CASE, CHECK:CASE or CHECK:*, with the names that a report gives"));
}

}  // namespace

Strings narrow_to_cases(const CheckList& checks, CheckPlan& plan) {
  plan.cases.patterns = up_to_date(checks, plan, plan.cases.patterns);
  const auto known = known_cases(checks, plan);
  CaseNeeds needs{.helpers = plan.cases.helpers};
  Strings used;
  for (const auto& pattern : plan.cases.patterns) {
    if (add_pattern(needs, pattern, known, checks, plan)) used.push_back(pattern);
  }
  plan.cases = {plan.cases.patterns, needs.helpers, !needs.users_model, !needs.scripted_model};
  checks.choose(plan, needs.checks);
  return used;
}

void choose_cases(const CheckList& checks, Plan& plan) {
  const CheckPlan first = plan.models[0].checks;
  plan.accepted = up_to_date(checks, first, plan.accepted);
  Strings patterns;
  Strings used;
  std::vector<Model> kept;
  for (Model& model : plan.models) {
    const Strings own =
        model.checks.cases.patterns.empty() ? Strings{"*"} : narrow_to_cases(checks, model.checks);
    append(patterns, model.checks.cases.patterns);
    append(used, own);
    if (!own.empty()) kept.push_back(std::move(model));
  }
  for (const auto& pattern : patterns) {
    if (!has(used, pattern)) refuse_pattern(checks, first, pattern);
  }
  plan.keep_only(std::move(kept));
}

}  // namespace bracket
