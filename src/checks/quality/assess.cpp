#include <cmath>

#include "checks/quality/quality.hpp"
#include "checks/quality/texts.hpp"

namespace bracket {
namespace {

// Below it, a change is worth a word even where the text has not become less likely.
constexpr double k_least_agreement = 0.8;

double as_percent(double loss) {
  return 100 * std::expm1(loss);
}

std::optional<FirstDivergence> find_first_divergence(const ScoringPlan& scoring,
                                                     const QualityComparison& comparison,
                                                     const std::string& workload) {
  constexpr int k_quoted_tokens = 12;
  // Single tokens lie much further apart than the mean, by rounding alone.
  const double wide = std::max(0.25, 20 * comparison.noise_limit());
  std::optional<FirstDivergence> first;
  for (const auto& [passage, tokens] : comparison.passages) {
    if (workload != "all" && passage->workload != workload) continue;
    for (const TokenDifference& it : tokens) {
      const int depth = it.place - passage->prefix_start;
      const bool parts =
          it.divergence >= wide && it.on_old->top_tokens.front() != it.on_new->top_tokens.front();
      if (!parts || (first && first->depth <= depth)) continue;
      first = {passage->workload,
               depth,
               excerpt(scoring.text, it.place - std::min(depth, k_quoted_tokens), it.place),
               it.on_old->top_piece,
               probability_of(it.on_old->top_logprobs.front()),
               it.on_new->top_piece,
               probability_of(it.on_new->top_logprobs.front()),
               it.divergence};
    }
  }
  return first;
}

QualityRow row_of(const std::string& model, const std::string& side, const std::string& workload,
                  const QualityFigures& it) {
  QualityRow row{model, side, workload, it.tokens, it.divergence, 100 * it.agreement, as_percent(it.loss)};
  if (std::isfinite(it.half_width))
    row.interval_pct = {as_percent(it.loss - it.half_width),
                        as_percent(std::min(it.loss + it.half_width, 100.0))};
  row.old_perplexity = std::exp(it.old_loss);
  row.new_perplexity = std::exp(it.old_loss + it.loss);
  return row;
}

void add_rows(const Assessment& assessment, const ScoringPlan& scoring, const QualityComparison& comparison,
              const std::string& side) {
  for (const WorkloadFigures& it : comparison.workloads) {
    QualityRow row = row_of(assessment.model, side, it.workload, it.figures);
    row.verdict = it.verdict;
    for (const PassageDifference& scored : comparison.passages) {
      if (it.workload == "all" || scored.passage->workload == it.workload)
        row.prefix_tokens =
            std::max(row.prefix_tokens, scored.passage->places[0] - scored.passage->prefix_start);
    }
    if (comparison.control) row.control_kl_divergence = comparison.control->divergence;
    if (it.verdict > QualityVerdict::within_noise)
      row.first_divergence = find_first_divergence(scoring, comparison, it.workload);
    assessment.report.add_row(std::move(row));
  }
}

// "perplexity +8.3% (+2.2% to +14.8%) over 256 tokens".
std::string figures_text(const WorkloadFigures& workload) {
  const QualityRow row = row_of("", "", "", workload.figures);
  const std::string where = workload.workload == "all"             ? ""
                            : workload.workload == k_long_workload ? " after a long prefix"
                                                                   : " of " + workload.workload;
  const std::string interval = row.interval_pct ? " (" + rise_range(*row.interval_pct) + ")" : "";
  return fmt::format("perplexity {}{} over {}{}", rise_text(row.perplexity_change_pct), interval,
                     counted(row.tokens, "token"), where);
}

CaseResult perplexity_case(const Assessment& assessment, const std::string& side, Change change,
                           const std::string& detail) {
  CaseResult result = assessment.new_case(side, k_perplexity_case, change, detail);
  result.summary = detail;
  result.blocks = change == Change::regressed || change == Change::inconclusive;
  result.harm = Harm::answer;
  return result;
}

void add_fault(const Assessment& assessment, const std::string& side, const ScoringProblem& problem) {
  CaseResult result = perplexity_case(assessment, side, Change::regressed, problem.reason);
  result.failure = failure_of(
      assessment.run, problem.launch, Variant::unstreamed,
      {Outcome::differs, "a reply with probabilities", "those of the text's tokens", problem.reason},
      problem.evidence);
  assessment.add(std::move(result));
}

// A retry has failed if at least half of the first loss is there again.
void assess_retry(const Assessment& assessment, const ScoringPlan& scoring) {
  const std::string& side = assessment.retried_side;
  for (const ScoringProblem& problem : assessment.retry->all<ScoringProblem>())
    add_fault(assessment, side, problem);
  const auto scores =
      pointers_to(assessment.retry->all<PassageScores>(), [](const auto& /*it*/) { return true; });
  const auto again =
      compare_quality(scoring, assessment.records<PassageScores>(assessment.baseline()), scores, 0);
  const double first_loss =
      figures_of(worst_passages(compare_quality(scoring, assessment.run, assessment.model, side))).loss;
  if (again.passages.empty() || assessment.first<ScoringProblem>(side) != nullptr ||
      again.workloads[0].figures.loss < first_loss / 2)
    return;
  const QualityRow row = row_of("", "", "", again.workloads[0].figures);
  CaseResult result = perplexity_case(assessment, side, Change::regressed, "");
  result.failure =
      failure_of(assessment.run, scores[0]->launch, Variant::unstreamed,
                 {Outcome::differs, "the passages that show it best",
                  fmt::format("a perplexity of {:.4g}, as on {}", row.old_perplexity, assessment.baseline()),
                  fmt::format("{:.4g}", row.new_perplexity)},
                 scores[0]->evidence);
  assessment.add(std::move(result), "");
}

// Whether the side cannot be judged by its scores.
bool add_obstacle(const Assessment& assessment, const std::string& side, bool has_scores) {
  const auto* on_old = assessment.first<ScoringProblem>(assessment.baseline());
  const auto* on_new = assessment.first<ScoringProblem>(side);
  if (on_new != nullptr && on_new->is_fault && on_old == nullptr) {
    add_fault(assessment, side, *on_new);
    assessment.add_brief(side, {"fails", Tone::bad}, "it cannot score text: " + on_new->reason);
    return true;
  }
  const ScoringProblem* problem = on_old != nullptr ? on_old : on_new;
  const std::string reason =
      problem == nullptr
          ? "no passage was scored on both sides"
          : fmt::format("on {}, {}", assessment.run.launch(problem->launch).side, problem->reason);
  if (!has_scores)
    assessment.add(assessment.new_case(side, k_perplexity_case, Change::not_testable, reason));
  else if (problem != nullptr)
    assessment.add_reason(side, Effect::caveat, "quality was cut short: " + reason);
  return !has_scores;
}

void note_gaps(const Assessment& assessment, const QualityComparison& comparison, const std::string& side) {
  const int tokens = comparison.workloads[0].figures.tokens;
  if (const auto wanted = assessment.settings<QualitySettings>().tokens;
      wanted > tokens && assessment.run.is_finished())
    assessment.warn(FindingCode::workload_fitted,
                    "quality scored {} of the {} tokens asked for on {}; a longer --corpus gives more",
                    tokens, *wanted, side);
  if (!comparison.has_long()) {
    const bool has_room = assessment.first<QualityTexts>(assessment.baseline())->long_prefix > 0;
    const auto* problem = assessment.first<ScoringProblem>(assessment.baseline());
    assessment.add(assessment.new_case(side, "long-prefix", Change::not_testable,
                                       !has_room ? "the context or the text is too short for a long prefix"
                                       : problem != nullptr
                                           ? fmt::format("on {}, {}", assessment.baseline(), problem->reason)
                                           : "no passage after it was scored; a side that goes a token at a "
                                             "time needs a prompt cache for that"));
  }
  if (const auto* other = assessment.first<OtherTokens>(side)) {
    CaseResult result =
        assessment.new_case(side, "tokens", Change::changed,
                            fmt::format("it cuts text into other tokens, first {}; both scored {}'s",
                                        other->place, assessment.baseline()));
    result.is_notable = true;
    assessment.add(std::move(result));
    assessment.add_reason(side, Effect::caveat, "it cuts text into other tokens than {} does",
                          assessment.baseline());
  }
}

// Gives the verdict as the retries have left it.
QualityVerdict add_verdict(const Assessment& assessment, const QualityComparison& comparison,
                           const std::string& side) {
  using enum QualityVerdict;
  const WorkloadFigures& gravest = comparison.gravest();
  const std::string figures = figures_text(gravest);
  const double limit = assessment.settings<QualitySettings>().most_rise_pct;
  if (gravest.verdict == worse) {
    const std::string detail = fmt::format("{}, against a limit of {:+g}%", figures, limit);
    CaseResult result = perplexity_case(assessment, side, Change::regressed, detail);
    result.size = gravest.figures.loss;
    assessment.add(std::move(result), "it computes worse: " + detail);
    return assessment.report.cases.back().is_stray ? inconclusive : worse;
  }
  if (gravest.verdict == inconclusive) {
    const std::string detail = fmt::format("{}, so a rise beyond {:g}% is not ruled out", figures, limit);
    assessment.add(perplexity_case(assessment, side, Change::inconclusive, detail),
                   "it may compute worse: " + detail);
    assessment.inform(FindingCode::undecided, "{}: quality needs more tokens; {}", side,
                      assessment.settings<QualitySettings>().tokens
                          ? "raise --quality-tokens, or leave it out"
                          : "raise --budget, or give a longer --corpus");
    return inconclusive;
  }
  CaseResult result =
      perplexity_case(assessment, side, gravest.verdict == changed ? Change::changed : Change::both_pass,
                      fmt::format("{}: {}", quality_phrase(gravest.verdict).text, figures));
  result.is_notable = gravest.verdict == changed;
  result.is_listed = result.is_notable || !comparison.has_long();  // otherwise its table says all
  if (result.is_notable) result.summary = result.detail = figures;
  assessment.add(std::move(result), "");
  return gravest.verdict;
}

// Gives whether the baseline is the worse one, by more than the limit.
bool assess_candidate(const Assessment& assessment, const ScoringPlan& scoring, const std::string& side) {
  using enum QualityVerdict;
  QualityComparison comparison = compare_quality(scoring, assessment.run, assessment.model, side);
  if (add_obstacle(assessment, side, !comparison.passages.empty())) return false;
  const WorkloadFigures gravest = comparison.gravest();
  const QualityVerdict verdict = add_verdict(assessment, comparison, side);
  for (auto& it : comparison.workloads) it.verdict = it.verdict == worse ? verdict : it.verdict;
  add_rows(assessment, scoring, comparison, side);
  note_gaps(assessment, comparison, side);

  const QualityFigures& figures = gravest.figures;
  const std::string rise = rise_text(as_percent(figures.loss));
  const bool has_risen = verdict == changed && figures.loss > figures.half_width;
  const double agreement = comparison.workloads[0].figures.agreement;
  if (has_risen)
    assessment.add_reason(side, Effect::caveat, "it computes differently: {}, within the limit",
                          figures_text(gravest));
  else if (verdict == changed && agreement < k_least_agreement)
    assessment.add_reason(
        side, Effect::caveat,
        "it computes differently: it expects the same token as {} at only {:.0f}% of places",
        assessment.baseline(), 100 * agreement);
  else if (verdict <= changed && assessment.check_plan().given)
    assessment.add_reason(
        side, Effect::remark,
        verdict == identical
            ? "its predictions are identical"
            : fmt::format("its predictions {}: {}", verdict == changed ? "differ" : "are within rounding",
                          figures_text(gravest)));
  Phrase brief = quality_phrase(verdict);
  if (verdict > within_noise) brief.text += ", perplexity " + rise;
  assessment.report.add_row(QualitySummary{
      assessment.model, side, verdict,
      comparison.control ? std::optional(row_of(assessment.model, side, "control", *comparison.control))
                         : std::nullopt});
  assessment.add_brief(side, brief,
                       verdict == worse          ? "it computes worse: perplexity " + rise
                       : verdict == inconclusive ? "it may compute worse: perplexity " + rise
                       : has_risen               ? "its perplexity is " + rise
                                                 : "");
  return -figures.loss - figures.half_width >
         std::log1p(assessment.settings<QualitySettings>().most_rise_pct / 100);
}

}  // namespace

void assess_quality(const Assessment& assessment) {
  if (!assessment.compares())
    return assessment.note_coverage(assessment.baseline(),
                                    "quality compares two sides; give --old and --new");
  const ScoringPlan scoring = find_scoring_plan(assessment.run, assessment.model).value_or(ScoringPlan());
  if (assessment.stage == Stage::retry) return assess_retry(assessment, scoring);
  if (scoring.repeats)
    assessment.warn(
        FindingCode::input_doubtful,
        "--corpus mostly repeats itself, so quality can show only a gross fault; give natural text");
  Strings better;
  for (const auto& side : assessment.judged_sides()) {
    const bool has_served =
        assessment.server(side) != nullptr && assessment.server(assessment.baseline()) != nullptr;
    if (has_served && assess_candidate(assessment, scoring, side)) better.push_back(side);
  }
  if (!better.empty())
    assessment.add_brief(assessment.baseline(), {"worse than " + better[0], Tone::bad},
                         "it computes worse than " + better[0]);
}

}  // namespace bracket
