#pragma once

#include "base/json.hpp"
#include "checks/all_checks.hpp"
#include "harness/assessment.hpp"
#include "support/fixtures.hpp"
#include "support/simulation.hpp"

namespace bracket::test {

// Records of one type, each a JSON object as records.jsonl has it, less its `type` and `launch`.
struct SideRecords {
  std::string type;
  std::vector<Json> on_old;
  std::vector<Json> on_new;
};

// What a check makes of one arm a side, before any retry.
class FirstTries {
 public:
  FirstTries(const std::string& check, const std::vector<SideRecords>& records, Settings settings = {}) {
    Run run;
    Plan& plan = run.manifest.plan = simple_plan(0);
    const Check& chosen = all_checks().named(check);
    all_checks().choose(plan.models[0].checks, {check});
    if (chosen.configure != nullptr) chosen.configure(settings, plan.models[0].checks);
    for (const int launch : {0, 1}) {
      const std::string side = launch == 0 ? "old" : "new";
      add_record(run, ServerInfo{.side = side, .model = "m"});
      add_record(run, Launch{.id = launch, .side = side, .model = "m", .group = launch});
      for (const auto& [type, on_old, on_new] : records) {
        for (Json record : launch == 0 ? on_old : on_new) {
          record.update({{"type", type}, {"launch", launch}});
          all_checks().codec().add(run, all_checks().codec().decode_record(to_text(record)));
        }
      }
    }
    chosen.assess({check, all_checks(), run, plan.models[0].label, m_report, m_notes, Stage::first_tries});
  }

  // Nothing when the check does not list the case.
  std::optional<Change> change(const std::string& name) const {
    const CaseResult* found =
        find_or_null(m_report.cases, [&](const CaseResult& it) { return it.name == name; });
    return found == nullptr ? std::nullopt : std::optional(found->change);
  }
  Verdict verdict() const { return verdict_of(m_notes.reasons); }

 private:
  Report m_report;
  VerdictNotes m_notes;
};

}  // namespace bracket::test
