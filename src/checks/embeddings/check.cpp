
#include "checks/embeddings/embeddings.hpp"
#include "data/store/shared_fields.hpp"
#include "data/store/stored_as.hpp"

namespace bracket {

BRACKET_FIELDS(EmbedderInfo, launch, output, text_s, takes_long_texts, context)
BRACKET_FIELDS(Embedded, vectors)
BRACKET_FIELDS(EmbeddingWorkload, reranks, texts, bytes)

// Whether an index, or a ranking, that old has made still holds with new, and how fast each is.
Check embeddings_check() {
  return {.name = k_embeddings,
          .runs = ByDefault::never,
          .subject = "embeddings",
          .model_kind = ModelKind::vectors,
          .stored = {.values = values_of<Embedded>(),
                     .records = {record_named<EmbedderInfo>("embedder")},
                     .workload = workload_of<EmbeddingWorkload, embedding_workload>(),
                     .unmasked_keys = {"output"}},
          .preflight = try_embedder,
          .cases = embedder_cases,
          .compare = compare_embeddings,
          .timed = timed_embeddings(),
          .assess = assess_embeddings,
          .present = present_embeddings};
}

}  // namespace bracket
