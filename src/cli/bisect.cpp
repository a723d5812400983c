#include "flows/bisect/bisect.hpp"

#include "base/error.hpp"
#include "base/masking.hpp"
#include "base/os/terminal.hpp"
#include "cli/commands.hpp"
#include "cli/surroundings.hpp"
#include "data/store/run_folder.hpp"
#include "engine/prepare.hpp"
#include "flows/bisect/page.hpp"
#include "flows/job/notify.hpp"
#include "flows/job/start_state.hpp"
#include "harness/case_patterns.hpp"
#include "plan/options.hpp"
#include "report/analyze.hpp"
#include "report/html/document.hpp"
#include "report/issue/issue.hpp"

namespace bracket {
namespace {

Output bisect_output(const Output& output) {
  if (output.format == Format::csv || output.format == Format::junit || output.format == Format::prom)
    throw InputError("-o {} is for a single run; choose from text, md, json, html, issue",
                     name_of(output.format));
  return output;
}

// The run of the first culprit beside its parent shows the fault with nothing else in between.
std::string bisection_issue(const CheckList& checks, const Bisection& bisection, const Strings& patterns) {
  const FaultSearch* search = bisection.found(patterns);
  if (search == nullptr && !patterns.empty())
    throw InputError(
        "--case '{}' matches no fault that this search has found; `llama-bracket report {}` lists them",
        join(patterns, ","), shell_quote(bisection.folder));
  if (search == nullptr)
    return fmt::format("Nothing to report, since the search ended with {}. Without -o issue it says why.\n",
                       name_of(bisection.verdict));
  const auto shows = [&](const Measurement& it) {
    return it.pair_result.seen == Seen::fails || it.pair_result.seen == Seen::speed;
  };
  const auto rank = [&](const Measurement& it) {
    return std::tuple(shows(it), it.pair.confirms && it.pair.new_build == search->culprits[0].first_bad,
                      it.pair.confirms, it.pair.new_build == bisection.build_range.bad, it.number);
  };
  const Run run = load_run(
      checks.codec(), fs::path(bisection.folder) / std::ranges::max(search->measurements, {}, rank).folder);
  return render_issue(checks, run, analyze(checks, run),
                      {pattern_for(search->fault->check, search->fault->name)},
                      first_bad_commits(bisection, *search));
}

// Before the present folder changes.
JobOptions anchored_options(const Settings& settings, const Strings& typed) {
  JobOptions options = make_job_options(settings, current_environment());
  options.typed = typed;
  if (options.results.empty() && may_write(is_folder("results") ? "results" : "."))
    options.results = "results";
  for (std::string* path : {&options.out, &options.results})
    *path = path->empty() ? "" : absolute_path(*path);
  return options;
}

void restore_search(const CheckList& checks, Manifest& manifest, BisectJob& job, const Flags& flags) {
  const Sources sources = restore_surroundings(checks, manifest, job.options, flags);
  std::string& command = job.bisection.build_range.recipe.command;
  const std::string& given = job.options.source.build_command;
  command =
      restored_command("--build-command", command, given.empty() ? sources.job.source.build_command : given);
}

void refuse_beside_run(const CheckList& checks, const BisectRequest& request) {
  const Flags& flags = request.flags;
  std::string given = !flags.models.empty() ? "-m" : !flags.server_flags.empty() ? "what follows --" : "";
  for (const Option& option : all_options(checks)) {
    const bool is_around = is_one_of(
        option.key, {"case", "repo",    "backend",   "cmake-args", "build-command", "output",    "verbose",
                     "out",  "results", "quiet",     "before",     "after",         "hook",      "webhook",
                     "lock", "no-lock", "lock-wait", "api-key",    "api-key-file",  "extra-body"});
    if (!is_around && flags.settings[option]) given = flags.settings[option].source;
  }
  if (!given.empty())
    throw InputError(
        "the search measures as '{}' did, with its model and flags; remove {}, or give --good and --bad in "
        "place of the run",
        request.run, given);
}

BisectJob job_from_run(const CheckList& checks, const BisectRequest& request, JobOptions options) {
  refuse_beside_run(checks, request);
  Run run = load_run(checks.codec(), request.run);
  BisectJob job = search_from_run(checks, run, request.flags.settings[option::k_case].items(), request.ends,
                                  std::move(options));
  run.manifest.plan = job.plan;
  restore_search(checks, run.manifest, job, request.flags);
  job.plan = run.manifest.plan;
  return job;
}

BisectJob job_from_flags(const CheckList& checks, const BisectRequest& request, JobOptions options) {
  const BuildRange build_range = choose_build_range(request.ends, options.source, {});
  Flags flags = request.flags;
  const bool are_ready = build_range.kind() == BuildKind::build;
  const std::string prefix(build_range.kind() == BuildKind::release ? k_release_prefix : k_git_prefix);
  flags.old_side.flag = "--good";
  flags.old_side.text = are_ready ? build_range.ready.front().server : prefix + build_range.good;
  flags.new_texts = {are_ready ? build_range.ready.back().server : prefix + build_range.bad};
  const Environment outer = current_environment();
  RunOptions run = combine({}, flags, outer);
  run.sides[0].flag = run.sides[1].flag = "the server";
  BisectJob job;
  job.bisection.build_range = build_range;
  job.plan = make_plan(checks, run, outer);
  job.options = std::move(options);
  return job;
}

int search_and_print(const CheckList& checks, const BisectJob& job, const Output& output) {
  if (job.bisection.is_finished()) return print_bisection(checks, job.bisection, output);
  const Bisection done = carry_out(checks, job);
  print_warnings(notify(job.options, {name_of(done.verdict), exit_code(done.verdict), reason_of(done),
                                      done.folder, done.created, describe_host().name, render_json(done)}));
  return print_bisection(checks, done, output);
}

}  // namespace

int print_bisection(const CheckList& checks, const Bisection& bisection, const Output& output) {
  const Format format = bisect_output(output).format;
  const std::string text = format == Format::json   ? render_json(bisection)
                           : format == Format::md   ? render_markdown(lay_out(bisection))
                           : format == Format::html ? render_document(lay_out(bisection))
                           : format == Format::issue
                               ? bisection_issue(checks, bisection, output.issue_cases)
                               : render_text(lay_out(bisection), stdout_terminal(output));
  if (!write_to(Standard::output, masked(text)))
    throw RunError("cannot write the result: {}; `llama-bracket report {}` prints it again", last_error(),
                   bisection.folder);
  return exit_code(bisection.verdict);
}

int resume_bisection(const CheckList& checks, const std::string& folder, const Flags& flags) {
  const Output output = bisect_output(parse_output(flags.settings));
  BisectJob job;
  job.bisection = load_bisection(folder);
  job.options = anchored_options(flags.settings, {});
  if (!job.bisection.is_finished()) {
    Manifest manifest = load_step_plan(checks.codec(), job.bisection);
    restore_search(checks, manifest, job, flags);
    job.plan = manifest.plan;
  }
  return search_and_print(checks, job, output);
}

int bisect_command(const CheckList& checks, const BisectRequest& request) {
  const Settings& settings = request.flags.settings;
  const Output output = bisect_output(parse_output(settings));
  if (!request.run.empty() && is_bisection(request.run))
    return resume_bisection(checks, request.run, request.flags);
  BisectJob job = (request.run.empty() ? job_from_flags : job_from_run)(
      checks, request, anchored_options(settings, request.typed));
  // Bad input must show before the first build.
  Plan tried = job.plan;
  prepare(checks, tried);
  Strings lines = describe_search(job.bisection);
  if (request.is_dry) {
    append(lines, job.bisection.build_range.warnings);
    for (const FaultSearch* it : job.bisection.searches())
      lines.push_back(it->fault ? "a fault to look for is in " + it->fault->title()
                                : "the two ends would first be compared, to see what is wrong");
    write_to(Standard::output,
             masked(join(mapped(lines, printable), "\n")) + "\nNothing was built or launched.\n");
    return 0;
  }
  open_folder(checks, job);
  return search_and_print(checks, job, output);
}

}  // namespace bracket
