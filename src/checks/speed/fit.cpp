#include <cmath>

#include "check/costs.hpp"
#include "check/prompt_settings.hpp"
#include "checks/speed/speed.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

constexpr int k_smallest_default = 128;
// Rounds are what the interval is made of, so there should be room for this many.
constexpr int k_rounds_wanted = 16;
constexpr int k_fewest_rounds = 6;
constexpr int k_pairs_wanted = 250;  // over all rounds
constexpr int k_fewest_pairs = 4;
constexpr int k_most_pairs = 32;

class Fitter {
 public:
  explicit Fitter(const Fitting& fitting)
      : m_fitting(fitting),
        m_run(fitting.run),
        m_speed(m_run.plan().checks(fitting.first.model).settings.get<PromptSettings>()),
        m_bracket(fitting.first),
        m_sizes(m_speed.prompt_tokens),
        m_repetitions(m_run.plan().interleave && !m_speed.repetitions_given ? k_fewest_pairs
                                                                            : m_speed.repetitions) {}

  void fit(Schedule& schedule, double budget_s) {
    fit_context(schedule);
    fit_budget(schedule, budget_s);
    if (m_run.plan().interleave) fit_pairs(schedule, budget_s);
    for (const auto& workload : workloads()) {
      if (workload.context_needed >= m_fitting.most_context) schedule.too_long.push_back(workload);
    }
    schedule.batches = batches();
  }

 private:
  // A reply that just fills the context ends one token early.
  bool fits_all_sides(const SpeedWorkload& sizes) const {
    return speed_workload(sizes).context_needed < m_fitting.least_context;
  }

  std::vector<Workload> workloads() const {
    std::vector<Workload> all;
    for (const int depth : m_speed.depths) {
      for (const int size : m_sizes) add_once(all, speed_workload({size, m_speed.generated_tokens, depth}));
    }
    return all;
  }

  // What fits on one side only is sent all the same: failing on the other is a result.
  std::vector<Batch> batches() const {
    std::vector<Batch> all;
    for (const auto& workload : workloads()) {
      if (workload.context_needed < m_fitting.most_context) all.push_back({workload, m_repetitions});
    }
    append(all, m_fitting.schedule.batches);
    return all;
  }

  double cost_s(int brackets) {
    m_bracket.batches = batches();
    m_bracket.number = 1;
    const double first_s = bracket_cost_s(m_fitting.checks, m_run, m_bracket);
    m_bracket.number = 2;
    return first_s + (brackets - 1) * bracket_cost_s(m_fitting.checks, m_run, m_bracket);
  }

  // A long prompt that has come down to the short one is dropped.
  bool shrink_longest() {
    if (m_sizes.size() == 1 && m_sizes.back() <= k_smallest_default) return false;
    m_sizes.back() /= 2;
    if (m_sizes.size() > 1 && m_sizes.back() <= m_sizes[m_sizes.size() - 2]) m_sizes.pop_back();
    return true;
  }

  std::string flags() const {
    const std::string prompts = m_speed.sizes_given ? "" : "-p " + join(mapped(m_sizes, format_tokens), ",");
    return std::string(
        trim(m_speed.repetitions_given ? prompts : fmt::format("{} -r {}", prompts, m_repetitions)));
  }

  void fit_context(Schedule& schedule) {
    if (m_speed.sizes_given) return;
    int depth = 0;
    for (const int it : m_speed.depths)
      depth =
          fits_all_sides({k_smallest_default, m_speed.generated_tokens, it}) ? std::max(depth, it) : depth;
    const std::string before = flags();
    while (!fits_all_sides({m_sizes.back(), m_speed.generated_tokens, depth}) && shrink_longest()) {
    }
    if (flags() != before)
      schedule.notes.push_back(fmt::format("shrank the default {} to {}, to fit the context of {} tokens",
                                           before, flags(), m_fitting.least_context));
  }

  void fit_budget(Schedule& schedule, double budget_s) {
    const Plan& plan = m_run.plan();
    const int brackets = m_fitting.brackets;
    const std::string before = flags();
    if (cost_s(brackets) > budget_s && !m_speed.repetitions_given) m_repetitions = 2;
    const int fewer = m_repetitions;
    while (cost_s(brackets) > budget_s && !m_speed.sizes_given && shrink_longest()) {
    }
    // Halving may have left room for the third request again, and a median needs three.
    if (!m_speed.repetitions_given && !plan.interleave) {
      m_repetitions = m_speed.repetitions;
      if (cost_s(brackets) > budget_s) m_repetitions = fewer;
    }
    if (flags() != before) {
      schedule.notes.push_back(
          fmt::format("shrank {} to {}, so that {} {} the budget; what you give yourself is never shrunk",
                      before, flags(), counted(brackets, "bracket"),
                      cost_s(brackets) > budget_s ? "come closer to"
                      : brackets == 1             ? "fits"
                                                  : "fit"));
    }
  }

  // Pairs cancel noise best when they are many and short. An even number lets each side go first equally
  // often.
  void fit_pairs(Schedule& schedule, double budget_s) {
    const int rounds = m_run.plan().brackets.value_or(k_rounds_wanted);
    const auto requests_s = [&](int pairs) { return round_cost_s(pairs) - round_cost_s(0); };
    // Several sizes are the long defaults, which two hosts keep.
    const int before = m_sizes.back();
    while (!m_speed.sizes_given && m_sizes.size() == 1 && requests_s(k_pairs_wanted) > budget_s &&
           shrink_longest()) {
    }
    if (m_sizes.back() != before) {
      schedule.notes.push_back(
          fmt::format("shrank -p {} to -p {}, so that enough pairs of requests fit the budget",
                      format_tokens(before), format_tokens(m_sizes.back())));
    }
    if (m_speed.repetitions_given) return;
    // A round should also spend as long measuring as it does loading.
    const auto affordable = [&](int pairs) {
      const double round_s = round_cost_s(pairs);
      return rounds * round_s <= budget_s ||
             (requests_s(pairs) < round_cost_s(0) && k_fewest_rounds * round_s <= budget_s);
    };
    while (m_repetitions < k_most_pairs && affordable(m_repetitions + 2)) m_repetitions += 2;
  }

  double round_cost_s(int pairs) {
    m_bracket.batches = batches();
    m_bracket.number = 2;
    for (auto& batch : m_bracket.batches)
      batch.repetitions = batch.workload.check == k_speed ? pairs : batch.repetitions;
    return bracket_cost_s(m_fitting.checks, m_run, m_bracket);
  }

  const Fitting& m_fitting;
  const Run& m_run;
  const PromptSettings& m_speed;
  Bracket m_bracket;

  std::vector<int> m_sizes;
  int m_repetitions;
};

}  // namespace

void fit_speed(Fitting& fitting) {
  Fitter(fitting).fit(fitting.schedule, fitting.budget_s);
}

}  // namespace bracket
