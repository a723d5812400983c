#include "harness/health/assess.hpp"

#include <set>

#include "data/sample.hpp"
#include "harness/confirm/retries.hpp"
#include "harness/health/crashes.hpp"

namespace bracket {
namespace {

constexpr double k_proven = 0.001;

struct Symptom {
  Flaw flaw;
  const char* what;  // follows "3 of 20"
  Harm harm;
  bool is_natural;  // a sound build's model does it too, now and then
};

constexpr std::array<Symptom, 10> k_symptoms = {{
    {Flaw::errors, "requests failed", Harm::answer, false},
    {Flaw::timed_errors, "timed requests failed", Harm::answer, false},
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
  int forced = 0;
  const Incident* example = nullptr;
  int example_launch = 0;
};

// A case that is `fixed` was not tried again, so the baseline's failure in it may be a stray one too.
bool is_told_by_its_case(const Assessment& assessment, const std::string& candidate, const Incident& incident,
                         bool is_baseline) {
  const CaseResult* result = assessment.find_case(candidate, incident.check, incident.name);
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
      seen.forced += incident.is_forced ? 1 : 0;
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

// A timed check counts its own failures. Only where they are too few for that, and yet leave a workload with
// no sample, must a request be sent again.
bool lacks_samples(const Assessment& assessment, const std::string& side, const Sightings& before,
                   const Sightings& after) {
  const auto samples = assessment.records<Sample>(side);
  return before.tally.hits == 0 && after.tally.hits < k_telling_failures &&
         assessment.failure(side) == nullptr &&
         std::ranges::any_of(grouped(samples, &Sample::workload),
                             [](const std::vector<const Sample*>& group) {
                               return !has(mapped(group, &Sample::validity), Validity::valid);
                             });
}

// A retry lets the model end. What then stays away came from the text behind its end, which no client sees.
bool is_our_doing(const Assessment& assessment, const CaseResult& result, const Sightings& seen) {
  const auto tries = retries_of(assessment.run, result.side, assessment.model, k_health, result.name);
  return assessment.stage == Stage::final && seen.forced == seen.tally.hits && !tries.empty() &&
         std::ranges::none_of(tries, [](const Retry* it) { return is_failure(it->judgement.outcome); });
}

// A parser may rightly drop or pass on what follows the end. Nonsense there is less easily explained.
bool is_up_to_parser(Flaw flaw) {
  return flaw == Flaw::lost_text || flaw == Flaw::leaked_marker;
}

void compare_flaw(const Assessment& assessment, const std::string& side, const Symptom& symptom) {
  const Sightings before = sightings_of(assessment, assessment.baseline(), side, symptom.flaw);
  const Sightings after = sightings_of(assessment, side, side, symptom.flaw);
  if (after.example == nullptr || before.tally.tries == 0) return;
  if (symptom.flaw == Flaw::timed_errors && !lacks_samples(assessment, side, before, after)) return;
  CaseResult result =
      assessment.new_case(side, case_name(symptom.flaw), Change::both_fail,
                          fmt::format("{} of {} {} on {}, and {} of {} on {}: {}", after.tally.hits,
                                      after.tally.tries, symptom.what, side, before.tally.hits,
                                      before.tally.tries, assessment.baseline(), after.example->detail));
  const double chance = fisher_excess(after.tally, before.tally);
  result.harm = symptom.harm;
  result.first_on_old = before.tally;
  result.first_on_new = {after.tally.hits - after.forced, after.tally.tries};
  const bool is_proven =
      fisher_excess(result.first_on_new, before.tally) < k_proven && after.launches.size() > 1;
  if (is_our_doing(assessment, result, after)) {
    if (!is_up_to_parser(symptom.flaw))
      assessment.add_reason(side, Effect::limit,
                            fmt::format("{} of {} {} when forced past their end", after.tally.hits,
                                        after.tally.tries, symptom.what));
    return assessment.inform(
        FindingCode::forced_length,
        "{}. That happens only when we ban the end token to time a fixed length, so it is no regression",
        result.detail);
  }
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
    const bool is_wanted = symptom.flaw == Flaw::errors || (!assessment.compares() && !symptom.is_natural &&
                                                            symptom.flaw != Flaw::timed_errors);
    const Sightings seen = is_wanted ? sightings_of(assessment, side, side, symptom.flaw) : Sightings();
    if (seen.outside_cases == 0 || (is_up_to_parser(symptom.flaw) && seen.forced == seen.tally.hits))
      continue;
    assessment.warn(symptom.flaw == Flaw::errors        ? FindingCode::request_failed
                    : symptom.flaw == Flaw::hidden_time ? FindingCode::clock_mismatch
                                                        : FindingCode::unusable_reply,
                    "{}: {} of {} {} outside the cases, as in preflight or a warm-up. One of them: {}", side,
                    seen.outside_cases, seen.tally.tries, symptom.what, seen.example->detail);
  }
}

}  // namespace

void assess_health(const Assessment& assessment) {
  for (const auto& side : assessment.judged_sides()) {
    assess_crashes(assessment, side);
    for (const Symptom& symptom : k_symptoms) {
      if (assessment.compares()) compare_flaw(assessment, side, symptom);
    }
  }
  for (const auto& side : assessment.plan().sides) report_flaws(assessment, side.label);
}

}  // namespace bracket
