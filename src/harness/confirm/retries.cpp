#include "harness/confirm/retries.hpp"

#include "harness/confirm/lead_in.hpp"

namespace bracket {
namespace {

const Crash* crash_in(const Assessment& assessment, const std::string& side, const CaseResult& result) {
  for (const Crash* it : crashes_of(assessment.run, side, assessment.model)) {
    if (it->check == result.check && it->name == result.name) return it;
  }
  return nullptr;
}

// A run of format 1 may have no retries. Its checks repeated a case within their arms, after a first try.
std::optional<Repeated> outcome_without_retries(const CaseResult& result) {
  const Tally on_old = result.first_on_old;
  const Tally on_new = result.first_on_new;
  if (on_new.tries < 2 || result.failure.value_or(CaseFailure()).kind == Outcome::crashed)
    return std::nullopt;
  if (on_new.hits == 1 && on_old.hits == 0 && on_new.tries > 3) return Repeated::never;
  return outcome_of({on_old, on_new});
}

Repeated outcome_with_crashes(const Assessment& assessment, const CaseResult& result,
                              const RetryCounts& counts) {
  const Crash* crash = crash_in(assessment, result.side, result);
  const Repeated outcome = outcome_of(counts.repeats);
  if (crash == nullptr) {
    // What showed clearly at first may need something that the retries lack, such as load.
    const bool was_clear = fisher_excess(result.first_on_new, result.first_on_old) < 0.005;
    return was_clear && outcome != Repeated::only_on_new ? Repeated::unclear : outcome;
  }
  const bool has_no_peer = crashes_of(assessment.run, assessment.baseline(), assessment.model).empty();
  const bool is_sure = counts.new_went_down ? !counts.old_went_down : has_no_peer && !crash->hung;
  return is_sure ? Repeated::only_on_new : Repeated::unclear;
}

std::string lead_in_names(const Run& run, const CaseResult& result) {
  return join(mapped(lead_in_of(run, result), &CaseId::name), ", ");
}

// Whether a fresh server passed at first and then failed every try, as when it leaks something.
bool has_worn_out(const Run& run, int launch) {
  constexpr int k_fewest_failures = 6;
  const auto has_failed = [](const Retry* it) { return is_failure(it->judgement.outcome); };
  const auto all = pointers_to(run.all<Retry>(), [&](const Retry& it) { return it.launch == launch; });
  const auto first_failure = std::ranges::find_if(all, has_failed);
  return first_failure != all.begin() && all.end() - first_failure >= k_fewest_failures &&
         std::all_of(first_failure, all.end(), has_failed);
}

std::string tries_text(const Assessment& assessment, const CaseResult& result, const RetryCounts& counts) {
  const Repeats& repeats = counts.repeats;
  if (repeats.on_new.tries == 0) return "it was not tried again";
  std::string text = "tried again, it";
  if (counts.way == Try::with_lead_in)
    text += fmt::format(" passed {} alone; after {} it", counted(counts.tries_alone, "time"),
                        lead_in_names(assessment.run, result));
  text += fmt::format(" failed {} of {} times on {}", repeats.on_new.hits, repeats.on_new.tries, result.side);
  if (repeats.on_old.tries > 0)
    text +=
        fmt::format(" and {} of {} on {}", repeats.on_old.hits, repeats.on_old.tries, assessment.baseline());
  return text;
}

// A fresh server is what the reader will have, so its failure is the one to print. One that did not come
// back, or not alone, gets no curl line.
void take_failure(const Assessment& assessment, CaseResult& result) {
  const Run& run = assessment.run;
  for (const Retry* it : retries_of(run, result.side, result.model, result.check, result.name)) {
    if (!is_failure(it->judgement.outcome)) continue;
    const std::string history = it->has_lead_in                 ? "the cases " + lead_in_names(run, result)
                                : has_worn_out(run, it->launch) ? "many other requests"
                                                                : "";
    if (it->evidence) result.failure = failure_of(run, it->launch, it->variant, it->judgement, it->evidence);
    if (history.empty()) return;
    if (result.failure) result.failure->place += ", but only after " + history;
    break;
  }
  if (result.failure) result.failure->curl.clear();
}

}  // namespace

std::vector<const Retry*> retries_of(const Run& run, const std::string& side, const std::string& model,
                                     const std::string& check, const std::string& name) {
  return pointers_to(run.all<Retry>(), [&](const Retry& it) {
    return it.name == name && it.check == check && run.launch(it.launch).side == side &&
           run.launch(it.launch).model == model;
  });
}

Try RetryCounts::next(bool is_baseline, bool has_time) const {
  if (old_went_down) return Try::none;
  // Each crash costs a launch, and a second one is proof enough.
  if (new_went_down) return is_baseline && repeats.on_old.tries < repeats.on_new.tries ? way : Try::none;
  if (is_baseline ? wants_old_again(repeats, has_time) : wants_new_again(repeats, has_time)) return way;
  return awaits_lead_in && !is_baseline ? Try::with_lead_in : Try::none;
}

RetryCounts count_retries(const Run& run, const CaseResult& suspect, int suspects) {
  const auto count = [&](Try way) {
    RetryCounts counts{way, {.suspects = suspects}};
    const auto add = [&](const std::string& side, Tally& tally, bool& went_down) {
      for (const Retry* it : retries_of(run, side, suspect.model, suspect.check, suspect.name)) {
        if (it->has_lead_in != (way == Try::with_lead_in)) continue;
        ++tally.tries;
        tally.hits += is_failure(it->judgement.outcome) ? 1 : 0;
        went_down |= it->judgement.outcome == Outcome::crashed;
      }
    };
    add(run.plan().baseline().label, counts.repeats.on_old, counts.old_went_down);
    add(suspect.side, counts.repeats.on_new, counts.new_went_down);
    return counts;
  };
  RetryCounts alone = count(Try::alone);
  RetryCounts led = count(Try::with_lead_in);
  led.tries_alone = alone.repeats.on_new.tries;
  alone.awaits_lead_in =
      alone.repeats.on_new.hits == 0 && led.repeats.on_new.tries == 0 && !lead_in_of(run, suspect).empty();
  return led.repeats.on_new.hits > 0 ? led : alone;
}

void blame_for_crash(const Assessment& assessment, CaseResult& result, std::string& reason) {
  const Crash* crash = crash_in(assessment, result.side, result);
  if (crash == nullptr) return;
  result.harm = Harm::server;
  const bool is_told = result.blocks && result.change != Change::inconclusive;
  if (is_told || (assessment.compares() && crash_in(assessment, assessment.baseline(), result) != nullptr))
    return;
  result.change = assessment.change_of(true, false);
  result.blocks = true;
  result.summary = result.detail = "the server " + crash->detail;
  reason = fmt::format("{} case {} brings the server down: it {}", result.check, result.name,
                       shorten(crash->detail, 200));
}

void weigh_retries(const Assessment& assessment, CaseResult& result, std::string& reason) {
  const Run& run = assessment.run;
  const bool was_launched =
      std::ranges::any_of(run.launches, [](const Launch& it) { return is_confirming(it.purpose); });
  std::optional<Repeated> outcome;
  if (run.is_finished() && !was_launched) {
    outcome = outcome_without_retries(result);
  } else {
    const RetryCounts counts = count_retries(run, result, assessment.suspects);
    outcome = outcome_with_crashes(assessment, result, counts);
    const std::string tries = "; " + tries_text(assessment, result, counts);
    result.detail += tries;
    if (outcome != Repeated::only_on_new) result.summary = shorten(result.summary, 110) + tries;
    take_failure(assessment, result);
  }
  if (outcome.value_or(Repeated::only_on_new) == Repeated::only_on_new) return;
  result.is_stray = true;
  result.is_notable = outcome == Repeated::never;
  result.blocks = outcome == Repeated::unclear;
  result.change = result.blocks       ? Change::inconclusive
                  : result.is_notable ? Change::changed
                                      : Change::both_fail;
  reason = fmt::format("{} case {} may have got worse: {}", result.check, result.name, result.summary);
}

}  // namespace bracket
