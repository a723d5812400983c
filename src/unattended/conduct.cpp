#include "unattended/conduct.hpp"

#include <fmt/core.h>

#include "analysis/analyze.hpp"
#include "plan/probe_writer.hpp"
#include "plan/secrets.hpp"
#include "record/results.hpp"
#include "report/formats.hpp"
#include "report/summary_file.hpp"
#include "run/runner.hpp"
#include "run/scheduler.hpp"
#include "server/host.hpp"
#include "unattended/lock.hpp"
#include "unattended/origin.hpp"
#include "unattended/restore.hpp"
#include "unattended/shell_commands.hpp"
#include "unattended/skip.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/interrupt.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

// Stopping or starting a service can take as long as loading a large model.
constexpr double k_command_limit_s = 600;

Plan ranked_part(Plan plan, const Report& report) {
  std::erase_if(plan.models, [&](const Model& model) {
    return std::none_of(report.ranking.begin(), report.ranking.end(),
                        [&](const Standing& it) { return it.model == model.label && it.rank; });
  });
  return plan;
}

fs::path results_folder(const Routine& routine) {
  if (!routine.out.empty()) return (fs::path(absolute_path(routine.out)) / "").parent_path().parent_path();
  if (!routine.results.empty()) return routine.results;
  return is_folder("results") ? "results" : fallback_results();
}

// One stretch of a run, from taking the lock to the end record.
class Sitting {
 public:
  Sitting(const Plan& plan, const Routine& routine)
      : m_routine(routine), m_progress(plan.secrets, routine.is_quiet) {
    catch_interrupts();
    m_lock = take_lock(plan, routine, [this](const std::string& text) { m_progress.say(text); });
  }

  FileHashes& hashes() { return m_hashes; }
  Progress& progress() { return m_progress; }

  // Gives the end, which a full disk may have kept out of the records.
  RunEnd carry_out(RunFolder& folder, const AllInputs& inputs) {
    const double start_s = now_s() - elapsed_s(folder.run());
    // A command that runs this tool again must not wait for our lock.
    m_env = {{"LLAMA_BRACKET_RUN", folder.path()}, {k_lock_variable, k_no_lock}};
    RunEnd end;
    {
      const DeadMansSwitch fallback(m_routine.after, m_env, m_lock.get());
      try {
        run_before(folder);
        take_steps(folder, inputs, m_hashes, m_progress);
        note_changed_models(folder);
      } catch (const std::exception& error) {
        end.cut_short_by = masked(error.what(), folder.run().plan().secrets);
        m_progress.say("error: " + end.cut_short_by);
      }
      if (interrupted() && end.cut_short_by.empty()) end.cut_short_by = "it was interrupted";
    }
    forget_interrupt();
    const std::string problem = run_command(folder, "after", m_routine.after);
    end = {now_s() - start_s, end.cut_short_by, own_cpu_s(), own_peak_memory_mb()};
    try {
      if (!problem.empty())
        folder.append(Finding{Severity::error, k_after_failed, problem + ". Your own server may be down"});
      folder.append(end);
    } catch (const RunError& error) {
      if (end.cut_short_by.empty()) end.cut_short_by = error.what();
      if (!problem.empty()) end.cut_short_by += "; and " + problem;
    }
    return end;
  }

 private:
  void run_before(RunFolder& folder) {
    if (m_routine.before.empty()) return;
    if (const std::string problem = run_command(folder, "before", m_routine.before); !problem.empty())
      throw RunError(problem);
    // It may have built or fetched something.
    if (folder.run().launches.empty()) folder.set_stamps(stamp_files(folder.run().plan(), m_hashes));
    require_unchanged(folder.run().manifest, m_hashes);
  }

  // Every launch identifies its build, but none its model.
  void note_changed_models(RunFolder& folder) {
    const auto now = stamp_files(folder.run().plan(), m_hashes);
    for (const auto& file : folder.run().manifest.origin.files) {
      if (!file.path.ends_with(".gguf") || has(now, file)) continue;
      folder.append(Finding{
          Severity::error, k_model_changed,
          fmt::format(
              "'{}' changed during the run, so its arms may not have served the same model; run again",
              file.path)});
    }
  }

  std::string run_command(RunFolder& folder, const std::string& name, const std::string& text) {
    if (text.empty()) return "";
    m_progress.begin("the " + name + " command");
    const ShellResult result = run_shell({text, k_command_limit_s, name == "after", m_env});
    try {
      if (!result.output.empty()) folder.add_text("logs/" + name + ".log", result.output);
    } catch (const std::exception& error) {
      m_progress.say(fmt::format("warning: {}", error.what()));
    }
    return result.problem.empty()
               ? ""
               : masked(fmt::format("the {} command {}", name, result.problem), folder.run().plan().secrets);
  }

  const Routine& m_routine;
  Progress m_progress;
  Fd m_lock;
  FileHashes m_hashes;
  Environment m_env;
};

Conducted conclude(const fs::path& folder, const RunEnd& end, const Routine& routine) {
  // From the disk, so that `report` is sure to say the same later.
  Run run = load_run(folder);
  const bool is_stored = run.end.has_value();
  if (!is_stored) run.end = end;
  Conducted conducted{analyze(run)};
  const Report& report = conducted.report;
  // A night of failures must not push out the last runs that measured something.
  if (routine.keep && run.is_finished()) {
    Pruning pruning = prune_runs(folder, *routine.keep);
    conducted.warnings = std::move(pruning.problems);
    if (!pruning.deleted.empty())
      Progress({}, routine.is_quiet)
          .say(fmt::format("--keep {} deleted {}", *routine.keep, shorten(join(pruning.deleted, ", "), 300)));
  }
  try {
    write_file(folder / "report.md", render_markdown(report));
    write_file(folder / "report.html", render_html(report));
    if (!report.best.empty())
      write_file(folder / k_best_probe, probe_text(ranked_part(run.plan(), report), report.best));
    if (is_stored) write_summary(folder, summarize_run(run, report));
  } catch (const RunError& error) {
    conducted.warnings.emplace_back(error.what());  // the report itself matters more
  }
  return conducted;
}

}  // namespace

Conducted conduct_new_run(Plan plan, const Routine& routine) {
  const AllInputs inputs = prepare(plan);
  fs::path path;
  RunEnd end;
  {
    Sitting sitting(plan, routine);
    Manifest manifest = make_manifest(std::move(plan), routine, sitting.hashes());
    if (routine.skips_unchanged) {
      EarlierRun earlier = find_unchanged_run(results_folder(routine), manifest, sitting.hashes());
      if (earlier.report) {
        sitting.progress().say(fmt::format(
            "nothing has changed since {}, so this is that run's verdict; --no-skip-unchanged measures again",
            earlier.report->created));
        earlier.report->was_skipped = true;
        return {std::move(*earlier.report)};
      }
      if (!earlier.obstacle.empty())
        sitting.progress().say("note: nothing is skipped, since a change in " + earlier.obstacle +
                               " cannot be seen from here");
    }
    RunFolder folder(routine.out, std::move(manifest), routine.results);
    path = folder.path();
    end = sitting.carry_out(folder, inputs);
  }
  return conclude(path, end, routine);
}

Conducted conduct_resumed_run(Run run, Routine routine) {
  const fs::path path = run.folder;
  if (routine.before.empty()) routine.before = run.manifest.origin.before;
  if (routine.lock.empty()) routine.lock = run.manifest.origin.lock;
  routine.locks &= routine.lock != k_no_lock;
  if (routine.after.empty()) routine.after = run.manifest.origin.after;
  RunEnd end;
  {
    Sitting sitting(run.plan(), routine);
    require_unchanged(run.manifest, sitting.hashes());
    AllInputs inputs;
    for (const auto& model : run.plan().models) {
      check_model_files(run.plan(), model);
      inputs[model.label] = load_inputs(model.checks);
    }
    // While we waited for the lock, another resume may have gone ahead.
    Run latest = load_run(path);
    if (latest.is_finished()) return {analyze(latest)};
    latest.manifest.plan = std::move(run.manifest.plan);
    run = {};
    Resumption resumption = resumption_of(latest);
    resumption.created = timestamp();
    RunFolder folder(std::move(latest));
    folder.append(resumption);
    end = sitting.carry_out(folder, inputs);
  }
  return conclude(path, end, routine);
}

}  // namespace bracket
