#include <cmath>

#include "base/units.hpp"
#include "data/sample.hpp"
#include "harness/budget.hpp"
#include "harness/offload.hpp"
#include "judge/assess.hpp"
#include "judge/cells.hpp"
#include "judge/ranking.hpp"

namespace bracket {
namespace {

void add_reason(const Assessment& assessment, const Cell& cell, Effect effect, Ground ground,
                const std::string& text) {
  Reason& reason = assessment.add_reason(cell.side, effect, ground, text);
  reason.check = cell.workload.check;
  reason.name = cell.workload.name;
  if (effect == Effect::regression && ground == Ground::slower) reason.harm = harm_of(cell);
}

void object_to_loss(const Assessment& assessment, const Cell& cell) {
  add_reason(
      assessment, cell, Effect::regression, Ground::slower,
      fmt::format("{} is {}{}", cell.name(), cell.loss_text(),
                  cell.shows_hidden_time ? " by our clock, which the server's own timings do not show" : ""));
}

void assess_cell(const Assessment& assessment, const Cell& cell) {
  const auto doubt = [&](Ground ground, const std::string& text) {
    // A quick look only asks whether the side seems far slower.
    const bool seems_well =
        !cell.gain || cell.gain->estimate > std::log1p(-assessment.plan().margin_pct / 100);
    const bool may_pass = assessment.plan().is_quick && ground == Ground::speed_unknown && seems_well;
    add_reason(assessment, cell, may_pass ? Effect::limit : Effect::inconclusive, ground, text);
  };
  if (cell.can_regress() && cell.verdict == CellVerdict::slower && !cell.unfair_because.empty())
    return doubt(Ground::probably_slower,
                 fmt::format("{} is slower, but {}", cell.name(), cell.unfair_because));
  if (cell.can_regress() && !cell.must_be_decided() && cell.verdict == CellVerdict::slower) {
    object_to_loss(assessment, cell);
  } else if (!cell.must_be_decided() && cell.verdict == CellVerdict::slower) {
    add_reason(assessment, cell, Effect::caveat, Ground::slower,
               fmt::format("{} changed by {:+.1f}%, which does not decide the verdict", cell.name(),
                           *cell.delta_pct));
  }
  if (!cell.must_be_decided() && (assessment.compares() || cell.metric != Metric::prefill)) return;
  if (const Stalls& stalls = cell.stalls; stalls.counted || (cell.unsteady && stalls.on_new.hits >= 2)) {
    assessment.warn(
        FindingCode::stalls,
        "in {}, {} of {} requests on {} were far slower than the rest, and {} of {} on {}. {}", cell.name(),
        stalls.on_new.hits, stalls.on_new.tries, cell.side, stalls.on_old.hits, stalls.on_old.tries,
        assessment.baseline(),
        stalls.counted ? "That is no chance, so the figure includes them" : "The figure leaves them out");
  }
  if (!cell.is_measured()) {
    const bool is_failure =
        !assessment.compares() && assessment.run.end && assessment.run.end->cut_short_by.empty();
    const std::string& side = cell.new_value ? assessment.baseline() : cell.side;
    const auto spoilt = filtered(assessment.records<Sample>(side), [&](const Sample* it) {
      return cell.workload.covers(it->workload) && it->validity != Validity::valid && !it->detail.empty();
    });
    if (spoilt.empty() && was_cut_short(assessment.run, assessment.model))
      return doubt(Ground::speed_unknown, "there was no time to measure " + cell.workload.name);
    add_reason(assessment, cell, is_failure ? Effect::regression : Effect::error, Ground::not_measured,
               fmt::format("{} has no valid sample for {}{}", side, cell.workload.name,
                           spoilt.empty() ? "" : ": " + shorten(spoilt[0]->detail, 120)));
  } else if (cell.verdict == CellVerdict::slower) {
    object_to_loss(assessment, cell);
  } else if (cell.unsteady) {
    doubt(Ground::probably_slower,
          fmt::format("in {}, {} had slow spells and {} had fewer, which may be the machine", cell.name(),
                      cell.side, assessment.baseline()));
  } else if (cell.leans < 0) {
    doubt(Ground::probably_slower,
          fmt::format("{} is probably slower ({:+.1f}%), but that is not certain yet", cell.name(),
                      *cell.delta_pct));
  } else if (cell.verdict == CellVerdict::inconclusive) {
    doubt(Ground::speed_unknown, cell.doubt());
  }
}

std::string time_to_decide(const Assessment& assessment, const std::vector<const Cell*>& open) {
  Bracket next = *last_bracket(assessment.run, assessment.model);
  next.number = 2;
  next.follows_gap = false;
  next.candidates = {open.front()->side};
  std::erase_if(next.batches, [&](const Batch& batch) {
    return std::ranges::none_of(open,
                                [&](const Cell* cell) { return cell->workload.covers(batch.workload); });
  });
  double needed = 0;
  for (const Cell* cell : open) {
    if (!cell->brackets_needed)
      return "The estimate lies so close to the margin that no time would decide it; choose another --margin";
    needed = std::max(needed, *cell->brackets_needed);
  }
  const bool is_interleaved = interleaves(assessment.run, assessment.model);
  const double more_s =
      (needed - open.front()->brackets) * bracket_cost_s(assessment.all_checks, assessment.run, next);
  const bool may_interleave = !is_interleaved && assessment.schedule()->first_bracket == 1;
  const bool lacks_room = may_interleave && assessment.plan().interleaves_if_noisy &&
                          !two_copies_fit(assessment.run, assessment.model);
  // The report names one budget, for this and for what did not fit.
  const double total_s =
      std::max(elapsed_s(assessment.run) + more_s, assessment.report.needed_budget_s.value_or(0));
  constexpr double k_too_long_s = 3 * 3600;
  if (auto& needed_s = assessment.report.needed_budget_s; needed_s && total_s <= k_too_long_s)
    needed_s = total_s;
  const std::string longer =
      total_s > k_too_long_s       ? "Deciding its speed would take hours, so quieten the machine"
      : assessment.plan().brackets ? fmt::format("--brackets {:.0f} would probably decide it", needed)
                                   : budget_flag(total_s) + " would probably decide it";
  return fmt::format(
      "{}. Or accept a larger --margin{}{}", longer,
      may_interleave && !lacks_room ? ", or try --interleave" : "",
      lacks_room ? ". If two copies of the model fit in memory, --interleave decides much sooner" : "");
}

// What a pass could not have seen.
void note_limits(const Assessment& assessment, const std::vector<Cell>& cells, const std::string& side) {
  const auto gated =
      pointers_to(cells, [&](const Cell& it) { return it.side == side && it.gated && it.detectable_pct; });
  if (const std::string& caveat = schedules_of(assessment.run, assessment.model).front()->caveat;
      !caveat.empty() && (!gated.empty() || !assessment.compares()))
    assessment.add_reason(side, Effect::limit, Ground::speed_partly_known, caveat);
  if (gated.empty()) return;
  if (assessment.plan().is_quick) {
    const Cell& worst = *std::ranges::max(gated, {}, [](const Cell* it) { return it->worst_loss_pct(); });
    if (worst.interval_pct->back() < 0 && worst.higher_is_better)
      assessment.add_reason(side, Effect::limit, Ground::probably_slower,
                            fmt::format("{} is {:.1f}% slower", worst.name(), -*worst.delta_pct));
    assessment.add_reason(
        side, Effect::limit, Ground::speed_partly_known,
        fmt::format("a quick look times only {}; `run pre-upgrade` sees more", worst.workload.name));
  } else if (loading_left_one_bracket(assessment.run, assessment.model)) {
    const double needed_s = elapsed_s(assessment.run) +
                            2 * static_cast<double>(assessment.plan().models.size()) *
                                bracket_cost_s(assessment.all_checks, assessment.run,
                                               {assessment.model, 2, {side}, assessment.schedule()->batches});
    assessment.add_reason(
        side, Effect::limit, Ground::speed_partly_known,
        fmt::format(
            "loading left time to launch {} only once, which does not show how much launches vary ({} would)",
            side, budget_flag(needed_s)));
  }
}

void explain_open_cells(const Assessment& assessment, const std::vector<Cell>& cells,
                        const std::string& side) {
  const auto open = pointers_to(cells, [&](const Cell& it) {
    return it.side == side && it.gated && it.verdict == CellVerdict::inconclusive && it.detectable_pct;
  });
  if (open.empty() || assessment.has_failed(side) || !assessment.run.is_finished() ||
      last_bracket(assessment.run, assessment.model) == nullptr)
    return;
  const auto [finest, coarsest] = std::ranges::minmax_element(
      open, [](const auto* a, const auto* b) { return a->detectable_pct < b->detectable_pct; });
  std::string smallest = fmt::format("{:.1f}% in {}", *(*finest)->detectable_pct, (*finest)->name());
  if (open.size() > 1)
    smallest += fmt::format(" and {:.1f}% in {}", *(*coarsest)->detectable_pct, (*coarsest)->name());
  const std::string seen = (*coarsest)->is_too_vague()
                               ? "There is too little to tell what this run could have seen"
                               : "The smallest change that this run could have seen is " + smallest;
  assessment.inform(FindingCode::undecided, "{}: {} could not be decided yet. {}. {}", side,
                    counted(std::ssize(open), "speed figure"), seen, time_to_decide(assessment, open));
}

void report_arms_left_out(const Assessment& assessment, const std::vector<Cell>& cells) {
  std::map<int, Strings> outliers;
  for (const auto& cell : cells) {
    for (const auto& [launch, offset_pct] : cell.set_aside) {
      if (cell.gated) add_once(outliers[launch], fmt::format("{} ({:+.0f}%)", cell.name(), offset_pct));
    }
  }
  if (outliers.size() > 2) {
    assessment.warn(
        FindingCode::arm_set_aside,
        "{} lie far from the launches around them, and are set aside in some cells; -o json lists them",
        assessment.arm_names(mapped(outliers, [](const auto& it) { return it.first; })));
    outliers.clear();
  }
  for (const auto& [launch, names] : outliers)
    assessment.warn(
        FindingCode::arm_set_aside, "{} ({}) lies far from the launches around it, and is set aside in {}",
        assessment.arm_name(launch), assessment.run.launch(launch).side, shorten(join(names, ", "), 160));
  std::map<std::string, std::vector<int>> offloads;
  for (const auto& arm : short_of_offload(assessment.run, assessment.model))
    offloads[assessment.run.launch(arm.launch).side + " had " + arm.how].push_back(arm.launch);
  for (const auto& [how, launches] : offloads) {
    assessment.warn(
        FindingCode::offload_changed,
        "in {}, {} at other times. That is not comparable, so it is left out. {}",
        assessment.arm_names(launches), how,
        assessment.run.launch(launches[0]).is_interleaved
            ? "The two servers do not fit on the GPU together; " + how_not_to_interleave(assessment.plan())
            : "Free the GPU, or fix the offload with -ngl and --fit off");
  }
}

void add_ranking(const Assessment& assessment, const std::vector<Cell>& cells) {
  if (!assessment.compares() || cells.empty()) return;
  const auto standings = rank_sides(assessment.run, assessment.model, cells);
  append(assessment.report.ranking, standings);
  const auto open = contenders(standings, assessment.plan());
  double widest = 0;
  for (const auto& cell : cells) {
    if (cell.gated && has(open, cell.side) && !is_fine_enough_to_rank(cell, assessment.plan()))
      widest = std::max(widest, cell.detectable_pct.value_or(0));
  }
  if (!assessment.plan().ranks || widest == 0) return;
  assessment.inform(FindingCode::undecided,
                    "among the sides tied for first, a difference of up to {:.1f}% could be hidden by noise. "
                    "A deeper run of just those can tell more",
                    widest);
}

}  // namespace

void assess_cells(const Assessment& assessment) {
  const Schedule* schedule = assessment.schedule();
  if (schedule == nullptr) return;
  const auto schedules = schedules_of(assessment.run, assessment.model);
  for (const Schedule* it : schedules) {
    for (const auto& note : it->notes)
      assessment.inform(it->first_bracket > 1 && note == it->notes[0] ? FindingCode::interleaved
                                                                      : FindingCode::workload_fitted,
                        note);
  }
  for (const auto& workload : schedules.front()->too_long) {
    const std::string what = fmt::format("{} does not fit the context", workload.name);
    const ServerInfo* info = assessment.server(assessment.baseline());
    assessment.add_finding(
        Severity::error, FindingCode::context_too_small,
        fmt::format("{} of {} tokens a slot, so it was not measured. Give the server -c {} or "
                    "more for each slot, or lower {}",
                    what, info == nullptr ? 0 : info->context, workload.context_needed + 1,
                    assessment.all_checks.named(workload.check).timed->size_flags));
    assessment.add_reason(assessment.baseline(), Effect::error, Ground::not_measured, what);
  }

  std::vector<Cell> cells =
      cells_of(assessment.all_checks, assessment.run, assessment.model, CellsWanted::all);
  report_arms_left_out(assessment, cells);
  for (const auto& side : assessment.judged_sides()) {
    // The worst cell first, since the verdict names only that one.
    auto own = pointers_to(cells, [&](const Cell& it) { return it.side == side; });
    std::ranges::stable_sort(own, [](const auto* a, const auto* b) {
      return std::pair(b->gated, b->worst_loss_pct()) < std::pair(a->gated, a->worst_loss_pct());
    });
    for (const Cell* cell : own) assess_cell(assessment, *cell);
    if (!assessment.plan().ranks) explain_open_cells(assessment, cells, side);
    note_limits(assessment, cells, side);
  }
  add_ranking(assessment, cells);
  std::move(cells.begin(), cells.end(), std::back_inserter(assessment.report.cells));
}

}  // namespace bracket
