#include "base/masking.hpp"
#include "data/store/results.hpp"
#include "flows/bisect/bisect.hpp"
#include "flows/bisect/builds.hpp"
#include "flows/job/job.hpp"
#include "flows/job/restore.hpp"
#include "flows/job/start_state.hpp"
#include "harness/offload.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/shown.hpp"
#include "report/analyze.hpp"

namespace bracket {
namespace {

KnownEnd known_end(const Run& run, const Report& report, const Side& side, const std::string& model) {
  const ServerInfo* info = find_server_info(run, side.label, model);
  return {side, info == nullptr ? "" : info->build.version, build_number(run.plan(), report, side.label),
          fullest_offload(run, side.label, model)};
}

std::string flags_only_of(const Side& bad, const Side& good) {
  if (!bad.is_local()) return "";
  const auto shared = flag_groups(masked(good.command).args);
  Strings own;
  for (const Strings& it : flag_groups(masked(bad.command).args))
    append(own, has(shared, it) ? Strings() : it);
  return shorten(join(own, " "), 200);
}

// The words are masked, since a key may be a new one each time.
std::string key_of(const BisectJob& job) {
  const BuildRange& build_range = job.bisection.build_range;
  Strings parts = mapped(job.options.typed, [](const std::string& it) { return masked(it); });
  append(parts, build_range.recipe.cmake_args);
  append(parts, {build_range.good, build_range.bad, job.bisection.origin, fs::current_path()});
  return sha256(join(parts, "\n"));
}

fs::path make_folder(const BisectJob& job) {
  const JobOptions& options = job.options;
  if (options.out.empty()) return make_dated_folder(options.results, "bisect-" + job.bisection.created);
  std::error_code error;
  fs::create_directories(options.out, error);
  if (error || !list_folder(options.out).empty())
    throw InputError("cannot use '{}' for the search: {}; name another folder with --out", options.out,
                     error ? error.message()
                     : is_bisection(options.out)
                         ? "it holds one that another command began, which `resume` takes up"
                         : "it is not empty, and nothing is ever overwritten");
  return options.out;
}

}  // namespace

BisectJob search_from_run(const CheckList& checks, const Run& run, const Strings& patterns,
                          const TypedEnds& ends, JobOptions options) {
  const Plan& plan = run.plan();
  const Report report = analyze(checks, run);
  const Regression worst = worst_suspicion(report, patterns);
  if (!plan.compares())
    throw InputError("'{}' tested one build; give a run of `compare`, or --good and --bad", run.folder);
  if (!worst)
    throw InputError("'{}' found no regression{} ({}: {}); give a run that did, or --good and --bad",
                     run.folder, patterns.empty() ? "" : " in --case " + join(patterns, ","),
                     name_of(report.verdict), shorten(report.reason, 200));
  BisectJob job;
  job.options = std::move(options);
  const Quarry quarry = quarry_of(checks, plan, run, report, worst, patterns);
  job.plan = quarry.plan;
  job.bisection.origin = run.folder;
  job.bisection.aim_at(quarry);
  job.bisection.own_flags = flags_only_of(job.plan.sides.back(), job.plan.baseline());
  job.bisection.build_range = choose_build_range(
      ends, job.options.source,
      mapped(job.plan.sides, [&](const Side& it) { return known_end(run, report, it, worst.model()); }));
  return job;
}

void open_folder(const CheckList& checks, BisectJob& job) {
  Bisection& bisection = job.bisection;
  bisection.key = key_of(job);
  std::vector<Bisection> earlier;
  if (job.options.out.empty())
    earlier = filtered(bisections_in(results_folder(job.options)), std::not_fn(&Bisection::is_finished));
  else if (is_bisection(job.options.out))
    earlier = {load_bisection(job.options.out)};
  if (const Bisection* same =
          find_or_null(earlier, [&](const Bisection& it) { return it.key == bisection.key; })) {
    // The plan that was typed again has the secrets, and the stored one what the first comparison left of it.
    Manifest stored = load_step_plan(checks.codec(), *same);
    restore_secrets(stored.plan, {job.plan.sides.back().api_key}, {job.plan});
    for (Model& it : stored.plan.models) {
      if (const Model* typed =
              find_or_null(job.plan.models, [&](const Model& own) { return own.label == it.label; }))
        it.checks.extra_body = typed->checks.extra_body;
    }
    job.plan = std::move(stored.plan);
    const Recipe recipe = bisection.build_range.recipe;
    bisection = *same;
    bisection.build_range.recipe.command = recipe.command;
    return;
  }
  bisection.created = timestamp();
  bisection.folder = fs::canonical(make_folder(job));
  make_private(bisection.folder);
  FileHashes hashes(cache_folder() / "hashes");
  save_step_plan(checks.codec(), bisection, make_manifest(checks, job.plan, job.options, hashes));
  save(bisection);
}

Strings describe_search(const Bisection& bisection) {
  const BuildRange& build_range = bisection.build_range;
  const Builds builds(build_range);
  const std::size_t count = builds.lineage().between(build_range.good, build_range.bad).size();
  const bool are_releases = build_range.kind() == BuildKind::release;
  Strings lines = {fmt::format("{}{}{} after {}, up to {}: about {}", are_releases ? "at most " : "",
                               counted(static_cast<long long>(count), name_of(build_range.kind())),
                               are_releases ? " for " + build_range.backend : "",
                               bisection.short_name(build_range.good), bisection.short_name(build_range.bad),
                               counted(steps_for(count) + 1, "step"))};
  if (!build_range.repo.empty())
    lines.push_back((are_releases ? "then each commit is built " : "each is built ") +
                    build_range.recipe.note);
  return lines;
}

}  // namespace bracket
