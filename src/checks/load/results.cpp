#include "checks/load/results.hpp"

#include <cmath>

#include "data/section.hpp"
#include "data/tries.hpp"

namespace bracket {
namespace {

using Passes = std::vector<const LoadPass*>;
using Value = std::optional<double>;

constexpr std::size_t k_fewest_for_trend = 9;
// What each second must add to the wait for a queue to be building up: beyond doubt, and at the least.
constexpr double k_steep_growth = 0.1;
constexpr double k_least_growth = 0.005;

template <class Measure>
std::vector<double> values_of(const Passes& passes, Measure measure) {
  std::vector<double> values;
  for (const LoadPass* pass : passes) {
    for (const auto& request : pass->requests) {
      if (request.outcome != LoadOutcome::completed) continue;
      if (const Value value = std::invoke(measure, request)) values.push_back(*value);
    }
  }
  return values;
}

Value tpot_ms(const LoadRequest& request) {
  if (!request.first_token_ms || !request.last_token_ms || request.tokens.value_or(0) < 2)
    return std::nullopt;
  return (*request.last_token_ms - *request.first_token_ms) / (*request.tokens - 1);
}

Value queue_ms(const LoadRequest& request) {
  if (!request.first_token_ms || !request.prompt_ms) return std::nullopt;
  return std::max(*request.first_token_ms - request.sent_ms - *request.prompt_ms, 0.0);
}

double seconds_of(const LoadPass& pass) {
  double seconds = pass.end ? pass.end->sending_s : 0;
  for (const auto& request : pass.requests)
    seconds = std::max(seconds, request.due_s + request.total_ms / 1000);
  return seconds;
}

// Nothing when a limit is on something that the server does not tell.
std::optional<bool> is_good(const LoadRequest& request, const GoodputLimits& limits) {
  const bool is_one_token = request.tokens && *request.tokens < 2;
  const Value none = is_one_token ? Value(0) : std::nullopt;
  bool is_known = true;
  for (const auto& [limit, value] :
       {std::pair(limits.ttft_ms, request.first_token_ms),
        {limits.tpot_ms, tpot_ms(request) ? tpot_ms(request) : none},
        {limits.stall_ms, request.first_token_ms ? request.stall_ms.value_or(0) : none},
        {limits.latency_ms, request.total_ms}}) {
    if (limit && value > limit) return false;
    is_known &= !limit || value;
  }
  return is_known ? std::optional(true) : std::nullopt;
}

void add_goodput(LoadResult& result, const Passes& passes, const GoodputLimits& limits) {
  const auto verdicts =
      values_of(passes, [&](const LoadRequest& request) -> Value { return is_good(request, limits); });
  // The few that cannot be judged count as not good.
  if (20 * (result.completed - std::ssize(verdicts)) > result.completed) return;
  const auto good = static_cast<double>(std::ranges::count(verdicts, 1.0));
  result.goodput_per_s = good / result.seconds;
  result.goodput_pct = 100 * good / result.sent();
}

// Holds the latency of the last third of the requests against that of the first.
std::optional<bool> keeps_up(const LoadPass& pass) {
  std::vector<std::pair<double, double>> latencies;
  for (const auto& request : pass.requests) {
    if (request.outcome == LoadOutcome::unfinished) return false;
    if (request.outcome == LoadOutcome::completed)
      latencies.emplace_back(request.due_s, request.total_ms / 1000);
  }
  if (latencies.size() < k_fewest_for_trend) return std::nullopt;
  std::ranges::sort(latencies);
  const std::size_t third = latencies.size() / 3;
  const auto typical = [&](std::size_t from) {
    std::vector<double> values(third);
    for (std::size_t i = 0; i < third; ++i) values[i] = latencies[from + i].second;
    return std::pair(latencies[from + third / 2].first, median(std::move(values)));
  };
  const auto [early_s, first] = typical(0);
  const auto [late_s, last] = typical(latencies.size() - third);
  const double growth = last - first;
  const double middle = typical((latencies.size() - third) / 2).second;
  const bool is_steady = std::min(middle - first, last - middle) > growth / 4;
  if (growth > std::max(first / 2, (is_steady ? 2 * k_least_growth : k_steep_growth) * (late_s - early_s)))
    return false;
  if (growth > std::max(first / 5, k_least_growth * (late_s - early_s))) return std::nullopt;
  // Requests that outlast the level have not shown what the server settles at.
  return first < latencies.back().first ? std::optional(true) : std::nullopt;
}

void add_rates(LoadResult& result, const Passes& passes) {
  // A sum over only some of the requests would read as a low rate.
  const auto mean_of = [&](auto measure) {
    const auto values = values_of(passes, measure);
    return !values.empty() && std::ssize(values) == result.completed ? Value(mean(values)) : std::nullopt;
  };
  result.mean_prompt_tokens = mean_of(&LoadRequest::prompt_tokens);
  result.mean_cached_tokens = mean_of(&LoadRequest::cached_tokens);
  result.mean_tokens = mean_of(&LoadRequest::tokens);
  if (result.is_spoilt() || result.seconds <= 0) return;
  const double per_s = result.completed / result.seconds;
  result.requests_per_s = per_s;
  if (result.mean_tokens || result.completed == 0)
    result.tokens_per_s = per_s * result.mean_tokens.value_or(0);
  if (result.mean_prompt_tokens)
    result.prompt_tokens_per_s = per_s * (*result.mean_prompt_tokens - result.mean_cached_tokens.value_or(0));
}

}  // namespace

Percentiles percentiles_of(std::vector<double> values) {
  std::ranges::sort(values);
  const auto at = [&](std::size_t percent) -> Value {
    if (values.size() * (100 - percent) < 100) return std::nullopt;
    const std::size_t place = (values.size() - 1) * percent;
    return std::lerp(values[place / 100], values[place / 100 + 1], static_cast<double>(place % 100) / 100);
  };
  return {at(50), at(90), at(99)};
}

LoadResult sum_up_load(const Passes& passes, const GoodputLimits& limits) {
  LoadResult result{.workload = passes.front()->workload};
  std::vector<std::optional<bool>> trends;
  for (const LoadPass* pass : passes) {
    trends.push_back(load_of(result.workload).level.is_open() ? keeps_up(*pass) : std::nullopt);
    // A server that keeps up serves at the rate of sending, however long the last replies take.
    const bool is_steady = trends.back() == true && pass->end && pass->end->ended_early.empty();
    result.seconds += is_steady ? pass->end->sending_s : seconds_of(*pass);
    if (pass->end) result.sending_s += pass->end->sending_s;
    if (pass->end) result.stall_error_ms = std::max(result.stall_error_ms, pass->end->stall_error_ms);
    for (const auto& request : pass->requests) {
      const bool is_whole = request.outcome == LoadOutcome::completed;
      ++(is_whole ? result.completed : is_failure(request.outcome) ? result.failed : result.excluded);
      if (!is_whole) ++result.problems[request.outcome];
      result.stream_seconds += request.total_ms / 1000;
      result.late += request.sent_ms > k_late_ms ? 1 : 0;
      result.most_late_ms = std::max(result.most_late_ms, request.sent_ms);
    }
  }
  for (const bool answer : {true, false}) {
    if (2 * std::ranges::count(trends, answer) > std::ssize(trends)) result.keeps_up = answer;
  }
  add_rates(result, passes);
  result.ttft_ms = percentiles_of(values_of(passes, &LoadRequest::first_token_ms));
  result.tpot_ms = percentiles_of(values_of(passes, tpot_ms));
  result.stall_ms = percentiles_of(values_of(passes, &LoadRequest::stall_ms));
  result.latency_ms = percentiles_of(values_of(passes, &LoadRequest::total_ms));
  result.queue_ms = percentiles_of(values_of(passes, queue_ms));
  result.prefill_ms = percentiles_of(values_of(passes, &LoadRequest::prompt_ms));
  if (limits.any() && result.requests_per_s) add_goodput(result, passes, limits);
  return result;
}

}  // namespace bracket
