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

constexpr const char* k_foreign_code = "the reply holds a code of another request";
// How two of the problems begin.
constexpr const char* k_lost_code = "the code at the";
constexpr const char* k_wordless = "the reply has hardly a word";

// For an answer to a question in English. Where the model `may_think`, its reasoning will do for an answer.
std::string judge_text(const Reply& reply, bool may_think = false);

// For an answer to `plain_question(number)`.
std::string judge_topic(const Reply& reply, int number);

// `foreign` are the codes of other requests, which must not show.
std::string judge_recall(const Reply& reply, const Codes& codes, const std::vector<Codes>& foreign);

// The same, where a grammar has left the model no choice.
std::string judge_dictation(const Reply& reply, const Codes& codes, const std::vector<Codes>& foreign);

}  // namespace bracket
