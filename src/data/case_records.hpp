#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/names.hpp"

// Records of cases, which several checks share.

namespace bracket {

BRACKET_NAMED_ENUM(Outcome, pass, retyped, wrong_value, no_call, extra_call, bad_json, breaks_schema,
                   bad_envelope, leaked_markup, http_error, reasoning_used_budget, out_of_tokens, vetoed,
                   crashed, not_testable,
                   differs  // in a case that is not a tool call

);
constexpr bool is_failure(Outcome outcome) {
  return outcome != Outcome::pass && outcome != Outcome::not_testable;
}

struct Judgement {
  Outcome outcome = Outcome::pass;
  std::string place;  // where in the reply; or why the case is not testable
  std::string expected;
  std::string received;
  std::string key_order;  // of a scripted call that passed
};

BRACKET_NAMED_ENUM(Variant, unstreamed, streamed, streamed_by_byte);

// What it takes to repeat a failure.
struct Reproduction {
  std::string request;  // files, relative to the run folder
  std::string reply;
  std::string url;
  bool needs_key = false;
  std::string server;  // its command; empty for a URL side
  Strings company;     // more requests, without which it does not fail: they go first, or `at_once`
  bool at_once = false;
  bool is_get = false;
  std::string tls_flags;     // for curl
  std::size_t log_from = 0;  // the part of the launch's log that the case wrote
  std::size_t log_to = 0;
};

// One try of one tool-call case.
struct Trial {
  int launch = 0;
  std::string check;
  std::string name;
  Variant variant = Variant::unstreamed;
  bool informational = false;
  Judgement judgement;
  std::optional<Reproduction> evidence;
  double cost_s = 0;
  bool is_optional = false;  // many builds lack it, so only its loss counts
};

BRACKET_NAMED_ENUM(CaseOutcome, works, fails, not_testable);

// The problems that a check treats apart from the others.
BRACKET_NAMED_ENUM(ProblemKind, other, format_not_enforced, setting_without_effect, part_dropped, lost_code,
                   foreign_code, wordless);

// What is wrong with a reply. It is false when nothing is.
struct ReplyProblem {
  std::string text;
  ProblemKind kind = ProblemKind::other;

  explicit operator bool() const { return !text.empty(); }
};

// All that a client can see of a reply, less the values that differ every time.
struct ReplyShape {
  int status = 0;
  std::string error_type;
  std::string error_text;
  Strings events;                             // their kinds in order, with repeats folded
  std::map<std::string, std::string> fields;  // the types by path, like "null|string"
  std::map<std::string, std::string> values;  // those that clients branch on, such as finish_reason
  int prompt_tokens = 0;
  std::string text;       // what the model wrote, on which some of the above depends
  Strings stream_faults;  // the rules of its API that the stream breaks, such as "empty-choices"
};

// One try of a case that works or fails.
struct Observation {
  int launch = 0;
  std::string check;
  std::string name;
  Variant variant = Variant::unstreamed;
  CaseOutcome outcome = CaseOutcome::works;
  std::string problem;
  std::optional<ReplyShape> shape;
  int tokens = 0;  // of the reply
  bool ran_to_limit = false;
  bool is_users = false;  // the request is not a shipped one
  std::optional<Reproduction> evidence;
  double cost_s = 0;
  bool is_optional = false;       // many builds or models lack it, so only its loss counts
  bool informational = false;     // a difference is `changed`, and never a regression
  bool is_unconstrained = false;  // the reply shows nothing of the request's grammar or schema
  std::string rests_on;           // the case that shows whether its means, such as a grammar, works
  ProblemKind problem_kind = ProblemKind::other;
};

// One more try of a case that only a candidate had failed, on a fresh server of either side.
struct Retry {
  int launch = 0;
  std::string check;
  std::string name;
  Variant variant = Variant::unstreamed;
  Judgement judgement;
  std::optional<Reproduction> evidence;
  double cost_s = 0;
  bool has_lead_in = false;  // the cases that had gone before it were run first
};

// A model does not always write a turn as its template writes that turn into the history. These are the ways
// to get from one to the other, the most faithful first; docs/tool-calls.md describes them.
BRACKET_NAMED_ENUM(ScriptStyle, as_in_history, as_last_turn, ended_by_eos, as_steered, past_the_grammar,
                   marked_python, python, tagged_json, marked_json_list);

// What a model would write for one case, as one side's template has it.
struct Script {
  std::string name;
  std::optional<bool> thinking;  // the switch that the request needs, if any
  std::string reasoning;         // what the text holds of it, which may be more than the case does
  std::string opening;           // the end of the prompt, which the text continues
  std::string text;
  std::string problem;  // why there is no text
  ScriptStyle style = ScriptStyle::as_in_history;
};

struct Derivation {
  int launch = 0;
  std::string dialect;   // equal for sides with the same template and markers
  std::string settings;  // the side's own flags and variables that bear on reasoning
  bool reads_own_control = false;
  std::vector<Script> scripts;
  ScriptStyle style = ScriptStyle::as_in_history;  // the first in which the side reads the control call
};

}  // namespace bracket
