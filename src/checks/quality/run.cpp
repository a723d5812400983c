#include <span>

#include "checks/quality/quality.hpp"
#include "checks/quality/scorer.hpp"
#include "checks/quality/texts.hpp"
#include "harness/budget.hpp"
#include "stats/statistics.hpp"

namespace bracket {
namespace {

std::vector<int> scored_numbers(const Run& run, const std::string& model, const std::string& side) {
  return mapped(filtered(records_of<PassageScores>(run, side, model),
                         [](const PassageScores* it) { return !it->is_control; }),
                [](const PassageScores* it) { return it->passage.number; });
}

// A side's passages are the first so many of the plan.
int scored_passages(const Run& run, const std::string& model, const std::string& side) {
  const auto numbers = scored_numbers(run, model, side);
  int count = 0;
  while (has(numbers, count)) ++count;
  return count;
}

// How many passages a side's share of the budget pays for. Speed has the larger claim.
int affordable_passages(const Run& run, const std::string& model, const std::string& side) {
  const Plan& plan = run.plan();
  const double share_s = side_share_s(plan, plan.checks(model).needs.timed_arms ? 0.33 : 0.85);
  const double passage_s = mean(mapped(records_of<PassageScores>(run, side, model), &PassageScores::cost_s));
  return static_cast<int>(std::min(share_s / std::max(passage_s, 1e-3), 1e6));
}

// For the comparison of this candidate, on both sides. Each step triples them, since it may cost two
// launches.
int passages_to_compare(const ScoringPlan& scoring, const Run& run, const std::string& model,
                        const std::string& side) {
  const std::string& baseline = run.plan().baseline().label;
  const auto all = static_cast<int>(scoring.passages.size());
  if (first_record<ScoringProblem>(run, side, model) != nullptr || first_failure(run, side, model) != nullptr)
    return 0;
  if (run.plan().checks(model).settings.get<QualitySettings>().tokens) return all;
  const auto [both, either] =
      std::minmax({scored_passages(run, model, baseline), scored_passages(run, model, side)});
  if (both < std::min(k_first_passages, all)) return std::min(k_first_passages, all);
  if (!compare_quality(scoring, run, model, side).wants_more()) return both;
  if (either > both) return std::min(either, 3 * both);
  const int next =
      std::min({3 * both, affordable_passages(run, model, baseline), affordable_passages(run, model, side)});
  return 4 * next < 5 * both || elapsed_s(run) > run.plan().budget_s ? both : std::min(next, all);
}

// The numbers of the passages that the side should score now.
std::vector<int> due_passages(const ScoringPlan& scoring, const Run& run, const std::string& model,
                              const std::string& side) {
  const Plan& plan = run.plan();
  // A baseline that has broken off is still matched as far as it got.
  const bool is_cut_short = first_record<ScoringProblem>(run, plan.baseline().label, model) != nullptr;
  const auto on_baseline = scored_numbers(run, model, plan.baseline().label);
  int wanted = 0;
  for (const auto& it : side == plan.baseline().label ? plan.judged_sides() : Strings{side})
    wanted = std::max(wanted, passages_to_compare(scoring, run, model, it));
  const auto done = scored_numbers(run, model, side);
  std::vector<int> due;
  for (int number = 0; number < wanted; ++number) {
    if (!has(done, number) && (!is_cut_short || has(on_baseline, number))) due.push_back(number);
  }
  // A short passage would push the long prefix out of the cache.
  put_first(due, [&](int it) { return !scoring.passages[static_cast<std::size_t>(it)].is_long(); });
  return due;
}

// Those that showed the suspect's fault. As the lead-in of another check's case, any one will do.
std::vector<int> passages_to_retry(const ScoringPlan& scoring, const CheckContext& context) {
  const auto* suspect =
      find_or_null(context.retrying->suspects, [](const CaseResult& it) { return it.check == k_quality; });
  if (suspect == nullptr) return {0};
  if (const auto* problem = first_record<ScoringProblem>(context.run(), suspect->side, suspect->model))
    return {problem->passage};
  return mapped(worst_passages(compare_quality(scoring, context.run(), suspect->model, suspect->side)),
                &PassageDifference::number);
}

// One arm's work.
class ArmScoring {
 public:
  ArmScoring(CheckContext& context, Arm& arm)
      : m_context(context), m_arm(arm), m_run(context.run()), m_model(context.model.label) {}

  // False when it had nothing to do.
  bool score_what_is_due() {
    try {
      if (!m_scoring && !find_texts()) return false;
      const auto due = m_context.retrying != nullptr
                           ? passages_to_retry(*m_scoring, m_context)
                           : due_passages(*m_scoring, m_run, m_model, m_arm.label());
      const bool is_first =
          m_context.retrying == nullptr && m_context.records<PassageScores>(m_arm.label()).empty();
      if (due.empty()) return false;
      m_context.begin_case(m_arm, k_perplexity_case);
      if (is_first && !is_baseline()) compare_tokens();
      const std::size_t controls = is_first && is_baseline() ? k_control_passages : 0;
      for (const int number : std::span(due).first(std::min(controls, due.size()))) {
        if (!passage(number).is_long()) score(number, true);
      }
      for (const int number : due) {
        if (m_context.is_out_of_time()) return false;
        score(number, false);
      }
      return true;
    } catch (const ScoringError& error) {
      m_context.record(ScoringProblem{m_arm.launch, error.what(), error.is_fault, m_passage, evidence()});
      m_context.revive(m_arm, k_perplexity_case);
      return false;
    }
  }

 private:
  bool is_baseline() const { return m_arm.label() == m_run.plan().baseline().label; }
  const Passage& passage(int number) const {
    return m_scoring->passages.at(static_cast<std::size_t>(number));
  }

  bool find_texts() {
    if (is_baseline() && m_context.retrying == nullptr && m_context.is_due<QualityTexts>(m_arm) &&
        m_context.is_due<ScoringProblem>(m_arm))
      m_context.record(settle_texts(m_context, m_arm));
    m_scoring = find_scoring_plan(m_run, m_model);
    return m_scoring.has_value();
  }

  void compare_tokens() {
    const auto* texts = first_record<QualityTexts>(m_run, m_run.plan().baseline().label, m_model);
    if (std::string place = find_other_tokens(m_context, m_arm, *texts); !place.empty())
      m_context.record(OtherTokens{m_arm.launch, std::move(place)});
  }

  void score(int number, bool is_control) {
    m_passage = number;
    const double start_s = m_context.clock();
    m_context.show(m_arm, fmt::format("{}passage {}", is_control ? "control " : "", number + 1));
    const ServerInfo* info = find_server_info(m_run, m_arm.label(), m_model);
    if (!m_scorer)
      m_scorer.emplace(m_arm, m_scoring->text, m_arm.has_drafted || info->asks_for_drafts || info->drafts);
    PassageScores scores{
        m_arm.launch, passage(number), is_control,
        is_control ? m_scorer->score_as_control(passage(number)) : m_scorer->score(passage(number))};
    if (m_context.try_number() == 1 && !is_baseline()) scores.evidence = evidence();
    scores.cost_s = m_context.clock() - start_s;
    m_context.record(std::move(scores));
  }

  std::optional<Reproduction> evidence() {
    if (!m_scorer || m_scorer->exchange().request.empty()) return std::nullopt;
    return m_context.keep_evidence(m_arm, k_perplexity_case, m_scorer->path(), m_scorer->exchange());
  }

  CheckContext& m_context;
  Arm& m_arm;
  const Run& m_run;
  const std::string& m_model;
  std::optional<ScoringPlan> m_scoring;
  std::optional<Scorer> m_scorer;
  int m_passage = 0;
};

}  // namespace

// A side scores as far ahead as the other's scores show to be needed, and the other catches up in its next
// launch.
void run_quality(CheckContext& context) {
  if (!context.plan().compares() || !context.wants(k_perplexity_case)) return;
  std::deque<ArmScoring> each_arm;
  for (Arm& arm : context.arms) each_arm.emplace_back(context, arm);
  for (bool has_scored = true; std::exchange(has_scored, false);) {
    context.alternate(0, [&](std::size_t i) { has_scored |= each_arm[i].score_what_is_due(); });
    if (context.retrying != nullptr) return;
  }
}

bool wants_more_quality(const Run& run, const std::string& model, const std::string& side) {
  const auto scoring = find_scoring_plan(run, model);
  return scoring && !due_passages(*scoring, run, model, side).empty();
}

}  // namespace bracket
