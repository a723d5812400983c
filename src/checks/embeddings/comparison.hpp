#pragma once

#include "checks/embeddings/records.hpp"
#include "data/page.hpp"

// How far new's vectors or scores lie from old's.
namespace bracket {

using Vectors = std::vector<Vector>;

BRACKET_NAMED_ENUM(EmbeddingVerdict, identical, within_noise, changed, worse);

// One case on one candidate, in the shape of `-o json`.
struct EmbeddingRow {
  std::string model;
  std::string side;
  std::string workload;
  int texts = 0;
  std::optional<int> old_size;
  std::optional<int> size;
  std::optional<double> old_norm;  // of the text whose norm has changed most
  std::optional<double> norm;
  std::optional<double> cosine_similarity;  // the lowest
  std::optional<double> neighbours_found_pct;
  std::optional<double> score_difference;  // the largest
  std::optional<double> order_kept_pct;
  EmbeddingVerdict verdict = EmbeddingVerdict::identical;
  std::string detail;
};

Phrase embedding_phrase(EmbeddingVerdict verdict);

double cosine(const Vector& a, const Vector& b);

// How far apart unrelated texts lie: as 1 less their cosine, or for scores as their range. Some models put
// all texts close together, so a move is measured against this.
double spread_of_vectors(const Vectors& documents);
double spread_of_scores(const Vectors& scores);

// These take as many of old's as of new's.
EmbeddingRow compare_vectors(const Vectors& on_old, const Vectors& on_new, double spread);
EmbeddingRow compare_scores(const Vectors& on_old, const Vectors& on_new, double spread);

// Adds whether each of new's queries finds in old's index what old's query finds.
void add_neighbours(EmbeddingRow& row, const Vectors& old_documents, const Vectors& old_queries,
                    const Vectors& new_queries);
// Adds whether documents that old tells clearly apart keep their order. `documents` scores belong to each
// query.
void add_order(EmbeddingRow& row, const Vectors& on_old, const Vectors& on_new, std::size_t documents);

}  // namespace bracket
