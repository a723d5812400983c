#include "checks/quality/passages.hpp"

#include <deque>

#include "base/random.hpp"

namespace bracket {
namespace {

using Passages = std::deque<Passage>;

// Those from `start` on, each after a prefix that begins where `prefix_start` says.
Passages cut_passages(const TokenText& text, const std::string& workload, int start, int end, int length,
                      const std::function<int(int)>& prefix_start) {
  Passages passages;
  for (; start + length <= end; start += length) {
    Passage passage{workload, prefix_start(start)};
    for (int place = start; place < start + length; ++place) {
      if (!text.pieces.at(static_cast<std::size_t>(place)).empty()) passage.places.push_back(place);
    }
    if (4 * std::ssize(passage.places) >= length) passages.push_back(std::move(passage));
  }
  return passages;
}

// The standard shuffle differs between libraries, and a seed must give the same order everywhere.
void shuffle_passages(Passages& passages, Random random) {
  for (std::size_t left = passages.size(); left > 1; --left)
    std::swap(passages[left - 1], passages[random.below(left)]);
}

// The texts take turns, and every fourth passage is a long one while those last.
std::vector<Passage> in_turns(std::vector<Passages> by_text, Passages long_ones) {
  std::vector<Passage> all;
  const auto take = [&](Passages& from) {
    if (from.empty()) return;
    all.push_back(std::move(from.front()));
    from.pop_front();
  };
  for (std::size_t turn = 0; !std::ranges::all_of(by_text, &Passages::empty); ++turn) {
    take(by_text[by_text.size() - 1 - turn % by_text.size()]);
    if (all.size() % 4 == 3) take(long_ones);
  }
  all.insert(all.end(), long_ones.begin(), long_ones.end());
  return all;
}

void keep_tokens(std::vector<Passage>& passages, std::size_t tokens) {
  for (auto& passage : passages) {
    passage.places.resize(std::min(passage.places.size(), tokens));
    tokens -= passage.places.size();
  }
  std::erase_if(passages, [](const Passage& it) { return it.places.empty(); });
}

}  // namespace

ScoringPlan plan_scoring(const QualityTexts& texts, const QualitySettings& settings, std::uint64_t seed) {
  // Few tokens still come from every text.
  const int length = settings.tokens ? std::clamp(*settings.tokens / k_first_passages, 4, k_passage_tokens)
                                     : k_passage_tokens;
  ScoringPlan scoring{.repeats = texts.repeats};
  std::vector<Passages> by_text;
  int end = 0;
  for (const TokenText& text : texts.texts) {
    append(scoring.text.tokens, text.tokens);
    append(scoring.text.pieces, text.pieces);
    const int start = std::exchange(end, static_cast<int>(scoring.text.tokens.size()));
    const int prefix = std::min(k_short_prefix, (end - start) / 4);
    by_text.push_back(cut_passages(scoring.text, text.name, start + prefix, end, length,
                                   [&](int place) { return place - prefix; }));
    shuffle_passages(by_text.back(), Random(seed, text.name));
  }
  // Long passages follow one another, so that one reading of the prefix serves them all.
  const int long_start = end - texts.long_stretch;
  scoring.passages = in_turns(std::move(by_text),
                              cut_passages(scoring.text, k_long_workload, long_start, end, length,
                                           [&](int /*place*/) { return long_start - texts.long_prefix; }));
  if (settings.tokens) keep_tokens(scoring.passages, static_cast<std::size_t>(*settings.tokens));
  for (std::size_t i = 0; i < scoring.passages.size(); ++i) scoring.passages[i].number = static_cast<int>(i);
  return scoring;
}

std::optional<ScoringPlan> find_scoring_plan(const Run& run, const std::string& model) {
  const Plan& plan = run.plan();
  const auto* texts = first_record<QualityTexts>(run, plan.baseline().label, model);
  if (texts == nullptr) return std::nullopt;
  return plan_scoring(*texts, plan.checks(model).settings.get<QualitySettings>(), plan.seed);
}

}  // namespace bracket
