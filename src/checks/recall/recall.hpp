#pragma once

#include <string>

#include "check/assessment.hpp"
#include "check/context.hpp"
#include "client/reply.hpp"
#include "workload/codes.hpp"

namespace bracket {

constexpr const char* k_recall = "recall";

struct RecallSettings {
  bool deep_recall = false;
};

// A case is tried once, or this often when a candidate has failed where the baseline did not.
constexpr std::size_t k_recall_tries = 4;

std::vector<const Observation*> recall_tries(const Run& run, std::string_view side, std::string_view model,
                                             std::string_view name);
bool sides_disagree(const Run& run, std::string_view model, std::string_view name);

void run_recall(CheckContext& context);
void assess_recall(const Assessment& assessment);

// Each gives what is wrong with the reply, or nothing.

constexpr const char* k_foreign_code = "the reply holds a code of another request";

// For an answer to a question in English.
std::string judge_text(const Reply& reply);

// `foreign` are the codes of other requests, which must not show.
std::string judge_recall(const Reply& reply, const Codes& codes, const std::vector<Codes>& foreign);

}  // namespace bracket
