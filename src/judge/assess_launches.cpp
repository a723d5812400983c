#include "judge/assess.hpp"
#include "llama/command_line/renamed_flags.hpp"

namespace bracket {
namespace {

bool never_served(const Launch& launch) {
  return launch.end->ending == Ending::failed_to_start || launch.purpose == Purpose::preflight;
}

// A taken port is no side's fault. Nor is a lack of memory in one that has started before.
bool was_obstructed(const Launch& launch) {
  const Cause& cause = launch.end->cause;
  const bool has_started_before = launch.purpose != Purpose::preflight && !is_tiny(launch.purpose);
  return launch.end->ending == Ending::failed_to_start &&
         (cause.port_was_taken || (has_started_before && !cause.lacked_memory.empty()));
}

bool died_for_lack_of_memory(const Launch& launch) {
  const Cause& cause = launch.end->cause;
  const Ending ending = launch.end->ending;
  return cause.exit && !cause.lacked_memory.empty() &&
         (ending == Ending::died || (ending == Ending::crowded_out && launch.is_interleaved));
}

std::string downfall(const Launch& launch, const char* otherwise) {
  return died_for_lack_of_memory(launch) ? shortage_text(launch.end->cause.lacked_memory) : otherwise;
}

std::string what_happened(const Launch& launch) {
  const std::string when = launch.purpose != Purpose::arm                  ? ""
                           : launch.end->ending == Ending::failed_to_start ? " again"
                                                                           : " in mid-run";
  if (was_obstructed(launch))
    return fmt::format("{} could not start{}, since something else has {}", launch.side, when,
                       launch.end->cause.port_was_taken ? "its port" : "taken the memory");
  switch (launch.end->ending) {
    case Ending::failed_to_start:
      return fmt::format("{} {}{}", launch.side, launch.log.empty() ? "cannot be used" : "does not start",
                         when);
    case Ending::failed_request:
      return fmt::format("{} cannot complete a request{}", launch.side, when);
    case Ending::crowded_out:
      return launch.is_interleaved
                 ? fmt::format("{} {}{} beside the other side", launch.side, downfall(launch, "failed"), when)
                 : fmt::format("{} got a smaller context{}, since something else has taken the memory",
                               launch.side, when);
    default:
      return fmt::format("{} {}{}", launch.side,
                         launch.end->ending == Ending::hung ? "hung" : downfall(launch, "died"),
                         when.empty() ? " on its first requests" : when);
  }
}

void report_failure(const Assessment& assessment, const Launch& launch) {
  const Ending ending = launch.end->ending;
  const std::string what = what_happened(launch);
  const Cause& cause = launch.end->cause;
  std::string message =
      fmt::format("{}: it {}", what, died_for_lack_of_memory(launch) ? exit_text(cause) : launch.end->detail);
  if (cause.exit && was_killed(*cause.exit))
    message += ". That is how the kernel ends a process when the host is out of memory";
  if (ending == Ending::crowded_out && launch.is_interleaved)
    message +=
        "\nIt ran when alone, so the two probably do not fit in memory together; run without --interleave";
  if (const std::string advice = spelling_advice(cause.log_line, launch.command);
      !advice.empty() && ending == Ending::failed_to_start)
    message += ". " + advice;
  if (assessment.plan().ranks && launch.side == assessment.baseline() && never_served(launch))
    message += ". Every other side is measured against this one, so put one that starts first";
  if (!launch.log.empty())
    message +=
        fmt::format("\nlog: {}/{}\nrun it again: {}", assessment.run.folder, launch.log, launch.command);
  const FindingCode code = ending == Ending::failed_to_start  ? FindingCode::launch_failed
                           : ending == Ending::failed_request ? FindingCode::request_failed
                           : ending == Ending::crowded_out    ? FindingCode::crowded_out
                                                              : FindingCode::server_died;
  assessment.add_finding(Severity::error, code, message);
}

// A failure counts against the candidate only where the baseline is seen to manage the same thing.
Change change_of(const Assessment& assessment, const std::string& side, const Launch& failure,
                 bool both_failed) {
  if (was_obstructed(failure)) return Change::inconclusive;
  if (!assessment.compares()) return Change::fail;
  if (both_failed) return Change::both_fail;
  const std::string& other = failure.side == side ? assessment.baseline() : side;
  // Nobody listening at a URL says nothing about the build behind it.
  const bool unreachable = failure.log.empty() && failure.purpose == Purpose::preflight &&
                           failure.end->ending == Ending::failed_to_start;
  if (failure.end->ending == Ending::crowded_out || unreachable ||
      !has_served(assessment.run, other, assessment.model))
    return Change::inconclusive;
  if (failure.side == side) return Change::regressed;
  return never_started(assessment.run, assessment.baseline(), assessment.model) ? Change::fixed
                                                                                : Change::inconclusive;
}

bool any_model_ran_on(const Run& run, const std::string& side) {
  return std::ranges::any_of(run.plan().models, [&](const Model& model) {
    return has_served(run, side, model.label) && has_served(run, run.plan().baseline().label, model.label);
  });
}

}  // namespace

void assess_launches(const Assessment& assessment) {
  const Run& run = assessment.run;
  for (const Launch* launch : launches_of(run, assessment.model)) {
    if (launch->failed() && counts_for_side(run.plan(), *launch)) report_failure(assessment, *launch);
  }
  const Launch* old_failure =
      assessment.compares() ? first_failure(run, assessment.baseline(), assessment.model) : nullptr;
  for (const auto& side : assessment.judged_sides()) {
    const Launch* new_failure = first_failure(run, side, assessment.model);
    if (old_failure == nullptr && new_failure == nullptr) continue;
    const Launch& failure = new_failure != nullptr ? *new_failure : *old_failure;
    const Change change =
        change_of(assessment, side, failure, old_failure != nullptr && new_failure != nullptr);
    const std::string what = what_happened(failure);
    assessment.report.cases.push_back({.model = assessment.model,
                                       .side = side,
                                       .check = k_launch_cases,
                                       .name = never_served(failure) ? "start" : "stay-alive",
                                       .change = change,
                                       .detail = what,
                                       .is_listed = false});

    if (change == Change::regressed || change == Change::fail) {
      const bool tells_why = failure.end->ending == Ending::failed_to_start && !assessment.plan().ranks;
      assessment
          .add_reason(side, Effect::regression,
                      never_served(failure) ? Ground::does_not_start : Ground::goes_down,
                      tells_why ? what + ": it " + shorten(split(failure.end->detail, '\n')[0], 160) : what)
          .harm = Harm::server;
    } else if (old_failure != nullptr && new_failure != nullptr) {
      assessment.add_reason(side, Effect::error, Ground::cannot_start, "{}, and {}",
                            what_happened(*old_failure), what);
    } else if (change != Change::fixed) {
      assessment.add_reason(side, Effect::error, Ground::cannot_start, what);
    } else if (!any_model_ran_on(run, side)) {
      assessment.add_reason(side, Effect::error, Ground::old_does_not_start,
                            what + ", so there is nothing to compare with");
    } else {
      assessment.add_reason(
          side, Effect::caveat, Ground::old_does_not_start,
          "{}, so on {} the model was only seen to start and answer (`check` tests one side)", what, side);
    }
  }
}

}  // namespace bracket
