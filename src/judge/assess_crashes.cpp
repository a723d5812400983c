#include "judge/assess.hpp"

#include <cctype>

namespace bracket {
namespace {

// Those that no case of the report stands for: while scripts were derived, or before a resume.
void report_other_crashes(const Assessment& assessment, const std::string& side) {
  const auto on_old = assessment.compares()
                          ? crashes_of(assessment.run, assessment.baseline(), assessment.model)
                          : std::vector<const Crash*>();
  for (const Crash* crash : crashes_of(assessment.run, side, assessment.model)) {
    const CaseResult* own = assessment.find_case(side, crash->check, crash->name);
    const bool is_shared = !crash->name.empty() && std::ranges::any_of(on_old, [&](const Crash* it) {
      return it->check == crash->check && it->name == crash->name;
    });
    if (is_shared || (own != nullptr && (own->blocks || own->accepted || own->is_unconfirmed))) continue;
    const Launch& launch = assessment.run.launch(crash->launch);
    const bool is_sure = on_old.empty() && !crash->hung;
    CaseResult result = assessment.new_case(
        side, "crash",
        !is_sure                ? Change::inconclusive
        : assessment.compares() ? Change::regressed
                                : Change::fail,
        fmt::format(
            "{} went down{}: it {}", side,
            own != nullptr && own->retried_on_new.tries > 0
                ? fmt::format(
                      " in {} case {}, which passes on a fresh server, so earlier requests may be the cause",
                      own->check, own->name)
            : launch.purpose == Purpose::abandoned ? " before the run was resumed"
                                                   : "",
            crash->detail));
    result.harm = Harm::server;
    result.cause = crash->hung ? "the server hangs" : "the server crashes";
    if (!launch.log.empty()) result.detail += fmt::format(" (log: {}/{})", assessment.run.folder, launch.log);
    result.headline = shorten(result.summary, 240);
    return assessment.add(std::move(result), Ground::goes_down);
  }
}

// It is no reason not to switch, but the user's server can go down today.
void report_shared_crashes(const Assessment& assessment, const std::string& side) {
  const auto on_old = crashes_of(assessment.run, assessment.baseline(), assessment.model);
  const auto shared = filtered(crashes_of(assessment.run, side, assessment.model), [&](const Crash* crash) {
    return std::ranges::any_of(
        on_old, [&](const Crash* it) { return it->check == crash->check && it->name == crash->name; });
  });
  if (shared.empty()) return;
  const Crash& first = *shared.front();
  const std::string what =
      fmt::format("both sides {} in {} case {}", first.hung ? "hang" : "crash", first.check, first.name);
  assessment.add_reason(side, Effect::warning, Ground::both_crash, what).harm = Harm::server;
  const CaseResult* result = assessment.find_case(side, first.check, first.name);
  assessment.warn(
      FindingCode::fails_on_both,
      "{}, so a client can do that to your server today: it {}. Only another build, or not sending that "
      "request, cures it{}",
      what, first.detail, result != nullptr && result->failure ? "\n" + result->failure->curl : "");
}

void report_given_up_checks(const Assessment& assessment, const std::string& side) {
  for (const Crash& it : assessment.run.crashes) {
    const Launch& launch = assessment.run.launch(it.launch);
    if (it.ends_check && launch.model == assessment.model &&
        is_one_of(launch.side, {side, assessment.baseline()}))
      assessment.add_reason(
          side, Effect::limit, Ground::check_given_up,
          fmt::format("the rest of {} was left out, since the server kept going down", it.check));
  }
}

}  // namespace

void assess_crashes(const Assessment& assessment, const std::string& side) {
  report_other_crashes(assessment, side);
  if (assessment.compares()) report_shared_crashes(assessment, side);
  report_given_up_checks(assessment, side);
}

}  // namespace bracket
