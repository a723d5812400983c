#pragma once

#include <string>

#include "harness/check.hpp"
#include "plan/job_options.hpp"

// Puts things back as they were when a stored run began, for `resume`. These throw InputError.

namespace bracket {

// A run folder holds no key.
struct ResumeKeys {
  std::string shared;
  std::string old_side;
  std::string new_side;
};

// Changes this process's folder and environment.
void restore_start_state(const Manifest& manifest);

// What a run's command gives when its files are read again. Empty when they cannot be.
struct Sources {
  Plan plan;
  JobOptions job;
};

// What was stored as *** comes from the sources, or else from the environment. A local server gets a new key
// where there is none. Gives warnings.
Strings restore_secrets(Plan& plan, const ResumeKeys& keys, const Sources& sources);

// Where the sources do not have these, the option must be given again.
std::string restored_command(const char* flag, const std::string& stored, const std::string& fresh);
void restore_job(JobOptions& job, const StartState& state, const Sources& sources);
void restore_extra_body(Manifest& manifest, const OptionValue& given, const Sources& sources);

// The files, the hardware, and what a running server says of itself.
void require_unchanged(const CheckList& checks, const Manifest& manifest, FileHashes& hashes);

}  // namespace bracket
