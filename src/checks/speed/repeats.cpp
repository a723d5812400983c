// An arm may have a single long request, where three would cost more than another launch. This is what makes
// up for the two that are left out.
#include <cmath>

#include "checks/speed/speed.hpp"
#include "harness/prompt_settings.hpp"
#include "harness/timed_sample.hpp"

namespace bracket {
namespace {

using Samples = std::vector<const Sample*>;

constexpr std::size_t k_full_arm = 3;
constexpr double k_least_gap = 0.05;

bool is_valid(const Sample* sample) {
  return sample->validity == Validity::valid;
}

bool is_flawed(const Sample* sample) {
  return !is_valid(sample) || has(sample->recalled, 0);
}

std::vector<double> log_rates(const Samples& samples, Metric metric) {
  return mapped(filtered(samples, is_valid),
                [&](const Sample* it) { return std::log(*rate_of(*it, metric)); });
}

// Among an arm's requests of one workload, over all such groups.
double scatter_of(const Samples& samples, Metric metric) {
  std::vector<ArmReadings> arms;
  for (const auto& group :
       grouped(samples, [](const Sample& it) { return std::pair(it.launch, it.workload.name); }))
    arms.push_back({.readings = mapped(log_rates(group, metric), [](double it) { return Reading{0, it}; })});
  return request_noise(arms);
}

Samples speed_samples(const Run& run, const std::string& model) {
  return filtered(records_of<Sample>(run, model), [&](const Sample* it) {
    return it->workload.check == k_speed && !run.launch(it->launch).is_interleaved;
  });
}

// Flaws are judged by their counts, so where only a candidate has them, both sides get their full number.
bool needs_counts(const Samples& own, const Samples& on_old, const Samples& on_new, bool is_baseline) {
  if (std::ranges::any_of(on_old, is_flawed))
    return is_baseline && std::ranges::none_of(own, is_valid) && own.size() < k_full_arm;
  if (!is_baseline) return std::ranges::any_of(on_new, is_flawed) && own.size() < k_full_arm;
  return std::ranges::count_if(on_new, is_flawed) > 1 && on_old.size() < on_new.size() + k_full_arm &&
         own.size() < 2 * k_full_arm;
}

// A lone request that is slow gets a second, and two that disagree get a third, so that one can be left out.
bool looks_slow(const Samples& own, const Samples& earlier, Metric metric, double scatter) {
  const auto rates = log_rates(own, metric);
  if (rates.empty()) return false;
  const auto usual = log_rates(earlier, metric);
  const double expected = rates.size() > 1 || usual.empty() ? std::ranges::max(rates) : median(usual);
  return expected - std::ranges::min(rates) > std::max(k_least_gap, 3 * scatter);
}

// With -r 1, a single bracket shows nothing of the noise. So a request that differs from the other side's
// gets a second, and two that disagree get a third.
bool is_in_doubt(const Samples& own, const Samples& on_other, Metric metric) {
  const auto rates = log_rates(own, metric);
  const auto others = log_rates(on_other, metric);
  if (rates.empty() || others.empty()) return false;
  return std::abs(rates[0] - (rates.size() > 1 ? rates[1] : median(others))) > k_least_gap;
}

// How a fill's time varies, from how its stretches differ between one fill and the next.
std::optional<double> variance_by_stretches(const Samples& fills) {
  std::vector<double> differences;
  std::size_t stretches = 1;
  for (std::size_t i = 1; i < fills.size(); ++i) {
    const auto edges = depth_edges(*fills[i]);
    const auto now = rates_between(*fills[i], edges);
    const auto before = rates_between(*fills[i - 1], edges);
    if (now.empty() || before.empty()) continue;
    stretches = now.size();
    for (std::size_t k = 1; k < stretches; ++k)
      differences.push_back(std::log(now[k] / before[k]) - std::log(now[k - 1] / before[k - 1]));
  }
  if (differences.empty()) return std::nullopt;
  return std::pow(robust_deviation(std::move(differences)) / 2, 2) / static_cast<double>(stretches);
}

bool is_lone(const Run& run, const std::string& model, const Workload& workload) {
  const auto repeats = [&](const Bracket& bracket) {
    return bracket.model == model && std::ranges::any_of(bracket.batches, [&](const Batch& it) {
             return it.workload == workload && (it.repetitions > 1 || bracket.interleaves);
           });
  };
  return !run.plan().checks(model).settings.get<PromptSettings>().repetitions_given &&
         std::ranges::none_of(run.brackets, repeats);
}

}  // namespace

bool wants_another_request(const Run& run, int launch, const Workload& workload) {
  const Launch& arm = run.launch(launch);
  const Plan& plan = run.plan();
  const auto& settings = plan.checks(arm.model).settings.get<PromptSettings>();
  if (!plan.compares() || arm.is_interleaved) return false;
  if (settings.repetitions_given && (settings.repetitions > 1 || arm.bracket > 1)) return false;
  const Samples all = speed_samples(run, arm.model);
  const auto of_side = [&](const std::string& side) {
    return filtered(all, [&](const Sample* it) {
      return it->workload == workload && run.launch(it->launch).side == side;
    });
  };
  const bool is_baseline = arm.side == plan.baseline().label;
  const Samples on_old = of_side(plan.baseline().label);
  const Samples on_new = of_side(is_baseline ? run.launch(std::max(launch - 1, 0)).side : arm.side);
  const Samples own = filtered(of_side(arm.side), [&](const Sample* it) { return it->launch == launch; });
  if (own.empty()) return false;
  const auto for_any_rate = [&](const auto& is_open) {
    return own.size() < k_full_arm &&
           (is_open(Metric::prefill) ||
            (is_decode_gated(run, arm.side, arm.model) && is_open(Metric::decode)));
  };
  if (settings.repetitions_given) {
    const Samples others =
        is_baseline ? filtered(on_new, [&](const Sample* it) { return !has(on_old, it); }) : on_old;
    return for_any_rate([&](Metric metric) { return is_in_doubt(own, others, metric); });
  }
  if (needs_counts(own, on_old, on_new, is_baseline)) return true;

  const Samples earlier = filtered(of_side(arm.side), [&](const Sample* it) { return it->launch != launch; });
  // Requests that are in doubt must not vouch for themselves, nor may those that were repeated for a doubt.
  const Samples witnesses =
      filtered(all, [&](const Sample* it) { return it->repetition < 2 && !has(own, it); });
  return for_any_rate([&](Metric metric) {
    return looks_slow(own, earlier.empty() && !is_baseline ? on_old : earlier, metric,
                      scatter_of(witnesses, metric));
  });
}

std::optional<double> lone_request_noise(const Run& run, const std::string& model, const Workload& workload,
                                         Metric metric) {
  const Samples all = filtered(speed_samples(run, model), is_valid);
  const Samples own = filtered(all, [&](const Sample* it) { return it->workload == workload; });
  const Samples others = filtered(all, [&](const Sample* it) { return it->workload != workload; });
  if (own.empty() || others.empty() || !is_lone(run, model, workload)) return std::nullopt;
  if (const auto variance = metric == Metric::prefill ? variance_by_stretches(own) : std::nullopt)
    return std::sqrt(*variance);
  // A request that takes longer averages over more.
  const auto ms = [&](const Samples& samples) {
    return median(mapped(samples, metric == Metric::decode ? &Sample::predicted_ms : &Sample::prompt_ms));
  };
  return scatter_of(others, metric) * std::sqrt(std::min(ms(others) / ms(own), 1.0));
}

}  // namespace bracket
