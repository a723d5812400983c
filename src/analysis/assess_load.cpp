#include <fmt/core.h>

#include "analysis/assessment.hpp"
#include "analysis/load_cells.hpp"
#include "analysis/statistics.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

using Passes = std::vector<const LoadPass*>;
using Results = std::vector<LoadResult>;

constexpr double k_saturated_share = 0.9;

const char* finding_code(LoadOutcome outcome) {
  return outcome == LoadOutcome::cached      ? "cache_hit"
         : outcome == LoadOutcome::truncated ? "truncated"
         : outcome == LoadOutcome::cut_short ? "cut_short"
                                             : "request_failed";
}

const char* mend_for(LoadOutcome outcome) {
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
  std::map<LoadOutcome, std::vector<std::string>> places;
  for (const auto& result : results) {
    for (const auto& [outcome, count] : result.problems)
      places[outcome].push_back(
          fmt::format("{} of {} at {}", count, result.sent(), workload_name(result.workload)));
  }
  for (const auto& [outcome, list] : places) {
    std::string example;
    for (const LoadPass* pass : passes) {
      if (example.empty() && pass->end)
        example = variable(pass->end->examples, std::string(name_of(outcome)));
    }
    assessment.find(is_failure(outcome) ? Severity::error : Severity::warning, finding_code(outcome),
                    fmt::format("{}: requests {} as {}, and no figure uses them: {}{}{}{}", results[0].side,
                                is_failure(outcome) ? "failed" : "were left out", name_of(outcome),
                                join(list, ", "), example.empty() ? "" : ". The first: ",
                                example.substr(0, example.find_last_not_of('.') + 1), mend_for(outcome)));
  }
}

void report_lateness(const Assessment& assessment, const Passes& passes, const Results& results) {
  const std::string& side = results[0].side;
  const auto any_pass = [&](auto test) {
    return std::any_of(passes.begin(), passes.end(),
                       [&](const LoadPass* it) { return it->end && test(*it->end); });
  };
  std::vector<std::string> places;
  for (const auto& it : results) {
    if (100 * it.late > it.sent())
      places.push_back(fmt::format("{} of {} at {}, by up to {:.0f} ms", it.late, it.sent(),
                                   workload_name(it.workload), it.most_late_ms));
  }
  if (!places.empty()) {
    assessment.find(
        Severity::warning, "generator_behind",
        fmt::format("{}: the generator sent requests over {:g} ms late: {}. The latencies include that. {}",
                    side, k_late_ms, join(places, "; "),
                    any_pass([](const LoadPassEnd& end) { return end.lacked_streams; })
                        ? "It had no stream free; raise `ulimit -n`, or lower --rate"
                        : "Leave it a free core, or run it on another machine"));
    assessment.object(side, Verdict::pass, "the generator fell behind");
  }
  if (!any_pass([](const LoadPassEnd& end) { return end.busy_share > k_saturated_share; })) return;
  assessment.find(
      Severity::warning, "generator_behind",
      side + ": the generator used a whole core, so the figures may show its limit and not the server's");
  assessment.object(side, assessment.plan().compares() ? Verdict::inconclusive : Verdict::pass,
                    "the generator was at its limit");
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
  std::vector<std::string> parts;
  if (lacks(&LoadRequest::tokens))
    parts.emplace_back("tokens a second and time per token, since it counts no tokens");
  if (lacks(&LoadRequest::prompt_ms)) parts.emplace_back("queue and prefill time, since it sends no timings");
  if (lacks(&LoadRequest::first_token_ms))
    parts.emplace_back("time to first token, since it streams no text");
  if (lacks(&LoadRequest::cached_tokens))
    parts.emplace_back("proof of cache misses, since it does not say what it reused");
  if (!passes[0]->is_exact && !passes[0]->workload.load->replays)
    parts.emplace_back("exact lengths, since it lacks llama-server's /apply-template and /tokenize");
  if (!parts.empty())
    assessment.find(Severity::info, "unavailable",
                    fmt::format("{}: unavailable from this server: {}", results[0].side, join(parts, "; ")));
}

void report_prefix_misses(const Assessment& assessment, const Results& results) {
  std::vector<std::string> places;
  for (const auto& it : results) {
    if (it.mean_cached_tokens && *it.mean_cached_tokens < 0.5 * it.workload.depth)
      places.push_back(
          fmt::format("{:.0f} tokens at {}", *it.mean_cached_tokens, workload_name(it.workload)));
  }
  if (places.empty()) return;
  assessment.find(Severity::warning, "depth_missed",
                  fmt::format("{}: the server read most of the shared prefix again. On average it reused {}",
                              results[0].side, join(places, ", ")));
}

void add_saturation(const Assessment& assessment, const Results& results) {
  for (auto first = results.begin(); first != results.end();) {
    std::vector<const LoadResult*> levels;
    const std::string lengths = lengths_name(first->workload);
    for (; first != results.end() && lengths_name(first->workload) == lengths; ++first)
      levels.push_back(&*first);
    if (levels.size() > 1) assessment.report.saturation.push_back(find_saturation(levels));
  }
}

// `before` is the baseline's result, where there is one.
void judge_level(const Assessment& assessment, const LoadResult& result, const LoadResult* before) {
  const std::string name = workload_name(result.workload);
  const bool compares = assessment.plan().compares();
  if (result.is_spoilt() && !compares) {
    assessment.object(result.side, Verdict::regression,
                      fmt::format("{} of {} replies at {} were cached, truncated or cut short",
                                  result.excluded, result.sent(), name));
  }
  if (compares && before == nullptr) return;
  if (result.failed == 0 && (before == nullptr || before->failed == 0)) return;
  std::string detail = fmt::format("{} of {} requests failed at {}", result.failed, result.sent(), name);
  Change change = Change::fail;
  if (compares) {
    detail +=
        fmt::format(" on {}, {} of {} on {}", result.side, before->failed, before->sent(), before->side);
    const bool only_new = result.completed == 0 && before->failed == 0 && before->completed > 0;
    // Failures under load come in bursts, so where both sides have some, their counts prove little.
    const double chance = fisher_excess({result.failed, result.sent()}, {before->failed, before->sent()});
    const bool is_ours =
        result.problems.contains(LoadOutcome::generator) || result.problems.contains(LoadOutcome::unfinished);
    change = !is_ours && (only_new || chance < (before->failed == 0 ? 0.01 : 1e-6)) ? Change::regressed
             : result.failed > 0 && before->failed > 0                              ? Change::both_fail
                                                                                    : Change::inconclusive;
  }
  assessment.report.cases.push_back({assessment.model, result.side, "load", name, change, detail});
  assessment.object(
      result.side,
      change == Change::regressed || change == Change::fail ? Verdict::regression : Verdict::inconclusive,
      detail);
}

void note_drafts(const Assessment& assessment, const Results& results) {
  const LoadReadings readings(assessment.run, assessment.model);
  const std::string& side = results[0].side;
  const auto passes = records_of(assessment.run, assessment.run.load_passes, side, assessment.model);
  const bool is_bent = std::any_of(passes.begin(), passes.end(), [&](const LoadPass* it) {
    return readings.is_bent_by_drafts(side, it->workload) ||
           (it->end && it->end->drafted && !it->workload.load->replays);
  });
  if (!is_bent) return;
  assessment.find(Severity::warning, "forced_length",
                  side +
                      ": replies that are forced to a length draft unlike natural ones; measure a drafting "
                      "server with --replay");
  assessment.object(side, assessment.plan().compares() ? Verdict::inconclusive : Verdict::pass,
                    "with drafting, load at forced lengths says little of real use");
}

}  // namespace

void assess_load(const Assessment& assessment) {
  const Run& run = assessment.run;
  const Schedule* schedule = find_schedule(run, assessment.model);
  if (schedule == nullptr) return;
  Results baseline;
  for (const auto& side : assessment.plan().sides) {
    const Passes passes = records_of(run, run.load_passes, side.label, assessment.model);
    Results results;
    for (const auto& batch : schedule->batches) {
      Passes own = passes;
      std::erase_if(
          own, [&](const LoadPass* it) { return it->workload != batch.workload || it->requests.empty(); });
      if (own.empty()) continue;
      LoadResult& result = results.emplace_back(sum_up_load(own, assessment.checks().load.goodput));
      result.model = assessment.model;
      result.side = side.label;
    }
    if (results.empty()) continue;
    report_problems(assessment, passes, results);
    report_lateness(assessment, passes, results);
    report_unavailable(assessment, passes, results);
    report_prefix_misses(assessment, results);
    // A level that a death or an interrupt broke off says nothing of how much load the server takes.
    const bool is_whole = std::all_of(passes.begin(), passes.end(), [](const LoadPass* it) {
      return it->end && it->end->ended_early.empty();
    });
    if (is_whole && first_failure(run, side.label, assessment.model) == nullptr)
      add_saturation(assessment, results);
    assessment.report.load.insert(assessment.report.load.end(), results.begin(), results.end());
    if (!has(assessment.judged_sides(), side.label)) {
      baseline = std::move(results);
      continue;
    }
    for (const auto& result : results) {
      const auto before = std::find_if(baseline.begin(), baseline.end(),
                                       [&](const LoadResult& it) { return it.workload == result.workload; });
      judge_level(assessment, result, before == baseline.end() ? nullptr : &*before);
    }
    note_drafts(assessment, results);
  }
}

}  // namespace bracket
