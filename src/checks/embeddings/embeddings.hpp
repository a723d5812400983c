#pragma once

#include "checks/embeddings/records.hpp"
#include "harness/assessment.hpp"
#include "harness/context.hpp"

namespace bracket {

// Finds out whether the side embeds or reranks, and how fast.
void try_embedder(CheckContext& context);
Cases embedder_cases(const Known& known);
Rulings compare_embeddings(const Comparison& comparison);
void assess_embeddings(const Assessment& assessment);
Section present_embeddings(const Report& report);

Workload embedding_workload(const EmbeddingWorkload& sizes);
// Texts that no cache has seen.
Strings timed_texts(const EmbeddingWorkload& sizes, std::uint64_t seed, const std::string& id);
void time_embeddings(CheckContext& context);
Timed timed_embeddings();

}  // namespace bracket
