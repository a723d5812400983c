#pragma once

#include "checks/quality/passages.hpp"

// How two sides' predictions differ, and what that amounts to.
namespace bracket {

// One position on two sides.
struct TokenDifference {
  int place = 0;
  const Prediction* on_old = nullptr;
  const Prediction* on_new = nullptr;
  double divergence = 0;

  // In nats. Above 0, new found the text less likely.
  double loss() const { return k_logprob_step * (on_old->logprob - on_new->logprob); }
};

struct PassageDifference {
  const Passage* passage = nullptr;
  std::vector<TokenDifference> tokens;

  int number() const { return passage->number; }
  double mean_loss() const;
};

// KL(old || new) over old's listed tokens, with all others as one. That is a lower bound.
double divergence(const Prediction& on_old, const Prediction& on_new, int text_token);

// Of the passages that both have scored.
std::vector<PassageDifference> differences(const ScoringPlan& scoring,
                                           const std::vector<const PassageScores*>& on_old,
                                           const std::vector<const PassageScores*>& on_new);

// Some passages taken together. Losses are means over tokens.
struct QualityFigures {
  int tokens = 0;
  double old_loss = 0;     // the logarithm of old's perplexity
  double loss = 0;         // and how much higher new's is
  double half_width = 0;   // of its 95% interval
  double alarm_width = 0;  // of the wider one that blame needs
  double divergence = 0;
  double agreement = 0;
  bool is_identical = true;
};
QualityFigures figures_of(const std::vector<PassageDifference>& passages);

BRACKET_NAMED_ENUM(QualityVerdict, identical, within_noise, changed, inconclusive, worse);

struct WorkloadFigures {
  std::string workload;
  QualityFigures figures;
  QualityVerdict verdict = QualityVerdict::inconclusive;
  bool wants_more = false;  // tokens, before the verdict is safe
};

// One candidate against the baseline.
struct QualityComparison {
  std::vector<PassageDifference> passages;
  std::optional<QualityFigures> control;
  std::vector<WorkloadFigures> workloads;  // "all" first; none without passages

  // The one that decides. It is "all", unless a single text is worse, in doubt, or alone in a clear rise.
  const WorkloadFigures& gravest() const;
  bool has_long() const { return workloads.back().workload == k_long_workload; }
  bool wants_more() const;
  // The divergence that rounding may explain.
  double noise_limit() const;
};

QualityComparison compare_quality(const ScoringPlan& scoring, const std::vector<const PassageScores*>& on_old,
                                  const std::vector<const PassageScores*>& on_new, double most_rise_pct);
QualityComparison compare_quality(const ScoringPlan& scoring, const Run& run, const std::string& model,
                                  const std::string& side);

// The few passages that show a loss best, for its retries.
std::vector<PassageDifference> worst_passages(const QualityComparison& comparison);

}  // namespace bracket
