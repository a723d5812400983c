#include "flows/bisect/steps.hpp"

#include "base/clock.hpp"
#include "base/units.hpp"
#include "data/store/run_folder.hpp"
#include "engine/flag_trial.hpp"
#include "engine/progress.hpp"
#include "flows/job/git_sides.hpp"
#include "flows/job/job.hpp"
#include "llama/command_line/read_command.hpp"

namespace bracket {
namespace {

// Both builds get the bad side's command line, so that only the code differs. A flag may have been renamed on
// the way, and then the good side's is for the builds that refuse it.
Side side_on(const std::vector<Side>& typed, const std::string& server, bool may_fall_back) {
  Side side = typed.back();
  side.command = on_build(side.command, server);
  if (may_fall_back && typed.front().command.args != typed.back().command.args && refuses_its_flags(side)) {
    side.command = on_build(typed.front().command, server);
    side.api_key = typed.front().api_key;
  }
  side.notes.clear();
  if (side.live) side.live->is_its_build = false;
  return side;
}

}  // namespace

fs::path StepRunner::next_folder(const std::string& name) const {
  int last = 0;
  for (const fs::path& it : list_folder(m_bisection.folder))
    last = std::max(last, static_cast<int>(to_number(split(base_name(it), '-')[0]).value_or(0)));
  return fs::path(m_bisection.folder) / fmt::format("{:02}-{}", last + 1, name);
}

std::vector<Fd> StepRunner::put_builds(Plan& plan, const BuildPair& pair,
                                       const std::function<void(const std::string&)>& say) const {
  const BuildRange& build_range = m_bisection.build_range;
  const bool seeks_start = m_bisection.fault.value_or(Fault()).check == k_launch_cases;
  std::array builds = {m_builds.get(pair.old_build, say), m_builds.get(pair.new_build, say)};
  const auto put = [&](std::vector<Side>& sides) {
    if (sides.empty()) return;
    sides = {side_on(sides, builds[0].server, true), side_on(sides, builds[1].server, !seeks_start)};
    for (const auto& [side, label, name] :
         {std::tuple(&sides.front(), "old", pair.old_build), {&sides.back(), "new", pair.new_build}}) {
      side->label = label;
      note_source(*side, build_range.repo, build_range.repo.empty() ? "" : name, build_range.recipe);
      if (!build_range.repo.empty())
        side->notes = {fmt::format("it is {} ({})", short_hash(name), m_builds.subject(name))};
    }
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
  const auto holds = put_builds(own, {m_bisection.build_range.good, m_bisection.build_range.bad},
                                [&](const std::string& text) { Progress(m_job.is_quiet).say(text); });
  return run(own, "ends", m_job.is_quiet);
}

Measurement StepRunner::measure(Plan plan, const BuildPair& pair, int number,
                                const std::string& stage) const {
  const double start_s = now_s();
  const std::string name =
      shorten(base_name(fs::path(m_bisection.short_name(pair.new_build) + "/").parent_path()), 60) +
      (pair.confirms ? "-confirm" : "");
  Progress progress(m_job.is_quiet);
  progress.begin(stage);
  std::vector<Fd> holds;
  try {
    holds = put_builds(plan, pair, [&](const std::string& text) { progress.say("  " + text); });
  } catch (const BuildError& error) {
    if (error.commit != pair.new_build || error.commit == m_bisection.build_range.bad) throw;
    const fs::path folder = next_folder(name);
    fs::create_directory(folder);
    fs::copy_file(error.log, folder / "build.log");
    return {pair,
            number,
            {Seen::no_server, "it does not build: " + error.first_error},
            base_name(folder),
            now_s() - start_s};
  }
  const Fault& fault = m_bisection.fault.value();
  // A case needs the prompt that it failed on. For speed, the luck of a prompt must average out.
  if (fault.metric) {
    plan.brackets = brackets_in_run(number);
    plan.seed += static_cast<std::uint64_t>(number);
  }
  const StepRun done = run(plan, name, true);
  return {pair, number, pair_result_of(fault, done.run, done.report, pair.confirms),
          base_name(done.run.folder), now_s() - start_s};
}

}  // namespace bracket
