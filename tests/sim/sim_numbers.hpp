#pragma once

#include <string>
#include <vector>

#include "util/json.hpp"

// A stand-in for what a model computes, with known errors.

int token_id(std::string_view piece);

struct ScoringSettings {
  // grammar: as llama.cpp since b7329. bias: as before it. fork: as ik_llama.cpp. drafts: only a reply's
  // first token has probabilities. stuck-bias: an old fork, whose probabilities include logit_bias.
  std::string style;
  double loss = 0;      // nats that each token of the text loses
  int loss_from = 0;    // at this depth
  double scatter = 0;   // each loses or gains up to so much more
  double rounding = 0;  // likewise, when its prefix has been read in several requests
};

// The entries of completion_probabilities. Null for a grammar that it cannot parse.
bracket::Json score_forced(const bracket::Json& request, const ScoringSettings& settings);

// `pooling` is mean, last, or rounded: the mean, with a small error.
std::vector<double> embed_words(const std::vector<std::string_view>& words, const std::string& pooling);
std::string as_base64(const std::vector<double>& vector);
