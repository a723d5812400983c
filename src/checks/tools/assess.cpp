#include "checks/tools/tools.hpp"
#include "harness/calls/rulings.hpp"

namespace bracket {
namespace {

std::string counts(const std::string& side, const Tries& tries) {
  const Try* failed = first_failed(tries);
  return fmt::format("{}: {} of {} failed{}", side, tally_of(tries).hits, tries.size(),
                     failed == nullptr ? "" : ", " + failure_kind(*failed));
}

// What a model is unlikely to cause by a slip.
bool is_server_fault(Outcome outcome) {
  return has(std::array{Outcome::http_error, Outcome::bad_json, Outcome::bad_envelope, Outcome::leaked_markup,
                        Outcome::retyped, Outcome::crashed},
             outcome);
}

bool is_higher(Tally one, Tally other) {
  return one.hits * other.tries > other.hits * one.tries;
}

CasePair sent_as(const CasePair& pair, Variant variant) {
  const auto is_its = [&](const Try* it) { return it->variant == variant; };
  return {pair.name, filtered(pair.before, is_its), filtered(pair.after, is_its)};
}

Ruling rule_counts(const CasePair& pair) {
  Ruling ruling{Change::regressed};
  // A case that the model gets wrong anyway must not hide a server that has begun to break on it.
  for (const auto kinds : {is_server_fault, is_failure}) {
    ruling.on_old = tally_of(pair.before, kinds);
    ruling.on_new = tally_of(pair.after, kinds);
    if (is_higher(ruling.on_new, ruling.on_old)) return ruling;
  }
  const bool always_failed = ruling.on_old.hits == ruling.on_old.tries && ruling.on_old.hits > 0;
  ruling.change = ruling.on_new.hits > 0 ? Change::both_fail
                  : always_failed        ? Change::fixed
                                         : Change::both_pass;
  return ruling;
}

Rulings rule_calls(const Comparison& comparison, const CasePair& pair) {
  if (!comparison.compares())
    return {with_failure(comparison, pair,
                         {comparison.change_of(true, first_failed(pair.after) == nullptr),
                          counts(comparison.side, pair.after)})};
  const Ruling plain = rule_counts(sent_as(pair, Variant::unstreamed));
  const Ruling streamed = rule_counts(sent_as(pair, Variant::streamed));
  const bool is_in_stream = is_graver(streamed.change, plain.change);
  Ruling ruling = is_in_stream ? streamed : plain;
  // A gain is not tried again, so one slip of the model is not called one.
  if (ruling.change == Change::fixed && tally_of(pair.before).hits < 2 &&
      tally_of(pair.before, is_server_fault).hits == 0)
    ruling.change = Change::both_pass;
  // Counts from the way of sending that is in order would only water the others down.
  const CasePair shown = streamed.change == plain.change
                             ? pair
                             : sent_as(pair, is_in_stream ? Variant::streamed : Variant::unstreamed);
  ruling.detail = counts(comparison.baseline(), shown.before) + "; " + counts(comparison.side, shown.after);
  return {with_failure(comparison, shown, std::move(ruling))};
}

std::string cure_for(const Problem& failure) {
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
  const Try* example = nullptr;
  bool all_refused = true;
  for (const Try* made : records_of<Try>(assessment.run, assessment.model)) {
    const Launch& launch = assessment.run.launch(made->launch);
    const Outcome outcome = made->problem.outcome;
    if (made->check != k_tools || made->is_retry ||
        (launch.side != side && launch.side != assessment.baseline()) || outcome == Outcome::not_testable)
      continue;
    if (outcome == Outcome::pass) return;
    all_refused &= outcome == Outcome::http_error;
    if (example == nullptr) example = made;
  }
  if (example == nullptr) return;
  const Problem& first = example->problem;
  const std::string cause =
      all_refused ? first.received
      : first.outcome == Outcome::leaked_markup
          ? "the calls come out as text"
          : failure_kind(*example) +
                (first.outcome == Outcome::reasoning_used_budget ? "; try --no-think" : "");
  assessment.note_coverage(side, fmt::format("no call worked on either side: {}", cause));
  assessment.warn(FindingCode::fails_on_both,
                  "your model makes no tool call that works, on either side. {}\nthe case {} got: {}",
                  cure_for(first), example->name, shorten(first.received, 200));
}

}  // namespace

Rulings compare_tools(const Comparison& comparison) {
  return was_tested(comparison.after) ? as_tool_calls(each_case(comparison, rule_calls)) : Rulings();
}

void assess_tools(const Assessment& assessment) {
  if (spares_thinking(assessment.run, assessment.model))
    assessment.inform(FindingCode::workload_fitted,
                      "to fit the budget, every tools case but {} was asked with thinking off; `run "
                      "tool-calls` leaves it on",
                      k_thinking_case);
  for (const auto& side : assessment.judged_sides()) {
    const Tries own = assessment.tries(side, k_tools);
    if (!was_tested(own)) {
      if (!own.empty()) assessment.note_coverage(side, own[0]->problem.received);
      continue;
    }
    if (assessment.compares()) note_if_none_worked(assessment, side);
  }
}

}  // namespace bracket
