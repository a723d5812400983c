#include "checks/quality/difference.hpp"

#include <cmath>

#include "stats/statistics.hpp"

namespace bracket {
namespace {

constexpr double k_alarm_level = 0.005;  // it is looked at a few times, in a few workloads
constexpr int k_block_tokens = 8;
constexpr double k_rounding_of_repeats = 0.05;
constexpr double k_noise_factor = 3;
constexpr double k_least_noise = 1e-4;  // a control can come out bit for bit the same

std::map<int, double> listed_tokens(const Prediction& prediction, int text_token) {
  std::map<int, double> listed = {{text_token, probability_of(prediction.logprob)}};
  for (std::size_t i = 0; i < prediction.top_tokens.size(); ++i)
    listed[prediction.top_tokens[i]] = probability_of(prediction.top_logprobs.at(i));
  return listed;
}

// The variance of a mean over `tokens`, from groups' sums of what each token lies off that mean.
double variance_from(const std::vector<double>& sums, int tokens) {
  if (sums.size() < 2) return 0;
  const auto groups = static_cast<double>(sums.size());
  return mean(mapped(sums, [](double it) { return it * it; })) * groups * groups / (groups - 1) / tokens /
         tokens;
}

// Neighbouring tokens rise and fall together, so the interval is made from blocks of them. Where whole
// passages differ by more than that explains, it is made from those.
void add_widths(QualityFigures& figures, const std::vector<PassageDifference>& passages) {
  std::vector<double> by_block;
  std::vector<double> by_passage;
  for (const auto& passage : passages) {
    by_passage.push_back(0);
    for (std::size_t i = 0; i < passage.tokens.size(); ++i) {
      if (i % k_block_tokens == 0) by_block.push_back(0);
      by_block.back() += passage.tokens[i].loss() - figures.loss;
      by_passage.back() += passage.tokens[i].loss() - figures.loss;
    }
  }
  if (figures.is_identical) return;
  figures.half_width = figures.alarm_width = HUGE_VAL;
  if (by_block.size() < 2) return;
  const double error =
      std::sqrt(std::max(variance_from(by_block, figures.tokens), variance_from(by_passage, figures.tokens)));
  figures.half_width = error * t_critical(0.05, static_cast<double>(by_block.size() - 1));
  figures.alarm_width = error * t_critical(k_alarm_level, static_cast<double>(by_block.size() - 1));
}

// One text need not rule a rise out by itself. It only must not stand out from `all`.
void judge_workload(WorkloadFigures& workload, const WorkloadFigures& all, double limit, double noise_limit,
                    bool text_repeats) {
  using enum QualityVerdict;
  const bool is_part = &workload != &all;
  const QualityFigures& it = workload.figures;
  // Texts differ in how much they round, and the control is of them all.
  const bool is_rounding = it.divergence <= (all.verdict <= within_noise ? 2 : 1) * noise_limit &&
                           std::abs(it.loss) <= std::max(it.alarm_width, limit / 5);
  // In a text that repeats, all tokens round the same way, so the interval is worth nothing.
  if (text_repeats && !it.is_identical && it.divergence <= std::max(noise_limit, k_rounding_of_repeats)) {
    workload.verdict = it.divergence <= noise_limit ? within_noise : changed;
    return;
  }
  const bool is_proven = it.loss - (all.verdict == worse ? it.half_width : it.alarm_width) > limit;
  const bool is_ruled_out = it.loss + (is_part ? 0 : it.half_width) <= limit;
  workload.wants_more = !it.is_identical && !is_proven && !is_ruled_out;
  // The rest is for when no more can be had. At the limit itself no number of tokens would decide, so an
  // estimate that is fine enough does. And some models round so coarsely that no text rules a rise out.
  const bool is_fine = it.half_width <= std::max(limit / 2, 0.01);
  const bool shows_no_rise =
      is_part ? all.verdict <= changed && it.loss - it.half_width <= std::clamp(all.figures.loss, 0.0, limit)
              : is_rounding && it.loss <= it.half_width;
  if (it.is_identical) {
    workload.verdict = identical;
  } else if (is_proven || (!is_part && is_fine && it.loss > std::max(limit, it.alarm_width))) {
    workload.verdict = worse;
  } else if (is_ruled_out || is_fine || shows_no_rise) {
    workload.verdict = is_rounding ? within_noise : changed;
  }
}

}  // namespace

double PassageDifference::mean_loss() const {
  return mean(mapped(tokens, &TokenDifference::loss));
}

double divergence(const Prediction& on_old, const Prediction& on_new, int text_token) {
  constexpr double k_least_rest = 1e-3;  // below this, the rest is lost in the rounding of the listed
  const auto before = listed_tokens(on_old, text_token);
  const auto after = listed_tokens(on_new, text_token);
  double sum = 0;
  double old_rest = 1;
  double new_rest = 1;
  const auto add = [&](double old_share, double new_share) {
    sum += old_share * std::log(old_share / new_share);
    old_rest -= old_share;
    new_rest -= new_share;
  };
  for (const auto& [token, share] : before) {
    if (after.contains(token)) add(share, after.at(token));
  }
  // What new does not list is no likelier than the last that it does.
  const double ceiling = probability_of(on_new.top_logprobs.back());
  const double scale = std::max(new_rest, k_least_rest) / std::max(old_rest, k_least_rest);
  for (const auto& [token, share] : before) {
    if (!after.contains(token) && share * scale > ceiling) add(share, ceiling);
  }
  // In this form, each share's term is at least 0 by itself, so a rest that is too small to know can be left
  // out.
  const double old_floor = std::max(old_rest, k_least_rest);
  const double new_floor = std::max(new_rest, k_least_rest);
  sum += old_rest - new_rest + old_floor * std::log(old_floor / new_floor) - old_floor + new_floor;
  return std::max(sum, 0.0);
}

std::vector<PassageDifference> differences(const ScoringPlan& scoring,
                                           const std::vector<const PassageScores*>& on_old,
                                           const std::vector<const PassageScores*>& on_new) {
  std::vector<PassageDifference> all;
  for (const PassageScores* after : on_new) {
    const auto* before = find_or_null(
        on_old, [&](const PassageScores* it) { return it->passage.number == after->passage.number; });
    if (before == nullptr || (*before)->predictions.empty() || after->predictions.empty()) continue;
    const Passage& passage = after->passage;
    PassageDifference& difference = all.emplace_back(PassageDifference{&passage});
    for (std::size_t i = 0; i < passage.places.size(); ++i) {
      TokenDifference token{passage.places[i], &(*before)->predictions.at(i), &after->predictions.at(i)};
      token.divergence = divergence(*token.on_old, *token.on_new,
                                    scoring.text.tokens.at(static_cast<std::size_t>(token.place)));
      difference.tokens.push_back(token);
    }
  }
  std::ranges::sort(all, {}, &PassageDifference::number);
  return all;
}

QualityFigures figures_of(const std::vector<PassageDifference>& passages) {
  QualityFigures figures;
  for (const auto& passage : passages) {
    for (const TokenDifference& it : passage.tokens) {
      ++figures.tokens;
      figures.old_loss -= k_logprob_step * it.on_old->logprob;
      figures.loss += it.loss();
      figures.divergence += it.divergence;
      // Tokens that tie may be listed in either order.
      const bool is_same =
          it.on_old->logprob == it.on_new->logprob && it.on_old->top_logprobs == it.on_new->top_logprobs;
      figures.agreement += is_same || it.on_old->top_tokens.front() == it.on_new->top_tokens.front() ? 1 : 0;
      figures.is_identical &= is_same;
    }
  }
  for (double* sum : {&figures.old_loss, &figures.loss, &figures.divergence, &figures.agreement})
    *sum /= std::max(figures.tokens, 1);
  if (figures.is_identical) figures.divergence = 0;
  add_widths(figures, passages);
  return figures;
}

const WorkloadFigures& QualityComparison::gravest() const {
  const auto rank = [&](const WorkloadFigures& it) {
    const bool is_clear_rise =
        it.verdict == QualityVerdict::changed && it.figures.loss > it.figures.alarm_width;
    return it.verdict > QualityVerdict::changed || is_clear_rise ? it.verdict : QualityVerdict::identical;
  };
  return *std::ranges::max_element(workloads, {}, rank);
}

bool QualityComparison::wants_more() const {
  const auto is_proven = [](const WorkloadFigures& it) {
    return it.verdict == QualityVerdict::worse && !it.wants_more;
  };
  return std::ranges::any_of(workloads, &WorkloadFigures::wants_more) &&
         std::ranges::none_of(workloads, is_proven);
}

double QualityComparison::noise_limit() const {
  return std::max(k_noise_factor * (control ? control->divergence : 0), k_least_noise);
}

QualityComparison compare_quality(const ScoringPlan& scoring, const std::vector<const PassageScores*>& on_old,
                                  const std::vector<const PassageScores*>& on_new, double most_rise_pct) {
  const auto plain = filtered(on_old, [](const PassageScores* it) { return !it->is_control; });
  QualityComparison comparison{differences(scoring, plain, on_new)};
  if (comparison.passages.empty()) return comparison;
  if (const auto control =
          differences(scoring, plain, filtered(on_old, std::mem_fn(&PassageScores::is_control)));
      !control.empty())
    comparison.control = figures_of(control);
  comparison.workloads = {{"all", figures_of(comparison.passages)}};
  auto groups =
      grouped(comparison.passages, [](const PassageDifference& it) { return it.passage->workload; });
  put_first(groups, [](const auto& it) { return !it[0]->passage->is_long(); });
  for (const auto& group : groups)
    comparison.workloads.push_back(
        {group[0]->passage->workload,
         figures_of(mapped(group, [](const PassageDifference* it) { return *it; }))});
  for (auto& it : comparison.workloads)
    judge_workload(it, comparison.workloads[0], std::log1p(most_rise_pct / 100), comparison.noise_limit(),
                   scoring.repeats);
  return comparison;
}

QualityComparison compare_quality(const ScoringPlan& scoring, const Run& run, const std::string& model,
                                  const std::string& side) {
  const Plan& plan = run.plan();
  return compare_quality(scoring, scores_in(first_tries(run, plan.baseline().label, model, k_quality)),
                         scores_in(first_tries(run, side, model, k_quality)),
                         plan.checks(model).settings.get<QualitySettings>().most_rise_pct);
}

std::vector<PassageDifference> worst_passages(const QualityComparison& comparison) {
  constexpr std::size_t k_retried_passages = 2;
  constexpr double k_plain_loss = 0.2;
  if (comparison.workloads.empty()) return {};
  const WorkloadFigures& gravest = comparison.gravest();
  auto worst = filtered(comparison.passages, [&](const PassageDifference& it) {
    return &gravest == comparison.workloads.data() || it.passage->workload == gravest.workload;
  });
  std::ranges::stable_sort(worst, std::greater(), &PassageDifference::mean_loss);
  // A long prefix takes long to read, so it is read only if no short one shows the loss.
  put_first(worst, [&](const PassageDifference& it) {
    return !it.passage->is_long() && it.mean_loss() >= std::min(gravest.figures.loss, k_plain_loss);
  });
  worst.resize(std::min(worst.size(), k_retried_passages));
  std::ranges::sort(worst, {}, &PassageDifference::number);
  return worst;
}

}  // namespace bracket
