#pragma once

#include <string>
#include <vector>

#include "base/names.hpp"

// The verdict is the worst of a list of reasons. reason.cpp has the whole rule.
namespace bracket {

// In rising precedence.
BRACKET_NAMED_ENUM(Verdict, pass, inconclusive, error, regression);

constexpr int exit_code(Verdict verdict) {
  return verdict == Verdict::pass           ? 0
         : verdict == Verdict::regression   ? 1
         : verdict == Verdict::inconclusive ? 3
                                            : 4;
}

// What a regression costs a user, in rising order. The headline names the worst.
enum class Harm { field, wait, request, long_wait, memory, tool_call, answer, server };

// What a reason does to the verdict, in rising order. Up to `caveat`, the side still passes.
BRACKET_NAMED_ENUM(
    Effect,
    summary,  // says why it passes, in place of the usual words
    remark,   // adds good news to that
    warning,  // is told whatever the verdict, as that both sides are the same build
    limit,    // is something that the run could not have seen
    caveat,   // is something that got worse, but does not fail the side
    inconclusive, error, regression,
    voids_run  // not even a regression can be trusted, as when the model's file changed meanwhile
);

// What a reason says, in the order of the card's questions. Scripts read them as `kind`.
BRACKET_NAMED_ENUM(Ground,
                   // About the run:
                   unfinished, model_changed, build_changed, after_failed, same_build, cannot_start,
                   nothing_tested, check_untested, no_such_case, only_some_cases, models_left_out, not_ranked,
                   out_of_time,
                   // About one case, of any check:
                   case_fails, case_changed,
                   // About whether the side works:
                   does_not_start, goes_down, old_does_not_start, crash_accepted, both_crash, check_given_up,
                   requests_fail, flawed_past_end, setting_lost, partly_tested, all_completed,
                   // About what it computes:
                   computes_alike, computes_differently,
                   // About its speed:
                   slower, probably_slower, speed_unknown, not_measured, speed_partly_known, unlike_work,
                   drafting_unjudged, no_drafts, generator_behind,
                   // About where its model is:
                   on_cpu, less_on_gpu, smaller_context);

// Decisions and first lines rest on the other members. The `text` is only ever printed.
struct Reason {
  std::string side;  // empty when it is about the run, and no side's own verdict
  Effect effect = Effect::error;
  Ground ground = Ground::case_fails;
  std::string text;
  std::string model;  // empty when it is about all
  std::string check;  // the one that found it, if one did
  std::string name;   // of the case or the workload, if it is about one
  Harm harm = Harm::wait;
};
using Reasons = std::vector<Reason>;

Verdict verdict_of(Effect effect);

// Those that weigh on a side, the worst first. With a `model`, only those that are about it.
Reasons reasons_against(const Reasons& reasons, const std::string& side, const std::string& baseline,
                        const std::string& model = "");

// A sweep looks for the best side, and passes although some fail.
enum class Policy { every_side_must_pass, best_side_wins };

Verdict verdict_of(const Reasons& reasons, Policy policy = Policy::every_side_must_pass);

}  // namespace bracket
