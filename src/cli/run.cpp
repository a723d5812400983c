#include "base/error.hpp"
#include "base/masking.hpp"
#include "base/os/interrupt.hpp"
#include "base/os/terminal.hpp"
#include "cli/commands.hpp"
#include "cli/surroundings.hpp"
#include "data/store/run_folder.hpp"
#include "engine/progress.hpp"
#include "flows/history/known.hpp"
#include "flows/job/job.hpp"
#include "flows/job/notify.hpp"
#include "flows/job/start_state.hpp"
#include "plan/options.hpp"
#include "report/analyze.hpp"

namespace bracket {
namespace {

// A run that could not even begin is news for a hook too.
int run_and_notify(const CheckList& checks, const JobOptions& job, const Output& output,
                   const std::function<JobResult()>& work) {
  JobResult result;
  try {
    result = work();
  } catch (const std::exception& error) {
    forget_interrupt();
    const int code = dynamic_cast<const InputError*>(&error) != nullptr ? k_exit_bad_input : k_exit_error;
    print_warnings(notify(job, notice_of(with_sections(checks, {.verdict = Verdict::error,
                                                                .reason = masked(error.what()),
                                                                .created = timestamp(),
                                                                .host = describe_host()}),
                                         code)));
    throw;
  }
  print_warnings(result.warnings);
  const Report& report = result.report;
  const int code = exit_code(report.verdict);
  const bool is_unattended = job.is_quiet || job.skips_unchanged || job.webhook;
  const auto novelty = is_unattended ? find_known(checks, report) : std::nullopt;
  if (report.was_skipped) note_told_again(report);
  Notice notice = notice_of(report, code);
  if (novelty) notice.chat_reason = known_reason(*novelty);
  print_warnings(notify(job, notice));
  if (!novelty) return print_report(checks, report, output);
  if (!job.is_quiet || output.format != Format::text || output.verbose) {
    Progress(job.is_quiet).say(known_reason(*novelty));
    return print_report(checks, report, output);
  }
  write_to(Standard::output, render_text(lay_out(report, *novelty), stdout_terminal(output)));
  return code;
}

}  // namespace

void print_warnings(const Strings& warnings) {
  for (const auto& warning : warnings)
    write_to(Standard::error, "warning: " + printable(masked(warning)) + "\n");
}

int run_command(const CheckList& checks, const RunOptions& options, const Strings& typed) {
  const Output output = parse_output(options.settings());
  JobOptions job = make_job_options(options.settings(), current_environment());
  job.typed = typed;
  return run_and_notify(checks, job, output, [&] {
    return start_run(checks, make_plan(checks, options, current_environment()), job);
  });
}

int resume_command(const CheckList& checks, const std::string& folder, const Flags& flags) {
  if (is_bisection(folder)) return resume_bisection(checks, folder, flags);
  const Output output = parse_output(flags.settings);
  JobOptions job = make_job_options(flags.settings, current_environment());
  Run run = load_run(checks.codec(), folder);
  if (run.is_finished()) return print_report(checks, analyze(checks, run), output);
  if (is_running(run.folder)) throw RunError("'{}' is still going; wait for it to end", folder);
  return run_and_notify(checks, job, output, [&] {
    restore_surroundings(checks, run.manifest, job, flags);
    return resume_run(checks, std::move(run), job);
  });
}

}  // namespace bracket
