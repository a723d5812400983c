#include <cmath>

#include "base/units.hpp"
#include "checks/load/cells.hpp"
#include "checks/load/load.hpp"

namespace bracket {
namespace {

using Passes = std::vector<const LoadPass*>;
using Results = std::vector<LoadResult>;

void add_saturation(const Assessment& assessment, const Results& results) {
  for (const auto& levels :
       grouped(results, [](const LoadResult& it) { return load_of(it.workload).lengths(); })) {
    if (levels.size() > 1) assessment.report.add_row(find_saturation(levels));
  }
}

// `before` is the baseline's result, where there is one.
void judge_level(const Assessment& assessment, const LoadResult& result, const LoadResult* before) {
  const std::string name = result.workload.name;
  const bool compares = assessment.compares();
  if (result.is_spoilt() && !compares)
    assessment.add_reason(result.side, Effect::regression, Ground::requests_fail,
                          "{} of {} replies at {} were cached, truncated or cut short", result.excluded,
                          result.sent(), name);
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
  CaseResult failures = assessment.new_case(result.side, name, change, detail);
  failures.is_listed = false;
  assessment.add_failed_requests(std::move(failures));
}

void note_unlike_work(const Assessment& assessment, const Passes& passes, const Results& results) {
  using enum LoadReadings::Likeness;
  const std::string& side = results[0].side;
  const LoadReadings readings(assessment.run, assessment.model);
  const auto is = [&](LoadReadings::Likeness how) {
    return std::ranges::any_of(
        results, [&](const LoadResult& it) { return readings.likeness(side, it.workload) == how; });
  };
  if (is(uncounted))
    assessment.add_reason(side, Effect::inconclusive, Ground::unlike_work,
                          "a server counts no tokens, so nothing shows that the sides did the same work");
  if (is(other_lengths))
    assessment.add_reason(side, Effect::caveat, Ground::unlike_work,
                          "its replies differ in length from {}'s, so only time per token is judged",
                          assessment.baseline());
  if (!is(drafted) && std::ranges::none_of(passes, [](const LoadPass* it) {
        return it->end && it->end->drafted && !load_of(it->workload).level.replays;
      }))
    return;
  assessment.warn(FindingCode::forced_length, side +
                                                  ": replies that are forced to a length draft unlike "
                                                  "natural ones; measure a drafting server with --replay");
  assessment.add_reason(side, assessment.compares() ? Effect::inconclusive : Effect::caveat,
                        Ground::drafting_unjudged,
                        "with drafting, load at forced lengths says little of real use");
}

// Requests to one arm share its luck, so beyond their counts, every new pass must lie below every old one.
void compare_goodput(const Assessment& assessment, const LoadResult& result, const LoadResult& before) {
  if (!result.goodput_pct || !before.goodput_pct) return;
  const auto shares = [&](const std::string& side) {
    std::vector<double> all;
    for (const LoadPass* pass : assessment.records<LoadPass>(side)) {
      const auto share = pass->workload == result.workload
                             ? sum_up_load({pass}, assessment.settings<LoadSettings>().goodput).goodput_pct
                             : std::nullopt;
      if (share) all.insert(std::upper_bound(all.begin(), all.end(), *share), *share);
    }
    return all;
  };
  const auto misses = [](const LoadResult& it) {
    return Tally{static_cast<int>(std::lround(it.sent() * (1 - *it.goodput_pct / 100))), it.sent()};
  };
  const double margin = assessment.plan().margin_pct;
  const double chance = fisher_excess(misses(result), misses(before));
  const auto on_old = shares(before.side);
  const auto on_new = shares(result.side);
  const double gap = on_old.empty() || on_new.empty() ? 0 : on_old.front() - on_new.back();
  const Change change = *before.goodput_pct - *result.goodput_pct <= margin || chance > 0.05
                            ? Change::both_pass
                        : chance < 0.001 && gap > (on_new.size() < 4 ? 50 : margin) ? Change::regressed
                                                                                    : Change::inconclusive;
  const std::string name = result.workload.name;
  const std::string detail =
      fmt::format("{:.1f}% of requests were good at {} on {}, {:.1f}% on {}", *result.goodput_pct, name,
                  result.side, *before.goodput_pct, before.side);
  CaseResult goodput = assessment.new_case(result.side, "goodput at " + name, change, detail);
  goodput.headline = detail;
  goodput.is_listed = false;
  assessment.add(std::move(goodput));
}

Trace trace_of(const Assessment& assessment, const Workload& workload) {
  constexpr std::size_t k_most_points = 1500;
  const Passes passes = pointers_to(assessment.run.all<LoadPass>(), [&](const LoadPass& it) {
    return it.workload == workload && assessment.run.launch(it.launch).model == assessment.model;
  });
  std::size_t sent = 0;
  for (const LoadPass* pass : passes) sent += pass->requests.size();
  Trace trace{assessment.model, workload, Metric::latency, Unit::ms};
  for (const LoadPass* pass : passes) {
    for (const auto& it : pass->requests) {
      if (it.outcome == LoadOutcome::completed && trace.requests++ % (sent / k_most_points + 1) == 0)
        trace.points.push_back({pass->at_s + it.due_s, it.total_ms, pass->launch});
    }
  }
  return trace;
}

// With nothing to compare, the levels have no cells, and are themselves the news.
void sum_up_lone_side(const Assessment& assessment, const Results& results) {
  Report& report = assessment.report;
  const auto& found = report.rows<Saturation>();
  assessment.add_reason(assessment.baseline(), Effect::summary, Ground::all_completed,
                        "every request completed" + (found.size() == 1 ? "; " + found[0].reason : ""));
  report.lists_build_files = false;
  if (const LoadResult& best = *std::ranges::max_element(results, {}, &LoadResult::tokens_per_s);
      best.tokens_per_s)
    assessment.add_card_note(
        best.side, {Question::speed, CardAnswer::measured,
                    fmt::format("up to {} tokens/s, at {}", figure(best.tokens_per_s), best.workload.name)});
  for (const auto& it : results) {
    if (it.failed > 0) continue;
    if (!load_of(it.workload).level.is_open())
      report.lone_figures.push_back(
          {it.model, it.side, it.workload.name, Metric::throughput, Unit::tokens_per_s, it.tokens_per_s});
    report.lone_figures.push_back(
        {it.model, it.side, it.workload.name, Metric::latency, Unit::ms, it.latency_ms.p50});
  }
}

}  // namespace

void assess_load(const Assessment& assessment) {
  const Run& run = assessment.run;
  const auto workloads = workloads_of(run, assessment.model, k_load);
  for (const auto& workload : workloads) assessment.report.traces.push_back(trace_of(assessment, workload));
  Results baseline;
  for (const auto& side : assessment.plan().sides) {
    const Passes passes = records_of<LoadPass>(run, side.label, assessment.model);
    Results results;
    for (const auto& workload : workloads) {
      const Passes own = filtered(
          passes, [&](const LoadPass* it) { return it->workload == workload && !it->requests.empty(); });
      if (own.empty()) continue;
      LoadResult& result =
          results.emplace_back(sum_up_load(own, assessment.settings<LoadSettings>().goodput));
      result.model = assessment.model;
      result.side = side.label;
    }
    if (results.empty()) continue;
    add_load_findings(assessment, passes, results);
    // A level that a death or an interrupt broke off says nothing of how much load the server takes.
    const bool is_whole = std::ranges::all_of(
        passes, [](const LoadPass* it) { return it->end && it->end->ended_early.empty(); });
    if (is_whole && first_failure(run, side.label, assessment.model) == nullptr)
      add_saturation(assessment, results);
    for (const auto& result : results) assessment.report.add_row(result);
    if (!assessment.compares()) sum_up_lone_side(assessment, results);
    if (!has(assessment.judged_sides(), side.label)) {
      baseline = std::move(results);
      continue;
    }
    for (const auto& result : results) {
      const LoadResult* before =
          find_or_null(baseline, [&](const LoadResult& it) { return it.workload == result.workload; });
      judge_level(assessment, result, before);
      if (before != nullptr) compare_goodput(assessment, result, *before);
    }
    note_unlike_work(assessment, passes, results);
  }
}

}  // namespace bracket
