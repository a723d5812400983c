#include "flows/job/job.hpp"

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/os/interrupt.hpp"
#include "data/store/results.hpp"
#include "data/store/summary_file.hpp"
#include "engine/prepare.hpp"
#include "engine/runner.hpp"
#include "engine/scheduler.hpp"
#include "flows/job/git_sides.hpp"
#include "flows/job/lock.hpp"
#include "flows/job/release_sides.hpp"
#include "flows/job/restore.hpp"
#include "flows/job/run_summary.hpp"
#include "flows/job/running_sides.hpp"
#include "flows/job/shell_commands.hpp"
#include "flows/job/skip.hpp"
#include "flows/job/start_state.hpp"
#include "llama/command_line/secrets.hpp"
#include "plan/probe.hpp"
#include "report/analyze.hpp"
#include "report/formats.hpp"

namespace bracket {
namespace {

Plan ranked_part(Plan plan, const Report& report) {
  std::erase_if(plan.models, [&](const Model& model) {
    return std::ranges::none_of(report.ranking,
                                [&](const Standing& it) { return it.model == model.label && it.rank; });
  });
  return plan;
}

// One stretch of a run, from taking the lock to the end record.
class Job {
 public:
  Job(const CheckList& checks, const Plan& plan, const JobOptions& job)
      : m_checks(checks), m_options(job), m_progress(job.is_quiet), m_hashes(cache_folder() / "hashes") {
    catch_interrupts();
    m_lock = take_lock(plan, job, [this](const std::string& text) { m_progress.say(text); });
  }

  FileHashes& hashes() { return m_hashes; }
  Progress& progress() { return m_progress; }

  // Gives the end, which a full disk may have kept out of the records.
  RunEnd carry_out(RunFolder& folder) {
    const double start_s = now_s() - elapsed_s(folder.run());
    // A command that runs this tool again must not wait for our lock.
    m_env = {{"LLAMA_BRACKET_RUN", folder.path()}, {k_lock_variable, k_lock_off}};
    RunEnd end;
    {
      const DeadMansSwitch fallback(m_options.after, m_env, m_lock);
      try {
        run_before(folder);
        wait_for_room(folder.run().plan(), [](const std::string& text) { Progress(false).say(text); });
        take_steps(m_checks, folder, m_hashes, m_progress);
        note_changed_models(folder);
      } catch (const std::exception& error) {
        end.cut_short_by = masked(error.what());
        m_progress.say("error: " + end.cut_short_by);
      }
      end.was_interrupted = was_signalled() && end.cut_short_by.empty();
      if (end.was_interrupted) end.cut_short_by = "it was interrupted";
    }
    forget_interrupt();
    const std::string problem = run_command(folder, "after", m_options.after);
    end = {now_s() - start_s, end.cut_short_by, own_cpu_s(), own_peak_memory_mb(), end.was_interrupted};
    try {
      if (!problem.empty())
        folder.append(
            Finding{Severity::error, FindingCode::after_failed, problem + ". Your own server may be down"});
      folder.append(end);
    } catch (const RunError& error) {
      if (end.cut_short_by.empty()) end.cut_short_by = error.what();
      if (!problem.empty()) end.cut_short_by += "; and " + problem;
    }
    return end;
  }

 private:
  void run_before(RunFolder& folder) {
    if (m_options.before.empty()) return;
    if (const std::string problem = run_command(folder, "before", m_options.before); !problem.empty())
      throw RunError(problem);
    // It may have built or fetched something.
    if (folder.run().launches.empty())
      folder.set_stamps(stamp_files(m_checks, folder.run().plan(), m_hashes));
    require_unchanged(m_checks, folder.run().manifest, m_hashes);
  }

  // Every launch identifies its build, but none its model.
  void note_changed_models(RunFolder& folder) {
    const auto now = stamp_files(m_checks, folder.run().plan(), m_hashes);
    for (const auto& file : folder.run().manifest.start_state.files) {
      if (!file.path.ends_with(".gguf") || has(now, file)) continue;
      folder.append(Finding{
          Severity::error, FindingCode::model_changed,
          fmt::format(
              "'{}' changed during the run, so its launches may not have served the same model; run again",
              file.path)});
    }
  }

  std::string run_command(RunFolder& folder, const std::string& name, const std::string& text) {
    if (text.empty()) return "";
    m_progress.begin("the " + name + " command");
    const ShellResult result = run_around(name, text, m_env);
    try {
      if (!result.output.empty()) folder.add_text("logs/" + name + ".log", result.output);
    } catch (const std::exception& error) {
      m_progress.say(fmt::format("warning: {}", error.what()));
    }
    return result.problem;
  }

  const CheckList& m_checks;
  const JobOptions& m_options;
  Progress m_progress;
  Fd m_lock;
  FileHashes m_hashes;
  Environment m_env;
};

JobResult conclude(const CheckList& checks, const fs::path& folder, const RunEnd& end, const JobOptions& job,
                   Fd hold) {
  // From the disk, so that `report` is sure to say the same later.
  Run run = load_run(checks.codec(), folder);
  const bool is_stored = run.end.has_value();
  if (!is_stored) run.end = end;
  JobResult result{analyze(checks, run), {}, std::move(hold)};
  const Report& report = result.report;
  // A night of failures must not push out the last runs that measured something.
  if (job.keep && run.is_finished()) {
    Pruning pruning = prune_runs(checks.codec(), folder, *job.keep);
    result.warnings = std::move(pruning.problems);
    if (!pruning.deleted.empty())
      Progress(job.is_quiet)
          .say(fmt::format("--keep {} deleted {}", *job.keep, shorten(join(pruning.deleted, ", "), 300)));
  }
  try {
    write_file(folder / "report.md", render_markdown(report));
    write_file(folder / "report.html", render_html(report));
    if (!report.best.empty())
      write_file(folder / k_best_probe,
                 probe_text(checks, ranked_part(run.plan(), report), report.best, job));
    if (is_stored) write_summary(folder, summarize_run(checks, run, report));
  } catch (const RunError& error) {
    result.warnings.emplace_back(error.what());  // the report itself matters more
  }
  return result;
}

}  // namespace

fs::path results_folder(const JobOptions& job) {
  if (!job.out.empty()) return (fs::path(absolute_path(job.out)) / "").parent_path().parent_path();
  if (!job.results.empty()) return job.results;
  return is_folder("results") ? "results" : fallback_results();
}

JobResult start_run(const CheckList& checks, Plan plan, const JobOptions& job) {
  const std::vector<Fd> given = hold_given_builds(plan);
  prepare(checks, plan);
  const std::vector<Fd> builds = build_sides(plan, job);
  const std::vector<Fd> copies = keep_running_code(plan);
  const std::vector<Fd> releases = download_sides(plan, job);
  complete_sides(plan, current_environment());
  fs::path path;
  Fd hold;
  RunEnd end;
  {
    Job running(checks, plan, job);
    Manifest manifest = make_manifest(checks, std::move(plan), job, running.hashes());
    if (job.skips_unchanged) {
      EarlierRun earlier = find_unchanged_run(checks, results_folder(job), manifest, running.hashes());
      if (earlier.report) {
        running.progress().say(fmt::format(
            "nothing has changed since {}, so this is that run's verdict; --no-skip-unchanged measures again",
            earlier.report->created));
        earlier.report->was_skipped = true;
        return {std::move(*earlier.report)};
      }
      if (!earlier.obstacle.empty())
        running.progress().say("note: nothing is skipped, since a change in " + earlier.obstacle +
                               " cannot be seen from here");
    }
    RunFolder folder(checks.codec(), job.out, std::move(manifest), job.results);
    path = folder.path();
    hold = protect_from_pruning(path);
    end = running.carry_out(folder);
  }
  return conclude(checks, path, end, job, std::move(hold));
}

JobResult resume_run(const CheckList& checks, Run run, const JobOptions& job) {
  const fs::path path = run.folder;
  Fd hold = protect_from_pruning(path);
  const std::vector<Fd> builds = hold_given_builds(run.plan());
  RunEnd end;
  {
    Job running(checks, run.plan(), job);
    require_unchanged(checks, run.manifest, running.hashes());
    for (Model& model : run.manifest.plan.models) {
      check_model_files(run.plan(), model);
      CheckPlan stored = model.checks;  // what the run has noted of its files stands
      load_inputs(checks, stored);
      model.checks.inputs = stored.inputs;
    }
    // While we waited for the lock, another resume may have gone ahead.
    Run latest = load_run(checks.codec(), path);
    if (latest.is_finished()) return {analyze(checks, latest)};
    latest.manifest.plan = std::move(run.manifest.plan);
    run = {};
    Resumption resumption = resumption_of(checks, latest);
    resumption.created = timestamp();
    RunFolder folder(checks.codec(), std::move(latest));
    folder.append(resumption);
    end = running.carry_out(folder);
  }
  return conclude(checks, path, end, job, std::move(hold));
}

}  // namespace bracket
