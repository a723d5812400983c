#include <fmt/core.h>

#include <cmath>
#include "check/assessment.hpp"
#include "checks/load/cells.hpp"
#include "checks/load/findings.hpp"
#include "stats/statistics.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

using Passes = std::vector<const LoadPass*>;
using Results = std::vector<LoadResult>;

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

void note_unlike_work(const Assessment& assessment, const Passes& passes, const Results& results) {
  using enum LoadReadings::Likeness;
  const std::string& side = results[0].side;
  const LoadReadings readings(assessment.run, assessment.model);
  const auto is = [&](LoadReadings::Likeness how) {
    return std::ranges::any_of(
        results, [&](const LoadResult& it) { return readings.likeness(side, it.workload) == how; });
  };
  if (is(uncounted))
    assessment.object(side, Verdict::inconclusive,
                      "a server counts no tokens, so nothing shows that the sides did the same work");
  if (is(other_lengths))
    assessment.object(side, Verdict::pass,
                      fmt::format("its replies differ in length from {}'s, so only time per token is judged",
                                  assessment.baseline()));
  if (!is(drafted) && std::ranges::none_of(passes, [](const LoadPass* it) {
        return it->end && it->end->drafted && !it->workload.load->replays;
      }))
    return;
  assessment.find(Severity::warning, "forced_length",
                  side +
                      ": replies that are forced to a length draft unlike natural ones; measure a drafting "
                      "server with --replay");
  assessment.object(side, assessment.plan().compares() ? Verdict::inconclusive : Verdict::pass,
                    "with drafting, load at forced lengths says little of real use");
}

// Requests to one arm share its luck, so beyond their counts, every new pass must lie below every old one.
void compare_goodput(const Assessment& assessment, const LoadResult& result, const LoadResult& before) {
  if (!result.goodput_pct || !before.goodput_pct) return;
  const auto shares = [&](const std::string& side) {
    std::vector<double> all;
    for (const LoadPass* pass :
         records_of(assessment.run, assessment.run.load_passes, side, assessment.model)) {
      const auto share = pass->workload == result.workload
                             ? sum_up_load({pass}, assessment.checks().load.goodput).goodput_pct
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
  const std::string name = workload_name(result.workload);
  const std::string detail =
      fmt::format("{:.1f}% of requests were good at {} on {}, {:.1f}% on {}", *result.goodput_pct, name,
                  result.side, *before.goodput_pct, before.side);
  assessment.add({assessment.model, result.side, "load", "goodput at " + name, change, detail, detail,
                  change != Change::both_pass},
                 detail);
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
    add_load_findings(assessment, passes, results);
    // A level that a death or an interrupt broke off says nothing of how much load the server takes.
    const bool is_whole = std::ranges::all_of(
        passes, [](const LoadPass* it) { return it->end && it->end->ended_early.empty(); });
    if (is_whole && first_failure(run, side.label, assessment.model) == nullptr)
      add_saturation(assessment, results);
    assessment.report.load.insert(assessment.report.load.end(), results.begin(), results.end());
    if (!has(assessment.judged_sides(), side.label)) {
      baseline = std::move(results);
      continue;
    }
    for (const auto& result : results) {
      const auto before = std::ranges::find_if(
          baseline, [&](const LoadResult& it) { return it.workload == result.workload; });
      judge_level(assessment, result, before == baseline.end() ? nullptr : &*before);
      if (before != baseline.end()) compare_goodput(assessment, result, *before);
    }
    note_unlike_work(assessment, passes, results);
  }
}

}  // namespace bracket
