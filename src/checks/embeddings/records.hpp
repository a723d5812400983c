#pragma once

#include "data/tries.hpp"

// What the embeddings check stores. docs/embeddings.md has the method.
namespace bracket {

constexpr const char* k_embeddings = "embeddings";

// What a server makes of a text. With `--pooling none` it gives a vector for each token, and we take their
// mean.
BRACKET_NAMED_ENUM(EmbedderOutput, vector, token_vectors, score);

// What preflight learned of a side.
struct EmbedderInfo {
  int launch = 0;
  EmbedderOutput output = EmbedderOutput::vector;
  double text_s = 0;  // for one short timed text
  bool takes_long_texts = false;
  int context = 0;  // the lesser of a slot's and the model's own; 0 when it is not known
};

// A reranker's score is a vector of one number.
using Vector = std::vector<double>;

// What one side made of the texts of one case.
struct Embedded {
  std::vector<Vector> vectors;  // none after an error
};

// A timed request holds so many texts of so many bytes.
struct EmbeddingWorkload {
  bool reranks = false;
  int texts = 0;
  int bytes = 0;
};

inline constexpr EmbeddingWorkload k_short_texts{false, 32, 128};
inline constexpr EmbeddingWorkload k_long_texts{false, 4, 1024};

}  // namespace bracket
