#include "checks/embeddings/comparison.hpp"

#include <cmath>
#include <numeric>

#include "stats/statistics.hpp"

namespace bracket {
namespace {

// All are shares of the spread. docs/embeddings.md has the measurements that they rest on.
struct MoveLimits {
  double rounding = 0;
  double harm = 0;
};
constexpr MoveLimits k_vector_limits{0.003, 0.05};
constexpr MoveLimits k_score_limits{0.02, 0.1};
constexpr double k_near_tie = 0.05;

constexpr double k_most_norm_change = 0.05;
constexpr double k_least_spread = 1e-6;

double norm_of(const Vector& vector) {
  return std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
}

EmbeddingVerdict verdict_of_move(double move, const MoveLimits& limits) {
  return move > limits.harm       ? EmbeddingVerdict::worse
         : move > limits.rounding ? EmbeddingVerdict::changed
                                  : EmbeddingVerdict::within_noise;
}

Vector similarities(const Vector& query, const Vectors& documents) {
  return mapped(documents, [&](const Vector& it) { return cosine(query, it); });
}

}  // namespace

double cosine(const Vector& a, const Vector& b) {
  if (a == b) return 1;
  const double norms = norm_of(a) * norm_of(b);
  return a.size() != b.size() || norms == 0
             ? 0
             : std::min(std::inner_product(a.begin(), a.end(), b.begin(), 0.0) / norms, 1.0);
}

double spread_of_vectors(const Vectors& documents) {
  std::vector<double> distances;
  for (std::size_t i = 0; i < documents.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) distances.push_back(1 - cosine(documents[i], documents[j]));
  }
  return median(distances);
}

double spread_of_scores(const Vectors& scores) {
  const auto [least, most] = std::ranges::minmax_element(scores);
  return most->at(0) - least->at(0);
}

EmbeddingRow compare_vectors(const Vectors& on_old, const Vectors& on_new, double spread) {
  EmbeddingRow row{
      .texts = static_cast<int>(on_old.size()), .old_size = on_old[0].size(), .size = on_new[0].size()};
  double norm_change = -1;
  double lowest = 1;
  for (std::size_t i = 0; i < on_old.size(); ++i) {
    if (on_new.at(i).size() != on_old[i].size()) {
      row.size = on_new[i].size();
      row.verdict = EmbeddingVerdict::worse;
      row.detail = fmt::format("its vectors have {} numbers, not {}", *row.size, *row.old_size);
      return row;
    }
    lowest = std::min(lowest, cosine(on_old[i], on_new[i]));
    const double change =
        std::abs(norm_of(on_new[i]) - norm_of(on_old[i])) / std::max(norm_of(on_old[i]), k_least_spread);
    if (change <= norm_change) continue;
    norm_change = change;
    row.old_norm = norm_of(on_old[i]);
    row.norm = norm_of(on_new[i]);
  }
  row.cosine_similarity = lowest;
  row.verdict = on_old == on_new
                    ? EmbeddingVerdict::identical
                    : verdict_of_move((1 - lowest) / std::max(spread, k_least_spread), k_vector_limits);
  row.detail = fmt::format("the two vectors of a text have a cosine similarity of {}{:.{}f}",
                           on_old.size() > 1 ? "as little as " : "", lowest, lowest > 0.999 ? 6 : 3);
  // An index that searches by dot product takes the norm for granted.
  if (row.verdict != EmbeddingVerdict::worse && norm_change > k_most_norm_change) {
    row.verdict = EmbeddingVerdict::worse;
    row.detail = fmt::format("its vectors have a norm of {:.3g}, not {:.3g}", *row.norm, *row.old_norm);
  }
  return row;
}

EmbeddingRow compare_scores(const Vectors& on_old, const Vectors& on_new, double spread) {
  std::size_t furthest = 0;
  const auto move = [&](std::size_t i) { return std::abs(on_new.at(i).at(0) - on_old[i].at(0)); };
  for (std::size_t i = 0; i < on_old.size(); ++i) furthest = move(i) > move(furthest) ? i : furthest;
  return {.texts = static_cast<int>(on_old.size()),
          .score_difference = move(furthest),
          .verdict = on_old == on_new
                         ? EmbeddingVerdict::identical
                         : verdict_of_move(move(furthest) / std::max(spread, k_least_spread), k_score_limits),
          .detail = fmt::format("a score is {:.4g}, not {:.4g}", on_new[furthest][0], on_old[furthest][0])};
}

void add_neighbours(EmbeddingRow& row, const Vectors& old_documents, const Vectors& old_queries,
                    const Vectors& new_queries) {
  if (row.size != row.old_size) return;
  const double tie = k_near_tie * spread_of_vectors(old_documents);
  int lost = 0;
  for (std::size_t i = 0; i < old_queries.size(); ++i) {
    const Vector before = similarities(old_queries[i], old_documents);
    const Vector after = similarities(new_queries.at(i), old_documents);
    const auto found = static_cast<std::size_t>(std::ranges::max_element(after) - after.begin());
    lost += before[found] < std::ranges::max(before) - tie ? 1 : 0;
  }
  row.neighbours_found_pct = 100.0 * (row.texts - lost) / row.texts;
  if (lost == 0) return;
  row.verdict = EmbeddingVerdict::worse;
  row.detail = fmt::format("{} of {} queries miss their nearest text in the existing index, and {}", lost,
                           row.texts, row.detail);
}

void add_order(EmbeddingRow& row, const Vectors& on_old, const Vectors& on_new, std::size_t documents) {
  const double tie = k_score_limits.harm * spread_of_scores(on_old);
  int pairs = 0;
  int swapped = 0;
  for (std::size_t i = 0; i < on_old.size(); ++i) {
    for (std::size_t j = i - i % documents; j < std::min(i - i % documents + documents, on_old.size()); ++j) {
      if (on_old[i].at(0) - on_old[j].at(0) <= tie) continue;
      ++pairs;
      swapped += on_new.at(i).at(0) <= on_new.at(j).at(0) ? 1 : 0;
    }
  }
  if (pairs > 0) row.order_kept_pct = 100.0 * (pairs - swapped) / pairs;
  if (swapped == 0) return;
  row.verdict = EmbeddingVerdict::worse;
  row.detail =
      fmt::format("{} of {} pairs of documents have changed their order, and {}", swapped, pairs, row.detail);
}

}  // namespace bracket
