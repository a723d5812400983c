#pragma once

#include "check/assessment.hpp"
#include "check/context.hpp"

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

}  // namespace bracket
