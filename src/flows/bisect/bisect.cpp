#include "flows/bisect/bisect.hpp"

#include "base/clock.hpp"
#include "base/masking.hpp"
#include "base/os/interrupt.hpp"
#include "engine/progress.hpp"
#include "flows/bisect/bisector.hpp"
#include "flows/job/git_sides.hpp"
#include "flows/job/lock.hpp"
#include "flows/job/shell_commands.hpp"
#include "flows/job/start_state.hpp"
#include "llama/command_line/shown.hpp"

namespace bracket {
namespace {

Fd claim_folder(const std::string& folder) {
  Fd claim = open_file(folder, Open::read);
  if (!try_lock(claim, Lock::exclusive)) throw RunError("'{}' is still going; wait for it to end", folder);
  return claim;
}

// Steps on two models, or on two machines, cannot be held against each other.
void require_same_ground(const CheckList& checks, const BisectJob& job) {
  const Manifest began = load_step_plan(checks.codec(), job.bisection);
  FileHashes hashes(cache_folder() / "hashes");
  std::string changed = hardware_name(began.host) == hardware_name(describe_host()) ? "" : "the hardware";
  for (const FileStamp& now : stamp_files(checks, job.plan, hashes)) {
    const FileStamp* then =
        find_or_null(began.start_state.files, [&](const FileStamp& it) { return it.path == now.path; });
    if (then != nullptr && *then != now && now.path.ends_with(".gguf")) changed = "'" + now.path + "'";
  }
  if (!changed.empty())
    throw InputError("{} has changed since the search began; put it back, or delete '{}' to begin again",
                     changed, job.bisection.folder);
}

std::string run_own_command(const BisectJob& job, const char* name, const std::string& text,
                            const Environment& env) {
  if (text.empty()) return "";
  Progress(job.options.is_quiet).say(fmt::format("running the {} command: {}", name, masked_shell(text)));
  return run_around(name, text, env).problem;
}

}  // namespace

Bisection carry_out(const CheckList& checks, BisectJob job) {
  Bisection& bisection = job.bisection;
  const Fd claim = claim_folder(bisection.folder);
  require_same_ground(checks, job);
  const std::vector<Fd> given = hold_given_builds(job.plan);
  const Builds builds(bisection.build_range);
  const double start_s = now_s() - bisection.seconds;
  const auto say = [&](const std::string& text) { Progress(job.options.is_quiet).say(text); };
  for (const auto& line : describe_search(bisection)) say(line);
  for (const auto& warning : bisection.build_range.warnings) Progress(false).say("warning: " + warning);
  say(fmt::format(
      "{}. If it is stopped: llama-bracket resume {}",
      bisection.measurements.empty() ? "every step is kept" : "going on with the steps that were kept",
      shell_quote(bisection.folder)));
  catch_interrupts();
  const Fd lock = take_lock(job.plan, job.options, say);
  const Environment env = {{"LLAMA_BRACKET_RUN", bisection.folder}, {k_lock_variable, k_lock_off}};
  bisection.trouble = Bisection().trouble;
  {
    const DeadMansSwitch fallback(job.options.after, env, lock);
    try {
      if (const std::string problem = run_own_command(job, "before", job.options.before, env);
          !problem.empty())
        throw RunError(problem);
      find_all_culprits(checks, builds, job);
    } catch (const std::exception& error) {
      bisection.verdict = BisectVerdict::error;
      bisection.trouble = masked(error.what());
    }
  }
  bisection.seconds = now_s() - start_s;
  forget_interrupt();
  bisection.after_problem = run_own_command(job, "after", job.options.after, env);
  try {
    save(bisection);
  } catch (const RunError& error) {
    Progress(false).say(fmt::format("warning: {}", error.what()));  // the result itself matters more
  }
  return bisection;
}

}  // namespace bracket
