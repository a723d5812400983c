#include "checks/tools/retries.hpp"

#include "checks/tools/tools.hpp"

namespace bracket {
namespace {

constexpr int k_first_repeats = 10;
constexpr int k_clearing_repeats = 20;  // a fault of one try in four hides from this many 3 times in 1,000
constexpr int k_most_repeats = 60;
constexpr double k_false_alarms = 0.01;
// The repeats can end at 10 and 10, at 10 and 60, or at 60 and 60, and each is a look.
constexpr double k_looks = 3;

// What a model is unlikely to cause by a slip.
bool is_server_fault(Outcome outcome) {
  return has(std::array{Outcome::http_error, Outcome::bad_json, Outcome::bad_envelope, Outcome::leaked_markup,
                        Outcome::retyped},
             outcome);
}

Tally tally_of(std::span<const Outcome> outcomes, bool (*counts)(Outcome)) {
  return {static_cast<int>(std::ranges::count_if(outcomes, counts)), static_cast<int>(outcomes.size())};
}

}  // namespace

// The first tries only pick the case. The test is on the repeats alone, so the 1% need be shared only among
// the cases on which the sides disagree.
struct ToolOutcomes::Disagreement {
  Tally old_first;
  Tally new_first;
  Tally old_repeats;
  Tally new_repeats;
  bool old_crashed = false;
  bool new_crashed = false;
  bool both_failed = false;  // at first; then the tallies count only the server's faults

  bool exists() const {
    return old_first.tries > 0 && new_first.tries > 0 && old_first.hits != new_first.hits && !old_crashed &&
           !new_crashed;
  }
};

ToolOutcomes::ToolOutcomes(const Run& run, const std::string& model)
    : m_plan(run.plan()), m_first_tries(m_plan.checks(model).settings.get<ToolsSettings>().tries) {
  for (const auto& trial : run.all<Trial>()) {
    const Launch& launch = run.launch(trial.launch);
    if (trial.check == k_tools && launch.model == model && trial.judgement.outcome != Outcome::not_testable)
      m_outcomes[{launch.side, trial.name, trial.variant}].push_back(trial.judgement.outcome);
  }
}

const std::vector<Outcome>& ToolOutcomes::of(const std::string& side, const std::string& name,
                                             Variant variant) const {
  static const std::vector<Outcome> k_none;
  const auto found = m_outcomes.find({side, name, variant});
  return found == m_outcomes.end() ? k_none : found->second;
}

bool ToolOutcomes::has_tried(const std::string& side) const {
  return std::ranges::any_of(m_outcomes, [&](const auto& entry) { return std::get<0>(entry.first) == side; });
}

bool ToolOutcomes::never_calls() const {
  return std::ranges::all_of(m_outcomes, [](const auto& entry) {
    return std::ranges::all_of(entry.second, [](Outcome outcome) {
      return has(std::array{Outcome::no_call, Outcome::http_error, Outcome::reasoning_used_budget}, outcome);
    });
  });
}

ToolOutcomes::Disagreement ToolOutcomes::disagreement(const std::string& candidate, const std::string& name,
                                                      Variant variant) const {
  const std::span<const Outcome> on_old = of(m_plan.baseline().label, name, variant);
  const std::span<const Outcome> on_new = of(candidate, name, variant);
  const auto tally_with = [&](bool (*counts)(Outcome)) {
    const auto first = [&](std::span<const Outcome> outcomes) {
      return std::min(static_cast<std::size_t>(m_first_tries), outcomes.size());
    };
    return Disagreement{tally_of(on_old.first(first(on_old)), counts),
                        tally_of(on_new.first(first(on_new)), counts),
                        tally_of(on_old.subspan(first(on_old)), counts),
                        tally_of(on_new.subspan(first(on_new)), counts),
                        has(on_old, Outcome::crashed),
                        has(on_new, Outcome::crashed)};
  };
  Disagreement result = tally_with(is_failure);
  if (result.old_first.hits == 0 || result.old_first.hits != result.new_first.hits || result.old_crashed)
    return result;
  // A case that the model gets wrong anyway must not hide a server that has begun to break on it.
  Disagreement on_faults = tally_with(is_server_fault);
  on_faults.both_failed = true;
  return on_faults.new_first.hits > on_faults.old_first.hits ? on_faults : result;
}

double ToolOutcomes::level(const std::string& candidate) const {
  const auto disagreements = std::ranges::count_if(m_outcomes, [&](const auto& entry) {
    const auto& [side, name, variant] = entry.first;
    return side == candidate && disagreement(candidate, name, variant).exists();
  });
  return k_false_alarms / k_looks / static_cast<double>(std::max<std::ptrdiff_t>(disagreements, 1)) /
         static_cast<double>(m_plan.models.size() * (m_plan.sides.size() - 1));
}

bool ToolOutcomes::wants_repeat(const std::string& side, const std::string& name, Variant variant,
                                bool has_time) const {
  const bool is_baseline = side == m_plan.baseline().label;
  return std::any_of(m_plan.sides.begin() + 1, m_plan.sides.end(), [&](const Side& candidate) {
    if (!is_baseline && candidate.label != side) return false;
    const Disagreement found = disagreement(candidate.label, name, variant);
    const Tally& own = is_baseline ? found.old_repeats : found.new_repeats;
    if (!found.exists() || own.tries >= k_most_repeats) return false;
    if (own.tries < k_first_repeats) return true;
    if (!has_time) return false;
    // The candidate's arm may be its last, so it must gather enough before the baseline is heard again.
    if (!is_baseline)
      return own.hits > 0 ? own.hits < own.tries : found.new_first.hits > 0 && own.tries < k_clearing_repeats;
    const bool settled_early = own.tries == k_first_repeats && found.new_repeats.tries == k_first_repeats &&
                               fisher_excess(found.new_repeats, own) < level(candidate.label);
    return found.new_repeats.hits > 0 && !settled_early;
  });
}

bool ToolOutcomes::needs_baseline() const {
  const std::string& baseline = m_plan.baseline().label;
  return std::ranges::any_of(m_outcomes, [&](const auto& entry) {
    const auto& [side, name, variant] = entry.first;
    return of(baseline, name, variant).empty() ||
           (side == baseline && wants_repeat(side, name, variant, true));
  });
}

ToolOutcomes::Ruling ToolOutcomes::rule(const std::string& candidate, const std::string& name,
                                        Variant variant) const {
  const Disagreement found = disagreement(candidate, name, variant);
  if (found.old_first.tries == 0 || found.new_first.tries == 0)
    return {Change::inconclusive, found.new_first.hits > 0};
  const bool old_failed = found.old_first.hits + found.old_repeats.hits > 0;
  const Change no_news = found.both_failed ? Change::both_fail : Change::both_pass;
  // No model makes a server crash by a slip.
  if (found.new_crashed) return {found.old_crashed ? Change::both_fail : Change::regressed};
  if (found.old_crashed)
    return {found.new_first.hits + found.new_repeats.hits > 0 ? Change::both_fail : Change::fixed};
  if (!found.exists()) return {old_failed ? Change::both_fail : no_news};

  const double alarm = level(candidate);
  const double worse = fisher_excess(found.new_repeats, found.old_repeats);
  if (worse < alarm) return {Change::regressed};
  if (fisher_excess(found.old_repeats, found.new_repeats) < alarm)
    return {found.both_failed ? Change::both_fail : Change::fixed};
  if (std::min(found.old_repeats.tries, found.new_repeats.tries) < k_first_repeats)
    return {Change::inconclusive, found.new_first.hits + found.new_repeats.hits > 0};
  if (found.new_repeats.hits == 0) {
    if (found.old_repeats.hits > 0)
      return {found.new_first.hits > 0 ? Change::both_fail : Change::inconclusive};
    const bool cleared = found.new_first.hits == 0 || found.new_repeats.tries >= k_clearing_repeats;
    return {cleared ? no_news : Change::inconclusive, !cleared};
  }
  const bool leans_worse = worse < std::min(0.05, 30 * alarm);
  return old_failed && !leans_worse ? Ruling{Change::both_fail} : Ruling{Change::inconclusive, true};
}

}  // namespace bracket
