#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/plan.hpp"
#include "util/names.hpp"

// The records of the checks that run once a side.

namespace bracket {

enum class Outcome {
  pass,
  retyped,
  wrong_value,
  no_call,
  extra_call,
  bad_json,
  breaks_schema,
  bad_envelope,
  leaked_markup,
  http_error,
  reasoning_used_budget,
  out_of_tokens,
  vetoed,
  crashed,
  not_testable,
  differs  // in a check other than the two for tool calls
};
constexpr auto names(Outcome /*tag*/) {
  return name_list("pass", "retyped", "wrong_value", "no_call", "extra_call", "bad_json", "breaks_schema",
                   "bad_envelope", "leaked_markup", "http_error", "reasoning_used_budget", "out_of_tokens",
                   "vetoed", "crashed", "not_testable", "differs");
}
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

enum class Variant { unstreamed, streamed, streamed_by_byte };
constexpr auto names(Variant /*tag*/) {
  return name_list("unstreamed", "streamed", "streamed_by_byte");
}

// What it takes to repeat a failure.
struct Reproduction {
  std::string request;  // files, relative to the run folder
  std::string reply;
  std::string url;
  bool needs_key = false;
  std::string server;  // its command; empty for a URL side
};

// One try of one tool-call case.
struct Trial {
  int launch = 0;
  Check check = Check::tools;
  std::string name;
  Variant variant = Variant::unstreamed;
  bool informational = false;
  Judgement judgement;
  std::optional<Reproduction> evidence;
  double cost_s = 0;
};

enum class CaseOutcome { works, fails, not_testable };
constexpr auto names(CaseOutcome /*tag*/) {
  return name_list("works", "fails", "not_testable");
}

// All that a client can see of a reply, less the values that differ every time.
struct Shape {
  int status = 0;
  std::string error_type;
  std::string error_text;
  std::vector<std::string> events;            // their kinds in order, with repeats folded
  std::map<std::string, std::string> fields;  // the types by path, like "null|string"
  std::map<std::string, std::string> values;  // those that clients branch on, such as finish_reason
  int prompt_tokens = 0;
  std::string text;  // what the model wrote, on which some of the above depends
};

// One try of a case of the api or the recall check.
struct Observation {
  int launch = 0;
  Check check = Check::api;
  std::string name;
  Variant variant = Variant::unstreamed;
  CaseOutcome outcome = CaseOutcome::works;
  std::string problem;
  std::optional<Shape> shape;
  int tokens = 0;  // of the reply
  bool ran_to_limit = false;
  bool is_users = false;  // the request is not a shipped one
  std::optional<Reproduction> evidence;
  double cost_s = 0;
};

// One turn of the cache check's conversation.
struct CacheTurn {
  int launch = 0;
  bool follows_another = false;  // an unrelated request came between it and the turn before
  int known_tokens = 0;          // of the turn before, which begin this prompt too
  int reread_tokens = 0;
  double first_token_ms = 0;
  std::string problem;
  double cost_s = 0;
};

// How a server's memory grew over distinct prompts.
struct Growth {
  int launch = 0;
  int prompts = 0;
  std::optional<double> ram_mib;
  std::optional<double> vram_mib;
  double cost_s = 0;
};

// What a model would write for one case, as one side's template has it.
struct Script {
  std::string name;
  std::optional<bool> thinking;  // the switch that the request needs, if any
  std::string reasoning;         // what the text holds of it, which may be more than the case does
  std::string opening;           // the end of the prompt, which the text continues
  std::string text;
  std::string problem;  // why there is no text
};

struct Derivation {
  int launch = 0;
  std::string dialect;   // equal for sides with the same template and markers
  std::string settings;  // the side's own flags and variables that bear on reasoning
  bool reads_own_control = false;
  std::vector<Script> scripts;
};

}  // namespace bracket
