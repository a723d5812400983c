#include <climits>

#include "checks/embeddings/cases.hpp"
#include "checks/embeddings/embeddings.hpp"
#include "data/store/shared_fields.hpp"
#include "data/store/stored_as.hpp"

namespace bracket {

BRACKET_FIELDS(EmbedderInfo, launch, output, text_s, takes_long_texts, context)
BRACKET_FIELDS(Embedded, launch, name, vectors, error, evidence, cost_s)
BRACKET_FIELDS(EmbeddingWorkload, reranks, texts, bytes)

namespace {

double embedding_cases_cost_s(const Run& run, const std::string& model, const Pace& /*pace*/) {
  const auto* info = first_record<EmbedderInfo>(run, run.plan().baseline().label, model);
  if (info == nullptr) return 0;
  std::size_t bytes = 0;
  for (const EmbeddingCase& test : embedding_cases(info->output, info->context)) {
    for (const EmbeddingRequest& request : test.requests) bytes += join(request.texts, "").size();
  }
  return info->text_s * static_cast<double>(bytes) / k_short_texts.bytes;
}

// The documents show how far apart two texts are, which every comparison goes by.
std::vector<CaseName> embedding_case_names(const CheckPlan& /*plan*/, const Inputs& /*inputs*/) {
  return mapped(embedding_cases(EmbedderOutput::vector, INT_MAX), [](const EmbeddingCase& it) {
    return CaseName{it.name, {k_documents_case}};
  });
}

void run_embeddings(CheckContext& context) {
  time_embeddings(context);
  if (context.all_up()) run_embedding_cases(context);
}

}  // namespace

// Whether an index, or a ranking, that old has made still holds with new, and how fast each is.
Check embeddings_check() {
  return {.name = k_embeddings,
          .runs = ByDefault::never,
          .model_kind = ModelKind::vectors,
          .case_names = embedding_case_names,
          .stored = {.records = {record_named<EmbedderInfo>("embedder"), record_named<Embedded>("embedded")},
                     .workload = workload_of<EmbeddingWorkload, embedding_workload>(),
                     .unmasked_keys = {"output"}},
          .preflight = try_embedder,
          .cost_s = embedding_cases_cost_s,
          .run = run_embeddings,
          .timed = timed_embeddings(),
          .assess = assess_embeddings,
          .present = present_embeddings};
}

}  // namespace bracket
