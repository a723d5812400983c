#include "harness/calls/rulings.hpp"

#include <array>

#include "harness/evidence.hpp"

namespace bracket {
namespace {

const char* plain_words(Outcome outcome) {
  static const std::map<Outcome, const char*> k_words = {
      {Outcome::crashed, "the server died or hung"},
      {Outcome::retyped, "a value has the wrong type"},
      {Outcome::wrong_value, "a value is wrong"},
      {Outcome::no_call, "no tool is called"},
      {Outcome::extra_call, "there is one call too many"},
      {Outcome::bad_json, "the arguments are not valid JSON"},
      {Outcome::breaks_schema, "the arguments do not fit the schema"},
      {Outcome::bad_envelope, "a field of the reply is wrong"},
      {Outcome::leaked_markup, "raw tags show up in the text"},
      {Outcome::http_error, "the server answers with an error"},
      {Outcome::reasoning_used_budget, "the reasoning uses up max_tokens"},
      {Outcome::out_of_tokens, "the reply is cut off at max_tokens"},
      {Outcome::vetoed, "the server's grammar forbids a correct call"}};
  return k_words.contains(outcome) ? k_words.at(outcome) : "the reply is wrong";
}

// "A value is wrong" alone would not tell the reader what broke.
std::string what_broke(const Try& failed) {
  const Problem& it = failed.problem;
  if (it.outcome != Outcome::wrong_value && it.outcome != Outcome::bad_envelope) return failure_kind(failed);
  return fmt::format("{}; in {}, expected {}, received {}", failure_kind(failed), it.place,
                     shorten(it.expected, 40), shorten(it.received, 40));
}

}  // namespace

std::string failure_kind(const Try& failed) {
  const char* how = failed.variant == Variant::streamed           ? ", when streamed"
                    : failed.variant == Variant::streamed_by_byte ? ", when streamed byte by byte"
                                                                  : "";
  return std::string(plain_words(failed.problem.outcome)) + how;
}

Ruling with_failure(const Comparison& comparison, const CasePair& pair, Ruling ruling) {
  const Try* on_new = first_failed(pair.after);
  const Try* failed = on_new != nullptr ? on_new : first_failed(pair.before);
  if (failed == nullptr) return ruling;
  ruling.informational = failed->informational || (failed->is_optional && !comparison.compares());
  if (ruling.informational) {
    ruling.detail += " (informational)";
    if (has(std::array{Change::regressed, Change::fixed, Change::inconclusive}, ruling.change))
      ruling.change = Change::changed;
  }
  const Problem& problem = failed->problem;
  ruling.failure = failure_of(comparison.run, *failed, problem);
  ruling.cause = plain_words(problem.outcome);
  ruling.particulars =
      fmt::format(". In {}, expected {}, received {}", problem.place, problem.expected, problem.received);
  const std::string what = fmt::format("{} case {}", failed->check, failed->name);
  ruling.headline =
      ruling.change == Change::inconclusive
          ? fmt::format("{} may have got worse ({})", what, ruling.detail)
          : fmt::format("{} {}: {}", what, ruling.change == Change::fail ? "fails" : "newly fails",
                        what_broke(*failed));
  return ruling;
}

Rulings as_tool_calls(Rulings rulings) {
  for (Ruling& it : rulings) {
    it.harm = Harm::tool_call;
    it.is_tool_call = true;
  }
  return rulings;
}

}  // namespace bracket
