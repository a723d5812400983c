#include "judge/retries.hpp"

#include "harness/evidence.hpp"

namespace bracket {
namespace {

// For a run that `lacks_retries`.
std::optional<Repeated> outcome_without_retries(const CaseResult& result) {
  const Tally on_old = result.first_on_old;
  const Tally on_new = result.first_on_new;
  if (on_new.tries < 2 || result.failure.value_or(CaseFailure()).kind == Outcome::crashed)
    return std::nullopt;
  if (on_new.hits == 1 && on_old.hits == 0 && on_new.tries > 3) return Repeated::never;
  return outcome_of({on_old, on_new});
}

Repeated outcome_with_crashes(const Run& run, const CaseResult& result, const RetryCounts& counts) {
  const Crash* crash = crash_in(run, result.side, result);
  const Repeated outcome = outcome_of(counts.repeats);
  if (crash == nullptr) {
    // What showed clearly at first may need something that the retries lack, such as load.
    const bool was_clear = fisher_excess(result.first_on_new, result.first_on_old) < 0.005;
    return was_clear && outcome != Repeated::only_on_new ? Repeated::unclear : outcome;
  }
  const bool has_no_peer = crashes_of(run, run.plan().baseline().label, result.model).empty();
  const bool is_sure = counts.new_went_down ? !counts.old_went_down : has_no_peer && !crash->hung;
  return is_sure ? Repeated::only_on_new : Repeated::unclear;
}

// A rare fault strikes one case here and another there, so the retries of all cases that prove nothing by
// themselves are counted together. Nothing unless that proves it.
std::optional<Repeats> pooled_proof(const Run& run, const CaseResult& result,
                                    const std::vector<CaseResult>& suspects) {
  Repeats pooled;
  int struck = 0;
  for (const CaseResult& it : suspects) {
    if (it.side != result.side || it.model != result.model) continue;
    const Repeats own = count_retries(run, it, suspects).repeats;
    if (outcome_of(own) == Repeated::only_on_new) continue;
    pooled.on_new = {pooled.on_new.hits + own.on_new.hits, pooled.on_new.tries + own.on_new.tries};
    pooled.on_old = {pooled.on_old.hits + own.on_old.hits, pooled.on_old.tries + own.on_old.tries};
    struck += own.on_new.hits > 0 ? 1 : 0;
  }
  constexpr double k_level = 0.002;
  return struck > 1 && fisher_excess(pooled.on_new, pooled.on_old) < k_level ? std::optional(pooled)
                                                                             : std::nullopt;
}

// The server went down while this case happened to be under way. The crash is then reported by itself.
bool is_bystander_of_crash(const Run& run, const CaseResult& result, const RetryCounts& counts) {
  return crash_in(run, result.side, result) != nullptr && counts.repeats.on_new.tries > 0 &&
         counts.repeats.on_new.hits == 0;
}

std::string cure_for(const Run& run, const CaseResult& result) {
  for (const Cure* it : records_of<Cure>(run, result.side, result.model)) {
    if (it->flags.size() == 1 && has(it->cured, CaseId{result.check, result.name}))
      return join(it->flags[0], " ");
  }
  return "";
}

std::string lead_in_names(const Run& run, const CaseResult& result) {
  return join(mapped(lead_in_of(run, result), &CaseId::name), ", ");
}

// Whether a fresh server passed at first and then failed every try, as when it leaks something.
bool has_worn_out(const Run& run, int launch) {
  constexpr int k_fewest_failures = 6;

  const auto all = pointers_to(run.all<Try>(), [&](const Try& it) { return it.launch == launch; });
  const auto first_failure = std::ranges::find_if(all, &Try::has_failed);
  return first_failure != all.begin() && all.end() - first_failure >= k_fewest_failures &&
         std::ranges::all_of(first_failure, all.end(), &Try::has_failed);
}

std::string tries_text(const Run& run, const CaseResult& result, const RetryCounts& counts) {
  const Repeats& repeats = counts.repeats;
  if (repeats.on_new.tries == 0) return "it was not tried again";
  std::string text = "tried again, it";
  if (counts.way == Retry::with_lead_in)
    text += fmt::format(" passed {} alone; after {} it", counted(counts.tries_alone, "time"),
                        lead_in_names(run, result));
  text += fmt::format(" failed {} of {} times on {}", repeats.on_new.hits, repeats.on_new.tries, result.side);
  if (repeats.on_old.tries > 0)
    text += fmt::format(" and {} of {} on {}", repeats.on_old.hits, repeats.on_old.tries,
                        run.plan().baseline().label);
  return text;
}

// A fresh server is what the reader will have, so its failure is the one to print. One that did not come
// back, or not alone, gets no curl line.
void take_failure(const Run& run, CaseResult& result) {
  for (const Try* it : retries_of(run, result.side, result.model, result.check, result.name)) {
    if (!it->has_failed()) continue;
    const std::string history = it->has_lead_in                 ? "the cases " + lead_in_names(run, result)
                                : has_worn_out(run, it->launch) ? "many other requests"
                                                                : "";
    if (it->evidence) result.failure = failure_of(run, *it, it->problem);
    if (history.empty()) return;
    result.cause = "requests fail only after earlier ones";
    result.lead_in = it->has_lead_in ? lead_in_of(run, result) : std::vector<CaseId>();
    if (result.failure) result.failure->place += ", but only after " + history;
    break;
  }
  if (result.failure) result.failure->curl.clear();
}

}  // namespace

Tries retries_of(const Run& run, const std::string& side, const std::string& model, const std::string& check,
                 const std::string& name) {
  return filtered(records_of<Try>(run, model), [&](const Try* it) {
    return it->is_retry && it->name == name && it->check == check && run.launch(it->launch).side == side;
  });
}

Retry RetryCounts::next(bool is_baseline, bool has_time) const {
  if (old_went_down) return Retry::none;
  // Each crash costs a launch, and a second one is proof enough.
  if (new_went_down) return is_baseline && repeats.on_old.tries < repeats.on_new.tries ? way : Retry::none;
  if (is_baseline ? wants_old_again(repeats, has_time) : wants_new_again(repeats, has_time)) return way;
  return awaits_lead_in && !is_baseline ? Retry::with_lead_in : Retry::none;
}

RetryCounts count_retries(const Run& run, const CaseResult& suspect,
                          const std::vector<CaseResult>& suspects) {
  // Suspects that turn up later must not take back what its retries have proven.
  const Tries retries = retries_of(run, suspect.side, suspect.model, suspect.check, suspect.name);
  const auto rivals = std::ranges::count_if(suspects, [&](const CaseResult& it) {
    return retries.empty() || !it.failure || it.failure->launch < retries.back()->launch;
  });
  const auto count = [&](Retry way) {
    RetryCounts counts{way, {.suspects = std::max(static_cast<int>(rivals), 1)}};
    if (!retries.empty()) counts.first_cost_s = retries.front()->cost_s;
    const auto add = [&](const std::string& side, Tally& tally, bool& went_down) {
      for (const Try* it : retries_of(run, side, suspect.model, suspect.check, suspect.name)) {
        if (it->has_lead_in != (way == Retry::with_lead_in)) continue;
        ++tally.tries;
        tally.hits += it->has_failed() ? 1 : 0;
        went_down |= it->problem.outcome == Outcome::crashed;
      }
    };
    add(run.plan().baseline().label, counts.repeats.on_old, counts.old_went_down);
    add(suspect.side, counts.repeats.on_new, counts.new_went_down);
    return counts;
  };
  RetryCounts alone = count(Retry::alone);
  RetryCounts led = count(Retry::with_lead_in);
  led.tries_alone = alone.repeats.on_new.tries;
  alone.awaits_lead_in =
      alone.repeats.on_new.hits == 0 && led.repeats.on_new.tries == 0 && !lead_in_of(run, suspect).empty();
  return led.repeats.on_new.hits > 0 ? led : alone;
}

const Crash* crash_in(const Run& run, const std::string& side, const CaseResult& result) {
  for (const Crash* it : crashes_of(run, side, result.model)) {
    if (it->check == result.check && it->name == result.name) return it;
  }
  return nullptr;
}

CaseResult weigh_retries(const Run& run, CaseResult result, const std::vector<CaseResult>& suspects) {
  if (!is_suspect(result)) return result;
  std::optional<Repeated> outcome;
  if (run.lacks_retries) {
    outcome = outcome_without_retries(result);
  } else {
    const RetryCounts counts = count_retries(run, result, suspects);
    if (is_bystander_of_crash(run, result, counts)) {
      return {.model = result.model,
              .side = result.side,
              .check = result.check,
              .name = result.name,
              .change = Change::both_pass,
              .is_tool_call = result.is_tool_call,
              .retried_on_new = counts.repeats.on_new};
    }
    outcome = outcome_with_crashes(run, result, counts);
    result.cure = cure_for(run, result);
    std::string tries = "; " + tries_text(run, result, counts);
    const bool may_pool =
        outcome == Repeated::unclear && counts.repeats.on_new.hits > 0 && counts.repeats.on_old.hits == 0;
    if (const auto pooled = may_pool ? pooled_proof(run, result, suspects) : std::nullopt) {
      outcome = Repeated::only_on_new;
      tries +=
          fmt::format("; the cases that fail now and then failed {} of {} times together, against {} of {}",
                      pooled->on_new.hits, pooled->on_new.tries, pooled->on_old.hits, pooled->on_old.tries);
    }
    result.detail += tries;
    result.retried_on_new = counts.repeats.on_new;
    if (outcome != Repeated::only_on_new) result.summary = shorten(result.summary, 110) + tries;
    take_failure(run, result);
  }
  if (outcome.value_or(Repeated::only_on_new) == Repeated::only_on_new) return result;
  result.is_unconfirmed = true;
  result.is_notable = outcome == Repeated::never;
  result.blocks = outcome == Repeated::unclear;
  result.change = result.blocks       ? Change::inconclusive
                  : result.is_notable ? Change::changed
                                      : Change::both_fail;
  result.headline =
      fmt::format("{} case {} may have got worse: {}", result.check, result.name, result.summary);
  return result;
}

}  // namespace bracket
