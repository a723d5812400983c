#pragma once

#include <string>

#include "harness/assessment.hpp"
#include "harness/context.hpp"
#include "llama/client/reply.hpp"
#include "llama/requests/codes.hpp"

namespace bracket {

constexpr const char* k_recall = "recall";

struct RecallSettings {
  bool deep_recall = false;
};

// The values of a try.
struct ReplyLength {
  int tokens = 0;
  bool ran_to_limit = false;
};

inline std::string listed(const Codes& codes) {
  return join({codes.begin(), codes.end()}, " ");
}

Cases recall_cases(const Known& known);
Rulings compare_recall(const Comparison& comparison);

// Each gives what is wrong with the reply, or nothing.

// For an answer to a question in English. Where the model `may_think`, its reasoning will do for an answer.
Problem judge_text(const Reply& reply, bool may_think = false);

// For an answer to `plain_question(number)`.
Problem judge_topic(const Reply& reply, int number);

// `foreign` are the codes of other requests, which must not show.
Problem judge_recall(const Reply& reply, const Codes& codes, const std::vector<Codes>& foreign);

// The same, where a grammar has left the model no choice.
Problem judge_dictation(const Reply& reply, const Codes& codes, const std::vector<Codes>& foreign);

}  // namespace bracket
