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

constexpr const char* k_documents_case = "batch";
constexpr const char* k_queries_case = "neighbours";

struct EmbeddingCase {
  std::string name;
  std::vector<EmbeddingRequest> requests;
  bool may_be_refused = false;  // by a sound server, as the OpenAI API's own does
  bool repeats_batch = false;   // its texts are the first of k_documents_case
};

// k_documents_case comes first.
std::vector<EmbeddingCase> embedding_cases(EmbedderOutput output, int context);

// A reranker's k_documents_case has so many scores for each query.
std::size_t document_count();

}  // namespace bracket
