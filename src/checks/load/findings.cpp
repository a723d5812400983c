#include "checks/load/load.hpp"

namespace bracket {
namespace {

using Passes = std::vector<const LoadPass*>;
using Results = std::vector<LoadResult>;

constexpr double k_longest_pause_ms = 250;
constexpr double k_least_fill = 0.75;
constexpr double k_saturated_share = 0.9;

FindingCode finding_code(LoadOutcome outcome) {
  return outcome == LoadOutcome::cached      ? FindingCode::cache_hit
         : outcome == LoadOutcome::truncated ? FindingCode::truncated
         : outcome == LoadOutcome::cut_short ? FindingCode::cut_short
                                             : FindingCode::request_failed;
}

const char* fix_for(LoadOutcome outcome) {
  switch (outcome) {
    case LoadOutcome::context_full:
      return ". The streams share one KV cache: raise the server's -c, or lower -np, -p or -n";
    case LoadOutcome::truncated:
    case LoadOutcome::cut_short:
      return ". Give each slot more context, or lower -p or -n";
    case LoadOutcome::unfinished:
      return ". They were the slowest, so the percentiles flatter the server: lower the load, or raise "
             "--drain";
    case LoadOutcome::generator:
      return ". That is this machine's limit, not the server's: raise `ulimit -n` or "
             "net.ipv4.ip_local_port_range";
    default:
      return "";
  }
}

void report_problems(const Assessment& assessment, const Passes& passes, const Results& results) {
  std::map<LoadOutcome, Strings> places;
  for (const auto& result : results) {
    for (const auto& [outcome, count] : result.problems)
      places[outcome].push_back(fmt::format("{} of {} at {}", count, result.sent(), result.workload.name));
  }
  for (const auto& [outcome, list] : places) {
    std::string example;
    for (const LoadPass* pass : passes) {
      if (example.empty() && pass->end) example = variable(pass->end->examples, name_of(outcome));
    }
    assessment.add_finding(
        is_failure(outcome) ? Severity::error : Severity::warning, finding_code(outcome),
        fmt::format("{}: requests {} as {}, and no figure uses them: {}{}{}{}", results[0].side,
                    is_failure(outcome) ? "failed" : "were left out", name_of(outcome), join(list, ", "),
                    example.empty() ? "" : ". The first: ",
                    example.substr(0, example.find_last_not_of('.') + 1), fix_for(outcome)));
  }
}

void report_lateness(const Assessment& assessment, const Passes& passes, const Results& results) {
  const std::string& side = results[0].side;
  const auto any_pass = [&](auto test) {
    return std::ranges::any_of(passes, [&](const LoadPass* it) { return it->end && test(*it->end); });
  };
  Strings places;
  for (const auto& it : results) {
    if (100 * it.late > it.sent())
      places.push_back(fmt::format("{} of {} at {}, by up to {:.0f} ms", it.late, it.sent(), it.workload.name,
                                   it.most_late_ms));
  }
  if (!places.empty()) {
    assessment.warn(FindingCode::generator_behind,
                    "{}: the generator sent requests over {:g} ms late: {}. The latencies include that. {}",
                    side, k_late_ms, join(places, "; "),
                    any_pass([](const LoadPassEnd& end) { return end.lacked_streams; })
                        ? "It had no stream free; raise `ulimit -n`, or lower --rate"
                        : "Leave it a free core, or run it on another machine");
    assessment.add_reason(side, Effect::caveat, Ground::generator_behind, "the generator fell behind");
  }
  if (places.empty() &&
      any_pass([](const LoadPassEnd& end) { return end.longest_pause_ms > k_longest_pause_ms; })) {
    assessment.warn(FindingCode::generator_behind,
                    "{}: the generator was held up for over {:g} ms, which the figures lay on the server. "
                    "Leave it a free core",
                    side, k_longest_pause_ms);
    assessment.add_reason(side, Effect::caveat, Ground::generator_behind, "the generator fell behind");
  }
  if (!any_pass([](const LoadPassEnd& end) { return end.busy_share > k_saturated_share; })) return;
  assessment.warn(
      FindingCode::generator_behind,
      side + ": the generator used a whole core, so the figures may show its limit and not the server's");
  assessment.add_reason(side, assessment.compares() ? Effect::inconclusive : Effect::caveat,
                        Ground::generator_behind, "the generator was at its limit");
}

void report_unavailable(const Assessment& assessment, const Passes& passes, const Results& results) {
  const auto lacks = [&](auto field) {
    bool has_any = false;
    for (const LoadPass* pass : passes) {
      for (const auto& request : pass->requests) {
        if (request.outcome != LoadOutcome::completed) continue;
        if (request.*field) return false;
        has_any = true;
      }
    }
    return has_any;
  };
  Strings parts;
  const auto any_level = [&](auto test) { return std::ranges::any_of(results, test); };
  if (any_level([](const LoadResult& it) { return it.completed > 0 && !it.mean_tokens; }))
    parts.emplace_back(lacks(&LoadRequest::tokens)
                           ? "tokens a second and time per token, since it counts no tokens"
                           : "tokens a second, since it counts them only in some replies");
  else if (lacks(&LoadRequest::last_token_ms) && results[0].mean_tokens > 1.0)
    parts.emplace_back("time per token, since it does not stream each token as it comes");
  if (assessment.settings<LoadSettings>().goodput.any() &&
      any_level([](const LoadResult& it) { return it.requests_per_s && !it.goodput_pct; }))
    parts.emplace_back("goodput, since a limit is on what it does not tell");
  if (lacks(&LoadRequest::prompt_ms)) parts.emplace_back("queue and prefill time, since it sends no timings");
  if (lacks(&LoadRequest::first_token_ms))
    parts.emplace_back("time to first token, since it streams no text");
  if (lacks(&LoadRequest::cached_tokens))
    parts.emplace_back("proof of cache misses, since it does not say what it reused");
  if (!passes[0]->is_exact && !load_of(passes[0]->workload).level.replays)
    parts.emplace_back("exact lengths, since it lacks llama-server's /apply-template and /tokenize");
  if (!parts.empty())
    assessment.inform(FindingCode::unavailable, "{}: unavailable from this server: {}", results[0].side,
                      join(parts, "; "));
}

void report_prefix_misses(const Assessment& assessment, const Results& results) {
  Strings places;
  for (const auto& it : results) {
    if (it.mean_cached_tokens && *it.mean_cached_tokens < 0.5 * load_of(it.workload).shared_prefix)
      places.push_back(fmt::format("{:.0f} tokens at {}", *it.mean_cached_tokens, it.workload.name));
  }
  if (places.empty()) return;
  assessment.warn(FindingCode::depth_missed,
                  "{}: the server read most of the shared prefix again. On average it reused {}",
                  results[0].side, join(places, ", "));
}

void report_short_levels(const Assessment& assessment, const Results& results) {
  Strings names;
  for (const auto& it : results) {
    const LoadLevel& level = load_of(it.workload).level;
    const bool is_short = level.is_open() ? it.keeps_up != false && it.sending_s < k_least_fill * it.seconds
                                          : it.stream_seconds < k_least_fill * level.concurrency * it.seconds;
    if (is_short && it.failed == 0) names.push_back(it.workload.name);
  }
  if (names.empty()) return;
  assessment.warn(FindingCode::level_too_short,
                  "{}: much of the time at {} went on waiting for the last replies, so the rates may read "
                  "low. Give a longer --duration, or more --requests",
                  results[0].side, join(names, ", "));
}

}  // namespace

void add_load_findings(const Assessment& assessment, const Passes& passes, const Results& results) {
  report_problems(assessment, passes, results);
  report_lateness(assessment, passes, results);
  report_unavailable(assessment, passes, results);
  report_prefix_misses(assessment, results);
  report_short_levels(assessment, results);
}

}  // namespace bracket
