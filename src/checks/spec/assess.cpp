#include <cmath>

#include "checks/spec/spec.hpp"
#include "harness/timed_sample.hpp"

namespace bracket {
namespace {

using Samples = std::vector<const Sample*>;

Samples replies_of(const Assessment& assessment, const std::string& side) {
  return filtered(assessment.records<Sample>(side),
                  [](const Sample* it) { return it->drafting && it->validity == Validity::valid; });
}

DraftTotals totals_of(const Samples& samples, const std::optional<Workload>& workload = {}) {
  DraftTotals totals;
  for (const Sample* sample : samples) {
    if (!workload || workload->covers(sample->workload)) totals.add(*sample);
  }
  return totals;
}

void add_rows(const Assessment& assessment, const std::string& side, const Samples& samples) {
  for (const auto& workload : tasks_and_totals(assessment.run, assessment.model)) {
    if (const DraftTotals totals = totals_of(samples, workload); totals.requests > 0)
      assessment.report.add_row(Acceptance{assessment.model, side, workload, totals});
  }
}

void check_log(const Assessment& assessment, const std::string& side, const Samples& samples) {
  Samples unread;
  Samples differing;
  for (const Sample* sample : samples) {
    const auto& logged = sample->drafting->logged;
    if (!sample->drafting->log_problem.empty() && sample->drafted > 0) unread.push_back(sample);
    if (logged && sample->drafted > 0 && *logged != DraftCounts{sample->drafted, sample->accepted})
      differing.push_back(sample);
  }
  if (!unread.empty()) {
    assessment.inform(
        FindingCode::log_unread,
        "{}: the log gives no acceptance for {} of {} requests ({}), so the counts are the replies'", side,
        unread.size(), samples.size(), unread[0]->drafting->log_problem);
  }
  if (differing.empty()) return;
  const Sample& first = *differing[0];
  assessment.warn(FindingCode::acceptance_mismatch,
                  "{}: the log and the reply disagree in {} of {} requests. For {} in {}, the log has {} of "
                  "{} accepted and the reply {} of {}. The figures are the replies'",
                  side, differing.size(), samples.size(), first.workload.name,
                  assessment.arm_name(first.launch), first.drafting->logged->accepted,
                  first.drafting->logged->drafted, first.accepted, first.drafted);
}

// Text that is too easy to draft flatters its side, which matters unless the other side gains from it too.
void check_text(const Assessment& assessment, const std::string& side, const Samples& samples,
                const DraftTotals& totals) {
  if (totals.drafted == 0) return;
  const bool is_old = side == assessment.baseline();
  if (totals.looping > 0) {
    const bool counts = mostly_loops(assessment.run, side, assessment.model);
    assessment.warn(FindingCode::looping, "{}: {} of {} replies loop, which inflates acceptance. {}", side,
                    totals.looping, totals.requests,
                    counts ? "Its figures say little about real use"
                           : "They are in the counts, and left out of the rates");
    const bool is_fair = is_old || mostly_loops(assessment.run, assessment.baseline(), assessment.model);
    if (counts)
      assessment.add_reason(side, is_fair ? Effect::caveat : Effect::inconclusive, Ground::drafting_unjudged,
                            side + " drafted looping text, which flatters it");
  }
  if (samples[0]->drafting->forced) {
    assessment.warn(FindingCode::forced_length, side +
                                                    " runs with ignore_eos. A reply that is forced past its "
                                                    "end inflates acceptance; remove the setting");
    assessment.add_reason(side, is_old ? Effect::caveat : Effect::inconclusive, Ground::drafting_unjudged,
                          side + " drafted past the end of its replies");
  }
  if (assessment.side_named(side).url)
    assessment.inform(FindingCode::remembered, side +
                                                   " is a running server. If it drafts from n-grams, it may "
                                                   "remember an earlier run; restart it first");
}

void check_no_drafts(const Assessment& assessment, const std::string& side, const DraftTotals& own,
                     const DraftTotals& old) {
  const bool is_url = assessment.side_named(side).url.has_value();
  const bool asks = assessment.server(side)->asks_for_drafts;
  const bool should_draft = asks || (is_url && old.drafted > 0);
  if (own.drafted > 0 || !should_draft) return;
  const std::string ngrams = draft_request_of(assessment.run, side, assessment.model).ngram_types;
  const bool old_shows_better =
      old.drafted > 0 &&
      ngrams == draft_request_of(assessment.run, assessment.baseline(), assessment.model).ngram_types;
  if (!ngrams.empty() && !old_shows_better)
    return assessment.inform(
        FindingCode::no_drafts,
        "{} found nothing to draft in {}. An n-gram drafter needs text that repeats, as when code is edited",
        side, counted(own.requests, "request"));
  const std::string what =
      fmt::format("{} {} nothing in {}", side, asks ? "asks for speculation, and drafted" : "drafted",
                  counted(own.requests, "request"));
  assessment.warn(FindingCode::no_drafts,
                  what + (asks ? ". Either no drafter is on (a length alone starts none, and -md can need "
                                 "--spec-type), or it was never sure enough (see its p-min)"
                               : ", though the baseline drafts"));
  // An n-gram drafter that seldom finds a match may find none by chance.
  const Tally old_tally{static_cast<int>(old.drafting), static_cast<int>(old.requests)};
  const bool old_surely_drafts =
      old.drafting > 0 &&
      (old.drafting == old.requests || fisher_excess(old_tally, {0, static_cast<int>(own.requests)}) < 0.01);
  const bool fails = asks && (old_surely_drafts || !assessment.compares());
  if (!fails) {
    assessment.add_reason(side, Effect::caveat, Ground::no_drafts, what);
    return;
  }
  CaseResult result =
      assessment.new_case(side, "drafts", assessment.compares() ? Change::regressed : Change::fail, what);
  result.headline = what;
  assessment.add(std::move(result));
}

// A total of a few tasks must not pass for all of them.
void check_coverage(const Assessment& assessment, const std::string& side) {
  Tally measured;
  bool old_has_more = false;
  for (const auto& cell : assessment.report.cells) {
    if (cell.model != assessment.model || cell.side != side || cell.workload.check != k_spec ||
        cell.workload.is_total())
      continue;
    ++measured.tries;
    measured.hits += cell.is_measured() ? 1 : 0;
    old_has_more |= cell.old_value && !cell.new_value;
  }
  if (measured.hits == measured.tries) return;
  const std::string what =
      fmt::format("only {} of {} tasks gave a rate on {}", measured.hits, measured.tries, side);
  assessment.warn(FindingCode::tasks_missing, what + ", and the total stands on those");
  assessment.add_reason(side,
                        assessment.compares() && (old_has_more || 2 * measured.hits < measured.tries)
                            ? Effect::inconclusive
                            : Effect::caveat,
                        Ground::drafting_unjudged, what);
}

void compare_depth(const Assessment& assessment, const std::string& side, const DraftTotals& own,
                   const DraftTotals& old) {
  const bool same_flags =
      assessment.side_named(side).command.args == assessment.side_named(assessment.baseline()).command.args;
  if (!same_flags || own.drafted == 0 || old.drafted == 0 || own.depth == old.depth ||
      std::abs(std::log(own.drafts_per_step() / old.drafts_per_step())) < 0.25)
    return;
  assessment.warn(FindingCode::depth_changed,
                  "with the same flags, {} drafts {:.1f} tokens a step and {} {:.1f}. Their defaults may "
                  "differ, so set the depth yourself",
                  assessment.baseline(), old.drafts_per_step(), side, own.drafts_per_step());
}

// The rate is tokens a step times steps a second, so the two parts make up the whole change.
void explain(const Assessment& assessment, const Cell& cell, const DraftTotals& own, const DraftTotals& old) {
  if (own.requests == 0 || old.requests == 0 || own.drafted + old.drafted == 0) return;
  const double drafts = std::log(own.tokens_per_step() / old.tokens_per_step());
  const double steps = cell.gain->estimate - drafts;
  const bool is_drafts = drafts * cell.gain->estimate > steps * cell.gain->estimate;
  const bool is_faster = cell.verdict == CellVerdict::faster;
  assessment.inform(FindingCode::speed_explained,
                    "{} is {} in {} mainly because {}: {:.2f} tokens a step against {:.2f} ({:+.0f}%), and "
                    "{:+.0f}% steps a second",
                    cell.side, is_faster ? "faster" : "slower", cell.workload.name,
                    is_drafts ? (is_faster ? "its drafts yield more" : "its drafts yield less")
                              : (is_faster ? "its steps are faster" : "its steps are slower"),
                    own.tokens_per_step(), old.tokens_per_step(), 100 * std::expm1(drafts),
                    100 * std::expm1(steps));
}

void compare_greedy_text(const Assessment& assessment, const std::string& side) {
  const auto* before = assessment.first<GreedyText>(assessment.baseline());
  const auto* after = assessment.first<GreedyText>(side);
  if (before == nullptr || after == nullptr || before->tokens.empty() || after->tokens.empty()) return;
  const auto& a = before->tokens;
  const auto& b = after->tokens;
  const auto shared =
      static_cast<std::size_t>(std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin());
  const std::string detail = a == b ? fmt::format("the same {} tokens", a.size())
                                    : fmt::format("{} ({} tokens on {}, {} on {})",
                                                  shared == std::min(a.size(), b.size())
                                                      ? "one is a prefix of the other"
                                                      : fmt::format("different from token {}", shared + 1),
                                                  a.size(), assessment.baseline(), b.size(), side);
  CaseResult result =
      assessment.new_case(side, k_greedy_case, a == b ? Change::both_pass : Change::changed, detail);
  result.is_listed = false;
  assessment.report.cases.push_back(std::move(result));
}

}  // namespace

void assess_drafting(const Assessment& assessment) {
  advise_on_drafting(assessment);
  const Samples old_samples =
      assessment.compares() ? replies_of(assessment, assessment.baseline()) : Samples();
  const DraftTotals old = totals_of(old_samples);
  for (const auto& workload : tasks_and_totals(assessment.run, assessment.model)) {
    if (workload.is_total())
      assessment.report.traces.push_back(
          trace_of_samples(assessment.run, assessment.model, workload, Metric::decode));
  }
  for (const auto& side : assessment.plan().sides) {
    const Samples samples = replies_of(assessment, side.label);
    if (samples.empty()) continue;
    const DraftTotals totals = totals_of(samples);
    add_rows(assessment, side.label, samples);
    check_log(assessment, side.label, samples);
    check_text(assessment, side.label, samples, totals);
    check_no_drafts(assessment, side.label, totals, old);
    check_coverage(assessment, side.label);
    if (side.label == assessment.baseline()) continue;
    compare_depth(assessment, side.label, totals, old);
    compare_greedy_text(assessment, side.label);
    for (const auto& cell : assessment.report.cells) {
      const bool has_changed = cell.verdict == CellVerdict::faster || cell.verdict == CellVerdict::slower;
      if (cell.model == assessment.model && cell.side == side.label && cell.gated &&
          cell.workload.is_total() && has_changed && !assessment.plan().ranks)
        explain(assessment, cell, totals_of(samples, cell.workload), totals_of(old_samples, cell.workload));
    }
  }
}

}  // namespace bracket
