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

// Those of a side's observations that are of this case.
inline std::vector<const Observation*> tries_of(const std::vector<const Observation*>& seen,
                                                std::string_view name) {
  return filtered(seen, [&](const Observation* it) { return it->check == k_recall && it->name == name; });
}

inline std::string listed(const Codes& codes) {
  return join({codes.begin(), codes.end()}, " ");
}

// What one side may spend on a model that cannot be kept from thinking.
double recall_allowance_s(const Plan& plan, const std::string& model);

void run_recall(CheckContext& context);
void assess_recall(const Assessment& assessment);

// Each gives what is wrong with the reply, or nothing.

// For an answer to a question in English. Where the model `may_think`, its reasoning will do for an answer.
ReplyProblem judge_text(const Reply& reply, bool may_think = false);

// For an answer to `plain_question(number)`.
ReplyProblem judge_topic(const Reply& reply, int number);

// `foreign` are the codes of other requests, which must not show.
ReplyProblem judge_recall(const Reply& reply, const Codes& codes, const std::vector<Codes>& foreign);

// The same, where a grammar has left the model no choice.
ReplyProblem judge_dictation(const Reply& reply, const Codes& codes, const std::vector<Codes>& foreign);

}  // namespace bracket
