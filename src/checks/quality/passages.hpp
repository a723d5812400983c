#pragma once

#include "checks/quality/records.hpp"
#include "data/run.hpp"

// Which tokens are scored, and in which order. It follows from the texts and the seed alone.
namespace bracket {

constexpr int k_passage_tokens = 32;
constexpr int k_short_prefix = 128;
constexpr int k_first_passages = 12;

struct ScoringPlan {
  TokenText text;
  std::vector<Passage> passages;  // any first few are a fair sample
  bool repeats = false;
};

ScoringPlan plan_scoring(const QualityTexts& texts, const QualitySettings& settings, std::uint64_t seed);

// Nothing until the baseline has settled the texts.
std::optional<ScoringPlan> find_scoring_plan(const Run& run, const std::string& model);

}  // namespace bracket
