#include "checks/embeddings/requests.hpp"

#include "llama/requests/shipped.hpp"

namespace bracket {
namespace {

Strings lines_of(const char* name) {
  return split(trim(shipped_texts().at(name)), '\n');
}

Strings first_of(const Strings& lines, std::ptrdiff_t count) {
  return {lines.begin(), lines.begin() + count};
}

std::vector<EmbeddingRequest> each_alone(const Strings& texts, const std::string& query) {
  return mapped(texts, [&](const std::string& it) { return EmbeddingRequest{{it}, query}; });
}

}  // namespace

std::size_t document_count() {
  return lines_of("documents").size();
}

std::vector<EmbeddingCase> embedding_cases(EmbedderOutput output, int context) {
  constexpr int k_reranked_queries = 4;
  const Strings documents = lines_of("documents");
  const Strings queries = lines_of("queries");
  const std::string& query = queries[0];
  const std::string all = join(documents, " ");
  Strings many = queries;
  for (const auto& it : documents) append(many, {it, it.substr(it.find(' ', it.size() / 2) + 1)});
  std::vector<EmbeddingCase> cases = {
      {k_documents_case, mapped(first_of(queries, output == EmbedderOutput::score ? k_reranked_queries : 1),
                                [&](const std::string& it) {
                                  return EmbeddingRequest{documents, it};
                                })},
      {"alone", each_alone(first_of(documents, 3), query), false, true},
      {"large-batch", {{many, query}}},
      {"short", each_alone({"bread", "Yes.", "7"}, query)},
      // It fits the 512 tokens of most encoders, and of the default -ub.
      {"long", each_alone({join(first_of(documents, 18), " ")}, query)},
      {"other-scripts", each_alone(lines_of("scripts"), query)},
      {"empty", each_alone({""}, query), true}};
  // Faults of position and of sliding windows show only beyond that, where the server must have a larger -ub.
  if (context >= 2048)
    cases.push_back(
        {"very-long", each_alone({join({all, join(queries, "? "), all, all}, "\n")}, query), true});
  if (output != EmbedderOutput::score) cases.push_back({k_queries_case, {{queries}}});
  if (output == EmbedderOutput::vector)
    cases.push_back({"base64", {{first_of(documents, 3), "", true}}, false, true});
  return cases;
}

}  // namespace bracket
