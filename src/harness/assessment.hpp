#pragma once

#include <string>
#include <vector>

#include "harness/case_patterns.hpp"
#include "harness/check.hpp"
#include "harness/evidence.hpp"

namespace bracket {

// Where a check's cases do not show whether it has tested a side.
struct Coverage {
  std::string model;
  std::string side;
  std::string check;
  std::string why_untested;  // empty when it was tested
};
using Coverages = std::vector<Coverage>;

// What a check is handed to add its rows, findings and reasons to the report of one model.
struct Assessment : RunView {
  std::string check;  // its name
  const CheckList& all_checks;
  Report& report;
  Coverages& coverage;

  Strings judged_sides() const { return plan().judged_sides(); }

  // Null when there is none.
  const CaseResult* find_case(const std::string& side, const std::string& its_check,
                              const std::string& name) const {
    return find_or_null(report.cases, [&](const CaseResult& it) {
      return it.model == model && it.side == side && it.check == its_check && it.name == name;
    });
  }

  // A case of this check, to fill in and add.
  CaseResult new_case(const std::string& side, const std::string& name, Change change = Change::not_testable,
                      const std::string& detail = "") const {
    return {model, side, check, name, change, detail, detail, is_blocking(change)};
  }

  // A finding gets the model's name in front when there are several.
  void add_finding(Severity severity, FindingCode code, const std::string& message) const;
  void warn(FindingCode code, const std::string& message) const {
    add_finding(Severity::warning, code, message);
  }
  void inform(FindingCode code, const std::string& message) const {
    add_finding(Severity::info, code, message);
  }

  // The only way in which a check bears on the verdict, apart from the cases that it adds.
  // The result is valid until the next is added.
  Reason& add_reason(const std::string& side, Effect effect, Ground ground, const std::string& text) const;

  // Says that the check has tested the side, or why it has not, where its cases would not show that.
  void note_coverage(const std::string& side, const std::string& why_untested) const {
    coverage.push_back({model, side, check, why_untested});
  }

  // Puts the check's result beside the side's speed. A winner is not named without its `drawback`.
  void add_brief(const std::string& side, Phrase phrase, const std::string& drawback = "") const {
    report.briefs.push_back({model, side, check, std::move(phrase), drawback});
  }

  // For the card, where no reason gives another answer.
  void add_card_note(const std::string& side, CardRow row) const {
    report.card_notes.push_back({model, side, std::move(row)});
  }

  // `warn`, `inform` and `add_reason`, with a format and its arguments.
  template <class First, class... Rest>
  void warn(FindingCode code, fmt::format_string<const First&, const Rest&...> format, const First& first,
            const Rest&... rest) const {
    warn(code, fmt::format(format, first, rest...));
  }
  template <class First, class... Rest>
  void inform(FindingCode code, fmt::format_string<const First&, const Rest&...> format, const First& first,
              const Rest&... rest) const {
    inform(code, fmt::format(format, first, rest...));
  }
  template <class First, class... Rest>
  Reason& add_reason(const std::string& side, Effect effect, Ground ground,
                     fmt::format_string<const First&, const Rest&...> format, const First& first,
                     const Rest&... rest) const {
    return add_reason(side, effect, ground, fmt::format(format, first, rest...));
  }

  // Adds the case to the report, with its reason if it blocks. A check that has tries uses `compare` instead.
  void add(CaseResult result, Ground ground = Ground::case_fails) const;

  // Adds a case about requests that failed. Whatever its change, the side cannot pass.
  void add_failed_requests(CaseResult result) const;

  // Whether the side already has a regression or an error against it, so that more time would change nothing.
  bool has_failed(const std::string& side) const;

  // "launch 3", counting as the report lists them.
  std::string arm_name(int launch) const;
  // "launches 3, 5 and 2 more".
  std::string arm_names(const std::vector<int>& launches) const;
};

}  // namespace bracket
