#pragma once

#include "flows/bisect/builds.hpp"
#include "plan/job_options.hpp"

namespace bracket {

struct StepRun {
  Run run;
  Report report;
};

// Gets two builds and compares them, in a run folder inside the search's. The caller holds the lock.
// These throw RunError for what is no build's fault, such as an interrupt.
class StepRunner {
 public:
  StepRunner(const CheckList& checks, const Builds& builds, const Bisection& bisection, JobOptions job)
      : m_checks(checks), m_builds(builds), m_bisection(bisection), m_job(std::move(job)) {}

  // The two ends with the whole plan, to see what is wrong. Throws BuildError too.
  StepRun survey(const Plan& plan) const;

  // One run, and what it shows of each fault. `stage` is for the line of progress.
  std::vector<Measurement> measure(const Plan& whole, const std::vector<const Fault*>& faults,
                                   const BuildPair& pair, int number, const std::string& stage) const;

 private:
  fs::path next_folder(const std::string& name) const;
  std::vector<Fd> put_builds(Plan& plan, const BuildPair& pair, bool seeks_start,
                             const Reporter& reporter) const;
  StepRun run(const Plan& plan, const std::string& name, bool is_quiet) const;

  const CheckList& m_checks;
  const Builds& m_builds;
  const Bisection& m_bisection;
  JobOptions m_job;
};

}  // namespace bracket
