#include <fmt/core.h>

#include <functional>
#include "analysis/analyze.hpp"
#include "cli/commands.hpp"
#include "record/run_folder.hpp"
#include "server/host.hpp"
#include "unattended/conduct.hpp"
#include "unattended/notify.hpp"
#include "unattended/origin.hpp"
#include "unattended/restore.hpp"
#include "util/error.hpp"
#include "util/interrupt.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

void warn(const std::vector<std::string>& warnings) {
  for (const auto& warning : warnings) write_all(STDERR_FILENO, "warning: " + printable(warning) + "\n");
}

// A run that could not even begin is news for a hook too.
int conduct_and_tell(const Routine& routine, const Output& output,
                     const std::function<Conducted()>& conduct) {
  Conducted conducted;
  try {
    conducted = conduct();
  } catch (const std::exception& error) {
    forget_interrupt();
    const int code = dynamic_cast<const InputError*>(&error) != nullptr ? k_exit_bad_input : k_exit_error;
    warn(notify(
        routine,
        {.verdict = Verdict::error, .reason = error.what(), .created = timestamp(), .host = describe_host()},
        code));
    throw;
  }
  warn(conducted.warnings);
  warn(notify(routine, conducted.report, exit_code(conducted.report.verdict)));
  return print_report(conducted.report, output);
}

}  // namespace

int run_command(const Options& options) {
  const Output output = parse_output(options.settings());
  const Routine routine = make_routine(options.settings(), current_environment());
  return conduct_and_tell(
      routine, output, [&] { return conduct_new_run(make_plan(options, current_environment()), routine); });
}

int resume_command(const std::string& folder, const Flags& flags) {
  const Output output = parse_output(flags.settings);
  const Routine routine = make_routine(flags.settings, current_environment());
  const ResumeKeys keys{url_key(flags.settings), flags.old_side.api_key, flags.new_side.api_key};
  Run run = load_run(folder);
  if (run.is_finished()) return print_report(analyze(run), output);
  if (is_going(run.folder)) throw RunError(fmt::format("'{}' is still going; wait for it to end", folder));
  return conduct_and_tell(routine, output, [&] {
    restore_surroundings(run.manifest.origin);
    restore_secrets(run.manifest.plan, keys);
    return conduct_resumed_run(std::move(run), routine);
  });
}

}  // namespace bracket
