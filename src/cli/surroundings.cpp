#include "cli/surroundings.hpp"

#include "cli/command_line.hpp"
#include "data/store/run_folder.hpp"
#include "plan/options.hpp"

namespace bracket {
namespace {

// The stored command is planned once more, which reads its probe, units, scripts and running server again.
Sources read_again(const CheckList& checks, const Strings& words) {
  const Environment outer = current_environment();
  Sources sources;
  try {
    Typed typed{.checks = checks, .words = words};
    const std::string command = parse_words(typed);
    if (command == "bisect" && !typed.path.empty())
      return read_again(checks, load_run(checks.codec(), typed.path).manifest.start_state.typed);
    if (command == "bisect") {
      typed.flags.old_side.text = fmt::format("{}good", k_git_prefix);
      typed.flags.new_texts = {fmt::format("{}bad", k_git_prefix)};
    }
    const Probe probe = command == "run" ? load_probe(checks, typed.path, outer) : Probe();
    sources.job = make_job_options(probe.settings.overridden_by(typed.flags.settings), outer);
    sources.plan = make_plan(checks, combine(probe, typed.flags, outer), outer);
  } catch (const std::exception&) {
    return sources;  // whoever misses a value says which, and how to give it
  }
  return sources;
}

}  // namespace

Sources restore_surroundings(const CheckList& checks, Manifest& manifest, JobOptions& job,
                             const Flags& flags) {
  const ResumeKeys keys{url_key(flags.settings), flags.old_side.api_key, flags.new_side.api_key};
  restore_start_state(manifest);
  Sources sources = read_again(checks, manifest.start_state.typed);
  print_warnings(restore_secrets(manifest.plan, keys, sources));
  restore_extra_body(manifest, flags.settings[option::k_extra_body], sources);
  restore_job(job, manifest.start_state, sources);
  return sources;
}

}  // namespace bracket
