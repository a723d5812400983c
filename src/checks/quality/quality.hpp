#pragma once

#include "checks/quality/difference.hpp"
#include "harness/assessment.hpp"
#include "harness/context.hpp"

namespace bracket {

constexpr const char* k_perplexity_case = "perplexity";
constexpr int k_control_passages = 4;

// The shallowest place where the sides' predictions lie far apart, and they expect another token.
struct FirstDivergence {
  std::string workload;
  int depth = 0;     // tokens before it
  std::string text;  // the last of those
  std::string old_token;
  double old_probability = 0;
  std::string new_token;
  double new_probability = 0;
  double kl_divergence = 0;
};

// One workload on one candidate, in the shape of `-o json`.
struct QualityRow {
  std::string model;
  std::string side;
  std::string workload;
  int tokens = 0;
  double kl_divergence = 0;
  double top1_agreement_pct = 0;
  double perplexity_change_pct = 0;
  std::optional<std::vector<double>> interval_pct;
  std::optional<QualityVerdict> verdict;  // none for the control
  int prefix_tokens = 0;                  // the longest
  double old_perplexity = 0;
  double new_perplexity = 0;
  std::optional<double> control_kl_divergence;
  std::optional<FirstDivergence> first_divergence;
};

// What stands over and under a candidate's rows.
struct QualitySummary {
  std::string model;
  std::string side;
  QualityVerdict verdict = QualityVerdict::inconclusive;
  std::optional<QualityRow> control;
};

// A passage that is scored far into the context.
struct FarFigures {
  std::string name;
  int depth = 0;
  QualityFigures figures;
};

bool is_far_case(const std::string& name);
Cases far_cases(const Known& known);
std::vector<FarFigures> far_figures(const Comparison& comparison);
// `near` is of the other passages.
Rulings rule_far(const Comparison& comparison, const CasePair& pair, const QualityComparison& near);

Cases quality_cases(const Known& known);
Rulings rule_quality(const Comparison& comparison);
bool wants_more_quality(const Run& run, const std::string& model, const std::string& side);
void assess_quality(const Assessment& assessment);
Section present_quality(const Report& report);

// In words, like "within rounding".
Phrase quality_phrase(QualityVerdict verdict);
// "+3.9%", and beyond ten times "x26".
std::string rise_text(double percent);
// "+3.0% to +5.9%", or "too little to tell".
std::string rise_range(const std::vector<double>& interval_pct);

}  // namespace bracket
