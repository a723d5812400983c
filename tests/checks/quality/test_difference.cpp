#include <numbers>
#include <set>

#include "base/random.hpp"
#include "checks/quality/difference.hpp"
#include "support/fixtures.hpp"

using namespace bracket;

namespace {

int in_steps(double probability) {
  return static_cast<int>(std::lround(std::log(probability) / k_logprob_step));
}

// The text's token is 0.
Prediction predicting(double of_text, const std::vector<std::pair<int, double>>& top) {
  return {in_steps(of_text), mapped(top, [](const auto& it) { return it.first; }),
          mapped(top, [](const auto& it) { return in_steps(it.second); })};
}

double normal_draw(Random& random) {
  return std::sqrt(-2 * std::log(1 - random.uniform())) * std::cos(2 * std::numbers::pi * random.uniform());
}

QualityTexts four_texts() {
  QualityTexts texts{.long_prefix = 2000, .long_stretch = 512};
  for (const char* name : {"a", "b", "c", "d"})
    texts.texts.push_back({name, std::vector<int>(1000), Strings(1000, "x")});
  return texts;
}

// The first look, where each token's loss is `loss` with noise, a part of which its whole passage shares.
WorkloadFigures first_look(double loss, double noise, Random& random) {
  static const ScoringPlan k_scoring = plan_scoring(four_texts(), {}, 1);
  std::deque<PassageScores> scores;
  std::array<std::vector<const PassageScores*>, 2> sides;
  for (const Passage& passage : std::span(k_scoring.passages).first(k_first_passages)) {
    const double shared = 0.1 * noise * normal_draw(random);
    for (const bool is_new : {false, true}) {
      PassageScores& own = scores.emplace_back(PassageScores{passage});
      for (std::size_t i = 0; i < passage.places.size(); ++i)
        own.predictions.push_back(predicting(
            0.01 * std::exp(is_new ? -loss - shared - noise * normal_draw(random) : 0), {{1, 0.3}}));
      sides.at(is_new ? 1 : 0).push_back(&own);
    }
  }
  const QualityComparison comparison = compare_quality(k_scoring, sides[0], sides[1], 5);
  return {"", comparison.workloads[0].figures, comparison.gravest().verdict, comparison.wants_more()};
}

}  // namespace

TEST_CASE("the KL divergence is exact for listed tokens, and takes the rest as one") {
  const Prediction before = predicting(0.5, {{0, 0.5}, {1, 0.3}});
  CHECK(divergence(before, before, 0) == 0);
  CHECK(divergence(before, predicting(0.2, {{1, 0.7}, {0, 0.2}}), 0) ==
        doctest::Approx(0.5 * std::log(0.5 / 0.2) + 0.3 * std::log(0.3 / 0.7) + 0.2 * std::log(0.2 / 0.1))
            .epsilon(0.002));
}

TEST_CASE("sides that list no token in common are far apart") {
  CHECK(divergence(predicting(0.001, {{1, 0.9}, {2, 0.01}}), predicting(0.001, {{3, 0.1}, {4, 0.01}}), 0) >
        3);
}

TEST_CASE("the interval holds the true change, and noise alone is never worse") {
  constexpr int k_runs = 400;
  Random random(1);
  int covered = 0;
  int undecided = 0;
  int caught = 0;
  for (int run = 0; run < k_runs; ++run) {
    // As much as the rounding of a mixture of experts.
    const WorkloadFigures harmless = first_look(0, 0.23, random);
    REQUIRE(harmless.verdict != QualityVerdict::worse);
    covered += std::abs(harmless.figures.loss) <= harmless.figures.half_width ? 1 : 0;
    undecided += first_look(0, 0.08, random).wants_more ? 1 : 0;
    caught += first_look(0.22, 0.7, random).verdict >= QualityVerdict::inconclusive ? 1 : 0;
  }
  CHECK(covered > 0.92 * k_runs);
  CHECK(covered < 0.99 * k_runs);
  CHECK(undecided == 0);
  CHECK(caught == k_runs);
}

TEST_CASE("no token is scored twice after one prefix, and none that cannot be forced") {
  QualityTexts texts = four_texts();
  for (std::size_t place = 0; place < 1000; place += 3) texts.texts[1].pieces[place] = "";
  const ScoringPlan scoring = plan_scoring(texts, {}, 7);
  std::set<std::pair<bool, int>> seen;
  for (const Passage& passage : scoring.passages) {
    for (const int place : passage.places) {
      REQUIRE(seen.emplace(passage.is_long(), place).second);
      REQUIRE(!scoring.text.pieces.at(static_cast<std::size_t>(place)).empty());
      REQUIRE(place - passage.prefix_start < texts.long_prefix + texts.long_stretch);
    }
  }
  CHECK(scoring.passages[0].places != plan_scoring(texts, {}, 8).passages[0].places);
}
