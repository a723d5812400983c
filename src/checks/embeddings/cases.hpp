#pragma once

#include "checks/embeddings/requests.hpp"

// The fixed texts, and how they are sent.
namespace bracket {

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
