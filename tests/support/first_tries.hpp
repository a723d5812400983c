#pragma once

#include "base/json.hpp"
#include "checks/all_checks.hpp"
#include "judge/cases.hpp"
#include "support/fixtures.hpp"
#include "support/simulation.hpp"

namespace bracket::test {

// One try, with the check's values as records.jsonl has them.
struct StatedTry {
  std::string name;
  Outcome outcome = Outcome::pass;
  Json values;
};
using StatedTries = std::vector<StatedTry>;

// What a check makes of one arm a side, before any retry.
class FirstTries {
 public:
  FirstTries(const std::string& check, const StatedTries& on_old, const StatedTries& on_new,
             Settings settings = {}) {
    Run run;
    Plan& plan = run.manifest.plan = simple_plan(0);
    const Check& chosen = all_checks().named(check);
    const Codec& codec = all_checks().codec();
    all_checks().choose(plan.models[0].checks, {check});
    if (chosen.configure != nullptr) chosen.configure(settings, plan.models[0].checks);
    for (const int launch : {0, 1}) {
      const std::string side = launch == 0 ? "old" : "new";
      add_record(run, ServerInfo{.side = side, .model = "m"});
      add_record(run, Launch{.id = launch, .side = side, .model = "m", .group = launch});
      for (const auto& [name, outcome, values] : launch == 0 ? on_old : on_new) {
        const Json record = {{"type", "try"},
                             {"launch", launch},
                             {"check", check},
                             {"name", name},
                             {"problem", {{"outcome", name_of(outcome)}}},
                             {"values", values}};
        codec.add(run, codec.decode_record(to_text(record)));
      }
    }
    m_results = first_results(chosen, {run, plan.models[0].label});
  }

  // Null when the check does not list the case.
  const CaseResult* result(const std::string& name) const {
    return find_or_null(m_results, [&](const CaseResult& it) { return it.name == name; });
  }
  std::optional<Change> change(const std::string& name) const {
    return result(name) == nullptr ? std::nullopt : std::optional(result(name)->change);
  }
  bool blocks() const { return std::ranges::any_of(m_results, &CaseResult::blocks); }

 private:
  std::vector<CaseResult> m_results;
};

}  // namespace bracket::test
