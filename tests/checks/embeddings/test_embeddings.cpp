#include <cmath>

#include "checks/embeddings/comparison.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using doctest::Approx;

namespace {

Vectors at_angles(const std::vector<double>& radians, double norm = 1) {
  return mapped(radians, [&](double it) { return Vector{norm * std::cos(it), norm * std::sin(it)}; });
}

}  // namespace

TEST_CASE("a vector's move is measured against how far unrelated texts lie apart") {
  const auto verdict = [](double apart, double moved) {
    const Vectors on_old = at_angles({0, apart});
    return compare_vectors(on_old, at_angles({moved, apart + moved}), spread_of_vectors(on_old)).verdict;
  };
  CHECK(verdict(1.5, 0) == EmbeddingVerdict::identical);
  CHECK(verdict(1.5, 0.03) < EmbeddingVerdict::changed);
  CHECK(verdict(0.03, 0.03) == EmbeddingVerdict::worse);
  CHECK(verdict(1.5, 1) == EmbeddingVerdict::worse);
}

TEST_CASE("vectors of another norm or size do not fit an index, whatever their direction") {
  const Vectors on_old = at_angles({0, 1.5});
  const EmbeddingRow longer = compare_vectors(on_old, at_angles({0, 1.5}, 3), 1);
  CHECK(longer.verdict == EmbeddingVerdict::worse);
  CHECK(longer.norm.value_or(0) == Approx(3));
  const EmbeddingRow cut = compare_vectors(on_old, {{1}, {0}}, 1);
  CHECK(cut.verdict == EmbeddingVerdict::worse);
  CHECK(cut.size == 1);
}

TEST_CASE("a query must find its old neighbour, but may break a near tie the other way") {
  const auto found_pct = [](double on_old, double on_new) {
    EmbeddingRow row{.texts = 1};
    add_neighbours(row, at_angles({0, 1.5}), at_angles({on_old}), at_angles({on_new}));
    return row.neighbours_found_pct;
  };
  CHECK(found_pct(0.2, 0.6) == 100);
  CHECK(found_pct(0.2, 1.2) == 0);
  CHECK(found_pct(0.749, 0.751) == 100);
}

TEST_CASE("a reranker must keep the order of documents that old told clearly apart") {
  const auto kept_pct = [](const Vectors& on_new) {
    EmbeddingRow row;
    add_order(row, {{9}, {1.001}, {1}}, on_new, 3);
    return row.order_kept_pct;
  };
  CHECK(kept_pct({{9}, {1}, {1.001}}) == 100);
  CHECK(kept_pct({{2}, {3}, {1}}) == 50);
}
