#include "checks/parser/parser.hpp"

#include "data/scripts.hpp"
#include "harness/calls/rulings.hpp"

namespace bracket {
namespace {

std::string outcome_text(const std::string& side, const Tries& tries) {
  const Try* failed = first_failed(tries);
  if (failed == nullptr) return side + ": pass";
  return fmt::format("{}: {}", side, failure_kind(*failed));
}

const Launch* failed_launch(const RunView& view, const std::string& side) {
  return find_or_null(view.run.launches, [&](const Launch& it) {
    return is_scripted(it.purpose) && it.model == view.model && it.side == side && it.failed();
  });
}

// A side that does not run at all is reported as that.
bool have_started(const Comparison& comparison) {
  return !never_started(comparison.run, comparison.baseline(), comparison.model) &&
         !never_started(comparison.run, comparison.side, comparison.model);
}

// Why nothing can be said of this side's parser; empty when something can.
std::string parser_obstacle(const Comparison& comparison) {
  Strings sides = {comparison.baseline()};
  add_once(sides, comparison.side);
  for (const auto& label : sides) {
    if (const Side& side = comparison.side_named(label); !side.is_local())
      return fmt::format("{} is {}, and the check must launch the server on a model of its own", label,
                         side.url ? "a URL" : "wrapped");
  }
  Strings failures;
  for (const auto& side : sides) {
    const bool is_baseline = side == comparison.baseline();
    const Tries control = tries_named(is_baseline ? comparison.before : comparison.after, k_control_case);
    if (const Launch* launch = failed_launch(comparison, side); launch != nullptr && control.empty()) {
      return fmt::format("{} did not serve the scripted model: it {} (log: {})", side, launch->end->detail,
                         launch->log);
    }
    if (!was_tested(control))
      return (is_baseline ? "" : "on " + side + ", ") +
             (control.empty() ? "the check ended before this case" : control[0]->problem.received);
    if (const Try* failed = first_failed(control))
      failures.push_back(fmt::format("{}, in {}", outcome_text(side, control), failed->problem.place));
  }
  if (failures.size() < sides.size()) return "";
  return fmt::format("even the plain control call fails ({})", join(failures, "; "));
}

bool reasons_differently(const Comparison& comparison) {
  const auto* before = comparison.first<Derivation>(comparison.baseline());
  const auto* after = comparison.first<Derivation>(comparison.side);
  return before != nullptr && after != nullptr && before->settings != after->settings;
}

Rulings rule_parsing(const Comparison& comparison, const CasePair& pair) {
  if (pair.name == k_definitions_case) return {};
  const Try* failed = first_failed(pair.after);
  Ruling ruling{comparison.change_of(first_failed(pair.before) == nullptr, failed == nullptr),
                (comparison.compares() ? outcome_text(comparison.baseline(), pair.before) + "; " : "") +
                    outcome_text(comparison.side, pair.after)};
  const std::string& old_order = pair.before[0]->get<Parsed>().key_order;
  const std::string& new_order = pair.after[0]->get<Parsed>().key_order;
  if (ruling.change == Change::both_pass && old_order != new_order) {
    ruling = {Change::changed,
              fmt::format("the order of the keys was {} and is now {}", old_order, new_order)};
  } else if (ruling.change == Change::regressed && failed != nullptr && failed->get<Parsed>().is_forbidden &&
             failed->problem.outcome == Outcome::breaks_schema) {
    // Only `strict` promises that a call fits its schema, and models seldom lean on the grammar for it.
    ruling = {Change::changed, "the grammar no longer stops a call that breaks its schema"};
    ruling.caveat = fmt::format("{} (parser case {})", ruling.detail, pair.name);
    ruling.is_notable = true;
  } else if (ruling.change == Change::regressed && reasons_differently(comparison)) {
    ruling = {Change::inconclusive, ruling.detail + ", perhaps as its reasoning flags ask"};
  }
  return {with_failure(comparison, pair, std::move(ruling))};
}

// The model reads its own past calls, so this matters even where the parser is right.
void compare_rendering(const Assessment& assessment, const std::string& side) {
  const auto* before = assessment.first<Derivation>(assessment.baseline());
  const auto* after = assessment.first<Derivation>(side);
  if (before == nullptr || after == nullptr) return;
  if (before->settings != after->settings) {
    const std::string what = fmt::format("{} has other reasoning settings ('{}') than {} ('{}')", side,
                                         after->settings, assessment.baseline(), before->settings);
    assessment.add_reason(side, Effect::caveat, Ground::setting_lost, what);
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
    return script.problem.empty() ? shorten(printable(script.opening + script.as_rendered()), 300)
                                  : script.problem;
  };
  const auto in_history = [](const Derivation& it, const std::string& name) {
    return find_or_null(it.scripts, [&](const Script& script) {
      return script.name == name && script.style == ScriptStyle::as_in_history;
    });
  };
  std::vector<std::pair<const Script*, const Script*>> changed;
  for (const Script& a : before->scripts) {
    const Script* b = in_history(*after, a.name);
    if (&a == in_history(*before, a.name) && b != nullptr &&
        (a.opening != b->opening || a.as_rendered() != b->as_rendered()))
      changed.emplace_back(&a, b);
  }
  if (changed.empty()) return;
  assessment.warn(
      FindingCode::rendering_changed,
      "{} writes a turn into the prompt differently from {} in {}. The first is {}:\n{}: {}\n{}: {}", side,
      assessment.baseline(), counted(std::ssize(changed), "case"), changed[0].first->name,
      assessment.baseline(), shown(*changed[0].first), side, shown(*changed[0].second));
}

void note_grammar_passed_by(const Assessment& assessment, const std::string& candidate) {
  const auto goes_past = [&](const std::string& side) {
    const auto* derivation = assessment.first<Derivation>(side);
    return derivation != nullptr && derivation->style == ScriptStyle::past_the_grammar;
  };
  if (goes_past(assessment.baseline()) && goes_past(candidate))
    assessment.inform(
        FindingCode::rendering_changed,
        "the server's grammar vetoes a call as the template itself writes it, so the parser check "
        "went past the grammar and tested the parser alone");
}

}  // namespace

Rulings compare_parsers(const Comparison& comparison) {
  if (!have_started(comparison)) return {};
  Rulings rulings = compare_definitions(comparison);
  if (const std::string why = parser_obstacle(comparison); !why.empty())
    rulings.push_back(with_failure(comparison, {.after = tries_named(comparison.after, k_control_case)},
                                   {.detail = why, .name = k_control_case}));
  else
    append(rulings, each_case(comparison, rule_parsing));
  return as_tool_calls(std::move(rulings));
}

void assess_parser(const Assessment& assessment) {
  for (const auto& side : assessment.judged_sides()) {
    const Comparison comparison = comparison_of(assessment, k_parser, side);
    if (!have_started(comparison)) continue;
    if (assessment.compares()) compare_rendering(assessment, side);
    const std::string why = parser_obstacle(comparison);
    if (why.empty()) {
      note_grammar_passed_by(assessment, side);
      continue;
    }
    assessment.note_coverage(side, why);  // --case may leave the control out
    const Tries old_control = tries_named(comparison.before, k_control_case);
    if (was_tested(old_control) && first_failed(old_control) == nullptr)
      assessment.add_reason(side, Effect::inconclusive, Ground::partly_tested,
                            "a plain tool call parses on {}, but {}", assessment.baseline(), why);
  }
}

}  // namespace bracket
