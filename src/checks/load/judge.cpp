#include <cmath>

#include "checks/load/requests.hpp"

namespace bracket {
namespace {

double to_ms(double seconds) {
  return std::round(seconds * 1e6) / 1e3;
}

LoadOutcome failure_kind(const StreamEnd& end) {
  using enum LoadOutcome;
  const Reply& reply = end.reply;
  if (end.is_our_fault) return generator;
  if (reply.refused) {
    // It comes as a 500 before the first token, and inside the 200 after it.
    const std::string message = lower(reply.error);
    if (contains(message, "context size has been exceeded") || contains(message, "kv cache"))
      return context_full;
    return reply.status == 200   ? stream_error
           : reply.status == 503 ? http_503
           : reply.status == 429 ? http_429
           : reply.status >= 500 ? http_5xx
           : reply.status >= 400 ? http_4xx
                                 : malformed;
  }
  switch (reply.transport) {
    case Transport::unreachable:
      return refused;
    case Transport::cut:
      return cut;
    case Transport::silent:
      return timeout;
    case Transport::abandoned:
    case Transport::interrupted:
      return unfinished;
    default:
      return malformed;
  }
}

void copy_counts(const Reply& reply, LoadRequest& request) {
  request.prompt_tokens = reply.prompt_tokens;
  request.cached_tokens = reply.cached_tokens;
  request.tokens = reply.completion_tokens;
  if (!reply.timings) return;
  const Timings& timings = *reply.timings;
  request.prompt_tokens = reply.prompt_tokens.value_or(timings.prompt_n + timings.cache_n.value_or(0));
  request.cached_tokens =
      std::max({*request.prompt_tokens - timings.prompt_n, timings.cache_n.value_or(0), 0});
  request.tokens = timings.predicted_n;
  request.prompt_ms = timings.prompt_ms;
}

void verify(JudgedRequest& judged, const Expected& expected) {
  LoadRequest& request = judged.request;
  const int prompt = request.prompt_tokens.value_or(0);
  const int most_cached = expected.most_cached.value_or(prompt);
  if (request.prompt_tokens && prompt < expected.least_prompt) {
    request.outcome = LoadOutcome::truncated;
    judged.problem = fmt::format("the server kept only {} prompt tokens", prompt);
  } else if (request.cached_tokens > std::max(most_cached < 0 ? prompt + most_cached : most_cached, 0)) {
    request.outcome = LoadOutcome::cached;
    judged.problem =
        fmt::format("the server took {} of {} prompt tokens from a cache", *request.cached_tokens, prompt);
  } else if (request.tokens && *request.tokens < expected.least_generated) {
    request.outcome = LoadOutcome::cut_short;
    judged.problem = fmt::format("the server generated {} tokens of the {} asked for", *request.tokens,
                                 expected.least_generated);
  }
}

}  // namespace

JudgedRequest judge_load(const StreamEnd& end, const Expected& expected, double due_s, double late_s) {
  const Reply& reply = end.reply;
  JudgedRequest judged{
      {.due_s = to_ms(due_s) / 1000, .sent_ms = to_ms(late_s), .total_ms = to_ms(late_s + reply.total_s)},
      reply.error};
  LoadRequest& request = judged.request;
  if (reply.first_token_s && reply.was_streamed)
    request.first_token_ms = to_ms(late_s + *reply.first_token_s);
  if (reply.longest_gap_s > 0) request.stall_ms = to_ms(reply.longest_gap_s);
  copy_counts(reply, request);
  // Reasoning that is counted but not streamed took its time before the first token that we saw.
  const bool hides_tokens =
      reply.reasoning_tokens > 0 && reply.token_events + reply.reasoning_tokens <= request.tokens;
  if (request.stall_ms && !hides_tokens) request.last_token_ms = to_ms(late_s + reply.last_token_s);
  if (!reply.ok()) {
    request.outcome = failure_kind(end);
  } else if (is_one_of(reply.finish_reason, {"error", "abort", "aborted", "cancelled"})) {
    request.outcome = LoadOutcome::stream_error;
    judged.problem = "the reply ended with the finish_reason " + reply.finish_reason;
  } else {
    verify(judged, expected);
  }
  return judged;
}

}  // namespace bracket
