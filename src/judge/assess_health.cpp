#include "judge/assess.hpp"

#include <set>

#include "data/sample.hpp"
#include "judge/retries.hpp"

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
struct FlawCount {
  Tally tally;
  std::set<int> launches;
  int outside_cases = 0;
  int forced = 0;
  const Incident* example = nullptr;
  int example_launch = 0;
};

// A case that is `fixed` was not tried again, so the baseline's failure in it may be a chance one too.
bool is_told_by_its_case(const CaseResult* result, const Incident& incident, bool is_baseline) {
  if (result == nullptr) return false;
  if (incident.flaw != Flaw::errors) return result->blocks || result->accepted || result->is_unconfirmed;
  if (result->is_unconfirmed) return false;
  if (is_baseline && result->change == Change::fixed) return false;
  return result->change != Change::both_pass && result->change != Change::pass;
}

// Those of the side's flaws that no case of the candidate's tells of.
FlawCount count_flaw(const RunView& view, const std::string& side, const std::string& candidate, Flaw flaw,
                     const std::vector<CaseResult>& cases) {
  FlawCount seen;
  for (const Health* health : view.records<Health>(side)) {
    seen.tally.tries += health->chances_of(flaw);
    for (const Incident& incident : health->incidents) {
      if (incident.flaw != flaw) continue;
      const CaseResult* its_case = find_or_null(cases, [&](const CaseResult& it) {
        return it.name == incident.name && it.check == incident.check && it.side == candidate &&
               it.model == view.model;
      });
      if (is_told_by_its_case(its_case, incident, side != candidate)) continue;
      ++seen.tally.hits;
      seen.launches.insert(view.run.launch(health->launch).continues.value_or(health->launch));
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
Change change_of_errors(const FlawCount& before, const FlawCount& after, double chance) {
  if (chance < 0.05) return Change::inconclusive;
  if (before.tally.hits > 0) return Change::both_fail;
  return after.outside_cases > 0 || after.tally.hits > 2 ? Change::inconclusive : Change::changed;
}

// A build may hide some time and be no slower for it.
bool takes_longer(const Assessment& assessment, const CaseResult& result) {
  const auto seconds = [&](const std::string& side, bool failed) {
    const auto tries = filtered(retries_of(assessment.run, side, assessment.model, k_health, result.name),
                                [&](const Try* it) { return !failed || it->has_failed(); });
    return median(mapped(tries, &Try::cost_s));
  };
  const double new_s = seconds(result.side, true);
  return new_s == 0 || new_s > 1.2 * seconds(assessment.baseline(), false);
}

// A timed check counts its own failures. Only where they are too few for that, and yet leave a workload with
// no sample, must a request be sent again.
bool lacks_samples(const RunView& view, const std::string& side, const FlawCount& before,
                   const FlawCount& after) {
  const auto samples = view.records<Sample>(side);
  return before.tally.hits == 0 && after.tally.hits < k_telling_failures && view.failure(side) == nullptr &&
         std::ranges::any_of(grouped(samples, &Sample::workload),
                             [](const std::vector<const Sample*>& group) {
                               return !has(mapped(group, &Sample::validity), Validity::valid);
                             });
}

// A retry lets the model end. What then stays away came from the text behind its end, which no client sees.
bool is_our_doing(const Run& run, const CaseResult& result) {
  const Tries tries = retries_of(run, result.side, result.model, k_health, result.name);
  return result.first_on_new.hits == 0 && !tries.empty() && first_failed(tries) == nullptr;
}

// A parser may rightly drop or pass on what follows the end. Nonsense there is less easily explained.
bool is_up_to_parser(Flaw flaw) {
  return flaw == Flaw::lost_text || flaw == Flaw::leaked_marker;
}

std::optional<CaseResult> compare_flaw(const RunView& view, const std::string& side, const Symptom& symptom,
                                       const std::vector<CaseResult>& cases) {
  const FlawCount before = count_flaw(view, view.baseline(), side, symptom.flaw, cases);
  const FlawCount after = count_flaw(view, side, side, symptom.flaw, cases);
  if (after.example == nullptr || before.tally.tries == 0) return std::nullopt;
  if (symptom.flaw == Flaw::timed_errors && !lacks_samples(view, side, before, after)) return std::nullopt;
  const std::string detail = fmt::format("{} of {} {} on {}, and {} of {} on {}: {}", after.tally.hits,
                                         after.tally.tries, symptom.what, side, before.tally.hits,
                                         before.tally.tries, view.baseline(), after.example->detail);
  CaseResult result{view.model, side, k_health, case_name(symptom.flaw), Change::regressed, detail, detail};
  result.harm = symptom.harm;
  result.cause = symptom.what;
  result.headline = shorten(detail, 240);
  result.first_on_old = before.tally;
  result.first_on_new = {after.tally.hits - after.forced, after.tally.tries};
  const double chance = fisher_excess(after.tally, before.tally);
  const bool is_proven =
      fisher_excess(result.first_on_new, before.tally) < k_proven && after.launches.size() > 1;
  if (symptom.flaw == Flaw::errors) {
    if (!is_proven) result.change = change_of_errors(before, after, chance);
    result.is_counted = true;
  } else if (chance < 0.1 || (before.tally.hits == 0 && !symptom.is_natural)) {
    result.is_counted = is_proven && symptom.flaw != Flaw::hidden_time;
  } else {
    return std::nullopt;
  }
  if (!result.is_counted)
    result.failure = CaseFailure{.side = side,
                                 .kind = Outcome::differs,
                                 .variant = Variant::streamed,
                                 .place = "the reply",
                                 .expected = "a healthy one",
                                 .received = after.example->detail,
                                 .launch = after.example_launch,
                                 .evidence = after.example->evidence};
  result.blocks = is_blocking(result.change);
  return result;
}

void assess_flaw(const Assessment& assessment, const std::string& side, const Symptom& symptom,
                 const std::vector<CaseResult>& suspects) {
  auto result = compare_flaw(assessment, side, symptom, assessment.report.cases);
  if (!result) return;
  if (is_our_doing(assessment.run, *result)) {
    const Tally seen = count_flaw(assessment, side, side, symptom.flaw, assessment.report.cases).tally;
    if (!is_up_to_parser(symptom.flaw))
      assessment.add_reason(side, Effect::limit, Ground::flawed_past_end,
                            "{} of {} {} when forced past their end", seen.hits, seen.tries, symptom.what);
    return assessment.inform(
        FindingCode::forced_length,
        "{}. That happens only when we ban the end token to time a fixed length, so it is no regression",
        result->detail);
  }
  if (symptom.flaw == Flaw::hidden_time && !takes_longer(assessment, *result)) {
    result->change = Change::changed;
    result->blocks = false;
  }
  accept_if_named(assessment.plan(), *result);
  assessment.add(weigh_retries(assessment.run, std::move(*result), suspects));
}

// With nothing to compare with, it can only be told.
void report_flaws(const Assessment& assessment, const std::string& side) {
  for (const Symptom& symptom : k_symptoms) {
    const bool is_wanted = symptom.flaw == Flaw::errors || (!assessment.compares() && !symptom.is_natural &&
                                                            symptom.flaw != Flaw::timed_errors);
    const FlawCount seen =
        is_wanted ? count_flaw(assessment, side, side, symptom.flaw, assessment.report.cases) : FlawCount();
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

std::vector<CaseResult> compare_health(const RunView& view, const std::string& side,
                                       const std::vector<CaseResult>& cases) {
  std::vector<CaseResult> results;
  for (const Symptom& symptom : k_symptoms) {
    if (auto result = compare_flaw(view, side, symptom, cases))
      accept_if_named(view.plan(), results.emplace_back(std::move(*result)));
  }
  return results;
}

void assess_health(const Assessment& assessment, const std::vector<CaseResult>& suspects) {
  for (const auto& side : assessment.judged_sides()) {
    assess_crashes(assessment, side);
    for (const Symptom& symptom : k_symptoms) {
      if (assessment.compares()) assess_flaw(assessment, side, symptom, suspects);
    }
  }
  for (const auto& side : assessment.plan().sides) report_flaws(assessment, side.label);
}

}  // namespace bracket
