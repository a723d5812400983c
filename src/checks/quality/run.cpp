
#include "checks/quality/quality.hpp"
#include "checks/quality/scorer.hpp"
#include "harness/backlog.hpp"
#include "harness/budget.hpp"
#include "stats/statistics.hpp"

namespace bracket {
namespace {

constexpr int k_core_passages = 2;

int first_passages(const Plan& plan) {
  return plan.is_quick ? k_core_passages : k_first_passages;
}

bool is_core(const PassageScores& scores) {
  return scores.passage.number < (scores.is_control ? 1 : k_core_passages);
}

bool has_scores(const Try* made) {
  return made->name == k_perplexity_case && made->values.has_value() &&
         made->problem.outcome == Outcome::pass;
}

bool has_broken_off(const Run& run, const std::string& model, const std::string& side) {
  return scoring_problem(first_tries(run, side, model, k_quality)) != nullptr;
}

std::vector<int> scored_numbers(const Run& run, const std::string& model, const std::string& side) {
  return mapped(filtered(scores_in(first_tries(run, side, model, k_quality)),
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
  const Tries scored = filtered(first_tries(run, side, model, k_quality), has_scores);
  const double passage_s = mean(mapped(scored, &Try::cost_s));
  return static_cast<int>(std::min(share_s / std::max(passage_s, 1e-3), 1e6));
}

// For the comparison of this candidate, on both sides. Each step triples them, since it may cost two
// launches.
int passages_to_compare(const ScoringPlan& scoring, const Run& run, const std::string& model,
                        const std::string& side) {
  const std::string& baseline = run.plan().baseline().label;
  const auto all = static_cast<int>(scoring.passages.size());
  if (has_broken_off(run, model, side) || first_failure(run, side, model) != nullptr) return 0;
  // Another case of --case needs just the texts, and the core.
  if (const Strings& named = run.plan().checks(model).cases.patterns;
      !named.empty() && !names_case(named, k_quality, k_perplexity_case))
    return std::min(k_core_passages, all);
  if (run.plan().checks(model).settings.get<QualitySettings>().tokens) return all;
  const auto [both, either] =
      std::minmax({scored_passages(run, model, baseline), scored_passages(run, model, side)});
  if (const int first = std::min(first_passages(run.plan()), all); both < first) return first;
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
  // A baseline that has broken off, or had no more time, is matched as far as it got.
  const bool is_cut_short =
      has_broken_off(run, model, plan.baseline().label) ||
      (side != plan.baseline().label && baseline_has_put_off(run, model, k_quality, k_perplexity_case));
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
std::vector<int> passages_to_retry(const ScoringPlan& scoring, const Run& run, const Retrying& retrying) {
  const auto* suspect = find_or_null(retrying.suspects, [](const CaseResult& it) {
    return it.check == k_quality && it.name == k_perplexity_case;
  });
  if (suspect == nullptr) return {0};
  if (const Try* broken = scoring_problem(first_tries(run, suspect->side, suspect->model, k_quality)))
    return {broken->get<PassageScores>().passage.number};
  return mapped(worst_passages(compare_quality(scoring, run, suspect->model, suspect->side)),
                &PassageDifference::number);
}

// What the side should score now, a try each. A side scores as far ahead as the other's scores show to be
// needed, and the other catches up in its next launch.
std::vector<PassageScores> due_scores(const ScoringPlan& scoring, const Known& known) {
  const RunView& view = *known.view;
  const std::string& side = known.arm->label();
  const auto numbers = known.retrying != nullptr ? passages_to_retry(scoring, view.run, *known.retrying)
                                                 : due_passages(scoring, view.run, view.model, side);
  auto due = mapped(numbers,
                    [&](int it) { return PassageScores{scoring.passages.at(static_cast<std::size_t>(it))}; });
  if (known.retrying != nullptr) return due;
  const auto scored = scores_in(view.tries(side, k_quality));
  std::vector<PassageScores> all;
  for (const Passage& passage : scoring.passages) {
    if (side != view.baseline() || passage.number >= k_control_passages ||
        has_broken_off(view.run, view.model, side))
      break;
    const auto own =
        filtered(scored, [&](const PassageScores* it) { return it->passage.number == passage.number; });
    const bool is_scored = !own.empty() || has(numbers, passage.number);
    if (is_scored && !passage.is_long() && std::ranges::none_of(own, &PassageScores::is_control))
      all.push_back({passage, true});
  }
  append(all, due);
  put_first(all, is_core);
  return all;
}

Problem problem_in(const ScoringError& error) {
  return error.is_fault ? problem_of(error.what()) : not_testable(error.what());
}

// The baseline's first try has no scores.
Facts choose_texts(Attempt& attempt) {
  try {
    attempt.context.record(settle_texts(attempt.context, attempt.arm));
    return {};
  } catch (const ScoringError& error) {
    return {problem_in(error)};
  }
}

// One server's scoring.
class ArmScoring {
 public:
  ArmScoring(const CheckContext& context, Arm& arm)
      : m_context(context),
        m_arm(arm),
        m_scoring(find_scoring_plan(context.run(), context.model.label).value()) {}

  Facts score(PassageScores scores) {
    m_context.show(
        m_arm, fmt::format("{}passage {}", scores.is_control ? "control " : "", scores.passage.number + 1));
    try {
      if (!m_scorer) begin();
      scores.predictions =
          scores.is_control ? m_scorer->score_as_control(scores.passage) : m_scorer->score(scores.passage);
      return {.values = std::move(scores), .sent = last_sent()};
    } catch (const ScoringError& error) {
      return {problem_in(error), std::move(scores), last_sent(), true};
    }
  }

 private:
  void begin() {
    const RunView view = m_context.view();
    if (m_arm.label() != view.baseline() && m_context.tries(m_arm.label()).empty()) {
      if (std::string place = find_other_tokens(m_context, m_arm, *view.first<QualityTexts>(view.baseline()));
          !place.empty())
        m_context.record(OtherTokens{m_arm.launch, std::move(place)});
    }
    m_scorer.emplace(m_arm, m_scoring.text, side_drafts(view, m_arm));
  }

  std::optional<Sent> last_sent() const {
    if (!m_scorer || m_scorer->exchange().request.empty()) return std::nullopt;
    return Sent{m_scorer->path(), m_scorer->exchange()};
  }

  const CheckContext& m_context;
  Arm& m_arm;
  ScoringPlan m_scoring;
  std::optional<Scorer> m_scorer;
};

double passage_cost_s(const Pace& pace, int prefix) {
  return pace.prefill(prefix) + pace.decode(k_passage_tokens, prefix);
}

// Before the texts are settled.
void estimate_costs(Case& test, const Known& known) {
  const int passages = known.view ? first_passages(known.view->plan()) : k_first_passages;
  const int tokens = known.plan.settings.get<QualitySettings>().tokens.value_or(passages * k_passage_tokens);
  const double passage_s = passage_cost_s(known.pace, k_short_prefix);
  const double long_s = passages == k_core_passages ? 0
                        : known.plan.given          ? known.pace.prefill(2 * 8192)
                                                    : std::min(known.pace.prefill(4096), 8.0);
  test.cost_s = passage_s * (1.0 * tokens / k_passage_tokens + k_control_passages / 2.0) + long_s;
  test.try_costs_s = {passage_s * (k_core_passages + 0.5)};
  test.core_tries = 1;
}

// Long passages follow one another, so only the first pays for the prefix.
void add_tries(Case& test, const std::vector<PassageScores>& due, const Pace& pace) {
  test.tries.assign(due.size(), Variant::unstreamed);
  bool has_long_prefix = false;
  for (const PassageScores& it : due) {
    const int prefix = it.passage.places.front() - it.passage.prefix_start;
    const bool is_read = it.passage.is_long() && std::exchange(has_long_prefix, true);
    test.try_costs_s.push_back(passage_cost_s(pace, prefix) - (is_read ? pace.prefill(prefix) : 0));
    test.cost_s += test.try_costs_s.back();
    test.core_tries += is_core(it) ? 1 : 0;
  }
}

}  // namespace

std::vector<const PassageScores*> scores_in(const Tries& tries) {
  return mapped(filtered(tries, has_scores), [](const Try* it) { return &it->get<PassageScores>(); });
}

const Try* scoring_problem(const Tries& tries) {
  const auto* found = find_or_null(tries, [](const Try* it) {
    return it->name == k_perplexity_case && it->problem.outcome != Outcome::pass;
  });
  return found == nullptr ? nullptr : *found;
}

Cases quality_cases(const Known& known) {
  Case perplexity{.name = k_perplexity_case};
  const bool scores = known.arm != nullptr && known.view->compares();
  if (const auto scoring = scores ? find_scoring_plan(known.view->run, known.view->model) : std::nullopt) {
    const auto due = due_scores(*scoring, known);
    perplexity.run = [due](Attempt& it) { return it.shared<ArmScoring>().score(due[it.number]); };
    perplexity.is_open = true;
    add_tries(perplexity, due, known.pace);
  } else {
    estimate_costs(perplexity, known);
    if (scores && known.arm->label() == known.view->baseline() && known.retrying == nullptr)
      perplexity.run = choose_texts;
  }
  Cases cases = {perplexity, {.name = "tokens", .helpers = {k_perplexity_case}}};
  append(cases, far_cases(known));
  // Under a limit, more and more passages would leave them no time.
  put_first(cases, &Case::follows_long_prompt);
  return cases;
}

bool wants_more_quality(const Run& run, const std::string& model, const std::string& side) {
  const auto scoring = find_scoring_plan(run, model);
  return scoring && !due_passages(*scoring, run, model, side).empty();
}

}  // namespace bracket
