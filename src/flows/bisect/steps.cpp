#include "flows/bisect/steps.hpp"

#include "base/clock.hpp"
#include "base/units.hpp"
#include "data/store/run_folder.hpp"
#include "engine/flag_trial.hpp"
#include "engine/progress.hpp"
#include "flows/job/job.hpp"
#include "llama/command_line/side.hpp"

namespace bracket {

fs::path StepRunner::next_folder(const std::string& name) const {
  int last = 0;
  for (const fs::path& it : list_folder(m_bisection.folder))
    last = std::max(last, static_cast<int>(to_number(split(base_name(it), '-')[0]).value_or(0)));
  return fs::path(m_bisection.folder) / fmt::format("{:02}-{}", last + 1, name);
}

// Both builds get the bad side's command line, so that only the code differs. A flag may have been renamed on
// the way, and then the good side's is for the builds that refuse it.
std::vector<Fd> StepRunner::put_builds(Plan& plan, const BuildPair& pair, bool seeks_start,
                                       const Reporter& reporter) const {
  std::array builds = {m_builds.get(pair.old_build, reporter), m_builds.get(pair.new_build, reporter)};
  const auto side_on = [&](const std::vector<Side>& typed, bool is_new) {
    const auto on_its_build = [&](Side side) {
      m_builds.put(side, is_new ? pair.new_build : pair.old_build, builds.at(is_new ? 1 : 0).server);
      side.label = default_label(is_new ? 1 : 0);
      return side;
    };
    const Side& good = typed.front();
    const Side side = on_its_build(typed.back());
    const bool may_fall_back = !(is_new && seeks_start) && good.is_local() && side.is_local() &&
                               good.command.args != typed.back().command.args;
    return may_fall_back && refuses_its_flags(side) ? on_its_build(good) : side;
  };
  const auto put = [&](std::vector<Side>& sides) {
    if (!sides.empty()) sides = {side_on(sides, false), side_on(sides, true)};
  };
  put(plan.sides);
  for (Model& model : plan.models) put(model.sides);
  std::vector<Fd> holds;
  std::ranges::transform(builds, std::back_inserter(holds),
                         [](CachedBuild& it) { return std::move(it.hold); });
  return holds;
}

// Trouble that lasts would otherwise make every commit that is left an unknown one.
StepRun StepRunner::run(const Plan& plan, const std::string& name, bool is_quiet) const {
  for (int tries = 1;; ++tries) {
    const JobOptions job{
        .out = next_folder(name), .is_quiet = is_quiet, .locks = false, .typed = m_job.typed};
    Report report = start_run(m_checks, plan, job).report;
    Run run = load_run(m_checks.codec(), job.out);
    if (!run.is_finished()) throw RunError(run.end ? run.end->cut_short_by : report.reason);
    const std::string mishap = plan.models.size() > 1 ? "" : mishap_in(run, report);
    if (mishap.empty()) return {std::move(run), std::move(report)};
    if (tries == 2) throw RunError("{} (see {})", mishap, run.folder);
  }
}

StepRun StepRunner::survey(const Plan& plan) const {
  Plan own = plan;
  std::vector<Fd> holds;
  {
    Progress progress(m_job.is_quiet);
    progress.begin("getting the two builds");
    holds = put_builds(own, {m_bisection.build_range.good, m_bisection.build_range.bad}, false,
                       progress.reporter());
  }
  return run(own, "ends", m_job.is_quiet);
}

std::vector<Measurement> StepRunner::measure(const Plan& whole, const std::vector<const Fault*>& faults,
                                             const BuildPair& pair, int number,
                                             const std::string& stage) const {
  Plan plan = focused(m_checks, whole, faults);
  const double start_s = now_s();
  const std::string name =
      shorten(base_name(fs::path(m_bisection.short_name(pair.new_build) + "/").parent_path()), 60) +
      (pair.confirms ? "-confirm" : "");
  Progress progress(m_job.is_quiet);
  progress.begin(stage);
  std::vector<Fd> holds;
  try {
    holds = put_builds(plan, pair, faults[0]->check == k_launch_cases, progress.reporter());
  } catch (const BuildError& error) {
    if (error.build != pair.new_build || error.build == m_bisection.build_range.bad) throw;
    const fs::path folder = next_folder(name);
    fs::create_directory(folder);
    error.log.empty() ? write_file(folder / "build.log", error.cause + "\n")
                      : void(fs::copy_file(error.log, folder / "build.log"));
    return std::vector(
        faults.size(),
        Measurement{pair, number, {Seen::no_server, error.cause}, base_name(folder), now_s() - start_s});
  }
  // A case needs the prompt that it failed on. For speed, the luck of a prompt must average out.
  if (faults[0]->metric) {
    plan.brackets = brackets_in_run(number);
    plan.seed += static_cast<std::uint64_t>(number);
  }
  const StepRun done = run(plan, name, true);
  return mapped(faults, [&](const Fault* it) {
    return Measurement{pair, number, pair_result_of(*it, done.run, done.report, pair.confirms),
                       base_name(done.run.folder), now_s() - start_s};
  });
}

}  // namespace bracket
