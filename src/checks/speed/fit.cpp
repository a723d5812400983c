#include <cmath>

#include "base/units.hpp"
#include "checks/speed/speed.hpp"
#include "harness/budget.hpp"
#include "harness/prompt_settings.hpp"

namespace bracket {
namespace {

constexpr int k_smallest_default = 128;
constexpr int k_long_prompt = 4096;  // shorter ones say little about a long context
constexpr double k_long_request_s = 10;
// Rounds are what the interval is made of, so there should be room for this many.
constexpr int k_rounds_wanted = 16;
constexpr int k_fewest_rounds = 6;
constexpr int k_pairs_wanted = 250;  // over all rounds
constexpr int k_fewest_pairs = 4;
constexpr int k_most_pairs = 32;

class Fitter {
 public:
  explicit Fitter(Fitting& fitting)
      : m_fitting(fitting),
        m_run(fitting.run),
        m_speed(m_run.plan().checks(fitting.first.model).settings.get<PromptSettings>()),
        m_notes(fitting.schedule.notes) {
    if (fitting.interleaves() && !m_speed.repetitions_given) m_speed.repetitions = k_fewest_pairs;
    if (!fitting.schedule.interleaves) return;
    if (!m_speed.sizes_given) m_speed.prompt_tokens = {k_interleaved_prompt};
    if (!m_speed.reply_given) m_speed.generated_tokens = k_interleaved_reply;
  }

  void fit() {
    fit_context();
    if (!m_fitting.schedule.interleaves) fit_budget();
    if (!m_fitting.schedule.interleaves && m_run.plan().budget_is_limit) fit_reply();
    if (m_fitting.interleaves()) fit_pairs();
    if (m_fitting.schedule.interleaves && !m_speed.sizes_given) keep_long_prompt();
    for (const auto& workload : workloads()) {
      if (workload.context_needed >= m_fitting.most_context) m_fitting.schedule.too_long.push_back(workload);
    }
    m_fitting.schedule.batches = batches();
  }

 private:
  std::vector<int>& sizes() { return m_speed.prompt_tokens; }
  std::string sizes_text() const { return join(mapped(m_speed.prompt_tokens, format_tokens), ","); }

  // A reply that just fills the context ends one token early.
  bool fits_all_sides(int prompt, int depth) const {
    return speed_workload({prompt, m_speed.generated_tokens, depth}).context_needed < m_fitting.least_context;
  }

  std::vector<Workload> workloads() const {
    std::vector<Workload> all;
    for (const int depth : m_speed.depths) {
      for (const int size : m_speed.prompt_tokens)
        add_once(all, speed_workload({size, m_speed.generated_tokens, depth}));
    }
    for (const Workload& it : m_fitting.kept) {
      if (it.check == k_speed) add_once(all, it);
    }
    return all;
  }

  // A request that takes far longer than a launch is better repeated on another launch. The shortest one is
  // always repeated, since it shows the noise of a request for all.
  std::vector<Batch> with_lone_requests(std::vector<Batch> all) const {
    const Plan& plan = m_run.plan();
    if (m_speed.repetitions_given || m_fitting.interleaves() || !plan.compares() || all.size() < 2)
      return all;
    const auto cost_s = [&](const Batch& it) {
      return m_fitting.checks.named(k_speed).timed->cost_s(m_run, plan.baseline().label,
                                                           m_fitting.first.model, it.workload);
    };
    const Batch* shortest = &*std::ranges::min_element(all, {}, cost_s);
    const double long_s = m_is_lean ? 0 : std::max(k_long_request_s, fitted_load_s(m_fitting));
    const auto is_lone = [&](const Batch& it) { return &it != shortest && cost_s(it) >= long_s; };
    if (std::ranges::none_of(all, is_lone)) return all;
    for (Batch& batch : all) batch.repetitions = is_lone(batch) ? 1 : 2;
    return all;
  }

  // What fits on one side only is sent all the same: failing on the other is a result.
  std::vector<Batch> batches() const {
    std::vector<Batch> all;
    for (const auto& workload : workloads()) {
      if (workload.context_needed < m_fitting.most_context)
        all.push_back({workload, m_is_lean && !m_speed.repetitions_given ? 2 : m_speed.repetitions});
    }
    all = with_lone_requests(std::move(all));
    append(all, m_long);
    append(all, m_fitting.schedule.batches);
    return all;
  }

  bool fits(int brackets) const { return fits_budget(m_fitting, batches(), brackets); }

  // A long prompt that has come down to the short one is dropped.
  bool shrink_longest() {
    if (m_speed.sizes_given || (sizes().size() == 1 && sizes().back() <= k_smallest_default)) return false;
    sizes().back() /= 2;
    if (sizes().size() > 1 && sizes().back() <= sizes()[sizes().size() - 2]) sizes().pop_back();
    return true;
  }

  void fit_context() {
    int depth = 0;
    for (const int it : m_speed.depths)
      depth = fits_all_sides(k_smallest_default, it) ? std::max(depth, it) : depth;
    const std::string before = sizes_text();
    while (!fits_all_sides(sizes().back(), depth) && shrink_longest()) {
    }
    if (sizes_text() != before)
      m_notes.push_back(fmt::format("shrank the default -p {} to -p {}, to fit the context of {} tokens",
                                    before, sizes_text(), m_fitting.least_context));
  }

  // Not once a request's time is nearly all in its reply.
  bool is_worth_shrinking() const {
    const Pace pace = pace_of(m_run, m_run.plan().baseline().label, m_fitting.first.model);
    return m_speed.prompt_tokens.size() > 1 ||
           3 * pace.prefill(m_speed.prompt_tokens[0]) > pace.decode(m_speed.generated_tokens, 0);
  }

  // Repeats go first, then the third bracket, and only then the length of the prompt.
  void fit_budget() {
    const Plan& plan = m_run.plan();
    const int wanted = m_fitting.brackets;
    const int fewest = plan.brackets.value_or(std::min(wanted, 2));
    if (fits(wanted)) return;
    m_is_lean = !m_fitting.interleaves();
    if (fits(fewest)) return;
    const std::string before = sizes_text();
    const int longest = sizes().back();
    const double needed_s = elapsed_s(m_run) + static_cast<double>(plan.models.size()) *
                                                   fitted_costs(m_fitting, batches(), wanted).total_s();
    while (!fits(sizes().back() > k_long_prompt ? wanted : fewest) && is_worth_shrinking() &&
           shrink_longest()) {
    }
    if (sizes().back() == longest) return;
    m_is_lean = false;
    m_is_lean = !m_fitting.interleaves() && !fits(wanted);
    // Under a limit, the report names one budget for all that did not fit.
    if (plan.budget_is_limit && !plan.is_quick)
      m_fitting.schedule.needed_budget_s = std::max(m_fitting.schedule.needed_budget_s, needed_s);
    const std::string needs = plan.budget_is_limit ? ""
                                                   : fmt::format(" (-p {} needs {})", format_tokens(longest),
                                                                 budget_flag(needed_s));
    m_notes.push_back(
        fmt::format("shrank the default -p {} to -p {}, to fit the budget{}", before, sizes_text(), needs));
    if (sizes().back() < k_long_prompt && longest > k_interleaved_prompt)
      m_fitting.schedule.caveat = fmt::format("the budget left time for prompts of only {} tokens{}",
                                              format_tokens(sizes().back()), needs);
  }

  // A limit that even the shortest prompt does not fit is better spent on short replies than on none.
  void fit_reply() {
    constexpr int k_shortest_reply = 32;
    const int before = m_speed.generated_tokens;
    const int fewest = m_run.plan().brackets.value_or(std::min(m_fitting.brackets, 2));
    while (!m_speed.reply_given && m_speed.generated_tokens >= 2 * k_shortest_reply && !fits(fewest))
      m_speed.generated_tokens /= 2;
    if (m_speed.generated_tokens == before) return;
    m_notes.push_back(fmt::format("shrank the default -n {} to -n {}, to fit the budget", before,
                                  m_speed.generated_tokens));
    fit_budget();  // the prompt may now be the larger part
  }

  // Pairs cancel noise best when they are many and short. An even number lets each side go first equally
  // often.
  void fit_pairs() {
    const double budget_s = m_fitting.budget_s;
    const int rounds = m_run.plan().brackets.value_or(k_rounds_wanted);
    const auto requests_s = [&](int pairs) { return round_cost_s(pairs) - round_cost_s(0); };
    // Several sizes are the long defaults, which two hosts keep.
    const int before = sizes().back();
    while (sizes().size() == 1 && m_fitting.kept.empty() && requests_s(k_pairs_wanted) > budget_s &&
           shrink_longest()) {
    }
    if (sizes().back() != before) {
      m_notes.push_back(fmt::format("shrank -p {} to -p {}, so that enough pairs of requests fit the budget",
                                    format_tokens(before), format_tokens(sizes().back())));
    }
    if (m_speed.repetitions_given) return;
    // Whoever did not ask for interleaving wants an answer, and the first rounds may give it.
    constexpr double k_unasked_s = 120;
    const double rounds_s = m_fitting.schedule.interleaves ? std::min(budget_s, k_unasked_s) : budget_s;
    // A round should also spend as long measuring as it does loading.
    const auto affordable = [&](int pairs) {
      const double round_s = round_cost_s(pairs);
      return rounds * round_s <= rounds_s ||
             (requests_s(pairs) < round_cost_s(0) && k_fewest_rounds * round_s <= budget_s);
    };
    while (m_speed.repetitions < k_most_pairs && affordable(m_speed.repetitions + 2))
      m_speed.repetitions += 2;
  }

  // A build may be slower only deep in the context, so the longest prompt so far gets a few pairs a round.
  void keep_long_prompt() {
    const auto earlier = workloads_of(m_run, m_fitting.first.model, k_speed);
    if (earlier.empty()) return;
    SpeedWorkload sizes = std::ranges::max(earlier, {}, &Workload::context_needed).as<SpeedWorkload>();
    sizes.generated = m_speed.generated_tokens;
    if (sizes.prompt <= k_interleaved_prompt || has(workloads(), speed_workload(sizes))) return;
    const double short_s = round_cost_s(m_speed.repetitions);
    m_long = {{speed_workload(sizes), 2}};
    const double long_s = round_cost_s(m_speed.repetitions) - short_s;
    m_long[0].repetitions *=
        static_cast<int>(std::clamp(short_s / std::max(long_s, 1e-3), 1.0, m_speed.repetitions / 2.0 + 0.5));
    if (k_fewest_rounds * round_cost_s(m_speed.repetitions) > m_fitting.budget_s)
      m_long.front().repetitions = 1;
    if (k_fewest_rounds * round_cost_s(m_speed.repetitions) > m_fitting.budget_s) m_long.clear();
  }

  double round_cost_s(int pairs) const {
    Bracket round = m_fitting.first;
    round.batches = batches();
    ++round.number;
    for (auto& batch : round.batches)
      batch.repetitions = has(workloads(), batch.workload) ? pairs : batch.repetitions;
    return bracket_cost_s(m_fitting.checks, m_run, round);
  }

  Fitting& m_fitting;
  const Run& m_run;
  PromptSettings m_speed;  // as fitted so far
  Strings& m_notes;
  std::vector<Batch> m_long;  // one at most
  bool m_is_lean = false;     // with the fewest repeats
};

}  // namespace

void fit_speed(Fitting& fitting) {
  Fitter(fitting).fit();
}

}  // namespace bracket
