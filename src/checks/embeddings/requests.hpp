#pragma once

#include "checks/embeddings/records.hpp"
#include "harness/exchange.hpp"

namespace bracket {

struct EmbeddingRequest {
  Strings texts;
  std::string query;  // for a reranker
  bool wants_base64 = false;
};

struct EmbeddingReply {
  std::vector<Vector> vectors;  // one for each text, or none
  std::string error;
  HttpResult http;
  SavedExchange exchange;
};

std::string path_for(EmbedderOutput output);

// Throws RunError for a body that a client could not use.
std::vector<Vector> read_vectors(std::string_view body, EmbedderOutput output,
                                 const EmbeddingRequest& request);

// A failure is part of the reply.
EmbeddingReply embed(const Client& client, EmbedderOutput output, const EmbeddingRequest& request);

}  // namespace bracket
