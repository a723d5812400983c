#include "harness/timed_sample.hpp"

#include <cmath>
#include <cstdlib>

#include "harness/offload.hpp"

namespace bracket {
namespace {

// A draft, or an unfinished character, can carry a reply a few tokens past its limit.
constexpr int k_overshoot = 32;

using Ruling = std::pair<Validity, std::string>;

Ruling judge_prompt(const Sample& sample, int reused, const Expectation& expected) {
  const int slack = std::max(2, sample.sent_tokens / 100);
  if (sample.prompt_tokens < sample.sent_tokens - slack)
    return {Validity::truncated,
            fmt::format("the server kept {} of {} prompt tokens", sample.prompt_tokens, sample.sent_tokens)};
  if (expected.context > 0 && sample.sent_tokens + expected.generated > expected.context)
    return {Validity::truncated,
            fmt::format("prompt and reply do not fit the context of {} tokens", expected.context)};
  if (sample.prompt_tokens > sample.sent_tokens + slack)
    return {Validity::unusable, fmt::format("the server counted {} prompt tokens where {} were sent",
                                            sample.prompt_tokens, sample.sent_tokens)};
  const std::string evaluated =
      fmt::format("the server evaluated {} of {} prompt tokens", sample.prompt_n, sample.prompt_tokens);
  // A template's own system prompt may be most of a short task's prompt.
  const int own_tokens = expected.prompt - expected.template_tokens;
  const int harmless = sample.workload.is_natural
                           ? expected.template_tokens + std::min(8, own_tokens / 2)
                           : std::min(expected.template_tokens + 8, expected.prompt / 2);
  if (reused > expected.depth + harmless) return {Validity::cached, evaluated};
  // The template's last few tokens may be read again, but not so many that it is another workload.
  if (reused < expected.depth - std::max(16, expected.prompt / 50))
    return {Validity::depth_missed,
            fmt::format("{}, although {} should have been in its cache", evaluated, expected.depth)};
  return {Validity::valid, ""};
}

Ruling judge(const Sample& sample, const Reply& reply, const Expectation& expected) {
  if (!reply.ok()) return {reply.refused ? Validity::failed : Validity::incomplete, reply.error};
  if (!reply.timings) return {Validity::incomplete, "the reply has no timings"};
  const int reused = std::max(sample.prompt_tokens - sample.prompt_n, reply.timings->cache_n.value_or(0));
  if (auto prompt = judge_prompt(sample, reused, expected); prompt.first != Validity::valid) return prompt;

  const int asked = expected.generated;
  // A natural reply ends when it likes, but a few tokens cannot be timed.
  const int least = sample.workload.is_natural ? std::min(asked, 16) : asked;
  if (sample.predicted_n < least || sample.predicted_n > asked + k_overshoot)
    return {sample.predicted_n < least ? Validity::cut_short : Validity::unusable,
            fmt::format("the server generated {} tokens of the {} asked for", sample.predicted_n, asked)};
  constexpr double k_least_ms = 1e-3;
  constexpr double k_most_ms = 1e10;
  if (sample.prompt_n == 0 || std::min(sample.prompt_ms, sample.predicted_ms) < k_least_ms ||
      std::max(sample.prompt_ms, sample.predicted_ms) > k_most_ms)
    return {Validity::unusable, fmt::format("the server timed prefill at {} ms and decode at {} ms",
                                            sample.prompt_ms, sample.predicted_ms)};
  return {Validity::valid, ""};
}

}  // namespace

void judge_sample(Sample& sample, const Reply& reply, const Expectation& expected) {
  const Timings timings = reply.timings.value_or(Timings());
  // Without usage, what we sent is the best count: whatever was not evaluated then reads as reused.
  sample.prompt_tokens = reply.prompt_tokens.value_or(sample.sent_tokens);
  sample.prompt_n = timings.prompt_n;
  sample.prompt_ms = timings.prompt_ms;
  sample.predicted_n = timings.predicted_n;
  sample.predicted_ms = timings.predicted_ms;
  sample.drafted = timings.draft_n;
  sample.accepted = timings.draft_n_accepted;
  if (reply.first_token_s) sample.first_token_ms = 1000 * *reply.first_token_s;
  sample.last_token_ms = 1000 * reply.last_token_s;
  sample.total_ms = 1000 * reply.total_s;
  std::tie(sample.validity, sample.detail) = judge(sample, reply, expected);
}

void guard_sample(Sample& sample, const std::function<void()>& work) {
  try {
    work();
  } catch (const RunError& error) {
    sample.validity =
        dynamic_cast<const ApiError*>(&error) != nullptr ? Validity::failed : Validity::unusable;
    sample.detail = error.what();
  }
}

SamplesByLaunch usable_samples(const Run& run, const std::string& model) {
  SamplesByLaunch samples(run.launches.size());
  for (const Sample* sample : records_of<Sample>(run, model)) {
    if (sample->validity == Validity::valid)
      samples[static_cast<std::size_t>(sample->launch)].push_back(sample);
  }
  for (const auto& arm : short_of_offload(run, model)) samples[static_cast<std::size_t>(arm.launch)].clear();
  return samples;
}

std::optional<double> rate_of(const Sample& sample, Metric metric) {
  switch (metric) {
    case Metric::prefill:
      return 1000 * sample.prompt_n / sample.prompt_ms;
    case Metric::decode:
      return 1000 * (sample.predicted_n - 1.0) / sample.predicted_ms;  // timed from the first token
    case Metric::ttft:
      return sample.first_token_ms ? std::optional(1 / *sample.first_token_ms) : std::nullopt;
    case Metric::request:
      return 1000 / sample.total_ms;
    default:
      return std::nullopt;
  }
}

Cell sample_cell(const Run& run, const std::string& side, const Workload& workload, Metric metric,
                 bool gates) {
  const bool is_rate = metric == Metric::prefill || metric == Metric::decode;
  const bool compares = run.plan().compares();
  return {.side = side,
          .workload = workload,
          .metric = metric,
          .unit = is_rate                  ? Unit::tokens_per_s
                  : metric == Metric::ttft ? Unit::ms
                                           : Unit::s,
          .higher_is_better = is_rate,
          .gated = compares && gates,
          .verdict = compares ? std::optional(CellVerdict::inconclusive) : std::nullopt};
}

Trace trace_of_samples(const Run& run, const std::string& model, const Workload& workload, Metric metric) {
  Trace trace{model, workload, metric};
  for (const Sample* sample : records_of<Sample>(run, model)) {
    if (sample->validity != Validity::valid || !workload.covers(sample->workload)) continue;
    if (const auto rate = rate_of(*sample, metric); rate && std::isfinite(*rate))
      trace.points.push_back({sample->at_s, *rate, sample->launch});
  }
  trace.requests = trace.points.size();
  return trace;
}

}  // namespace bracket
