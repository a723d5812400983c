#include "check/health/assess.hpp"

#include <set>

#include "check/confirm/retries.hpp"

namespace bracket {
namespace {

constexpr double k_proven = 0.001;

struct Symptom {
  Flaw flaw;
  const char* what;  // follows "3 of 20"
  Harm harm;
  bool is_natural;  // a sound build's model does it too, now and then
};

constexpr std::array<Symptom, 9> k_symptoms = {{
    {Flaw::errors, "requests failed", Harm::answer, false},
    {Flaw::lost_text, "replies lost text", Harm::answer, false},
    {Flaw::extra_text, "replies held more text than tokens", Harm::answer, false},
    {Flaw::repeated_token, "replies got stuck on one token", Harm::answer, false},
    {Flaw::garbled_text, "replies were gibberish", Harm::answer, true},
    {Flaw::loop, "replies looped", Harm::answer, true},
    {Flaw::leaked_marker, "replies held a marker of the chat template", Harm::answer, false},
    {Flaw::stream_differs, "replies were another text when streamed", Harm::answer, false},
    {Flaw::hidden_time, "replies took far longer than their timings say", Harm::long_wait, false},
}};

// One flaw on one side.
struct Sightings {
  Tally tally;
  std::set<int> launches;
  int outside_cases = 0;
  const Incident* example = nullptr;
  int example_launch = 0;
};

const CaseResult* find_case(const Assessment& assessment, const std::string& side, const std::string& check,
                            const std::string& name) {
  return find_or_null(assessment.report.cases, [&](const CaseResult& it) {
    return it.model == assessment.model && it.side == side && it.check == check && it.name == name;
  });
}

// A case that is `fixed` was not tried again, so the baseline's failure in it may be a stray one too.
bool is_told_by_its_case(const Assessment& assessment, const std::string& candidate, const Incident& incident,
                         bool is_baseline) {
  const CaseResult* result = find_case(assessment, candidate, incident.check, incident.name);
  if (result == nullptr) return false;
  if (incident.flaw != Flaw::errors) return result->blocks || result->accepted || result->is_stray;
  if (result->is_stray) return false;
  if (is_baseline && result->change == Change::fixed) return false;
  return result->change != Change::both_pass && result->change != Change::pass;
}

Sightings sightings_of(const Assessment& assessment, const std::string& side, const std::string& candidate,
                       Flaw flaw) {
  Sightings seen;
  for (const Health* health : assessment.records<Health>(side)) {
    seen.tally.tries += health->chances_of(flaw);
    for (const Incident& incident : health->incidents) {
      if (incident.flaw != flaw || is_told_by_its_case(assessment, candidate, incident, side != candidate))
        continue;
      ++seen.tally.hits;
      seen.launches.insert(assessment.run.launch(health->launch).continues.value_or(health->launch));
      seen.outside_cases += incident.name.empty() ? 1 : 0;
      if (seen.example != nullptr && (seen.example->evidence || !incident.evidence)) continue;
      seen.example = &incident;
      seen.example_launch = health->launch;
    }
  }
  seen.tally.tries = std::max(seen.tally.tries, seen.tally.hits);
  return seen;
}

// An error seldom comes back on demand, so errors are only counted. One that its own case has tried again
// proves nothing by itself.
Change change_of_errors(const Sightings& before, const Sightings& after, double chance) {
  if (chance < 0.05) return Change::inconclusive;
  if (before.tally.hits > 0) return Change::both_fail;
  return after.outside_cases > 0 || after.tally.hits > 2 ? Change::inconclusive : Change::changed;
}

// A build may hide some time and be no slower for it.
bool takes_longer(const Assessment& assessment, const CaseResult& result) {
  const auto seconds = [&](const std::string& side, bool failed) {
    const auto tries =
        filtered(retries_of(assessment.run, side, assessment.model, k_health, result.name),
                 [&](const Retry* it) { return !failed || is_failure(it->judgement.outcome); });
    return median(mapped(tries, &Retry::cost_s));
  };
  const double new_s = seconds(result.side, true);
  return new_s == 0 || new_s > 1.2 * seconds(assessment.baseline(), false);
}

void compare_flaw(const Assessment& assessment, const std::string& side, const Symptom& symptom) {
  const Sightings before = sightings_of(assessment, assessment.baseline(), side, symptom.flaw);
  const Sightings after = sightings_of(assessment, side, side, symptom.flaw);
  if (after.example == nullptr || before.tally.tries == 0) return;
  CaseResult result =
      assessment.new_case(side, case_name(symptom.flaw), Change::both_fail,
                          fmt::format("{} of {} {} on {}, and {} of {} on {}: {}", after.tally.hits,
                                      after.tally.tries, symptom.what, side, before.tally.hits,
                                      before.tally.tries, assessment.baseline(), after.example->detail));
  const double chance = fisher_excess(after.tally, before.tally);
  result.harm = symptom.harm;
  result.first_on_old = before.tally;
  result.first_on_new = after.tally;
  const bool is_proven = chance < k_proven && after.launches.size() > 1;
  if (symptom.flaw == Flaw::errors) {
    result.change = is_proven ? Change::regressed : change_of_errors(before, after, chance);
    result.is_counted = true;
  } else if (chance < 0.1 || (before.tally.hits == 0 && !symptom.is_natural)) {
    result.change = Change::regressed;
    result.is_counted = is_proven && symptom.flaw != Flaw::hidden_time;
    if (!result.is_counted) {
      result.failure = CaseFailure{side,        Outcome::differs, Variant::streamed,
                                   "the reply", "a healthy one",  after.example->detail};
      result.failure->launch = after.example_launch;
      result.failure->evidence = after.example->evidence;
    }
  } else {
    return;
  }
  if (symptom.flaw == Flaw::hidden_time && assessment.stage == Stage::final &&
      !takes_longer(assessment, result))
    result.change = Change::changed;
  result.summary = result.detail;
  result.blocks = result.change == Change::regressed || result.change == Change::inconclusive;
  const std::string reason = shorten(result.detail, 240);
  assessment.add(std::move(result), reason);
}

// With nothing to compare with, it can only be told.
void report_flaws(const Assessment& assessment, const std::string& side) {
  for (const Symptom& symptom : k_symptoms) {
    const bool is_wanted = symptom.flaw == Flaw::errors || (!assessment.compares() && !symptom.is_natural);
    const Sightings seen = is_wanted ? sightings_of(assessment, side, side, symptom.flaw) : Sightings();
    if (seen.outside_cases == 0) continue;
    assessment.warn(symptom.flaw == Flaw::errors        ? FindingCode::request_failed
                    : symptom.flaw == Flaw::hidden_time ? FindingCode::clock_mismatch
                                                        : FindingCode::unusable_reply,
                    "{}: {} of {} {} outside the cases, as in preflight or a warm-up. One of them: {}", side,
                    seen.outside_cases, seen.tally.tries, symptom.what, seen.example->detail);
  }
}

// Those that no case of the report stands for: while scripts were derived, or before a resume.
void report_crashes(const Assessment& assessment, const std::string& side) {
  const auto on_old = assessment.compares()
                          ? crashes_of(assessment.run, assessment.baseline(), assessment.model)
                          : std::vector<const Crash*>();
  for (const Crash* crash : crashes_of(assessment.run, side, assessment.model)) {
    const CaseResult* own = find_case(assessment, side, crash->check, crash->name);
    const bool is_shared = !crash->name.empty() && std::ranges::any_of(on_old, [&](const Crash* it) {
      return it->check == crash->check && it->name == crash->name;
    });
    if (is_shared || (own != nullptr && (own->blocks || own->accepted || own->is_stray))) continue;
    const Launch& launch = assessment.run.launch(crash->launch);
    const bool is_sure = on_old.empty() && !crash->hung;
    CaseResult result = assessment.new_case(
        side, "crash", is_sure ? assessment.change_of(true, false) : Change::inconclusive,
        fmt::format("{} went down{}: it {}", side,
                    launch.purpose == Purpose::abandoned ? " before the run was resumed" : "",
                    crash->detail));
    result.summary = result.detail;
    result.blocks = result.is_counted = true;
    result.harm = Harm::server;
    if (!launch.log.empty()) result.detail += fmt::format(" (log: {}/{})", assessment.run.folder, launch.log);
    const std::string reason = shorten(result.summary, 240);
    return assessment.add(std::move(result), reason);
  }
}

}  // namespace

void assess_health(const Assessment& assessment) {
  for (const auto& side : assessment.judged_sides()) {
    report_crashes(assessment, side);
    for (const Symptom& symptom : k_symptoms) {
      if (assessment.compares()) compare_flaw(assessment, side, symptom);
    }
  }
  for (const auto& side : assessment.plan().sides) report_flaws(assessment, side.label);
}

}  // namespace bracket
