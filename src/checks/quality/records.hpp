#pragma once

#include <cmath>

#include "data/tries.hpp"

// What the quality check stores. docs/quality.md has the method.
namespace bracket {

constexpr const char* k_quality = "quality";
constexpr const char* k_long_workload = "long";

struct QualitySettings {
  std::optional<int> tokens;  // to score on each side; otherwise until it is decided
  double most_rise_pct = 5;
};

// One text, as the baseline cuts it into tokens.
struct TokenText {
  std::string name;
  std::vector<int> tokens;
  Strings pieces;  // of each token; empty for one that cannot be forced
};

// What every side scores. The baseline's first arm settles it.
struct QualityTexts {
  static constexpr bool k_is_about_cases = true;

  int launch = 0;
  std::vector<TokenText> texts;
  int long_prefix = 0;   // 0 when the context or the text has no room for one
  int long_stretch = 0;  // so many tokens may be scored after it
  bool repeats = false;  // most of the text has been there before
};

// A long prompt of the baseline's, with the text to score behind it. It is empty where there is no room.
struct DeepText {
  static constexpr bool k_is_about_cases = true;

  int launch = 0;
  std::vector<int> tokens;
  std::vector<int> places;
  std::vector<int> copy_places;  // of a passage that the prompt has near its start
};

// Places are in the texts taken as one.
struct Passage {
  std::string workload;
  int prefix_start = 0;
  std::vector<int> places;  // those to score, in order
  int number = 0;           // its turn

  bool is_long() const { return workload == k_long_workload; }
};

// Log probabilities are stored in these units of a nat.
constexpr double k_logprob_step = 1e-4;

inline double probability_of(int logprob) {
  return std::exp(k_logprob_step * logprob);
}

// What a model expected at one position of the text.
struct Prediction {
  int logprob = 0;              // of the token that follows in the text
  std::vector<int> top_tokens;  // the likeliest first
  std::vector<int> top_logprobs;
  std::string top_piece;
};

// The values of a try: one passage as one side scored it. A try that has a problem is the side's last. It has
// failed if the server broke, and is not testable if the server lacks something.
struct PassageScores {
  Passage passage;
  bool is_control = false;              // the baseline once more, with its prefix in other batches
  std::vector<Prediction> predictions;  // none for a long one on a side that keeps no prompt cache
};

std::vector<const PassageScores*> scores_in(const Tries& tries);
// The try that says why the side scores no more, or null.
const Try* scoring_problem(const Tries& tries);

// A side has the baseline's vocabulary, but would itself cut the text in another way.
struct OtherTokens {
  static constexpr bool k_is_about_cases = true;

  int launch = 0;
  std::string place;
};

}  // namespace bracket
