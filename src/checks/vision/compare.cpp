#include <numeric>

#include "checks/vision/vision.hpp"

namespace bracket {
namespace {

double sum_of(const std::vector<double>& gains) {
  return std::accumulate(gains.begin(), gains.end(), 0.0);
}

double dot(const std::vector<double>& one, const std::vector<double>& other) {
  return std::inner_product(one.begin(), one.end(), other.begin(), 0.0);
}

double size_of(const Sight& sight) {
  return std::sqrt(dot(sight.gains, sight.gains));
}

// Red against blue always makes some difference to a model that sees.
bool sees_nothing(const Sight& sight) {
  return !sight.gains.empty() && size_of(sight) < 1e-3;
}

// How new's view of the two pictures has gone wrong; empty if it has not. A model with skill must go on
// preferring the true caption. One without only tells the pictures apart somehow, which another resizing may
// change, so only no difference at all, or its exact opposite, counts.
std::string loss_of_sight(const Sight& before, const Sight& after, const std::string& about) {
  // Random weights favour a caption by chance, but seldom by so much.
  const bool has_skill = sum_of(before.gains) > (before.is_right ? 1.5 : 15);
  const bool has_lost_answer = before.is_right && !after.is_right;
  if (before.gains.empty() || after.gains.size() != before.gains.size())
    return has_lost_answer ? "the model no longer recognises " + about : "";
  constexpr double k_least_difference = 0.02;
  const double old_size = size_of(before);
  const double new_size = size_of(after);
  if (old_size < k_least_difference) return "";
  // Another build's rounding and resizing can move a gain by 1.5.
  const bool has_fallen = has_skill && sum_of(before.gains) - sum_of(after.gains) > 2.5;
  const double kept = has_fallen ? sum_of(after.gains) / sum_of(before.gains) : 1;
  if (new_size < 0.05 * old_size || (kept < 0.3 && new_size < 0.2 * old_size))
    return "the model is blind to " + about;
  // The square of how far new's gains lie from the negation of old's.
  const double apart = old_size * old_size + new_size * new_size + 2 * dot(before.gains, after.gains);
  const bool is_opposite = apart < 0.09 * old_size * old_size;
  // A near tie can turn the answer, so that alone proves nothing.
  return is_opposite || kept < (has_lost_answer ? 0.6 : 0.3) ? "the model mistakes " + about : "";
}

std::string figures_of(const Comparison& comparison, const Sight& before, const Sight& after) {
  std::string text = fmt::format("it answers \"{}\"", after.answer);
  if (!after.gains.empty())
    text += fmt::format(", and a true caption's log probability is {:+.1f} over a control's",
                        sum_of(after.gains));
  if (comparison.compares())
    text += fmt::format(" (\"{}\"{} on {})", before.answer,
                        before.gains.empty() ? "" : fmt::format(" and {:+.1f}", sum_of(before.gains)),
                        comparison.baseline());
  return text;
}

// It may be too large for the context, or the API may be one that this build lacks.
bool is_refused(const Try& made) {
  const int status = made.get<Sight>().status;
  return status == 501 || (status >= 400 && status < 500);
}

Rulings rule_sight(const Comparison& comparison, const CasePair& pair) {
  const Try& last = *pair.after[0];
  if (is_refused(*pair.before[0]) && is_refused(last))
    return {{.detail = last.problem.received, .is_optional = true}};
  if (pair.before[0]->has_failed() || last.has_failed()) return works_or_fails(comparison, pair);
  const auto& before = pair.before[0]->get<Sight>();
  const auto& after = last.get<Sight>();
  const Scene* scene = scene_named(pair.name);
  Ruling ruling{comparison.change_of(true, true), figures_of(comparison, before, after), Harm::answer};
  if (scene == nullptr) return {ruling};
  const bool were_blind = scene == &scenes().front() && sees_nothing(before) && sees_nothing(after);
  ruling.cause =
      were_blind ? "the model is blind to " + scene->about : loss_of_sight(before, after, scene->about);
  if (!ruling.cause.empty()) {
    ruling.change = comparison.change_of(!were_blind, false);
    ruling.failure = comparison.failure_in(
        last, fmt::format("\"{}\" likelier behind its own picture than behind another", scene->caption),
        ruling.detail);
    ruling.detail = ruling.cause + ": " + ruling.detail;
  } else if (!loss_of_sight(after, before, scene->about).empty()) {
    ruling.change = Change::fixed;
  } else if (10 * std::abs(after.prompt_tokens - before.prompt_tokens) > before.prompt_tokens) {
    ruling.detail = fmt::format("with {}, the prompt has {} tokens, against {} on {}", scene->about,
                                after.prompt_tokens, before.prompt_tokens, comparison.baseline());
    ruling.caveat =
        fmt::format("{} now take another number of tokens", scene->medium == "audio" ? "sounds" : "pictures");
  } else if (before.is_right && !after.is_right) {
    ruling.caveat = fmt::format("asked about {}, it now answers \"{}\"", scene->about, after.answer);
  } else if (!after.is_right && (before.gains.empty() || after.gains.empty())) {
    return {{.detail = "the model gives no right answer, and a side gives no probabilities"}};
  }
  ruling.is_notable = !ruling.caveat.empty();
  if (ruling.is_notable) ruling.change = Change::changed;
  return {ruling};
}

}  // namespace

Rulings compare_vision(const Comparison& comparison) {
  Rulings rulings = each_case(comparison, rule_sight);
  for (Ruling& ruling : rulings) {
    const Scene* scene = scene_named(ruling.name);
    if (scene != nullptr && ruling.cause.empty()) ruling.trigger = scene->about;
  }
  return rulings;
}

}  // namespace bracket
