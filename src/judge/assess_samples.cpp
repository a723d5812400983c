#include <cmath>

#include "data/sample.hpp"
#include "judge/assess.hpp"

namespace bracket {
namespace {

using Samples = std::vector<const Sample*>;

struct Exclusion {
  Validity validity;
  FindingCode code;
  const char* what;
  const char* fix;
};

constexpr std::array<Exclusion, 8> k_exclusions = {{
    {Validity::cached, FindingCode::cache_hit, "came from a prompt cache",
     "The server, or a proxy before it, ignores cache_prompt: false"},
    {Validity::truncated, FindingCode::truncated, "had a truncated prompt",
     "Raise the server's -c, or lower -p"},
    {Validity::cut_short, FindingCode::cut_short, "ended too soon",
     "Look for a limit such as --n-predict, or a stop string"},
    {Validity::depth_missed, FindingCode::depth_missed, "did not start from the cached depth",
     "-d needs a server that reuses its prompt cache"},
    {Validity::remembered, FindingCode::remembered, "repeat text that an n-gram drafter would remember", ""},
    {Validity::unusable, FindingCode::unusable_reply, "could not be used", ""},
    {Validity::incomplete, FindingCode::request_failed, "did not arrive whole", ""},
    {Validity::failed, FindingCode::request_failed, "failed", ""},
}};

void report_exclusions(const Assessment& assessment, const std::string& side, const Samples& samples) {
  for (const auto& exclusion : k_exclusions) {
    const Samples found =
        filtered(samples, [&](const Sample* it) { return it->validity == exclusion.validity; });
    if (found.empty()) continue;
    assessment.warn(
        exclusion.code,
        fmt::format("{}: {} of {} replies {}, and no figure uses them. The first, for {} in {}: {}{}{}", side,
                    found.size(), samples.size(), exclusion.what, found[0]->workload.name,
                    assessment.arm_name(found[0]->launch), found[0]->detail,
                    *exclusion.fix == '\0' ? "" : ". ", exclusion.fix));
  }
}

// Both clocks time the same work, so only a gap that is large both ways counts.
void compare_clocks(const Assessment& assessment, const std::string& side, const Samples& samples,
                    const Workload& workload) {
  std::array<std::vector<double>, 2> ours;
  std::array<std::vector<double>, 2> theirs;
  for (const Sample* sample : samples) {
    const bool has_both = sample->first_token_ms && sample->prompt_ms + sample->predicted_ms > 0;
    if (sample->validity != Validity::valid || sample->workload != workload || !has_both) continue;
    ours[0].push_back(*sample->first_token_ms);
    theirs[0].push_back(sample->prompt_ms);
    ours[1].push_back(sample->total_ms - *sample->first_token_ms);
    theirs[1].push_back(sample->predicted_ms);
  }
  for (std::size_t phase = 0; phase < 2; ++phase) {
    const double client_ms = median(ours.at(phase));
    const double server_ms = median(theirs.at(phase));
    if (std::abs(client_ms - server_ms) <= std::max(100.0, 0.2 * server_ms)) continue;
    assessment.warn(
        FindingCode::clock_mismatch,
        "{}: {} at {} took {:.0f} ms by the server's clock and {:.0f} ms by ours. The rates are the "
        "server's; a queue, a proxy or saving the prompt cache adds time that they do not show",
        side, phase == 0 ? "prefill" : "decode", workload.name, server_ms, client_ms);
  }
}

Tally tally_of(const Samples& samples, const Workload& workload, std::initializer_list<Validity> kinds) {
  Tally tally;
  for (const Sample* sample : samples) {
    if (!workload.covers(sample->workload)) continue;
    ++tally.tries;
    tally.hits += has(kinds, sample->validity) ? 1 : 0;
  }
  return tally;
}

void compare_failures(const Assessment& assessment, const std::string& side, const Workload& workload,
                      const Samples& old_samples, const Samples& new_samples) {
  const std::string name = workload.name;
  const Tally short_old = tally_of(old_samples, workload, {Validity::cut_short});
  const Tally short_new = tally_of(new_samples, workload, {Validity::cut_short});
  if (!old_samples.empty() && short_new.hits >= 2 && fisher_excess(short_new, short_old) < 0.2)
    assessment.add_reason(side, Effect::inconclusive, Ground::unlike_work,
                          "{} of {} {} replies ended too soon on {}, {} of {} on {}", short_new.hits,
                          short_new.tries, name, side, short_old.hits, short_old.tries,
                          assessment.baseline());
  const Tally on_old =
      tally_of(old_samples, workload, {Validity::failed, Validity::incomplete, Validity::truncated});
  const Tally on_new =
      tally_of(new_samples, workload, {Validity::failed, Validity::incomplete, Validity::truncated});
  if (on_old.hits + on_new.hits == 0) return;
  std::string detail =
      fmt::format("{} of {} {} requests failed on {}", on_new.hits, on_new.tries, name, side);
  Change change = Change::fail;
  if (assessment.compares()) {
    detail += fmt::format(", {} of {} on {}", on_old.hits, on_old.tries, assessment.baseline());
    // An error may be bad luck, but a prompt is not truncated by chance.
    const bool is_enough =
        on_new.hits >= k_telling_failures || tally_of(new_samples, workload, {Validity::truncated}).hits > 0;
    const bool only_new = on_new.hits == on_new.tries && is_enough && on_old.hits == 0 && on_old.tries > 0;
    const bool both = on_new.hits > 0 && on_old.hits > 0;
    change = only_new || fisher_excess(on_new, on_old) < 0.01 ? Change::regressed
             : both                                           ? Change::both_fail
                                                              : Change::inconclusive;
  }
  // The failures of a natural workload are listed beside its check's other cases.
  assessment.add_failed_requests({.model = assessment.model,
                                  .side = side,
                                  .check = workload.check,
                                  .name = name,
                                  .change = change,
                                  .detail = detail,
                                  .is_listed = workload.is_natural});
}

}  // namespace

void assess_samples(const Assessment& assessment) {
  if (assessment.schedule() == nullptr) return;
  std::vector<Workload> workloads;
  for (Workload workload : scheduled_workloads(assessment.run, assessment.model)) {
    if (workload.is_part()) workload.name = workload.total;
    add_once(workloads, workload);
  }
  // What fails for lack of room beside the other server is no side's doing.
  const auto samples_of = [&](const std::string& side) {
    return filtered(assessment.records<Sample>(side), [&](const Sample* it) {
      return counts_for_side(assessment.plan(), assessment.run.launch(it->launch));
    });
  };
  const Samples old_samples = assessment.compares() ? samples_of(assessment.baseline()) : Samples();
  for (const auto& side : assessment.plan().sides) {
    const Samples samples = samples_of(side.label);
    report_exclusions(assessment, side.label, samples);
    // A request that a death or a hang broke off is already reported as that.
    const bool judged = has(assessment.judged_sides(), side.label) &&
                        assessment.failure(side.label) == nullptr &&
                        assessment.failure(assessment.baseline()) == nullptr;
    for (const auto& workload : workloads) {
      if (!workload.is_natural) compare_clocks(assessment, side.label, samples, workload);
      if (judged) compare_failures(assessment, side.label, workload, old_samples, samples);
    }
  }
}

}  // namespace bracket
