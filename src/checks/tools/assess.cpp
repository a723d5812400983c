#include "checks/tools/tools.hpp"
#include "harness/calls/results.hpp"

namespace bracket {
namespace {

std::string counts(const std::string& side, const Trials& trials) {
  const auto failures =
      std::ranges::count_if(trials, [](const Trial* trial) { return is_failure(trial->judgement.outcome); });
  const Trial* failed = first_failed(trials);
  return fmt::format("{}: {} of {} failed{}", side, failures, trials.size(),
                     failed == nullptr ? "" : ", " + failure_kind(*failed));
}

// What a model is unlikely to cause by a slip.
bool is_server_fault(Outcome outcome) {
  return has(std::array{Outcome::http_error, Outcome::bad_json, Outcome::bad_envelope, Outcome::leaked_markup,
                        Outcome::retyped, Outcome::crashed},
             outcome);
}

Tally tally_of(const Trials& trials, bool (*counts)(Outcome)) {
  return {static_cast<int>(
              std::ranges::count_if(trials, [&](const Trial* it) { return counts(it->judgement.outcome); })),
          static_cast<int>(trials.size())};
}

bool is_higher(Tally one, Tally other) {
  return one.hits * other.tries > other.hits * one.tries;
}

// One way of sending one case.
struct Ruling {
  Change change = Change::both_pass;
  Trials old_trials;
  Trials new_trials;
  Tally on_old;
  Tally on_new;

  int gravity() const {
    constexpr std::array k_rising = {Change::both_pass, Change::both_fail, Change::fixed, Change::regressed};
    return static_cast<int>(std::ranges::find(k_rising, change) - k_rising.begin());
  }
};

Ruling rule(const Trials& old_trials, const Trials& new_trials, Variant variant) {
  const auto is_its = [&](const Trial* it) { return it->variant == variant; };
  Ruling ruling{Change::both_pass, filtered(old_trials, is_its), filtered(new_trials, is_its)};
  // A case that the model gets wrong anyway must not hide a server that has begun to break on it.
  for (const auto counts : {is_server_fault, is_failure}) {
    ruling.on_old = tally_of(ruling.old_trials, counts);
    ruling.on_new = tally_of(ruling.new_trials, counts);
    if (!is_higher(ruling.on_new, ruling.on_old)) continue;
    ruling.change = Change::regressed;
    return ruling;
  }
  if (ruling.on_new.hits > 0) ruling.change = Change::both_fail;
  if (ruling.on_new.hits == 0 && ruling.on_old.hits == ruling.on_old.tries && ruling.on_old.hits > 0)
    ruling.change = Change::fixed;
  return ruling;
}

void assess_case(const Assessment& assessment, const std::string& side, const std::string& name) {
  const bool compares = assessment.compares();
  Trials old_trials = compares ? trials_of(assessment, assessment.baseline(), name) : Trials();
  Trials new_trials = trials_of(assessment, side, name);
  CaseResult result = assessment.new_case(side, name);
  if (!was_sent(new_trials) || (compares && !was_sent(old_trials))) {
    result.detail = untested_reason(was_sent(new_trials) ? old_trials : new_trials);
    return add_case(assessment, result, {}, {});
  }
  if (!compares) {
    result.change = first_failed(new_trials) != nullptr ? Change::fail : Change::pass;
    result.detail = counts(side, new_trials);
    return add_case(assessment, result, {}, new_trials);
  }
  const Ruling plain = rule(old_trials, new_trials, Variant::unstreamed);
  const Ruling streamed = rule(old_trials, new_trials, Variant::streamed);
  const Ruling& graver = streamed.gravity() > plain.gravity() ? streamed : plain;
  // A gain is not tried again, so one slip of the model is not called one.
  const bool is_slip = graver.change == Change::fixed && tally_of(old_trials, is_failure).hits < 2 &&
                       tally_of(old_trials, is_server_fault).hits == 0;
  // Counts from the way of sending that is in order would only water the others down.
  if (streamed.gravity() != plain.gravity()) {
    old_trials = graver.old_trials;
    new_trials = graver.new_trials;
  }
  result.change = is_slip ? Change::both_pass : graver.change;
  result.first_on_old = graver.on_old;
  result.first_on_new = graver.on_new;
  result.detail = counts(assessment.baseline(), old_trials) + "; " + counts(side, new_trials);
  add_case(assessment, result, old_trials, new_trials);
}

std::string cure_for(const Judgement& failure) {
  const std::string other_template =
      "give the server another template after --, with --chat-template-file FILE";
  switch (failure.outcome) {
    case Outcome::leaked_markup:
      return "The model makes the call, and the server passes it on as text, having found no parser for this "
             "template. To cure that, " +
             other_template + ", and add --jinja on older builds";
    case Outcome::no_call:
      return "The model may not be trained for tools. If it is, " + other_template;
    case Outcome::reasoning_used_budget:
      return "The model thinks until its tokens are spent; try --no-think";
    case Outcome::http_error:
      return contains(failure.received, "jinja") ? "Add --jinja after --, or take out --no-jinja"
                                                 : "If the template is the cause, " + other_template;
    default:
      return "A larger model or quant may do better";
  }
}

// "Nothing newly broken" must not be taken for "tool calls work".
void note_if_none_worked(const Assessment& assessment, const std::string& side) {
  const Trial* example = nullptr;
  bool all_refused = true;
  for (const Trial* trial : records_of<Trial>(assessment.run, assessment.model)) {
    const Launch& launch = assessment.run.launch(trial->launch);
    const Outcome outcome = trial->judgement.outcome;
    if (trial->check != k_tools || (launch.side != side && launch.side != assessment.baseline()) ||
        outcome == Outcome::not_testable)
      continue;
    if (outcome == Outcome::pass) return;
    all_refused &= outcome == Outcome::http_error;
    if (example == nullptr) example = trial;
  }
  if (example == nullptr) return;
  const Judgement& first = example->judgement;
  const std::string cause =
      all_refused ? first.received
      : first.outcome == Outcome::leaked_markup
          ? "the calls come out as text"
          : failure_kind(*example) +
                (first.outcome == Outcome::reasoning_used_budget ? "; try --no-think" : "");
  assessment.note_coverage(side, fmt::format("no call worked on either side: {}", cause));
  assessment.warn(FindingCode::fails_on_both, "no tool call works on either side. {}\nthe case {} got: {}",
                  cure_for(first), example->name, shorten(first.received, 200));
}

}  // namespace

void assess_tools(const Assessment& assessment) {
  if (spares_thinking(assessment.run, assessment.model))
    assessment.inform(FindingCode::workload_fitted,
                      "to fit the budget, every tools case but {} was asked with thinking off; `run "
                      "tool-calls` leaves it on",
                      k_thinking_case);
  for (const auto& side : assessment.judged_sides()) {
    const Trials own =
        filtered(assessment.records<Trial>(side), [](const Trial* it) { return it->check == k_tools; });
    if (!own.empty() && !was_sent(own)) assessment.note_coverage(side, untested_reason(own));
    if (!was_sent(own)) continue;
    for (const auto& name : case_names(assessment)) assess_case(assessment, side, name);
    if (assessment.compares()) note_if_none_worked(assessment, side);
  }
}

}  // namespace bracket
