#pragma once

#include <any>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/names.hpp"
#include "base/text.hpp"

namespace bracket {

// The one record of a case, for every check.

BRACKET_NAMED_ENUM(Outcome, pass, not_testable, crashed,
                   // Of a tool call:
                   retyped, wrong_value, no_call, extra_call, bad_json, breaks_schema, bad_envelope,
                   leaked_markup, http_error, reasoning_used_budget, out_of_tokens, vetoed,
                   // Of any other reply. `differs` is for what no rule tells apart.
                   differs, format_not_enforced, setting_without_effect, part_dropped, lost_code,
                   foreign_code, wordless);

constexpr bool is_failure(Outcome outcome) {
  return outcome != Outcome::pass && outcome != Outcome::not_testable;
}

// What is wrong with a reply. It is false when nothing is, and when there was no reply to look at.
struct Problem {
  Outcome outcome = Outcome::pass;
  std::string place;  // where in the reply
  std::string expected;
  std::string received;  // or why the case is not testable

  explicit operator bool() const { return is_failure(outcome); }
};

// No problem, if `text` is empty.
inline Problem problem_of(std::string text, Outcome kind = Outcome::differs) {
  return text.empty() ? Problem() : Problem{.outcome = kind, .received = std::move(text)};
}

inline Problem not_testable(std::string why) {
  return {.outcome = Outcome::not_testable, .received = std::move(why)};
}

BRACKET_NAMED_ENUM(Variant, unstreamed, streamed, streamed_by_byte);

struct CaseId {
  std::string check;
  std::string name;

  bool operator==(const CaseId&) const = default;
};

// How one request of a sequence is sent.
struct Sending {
  std::string url;
  double hang_up_s = 0;  // 0 when its client waits for the reply
  bool is_beside_next = false;
};

// What it takes to repeat a failure.
struct Reproduction {
  std::string request;  // files, relative to the run folder
  std::string reply;
  std::string url;
  bool needs_key = false;
  std::string server;      // its command; empty for a URL side
  Strings other_requests;  // more requests, without which it does not fail: they go first, or `at_once`
  bool at_once = false;
  bool is_get = false;
  std::string tls_flags;     // for curl
  std::size_t log_from = 0;  // the part of the launch's log that the case wrote
  std::size_t log_to = 0;
  std::vector<Sending> sendings;  // one for each of the other requests, unless all go as the last does
};

// One try of one case on one side.
struct Try {
  static constexpr bool k_is_about_cases = true;

  int launch = 0;
  std::string check;
  std::string name;
  Variant variant = Variant::unstreamed;
  Problem problem;
  std::any values;  // what the check has measured, in a struct of its own
  std::optional<Reproduction> evidence;
  int error_status = 0;  // of the HTTP reply that it ended on, if that was a refusal or an error
  double cost_s = 0;
  bool is_optional = false;    // many builds or models lack it, so only its loss counts
  bool informational = false;  // a difference is `changed`, and never a regression
  // A case that only a candidate has failed is tried again, on fresh servers of both sides. Such a try has
  // no values, and has a problem if it compares as badly with the baseline's first.
  bool is_retry = false;
  bool has_lead_in = false;  // the cases that had gone before it were run first

  bool was_tested() const { return problem.outcome != Outcome::not_testable; }
  bool has_failed() const { return is_failure(problem.outcome); }

  // Default values, where the try has none.
  template <class Values>
  const Values& get() const {
    static const Values k_none{};
    return values.has_value() ? std::any_cast<const Values&>(values) : k_none;
  }
};
using Tries = std::vector<const Try*>;

// The cases of one check that a side has not got to yet. A later one replaces it.
struct Backlog {
  static constexpr bool k_is_about_cases = true;

  int launch = 0;
  std::string check;
  std::map<std::string, double> costs_s;  // by case
  double next_s = 0;                      // the least time in which it would get any further
  Strings missed;                         // these needed the scripted model, whose turn is over
};

// The launch has run the few cases without which there is no pass: see `Case::core_tries`.
struct CoreDone {
  static constexpr bool k_is_about_cases = true;

  int launch = 0;
};

// A candidate's regressions, tried with some of the baseline's defaults put back.
struct Cure {
  int launch = 0;
  bool is_on_stand_in = false;
  std::vector<Strings> flags;
  std::vector<CaseId> cured;
};

}  // namespace bracket
