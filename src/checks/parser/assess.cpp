#include "checks/parser/assess.hpp"

#include "checks/parser/definitions.hpp"
#include "harness/calls/judge.hpp"
#include "harness/calls/results.hpp"

namespace bracket {
namespace {

std::string outcome_text(const std::string& side, const Trials& trials) {
  const Trial* failed = first_failed(trials);
  if (failed == nullptr) return side + ": pass";
  const bool is_wrong =
      failed->judgement.outcome != Outcome::vetoed && failed->judgement.outcome != Outcome::crashed;
  return fmt::format("{}: {}{}", side,
                     is_wrong && failed->judgement.outcome != Outcome::wrong_value ? "wrong, " : "",
                     failure_kind(*failed));
}

const Launch* failed_launch(const Assessment& assessment, const std::string& side) {
  return find_or_null(assessment.run.launches, [&](const Launch& it) {
    return is_scripted(it.purpose) && it.model == assessment.model && it.side == side && it.failed();
  });
}

// Why nothing can be said of this side's parser; empty when something can.
std::string obstacle(const Assessment& assessment, const Strings& sides) {
  Strings failures;
  for (const auto& side : assessment.plan().sides_for(assessment.plan().model(assessment.model))) {
    if (!side.is_local() && has(sides, side.label))
      return fmt::format("{} is {}, and the check must launch the server on a model of its own", side.label,
                         side.url ? "a URL" : "wrapped");
  }
  for (const auto& side : sides) {
    const Trials control = trials_of(assessment, side, k_control_case);
    if (const Launch* launch = failed_launch(assessment, side); launch != nullptr && control.empty()) {
      return fmt::format("{} did not serve the scripted model: it {} (log: {})", side, launch->end->detail,
                         launch->log);
    }
    if (!was_sent(control))
      return (side == assessment.baseline() ? "" : "on " + side + ", ") + untested_reason(control);
    if (const Trial* failed = first_failed(control))
      failures.push_back(fmt::format("{}, in {}", outcome_text(side, control), failed->judgement.place));
  }
  if (failures.size() < sides.size()) return "";
  return fmt::format("even the plain control call fails ({})", join(failures, "; "));
}

bool reasons_differently(const Assessment& assessment, const std::string& side) {
  const auto* before = assessment.first<Derivation>(assessment.baseline());
  const auto* after = assessment.first<Derivation>(side);
  return before != nullptr && after != nullptr && before->settings != after->settings;
}

void assess_case(const Assessment& assessment, const std::string& side, const std::string& name) {
  const bool compares = assessment.compares();
  const Trials old_trials = compares ? trials_of(assessment, assessment.baseline(), name) : Trials();
  const Trials new_trials = trials_of(assessment, side, name);
  CaseResult result = assessment.new_case(side, name);
  result.is_optional = std::ranges::any_of(new_trials, &Trial::is_optional);
  if (!was_sent(new_trials) || (compares && !was_sent(old_trials))) {
    result.detail = untested_reason(was_sent(new_trials) ? old_trials : new_trials);
    return add_case(assessment, result, {}, {});
  }
  const bool old_fails = first_failed(old_trials) != nullptr;
  const bool new_fails = first_failed(new_trials) != nullptr;
  result.detail = (compares ? outcome_text(assessment.baseline(), old_trials) + "; " : "") +
                  outcome_text(side, new_trials);
  if (!compares || old_fails || new_fails) {
    result.change = assessment.change_of(!old_fails, !new_fails);
  } else if (const auto& before = old_trials[0]->judgement.key_order,
             &after = new_trials[0]->judgement.key_order;
             before != after) {
    result.change = Change::changed;
    result.detail = fmt::format("the order of the keys was {} and is now {}", before, after);
  } else {
    result.change = Change::both_pass;
  }
  // Only `strict` promises that a call fits its schema, and models seldom lean on the grammar for it.
  if (result.change == Change::regressed && first_failed(new_trials)->judgement.place == k_in_the_grammar) {
    result.change = Change::changed;
    result.is_notable = true;
    result.detail = "the grammar no longer stops a call that breaks its schema";
    assessment.add_reason(side, Effect::caveat, "{} (parser case {})", result.detail, name);
  }
  if (result.change == Change::regressed && reasons_differently(assessment, side)) {
    result.change = Change::inconclusive;
    result.blocks = true;
    result.detail += ", perhaps as its reasoning flags ask";
  }
  add_case(assessment, result, old_trials, new_trials);
}

// The model reads its own past calls, so this matters even where the parser is right.
void compare_rendering(const Assessment& assessment, const std::string& side) {
  const auto* before = assessment.first<Derivation>(assessment.baseline());
  const auto* after = assessment.first<Derivation>(side);
  if (before == nullptr || after == nullptr) return;
  if (before->settings != after->settings) {
    const std::string what = fmt::format("{} has other reasoning settings ('{}') than {} ('{}')", side,
                                         after->settings, assessment.baseline(), before->settings);
    assessment.add_reason(side, Effect::caveat, what);
    return assessment.warn(FindingCode::setting_changed,
                           what + ", so the parser check held each to what its own settings ask for");
  }
  if (before->dialect != after->dialect) {
    return assessment.inform(
        FindingCode::rendering_changed,
        "{} has another template or other markers than {}, so the parser check gave each its own text", side,
        assessment.baseline());
  }

  const auto shown = [](const Script& script) {
    return script.problem.empty() ? shorten(printable(script.opening + script.text), 300) : script.problem;
  };
  const auto in_history = [](const Derivation& it, const std::string& name) {
    return find_or_null(it.scripts, [&](const Script& script) {
      return script.name == name && script.style == ScriptStyle::as_in_history;
    });
  };
  std::vector<std::pair<const Script*, const Script*>> changed;
  for (const Script& a : before->scripts) {
    const Script* b = in_history(*after, a.name);
    if (&a == in_history(*before, a.name) && b != nullptr && (a.opening != b->opening || a.text != b->text))
      changed.emplace_back(&a, b);
  }
  if (changed.empty()) return;
  assessment.warn(
      FindingCode::rendering_changed,
      "{} writes a turn into the prompt differently from {} in {}. The first is {}:\n{}: {}\n{}: {}", side,
      assessment.baseline(), counted(std::ssize(changed), "case"), changed[0].first->name,
      assessment.baseline(), shown(*changed[0].first), side, shown(*changed[0].second));
}

void note_grammar_passed_by(const Assessment& assessment, const Strings& sides) {
  const auto goes_past = [&](const std::string& side) {
    const auto* derivation = assessment.first<Derivation>(side);
    return derivation != nullptr && derivation->style == ScriptStyle::past_the_grammar;
  };
  if (std::ranges::all_of(sides, goes_past))
    assessment.inform(
        FindingCode::rendering_changed,
        "the server's grammar vetoes a call as the template itself writes it, so the parser check "
        "went past the grammar and tested the parser alone");
}

}  // namespace

void assess_parser(const Assessment& assessment) {
  for (const auto& side : assessment.judged_sides()) {
    Strings sides = {assessment.baseline()};
    add_once(sides, side);
    // A side that does not run at all is reported as that.
    if (std::ranges::any_of(sides, [&](const std::string& it) {
          return never_started(assessment.run, it, assessment.model);
        }))
      continue;
    if (assessment.compares()) compare_rendering(assessment, side);
    assess_definitions(assessment, side);
    if (const std::string reason = obstacle(assessment, sides); !reason.empty()) {
      const Trials control = trials_of(assessment, side, k_control_case);
      add_case(assessment, assessment.new_case(side, k_control_case, Change::not_testable, reason), {},
               control);
      assessment.note_coverage(side, reason);  // --case may leave the control out
      const Trials old_control = trials_of(assessment, assessment.baseline(), k_control_case);
      if (was_sent(old_control) && first_failed(old_control) == nullptr)
        assessment.add_reason(side, Effect::inconclusive, "a plain tool call parses on {}, but {}",
                              assessment.baseline(), reason);
      continue;
    }
    note_grammar_passed_by(assessment, sides);
    for (const auto& name : case_names(assessment)) assess_case(assessment, side, name);
  }
}

}  // namespace bracket
