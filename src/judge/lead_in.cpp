#include "judge/retries.hpp"

namespace bracket {
namespace {

// A server has four slots by default, and uses them in turn.
constexpr std::size_t k_lead_in_cases = 6;

// The case that was under way when the suspect failed.
CaseId place_of(const Health& health, const CaseResult& suspect) {
  if (suspect.check != k_health) return {suspect.check, suspect.case_to_run()};
  const Incident* first =
      find_or_null(health.incidents, [&](const Incident& it) { return case_name(it.flaw) == suspect.name; });
  return first == nullptr ? CaseId() : CaseId{first->check, first->name};
}

bool has_crashed_in(const Run& run, int launch, const CaseId& id) {
  return std::ranges::any_of(run.crashes, [&](const Crash& it) {
    return it.launch == launch && CaseId{it.check, it.name} == id;
  });
}

}  // namespace

std::vector<CaseId> lead_in_of(const Run& run, const CaseResult& suspect) {
  for (const Health* health : records_of<Health>(run, suspect.side, suspect.model)) {
    if (suspect.failure && suspect.failure->launch != health->launch) continue;
    const auto& cases = health->cases;
    const CaseId place = place_of(*health, suspect);
    auto end = std::ranges::find(cases, place);
    // One conversation may give a check several cases.
    if (end == cases.end()) end = std::ranges::find(cases, place.check, &CaseId::check);
    if (end == cases.end()) continue;
    auto begin = end;
    while (begin != cases.begin() && std::cmp_less(end - begin, k_lead_in_cases) &&
           !has_crashed_in(run, health->launch, *(begin - 1)))
      --begin;
    return {begin, end};
  }
  return {};
}

}  // namespace bracket
