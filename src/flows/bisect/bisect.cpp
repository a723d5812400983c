#include "flows/bisect/bisect.hpp"

#include "base/clock.hpp"
#include "base/masking.hpp"
#include "base/os/interrupt.hpp"
#include "base/units.hpp"
#include "engine/progress.hpp"
#include "flows/bisect/page.hpp"
#include "flows/bisect/steps.hpp"
#include "flows/job/git_sides.hpp"
#include "flows/job/lock.hpp"
#include "flows/job/shell_commands.hpp"
#include "flows/job/start_state.hpp"
#include "llama/command_line/shown.hpp"

namespace bracket {
namespace {

class Bisector {
 public:
  Bisector(const CheckList& checks, BisectJob& job)
      : m_checks(checks),
        m_job(job),
        m_bisection(job.bisection),
        m_builds(m_bisection.build_range),
        m_steps(checks, m_builds, m_bisection, job.options),
        m_start_s(now_s() - m_bisection.seconds) {}

  void search() {
    if (!m_bisection.fault && !survey()) return;
    say("looking for the fault in " + m_bisection.fault->title());
    m_bisection.steps.clear();
    const SearchHooks hooks{[this](const BuildPair& pair, int number) { return observe(pair, number); },
                            [this](std::size_t suspects) { m_suspects = suspects; },
                            [this](const Placement& it) { note(it); }};
    auto& culprits = m_bisection.culprits =
        find_culprits(m_builds.lineage(), *m_bisection.fault, m_job.plan.margin_pct, hooks);
    for (const Culprit& it : culprits) {
      for (std::size_t i = 0; i < std::min(it.suspects.size(), k_most_listed_suspects); ++i)
        name(it.suspects[i]);
    }
    const bool is_exact =
        std::ranges::all_of(culprits, [](const Culprit& it) { return it.doubt == Doubt::none; });
    const Placement& bad = m_bisection.steps.at(1);
    if (bad.result == StepResult::unbuildable)
      throw RunError("the bad build cannot be tested, since {}", bad.detail);
    conclude(culprits.empty() ? BisectVerdict::not_reproduced
             : is_exact       ? BisectVerdict::found
                              : BisectVerdict::range,
             "");
  }

  void conclude(BisectVerdict verdict, const std::string& trouble) {
    m_bisection.verdict = verdict;
    m_bisection.trouble = trouble;
    m_bisection.seconds = now_s() - m_start_s;
  }

 private:
  void say(const std::string& text) const { Progress(m_job.options.is_quiet).say(text); }

  void store() {
    m_bisection.seconds = now_s() - m_start_s;
    save(m_bisection);
  }

  std::string name(const std::string& build) {
    if (!m_bisection.subjects.contains(build)) m_bisection.subjects[build] = m_builds.subject(build);
    return m_bisection.long_name(build);
  }

  bool survey() {
    const BuildRange& build_range = m_bisection.build_range;
    say(fmt::format("comparing {} with {}, to see what is wrong", name(build_range.bad),
                    name(build_range.good)));
    const StepRun done = m_steps.survey(m_job.plan);
    const Run& run = done.run;
    const Report& report = done.report;
    const Strings& patterns = m_job.plan.models[0].checks.cases.patterns;
    // A build that does not even start fails whatever case was asked for.
    const Regression worst =
        worst_suspicion(report, worst_suspicion(report, patterns) ? patterns : Strings());
    m_bisection.origin = run.folder;
    const auto has_change = [&](Change change) {
      return has(mapped(report.cases, &CaseResult::change), change);
    };
    if (!worst && !patterns.empty() && has_change(Change::both_fail) && !has_change(Change::both_pass)) {
      m_bisection.steps = {{build_range.good, StepResult::bad}, {build_range.bad, StepResult::bad}};
      conclude(BisectVerdict::not_reproduced, "");
      return false;
    }
    if (!worst && report.verdict >= Verdict::error) throw RunError("{} (see {})", report.reason, run.folder);
    if (!worst) {
      m_bisection.steps = {
          {build_range.good, StepResult::good},
          {build_range.bad, report.verdict == Verdict::pass ? StepResult::good : StepResult::unknown}};
      conclude(BisectVerdict::not_reproduced, report.reason);
      return false;
    }
    say(fmt::format("{}: {}", name_of(report.verdict), report.reason));
    m_job.plan = plan_for_fault(m_checks, m_job.plan, run, worst);
    Manifest manifest = load_step_plan(m_checks.codec(), m_bisection);
    manifest.plan = m_job.plan;
    save_step_plan(m_checks.codec(), m_bisection, manifest);
    m_bisection.fault = fault_of(run, worst);
    m_bisection.other_faults = other_regressions(report, worst);
    store();
    return true;
  }

  // The ends say little of the time, since they are run twice and may be built from nothing.
  std::string what_is_left() const {
    std::map<std::string, double> seconds;
    for (const Measurement& it : m_bisection.measurements) seconds[it.pair.new_build] += it.seconds;
    if (seconds.size() > 1) seconds.erase(m_bisection.build_range.bad);
    const int steps = steps_for(m_suspects);
    const double left_s = steps * mean(mapped(seconds, [](const auto& it) { return it.second; }));
    return fmt::format("{}, about {}{} left", counted(static_cast<long long>(m_suspects), "suspect"),
                       counted(steps, "step"), seconds.empty() ? "" : " and " + format_seconds(left_s));
  }

  PairResult observe(const BuildPair& pair, int number) {
    auto& all = m_bisection.measurements;
    if (const Measurement* known =
            find_or_null(all, [&](const Measurement& it) { return it.pair == pair && it.number == number; }))
      return known->pair_result;
    const bool is_ends = m_bisection.steps.empty();
    const std::string what = pair.confirms ? fmt::format("confirming {} against {}", name(pair.new_build),
                                                         m_bisection.short_name(pair.old_build))
                             : is_ends     ? "reproducing at both ends"
                                           : "trying " + name(pair.new_build);
    all.push_back(
        m_steps.measure(m_job.plan, pair, number,
                        fmt::format("[{}] {}{}", what_is_left(), what, number > 0 ? ", once more" : "")));
    store();
    return all.back().pair_result;
  }

  void note(const Placement& placement) {
    Placement& step =
        find_or_add(m_bisection.steps, {}, [&](const Placement& it) { return it.name == placement.name; });
    const bool is_news = step.name.empty() || step.result != placement.result;
    step = placement;
    name(step.name);
    const std::string detail = step_detail(*m_bisection.fault, step);
    if (is_news)
      say(fmt::format("  {} is {}{}", m_bisection.short_name(step.name), name_of(step.result),
                      detail.empty() ? "" : ": " + shorten(detail, 160)));
    store();
  }

  const CheckList& m_checks;
  BisectJob& m_job;
  Bisection& m_bisection;
  Builds m_builds;
  StepRunner m_steps;
  double m_start_s;
  std::size_t m_suspects = 1;
};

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
  Bisector bisector(checks, job);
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
      bisector.search();
    } catch (const std::exception& error) {
      bisector.conclude(BisectVerdict::error, masked(error.what()));
    }
  }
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
