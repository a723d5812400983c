#pragma once

#include <functional>

#include "data/report.hpp"
#include "harness/run_view.hpp"

namespace bracket {

// How a check holds one side's tries against the baseline's. It is a pure function of the two, so the same
// one judges the first tries and each retry.

// What a check makes of one case.
struct Ruling {
  Change change = Change::not_testable;  // `regressed`, `fail` and `inconclusive` keep the side from passing
  std::string detail;
  Harm harm = Harm::request;
  std::optional<CaseFailure> failure;  // what to print, with its curl line
  std::string name;                    // `each_case` fills it in
  std::string source;                  // the case that shows it, where that has another name
  std::string particulars;             // they follow the detail where there is room
  std::string headline;                // in place of "CHECK case NAME newly fails: DETAIL"
  std::string caveat;                  // one that a pass must mention
  std::string cause;                   // in a few words, where the detail does not begin with it
  bool informational = false;          // it does not keep the side from passing, whatever its change
  bool is_notable = false;             // it has only `changed`, but belongs on the first screen
  bool is_optional = false;            // the headline need not say that it was not tested
  bool is_listed = true;               // false where a table of the check's tells of it
  bool is_tool_call = false;
  bool is_counted = false;  // many requests prove it already, so it gets no retry
  Tally on_old;             // failures and tries, where it was tried several times
  Tally on_new;
  std::optional<double> size;  // of a fault that comes in degrees, as a logarithm
  int count = 1;               // of the generated cases that it stands for
  std::string trigger;         // for a bug report's title, as "a picture of one pixel"
};
using Rulings = std::vector<Ruling>;

// With one side, `before` and `after` are both its own.
struct Comparison : RunView {
  std::string side;
  Tries before;
  Tries after;
  bool is_retry = false;  // `after` is then of one retry, on either side

  // For a case that either works or fails.
  Change change_of(bool old_works, bool new_works) const;
  // For a ruling's `failure`.
  CaseFailure failure_in(const Try& witness, const std::string& expected, const std::string& received) const;
};

// Of the first tries of one check.
Comparison comparison_of(const RunView& view, std::string_view check, const std::string& side);

// One case, with the tries in which it was tested. Each side has at least one.
struct CasePair {
  std::string name;
  Tries before;
  Tries after;
};

using CaseRule = std::function<Rulings(const Comparison& comparison, const CasePair& pair)>;

// Applies `rule` to each case that the side has tried. A case that either side could not test is ruled so
// without it. A rule may give further rulings, with names of their own.
Rulings each_case(const Comparison& comparison, const CaseRule& rule);

// The rule of a check that has no `compare`: a case has regressed if only new's first try has a problem.
Rulings works_or_fails(const Comparison& comparison, const CasePair& pair);

// For a case that is sent in several ways, of which the gravest stands.
bool is_graver(Change one, Change other);

Tries tries_named(const Tries& tries, std::string_view name);
// Null when there is none. A crash comes before any other failure.
const Try* first_failed(const Tries& tries);
bool was_tested(const Tries& tries);
// How many of them have failed in a way that `counts`.
Tally tally_of(const Tries& tries, bool (*counts)(Outcome) = is_failure);

}  // namespace bracket
