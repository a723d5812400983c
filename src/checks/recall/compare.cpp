#include "checks/recall/recall.hpp"
#include "data/sample.hpp"

namespace bracket {
namespace {

Ruling rule_length(const Comparison& comparison, const ReplyLength& before, const ReplyLength& after) {
  const auto length = [](const ReplyLength& it) {
    return fmt::format("{}{}", it.ran_to_limit ? "at least " : "", it.tokens);
  };
  Ruling ruling{
      .change = before.ran_to_limit || after.ran_to_limit ? Change::not_testable : Change::both_pass,
      .detail = fmt::format("{} tokens on {}, {} on {}", length(before), comparison.baseline(), length(after),
                            comparison.side),
      .name = "reply-length",
      .is_optional = true};
  if (const auto [shorter, longer] = std::minmax(before.tokens, after.tokens);
      longer >= 3 * shorter && longer - shorter >= 40) {
    ruling.change = Change::changed;
    ruling.is_notable = true;
    ruling.caveat = "the same question gets " + ruling.detail;
  }
  return ruling;
}

// A weak model loses codes on both sides, and that must not hide a build that has lost its words.
bool has_lost_its_words(const Problem& before, const Problem& after) {
  return (!before || before.outcome == Outcome::lost_code) && after.outcome == Outcome::wordless;
}

Change change_of(const Comparison& comparison, const CasePair& pair) {
  const bool works =
      comparison.compares() ? !pair.after[0]->has_failed() : first_failed(pair.after) == nullptr;
  // Failing at the easiest cases, or with a model that fails those, shows only what the model cannot do.
  const bool may_be_models_fault = pair.name == "codes" || pair.name.starts_with("natural-reply") ||
                                   !tries_named(comparison.after, "natural-reply-after-long-prompt").empty();
  const Change change = comparison.change_of(!pair.before[0]->has_failed(), works);
  if (change == Change::fixed) return Change::changed;
  return may_be_models_fault && (change == Change::both_fail || change == Change::fail) ? Change::not_testable
                                                                                        : change;
}

Ruling rule_answer(const Comparison& comparison, const CasePair& pair) {
  Ruling ruling{.change = change_of(comparison, pair),
                .harm = Harm::answer,
                .on_old = tally_of(pair.before),
                .on_new = tally_of(pair.after)};
  const Try* failed = first_failed(ruling.on_new.hits > 0 ? pair.after : pair.before);
  if (failed == nullptr) return ruling;
  ruling.detail = (ruling.on_new.hits == 0 ? "before, " : "") + failed->problem.received;
  if (ruling.change == Change::not_testable) {
    ruling.detail = "the model cannot do it: " + ruling.detail;
    return ruling;
  }
  ruling.failure = comparison.failure_in(
      *failed, pair.name.starts_with("natural-reply") ? "a short answer" : "the three codes", ruling.detail);
  if (ruling.on_new.tries > 1)
    ruling.detail +=
        fmt::format(" ({} of {} tries failed on {}, {} of {} on {})", ruling.on_new.hits, ruling.on_new.tries,
                    comparison.side, ruling.on_old.hits, ruling.on_old.tries, comparison.baseline());
  return ruling;
}

Rulings rule_recall_case(const Comparison& comparison, const CasePair& pair) {
  Rulings rulings = {rule_answer(comparison, pair)};
  const Try& before = *pair.before[0];
  const Try& after = *pair.after[0];
  if (pair.name == "natural-reply" && comparison.compares() && first_failed(pair.before) == nullptr)
    rulings.push_back(rule_length(comparison, before.get<ReplyLength>(), after.get<ReplyLength>()));
  if (pair.name == "codes" && has_lost_its_words(before.problem, after.problem))
    rulings.push_back({Change::regressed, after.problem.received, Harm::answer,
                       comparison.failure_in(after, "words", after.problem.received), "legible-reply"});
  return rulings;
}

struct Recalled {
  Tally incomplete;
  std::array<int, 3> by_place{};

  std::string text() const {
    return fmt::format("{}, {} and {} of {}", by_place[0], by_place[1], by_place[2], incomplete.tries);
  }
};

Recalled recalled_in(const RunView& view, const std::string& side, const Workload& workload) {
  Recalled sum;
  for (const Sample* sample : view.records<Sample>(side)) {
    if (sample->workload != workload || sample->recalled.size() != sum.by_place.size()) continue;
    ++sum.incomplete.tries;
    sum.incomplete.hits += has(sample->recalled, 0) ? 1 : 0;
    for (std::size_t i = 0; i < sum.by_place.size(); ++i) sum.by_place.at(i) += sample->recalled[i];
  }
  return sum;
}

// These replies are sampled, so it takes a test of the counts.
Change change_of_counts(const Comparison& comparison, Tally before, Tally after) {
  if (before.hits == before.tries && after.hits == after.tries) return Change::not_testable;
  if (!comparison.compares()) return Change::pass;
  const double worse = fisher_excess(after, before);
  // 3 of 3 against 0 of 6 is 0.0119.
  if (worse < 0.05 && after.hits > 1) return worse < 0.012 ? Change::regressed : Change::inconclusive;
  if (fisher_excess(before, after) < 0.012) return Change::fixed;
  return after.hits + before.hits > 0 ? Change::both_fail : Change::both_pass;
}

Rulings rule_workload(const Comparison& comparison, const Workload& workload) {
  const Recalled before = recalled_in(comparison, comparison.baseline(), workload);
  const Recalled after = recalled_in(comparison, comparison.side, workload);
  if (before.incomplete.tries == 0 || after.incomplete.tries == 0) return {};
  std::string detail = fmt::format("the codes at the start, middle and end came back in {} replies on {}",
                                   after.text(), comparison.side);
  if (comparison.compares()) detail += fmt::format(", and in {} on {}", before.text(), comparison.baseline());
  return {{.change = change_of_counts(comparison, before.incomplete, after.incomplete),
           .detail = detail,
           .harm = Harm::answer,
           .name = workload.name,
           .is_counted = true}};
}

}  // namespace

Rulings compare_recall(const Comparison& comparison) {
  Rulings rulings = each_case(comparison, rule_recall_case);
  for (const auto& workload : scheduled_workloads(comparison.run, comparison.model))
    append(rulings, rule_workload(comparison, workload));
  if (!comparison.after.empty() && !comparison.settings<RecallSettings>().deep_recall &&
      std::ranges::all_of(comparison.records<Sample>(comparison.side),
                          [](const Sample* it) { return it->recalled.empty(); }))
    rulings.push_back({.detail = "they come with the speed check, or with --deep-recall",
                       .name = "long-prompts",
                       .is_optional = true});
  return rulings;
}

}  // namespace bracket
