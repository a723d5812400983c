#include <cmath>

#include "checks/quality/quality.hpp"
#include "checks/quality/scorer.hpp"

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

Ruling perplexity_ruling(Change change, const std::string& detail, const std::string& headline = "") {
  return {.change = change,
          .detail = detail,
          .harm = Harm::answer,
          .name = k_perplexity_case,
          .headline = headline};
}

// The try in which only this side has broken, or null.
const Try* own_fault(const Comparison& comparison) {
  const Try* broken = scoring_problem(comparison.after);
  const bool is_own = comparison.is_retry || (broken != nullptr && broken->has_failed() &&
                                              scoring_problem(comparison.before) == nullptr);
  return is_own ? broken : nullptr;
}

// Why scoring ended early on either side; empty when it did not.
std::string why_cut_short(const Comparison& comparison) {
  const Try* on_old = scoring_problem(comparison.before);
  const Try* broken = on_old != nullptr ? on_old : scoring_problem(comparison.after);
  return broken == nullptr
             ? ""
             : fmt::format("on {}, {}", comparison.run.launch(broken->launch).side, broken->problem.received);
}

// A retry has failed if at least half of the first loss is there again.
Rulings rule_retry(const Comparison& comparison, const ScoringPlan& scoring, const QualityComparison& first) {
  const auto again = compare_quality(scoring, scores_in(comparison.before), scores_in(comparison.after), 0);
  if (again.passages.empty() || scoring_problem(comparison.tries(comparison.side, k_quality)) != nullptr ||
      again.workloads[0].figures.loss < figures_of(worst_passages(first)).loss / 2)
    return {};
  const QualityRow row = row_of("", "", "", again.workloads[0].figures);
  Ruling ruling = perplexity_ruling(Change::regressed, "");
  ruling.failure =
      failure_of(comparison.run, *comparison.after[0],
                 {Outcome::differs, "the passages that show it best",
                  fmt::format("a perplexity of {:.4g}, as on {}", row.old_perplexity, comparison.baseline()),
                  fmt::format("{:.4g}", row.new_perplexity)});
  return {ruling};
}

Ruling rule_perplexity(const QualityComparison& scores, double limit_pct) {
  using enum QualityVerdict;
  const WorkloadFigures& gravest = scores.gravest();
  const std::string figures = figures_text(gravest);
  if (gravest.verdict == worse) {
    const std::string detail = fmt::format("{}, against a limit of {:+g}%", figures, limit_pct);
    Ruling ruling = perplexity_ruling(Change::regressed, detail, "it computes worse: " + detail);
    ruling.size = gravest.figures.loss;
    ruling.cause = "the model computes worse: perplexity " + rise_text(as_percent(gravest.figures.loss));
    return ruling;
  }
  if (gravest.verdict == inconclusive) {
    const std::string detail = fmt::format("{}, so a rise beyond {:g}% is not ruled out", figures, limit_pct);
    return perplexity_ruling(Change::inconclusive, detail, "it may compute worse: " + detail);
  }
  Ruling ruling =
      gravest.verdict == changed
          ? perplexity_ruling(Change::changed, figures)
          : perplexity_ruling(Change::both_pass,
                              fmt::format("{}: {}", quality_phrase(gravest.verdict).text, figures));
  ruling.is_notable = gravest.verdict == changed;
  ruling.is_listed = ruling.is_notable || !scores.has_long();  // otherwise its table says all
  return ruling;
}

std::string why_no_long_prefix(const Comparison& comparison) {
  if (comparison.first<QualityTexts>(comparison.baseline())->long_prefix == 0)
    return "the context or the text is too short for a long prefix";
  return scoring_problem(comparison.before) != nullptr ? why_cut_short(comparison)
                                                       : "no passage after it was scored; a side that goes a "
                                                         "token at a time needs a prompt cache for that";
}

void note_want_of_tokens(const Assessment& assessment, const QualityComparison& comparison,
                         const std::string& side) {
  const auto wanted = assessment.settings<QualitySettings>().tokens;
  if (comparison.gravest().verdict == QualityVerdict::inconclusive &&
      assessment.find_case(side, k_quality, k_perplexity_case) != nullptr)
    assessment.inform(
        FindingCode::undecided, "{}: quality needs more tokens; {}", side,
        wanted ? "raise --quality-tokens, or leave it out" : "raise --budget, or give a longer --corpus");
  if (const int tokens = comparison.workloads[0].figures.tokens;
      wanted > tokens && assessment.run.is_finished())
    assessment.warn(FindingCode::workload_fitted,
                    "quality scored {} of the {} tokens asked for on {}; a longer --corpus gives more",
                    tokens, *wanted, side);
}

CardRow card_row(const QualityComparison& comparison, QualityVerdict verdict,
                 const std::vector<FarFigures>& far) {
  using enum QualityVerdict;
  int depth = std::ranges::max(mapped(comparison.passages, [](const PassageDifference& it) {
    return it.passage->places.back() - it.passage->prefix_start;
  }));
  for (const FarFigures& it : far) {
    depth = std::max(depth, it.depth);
    if (verdict == identical && !it.figures.is_identical) verdict = within_noise;
  }
  const std::string figures =
      verdict == identical
          ? "identical predictions over " + counted(comparison.workloads[0].figures.tokens, "token")
          : figures_text(comparison.gravest());
  return {Question::quality,
          verdict <= within_noise ? CardAnswer::same
          : verdict == changed    ? CardAnswer::differs
                                  : CardAnswer::unknown,
          fmt::format("{}, to {} tokens deep", figures, depth)};
}

// Gives whether the baseline is the worse one, by more than the limit.
bool assess_candidate(const Assessment& assessment, const ScoringPlan& scoring, const std::string& side) {
  using enum QualityVerdict;
  if (const Try* broken = own_fault(comparison_of(assessment, k_quality, side))) {
    assessment.add_brief(side, {"fails", Tone::bad}, "it cannot score text: " + broken->problem.received);
    return false;
  }
  QualityComparison comparison = compare_quality(scoring, assessment.run, assessment.model, side);
  if (comparison.passages.empty()) return false;
  note_want_of_tokens(assessment, comparison, side);
  const WorkloadFigures gravest = comparison.gravest();
  // The retries may not have borne a loss out.
  const CaseResult* weighed = assessment.find_case(side, k_quality, k_perplexity_case);
  const QualityVerdict verdict =
      weighed != nullptr && weighed->is_unconfirmed ? inconclusive : gravest.verdict;
  for (auto& it : comparison.workloads) it.verdict = it.verdict == worse ? verdict : it.verdict;
  add_rows(assessment, scoring, comparison, side);

  const QualityFigures& figures = gravest.figures;
  const std::string rise = rise_text(as_percent(figures.loss));
  const bool has_risen = verdict == changed && figures.loss > figures.half_width;
  const double agreement = comparison.workloads[0].figures.agreement;
  if (has_risen)
    assessment.add_reason(side, Effect::caveat, Ground::computes_differently,
                          "it computes differently: {}, within the limit", figures_text(gravest));
  else if (verdict == changed && agreement < k_least_agreement)
    assessment.add_reason(
        side, Effect::caveat, Ground::computes_differently,
        "it computes differently: it expects the same token as {} at only {:.0f}% of places",
        assessment.baseline(), 100 * agreement);
  else if (verdict <= changed && assessment.check_plan().given)
    assessment.add_reason(
        side, Effect::remark, Ground::computes_alike,
        verdict == identical
            ? "its predictions are identical"
            : fmt::format("its predictions {}: {}", verdict == changed ? "differ" : "are within rounding",
                          figures_text(gravest)));
  const auto far = far_figures(comparison_of(assessment, k_quality, side));
  QualityVerdict overall = verdict;
  for (const FarFigures& it : far) {
    const CaseResult* result = assessment.find_case(side, k_quality, it.name);
    QualityRow row = row_of(assessment.model, side, it.name, it.figures);
    row.prefix_tokens = it.depth;
    row.verdict = result == nullptr || result->change == Change::both_pass
                      ? (it.figures.is_identical ? identical : within_noise)
                  : result->change == Change::regressed ? worse
                                                        : changed;
    if (row.verdict == changed) overall = std::max(overall, changed);
    assessment.report.add_row(std::move(row));
  }
  assessment.add_card_note(side, card_row(comparison, overall, far));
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

Rulings rule_passages(const Comparison& comparison, const ScoringPlan& scoring,
                      const QualityComparison& scores) {
  if (const Try* broken = own_fault(comparison)) {
    const std::string& reason = broken->problem.received;
    Ruling ruling = perplexity_ruling(Change::regressed, reason);
    ruling.failure =
        failure_of(comparison.run, *broken,
                   {Outcome::differs, "a reply with probabilities", "those of the text's tokens", reason});
    return {ruling};
  }
  if (comparison.is_retry) return rule_retry(comparison, scoring, scores);
  const std::string cut_short = why_cut_short(comparison);
  if (scores.passages.empty())
    return {{.detail = cut_short.empty() ? "no passage was scored on both sides" : cut_short,
             .name = k_perplexity_case}};

  Rulings rulings = {rule_perplexity(scores, comparison.settings<QualitySettings>().most_rise_pct)};
  if (!cut_short.empty()) rulings[0].caveat = "quality was cut short: " + cut_short;
  if (!scores.has_long())
    rulings.push_back({.detail = why_no_long_prefix(comparison),
                       .name = "long-prefix",
                       .is_optional = comparison.plan().is_quick});
  if (const auto* other = comparison.first<OtherTokens>(comparison.side))
    rulings.push_back(
        {.change = Change::changed,
         .detail = fmt::format("it cuts text into other tokens, first {}; both scored {}'s", other->place,
                               comparison.baseline()),
         .name = "tokens",
         .caveat = fmt::format("it cuts text into other tokens than {} does", comparison.baseline()),
         .is_notable = true});
  return rulings;
}

}  // namespace

Rulings rule_quality(const Comparison& comparison) {
  if (!comparison.compares() || comparison.server(comparison.side) == nullptr ||
      comparison.server(comparison.baseline()) == nullptr)
    return {};
  const ScoringPlan scoring = find_scoring_plan(comparison.run, comparison.model).value_or(ScoringPlan());
  const QualityComparison scores =
      compare_quality(scoring, comparison.run, comparison.model, comparison.side);
  Comparison part = comparison;
  part.after = tries_named(comparison.after, k_perplexity_case);
  Rulings rulings = rule_passages(part, scoring, scores);
  part.after = filtered(comparison.after, [](const Try* it) { return is_far_case(it->name); });
  append(rulings, each_case(part, [&](const Comparison& it, const CasePair& pair) {
           return rule_far(it, pair, scores);
         }));
  return rulings;
}

void assess_quality(const Assessment& assessment) {
  if (!assessment.compares())
    return assessment.note_coverage(assessment.baseline(),
                                    "quality compares two sides; give --old and --new");
  const ScoringPlan scoring = find_scoring_plan(assessment.run, assessment.model).value_or(ScoringPlan());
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
