#include "checks/recall/recall.hpp"
#include "data/sample.hpp"

namespace bracket {
namespace {

using Tries = std::vector<const Observation*>;

Tally failures_of(const Tries& tries) {
  return {static_cast<int>(
              std::ranges::count_if(tries, [](const auto* it) { return it->outcome == CaseOutcome::fails; })),
          static_cast<int>(tries.size())};
}

Change change_of(const Observation& before, const Observation& after) {
  const bool works = after.outcome == CaseOutcome::works;
  if (before.outcome == CaseOutcome::works) return works ? Change::both_pass : Change::regressed;
  return works ? Change::changed : Change::not_testable;
}

void compare_length(const Assessment& assessment, const std::string& side, const Observation& before,
                    const Observation& after) {
  const auto length = [](const Observation& it) {
    return fmt::format("{}{}", it.ran_to_limit ? "at least " : "", it.tokens);
  };
  const auto [shorter, longer] = std::minmax(before.tokens, after.tokens);
  CaseResult result = assessment.new_case(
      side, "reply-length", Change::both_pass,
      fmt::format("{} tokens on {}, {} on {}", length(before), assessment.baseline(), length(after), side));
  result.is_optional = true;
  if (longer >= 3 * shorter && longer - shorter >= 40) {
    result.change = Change::changed;
    result.is_notable = true;
    assessment.add_reason(side, Effect::caveat, "the same question gets " + result.detail);
  } else if (before.ran_to_limit || after.ran_to_limit) {
    result.change = Change::not_testable;
  }
  assessment.add(std::move(result));
}

// A weak model loses codes on both sides, and that must not hide a build that has lost its words.
void compare_legibility(const Assessment& assessment, const std::string& side, const Observation& before,
                        const Observation& after) {
  const bool had_words =
      before.outcome == CaseOutcome::works || before.problem_kind == ProblemKind::lost_code;
  if (!had_words || after.problem_kind != ProblemKind::wordless) return;
  CaseResult result = assessment.new_case(side, "legible-reply", Change::regressed, after.problem);
  result.source = after.name;
  result.harm = Harm::answer;
  result.failure = failure_of(assessment.run, after, "words", after.problem);
  assessment.add(std::move(result));
}

void assess_case(const Assessment& assessment, const std::string& side, const std::string& name) {
  const Tries old_tries = tries_of(assessment.records<Observation>(assessment.baseline()), name);
  const Tries new_tries = tries_of(assessment.records<Observation>(side), name);
  if (old_tries.empty()) return;
  CaseResult result = assessment.new_case(side, name, Change::not_testable, new_tries[0]->problem);
  if (new_tries[0]->outcome == CaseOutcome::not_testable ||
      old_tries[0]->outcome == CaseOutcome::not_testable)
    return assessment.add(result);
  const Tally on_old = failures_of(old_tries);
  const Tally on_new = failures_of(new_tries);
  const Tries& failing = on_new.hits > 0 ? new_tries : old_tries;
  const auto failed =
      std::ranges::find_if(failing, [](const auto* it) { return it->outcome == CaseOutcome::fails; });
  const bool is_control = name == "codes" || name.starts_with("natural-reply") ||
                          has(mapped(assessment.records<Observation>(side), &Observation::name),
                              "natural-reply-after-long-prompt");
  result.harm = Harm::answer;
  result.first_on_old = on_old;
  result.first_on_new = on_new;
  result.change = assessment.compares() ? change_of(*old_tries[0], *new_tries[0])
                  : on_new.hits == 0    ? Change::pass
                  : is_control          ? Change::not_testable
                                        : Change::fail;
  if (result.change == Change::not_testable && !is_control) result.change = Change::both_fail;
  if (failed != failing.end()) {
    result.detail = (on_new.hits == 0 ? "before, " : "") + (*failed)->problem;
    if (result.change == Change::not_testable)
      result.detail = "the model cannot do it: " + result.detail;
    else
      result.failure =
          failure_of(assessment.run, **failed,
                     name.starts_with("natural-reply") ? "a short answer" : "the three codes", result.detail);
    if (on_new.tries > 1 && result.failure)
      result.detail += fmt::format(" ({} of {} tries failed on {}, {} of {} on {})", on_new.hits,
                                   on_new.tries, side, on_old.hits, on_old.tries, assessment.baseline());
  }
  assessment.add(std::move(result));
  if (name == "natural-reply" && assessment.compares() && on_old.hits == 0)
    compare_length(assessment, side, *old_tries[0], *new_tries[0]);
  if (name == "codes" && assessment.compares())
    compare_legibility(assessment, side, *old_tries[0], *new_tries[0]);
}

struct Recalled {
  Tally incomplete;
  std::array<int, 3> by_place{};

  std::string text() const {
    return fmt::format("{}, {} and {} of {}", by_place[0], by_place[1], by_place[2], incomplete.tries);
  }
};

Recalled recalled_in(const Assessment& assessment, const std::string& side, const Workload& workload) {
  Recalled sum;
  for (const Sample* sample : assessment.records<Sample>(side)) {
    if (sample->workload != workload || sample->recalled.size() != sum.by_place.size()) continue;
    ++sum.incomplete.tries;
    sum.incomplete.hits += has(sample->recalled, 0) ? 1 : 0;
    for (std::size_t i = 0; i < sum.by_place.size(); ++i) sum.by_place.at(i) += sample->recalled[i];
  }
  return sum;
}

// These replies are sampled, so it takes a test of the counts.
void assess_workload(const Assessment& assessment, const std::string& side, const Workload& workload) {
  const Recalled before = recalled_in(assessment, assessment.baseline(), workload);
  const Recalled after = recalled_in(assessment, side, workload);
  if (before.incomplete.tries == 0 || after.incomplete.tries == 0) return;
  CaseResult result =
      assessment.new_case(side, workload.name, Change::both_pass,
                          fmt::format("the codes at the start, middle and end came back in {} replies on {}",
                                      after.text(), side));
  if (assessment.compares())
    result.detail += fmt::format(", and in {} on {}", before.text(), assessment.baseline());
  result.harm = Harm::answer;
  result.is_counted = true;
  const double worse = fisher_excess(after.incomplete, before.incomplete);
  if (before.incomplete.hits == before.incomplete.tries && after.incomplete.hits == after.incomplete.tries) {
    result.change = Change::not_testable;
  } else if (!assessment.compares()) {
    result.change = Change::pass;
  } else if (worse < 0.05 && after.incomplete.hits > 1) {
    result.change =
        worse < 0.012 ? Change::regressed : Change::inconclusive;  // 3 of 3 against 0 of 6 is 0.0119
    result.blocks = true;
  } else if (fisher_excess(before.incomplete, after.incomplete) < 0.012) {
    result.change = Change::fixed;
  } else if (after.incomplete.hits + before.incomplete.hits > 0) {
    result.change = Change::both_fail;
  }
  assessment.add(std::move(result));
}

}  // namespace

void assess_recall(const Assessment& assessment) {
  for (const auto& side : assessment.judged_sides()) {
    Strings names;
    for (const Observation* seen : assessment.records<Observation>(side)) {
      if (seen->check == k_recall) add_once(names, seen->name);
    }
    for (const auto& name : names) assess_case(assessment, side, name);
    for (const auto& workload : scheduled_workloads(assessment.run, assessment.model))
      assess_workload(assessment, side, workload);
    const auto samples = assessment.records<Sample>(side);
    if (!names.empty() && !assessment.settings<RecallSettings>().deep_recall &&
        std::ranges::all_of(samples, [](const Sample* it) { return it->recalled.empty(); })) {
      CaseResult result = assessment.new_case(side, "long-prompts", Change::not_testable,
                                              "they come with the speed check, or with --deep-recall");
      result.is_optional = true;
      assessment.add(std::move(result));
    }
  }
}

}  // namespace bracket
