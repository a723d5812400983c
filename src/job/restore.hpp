#pragma once

#include <string>

#include "check/check.hpp"
#include "config/job_options.hpp"

// Puts things back as they were when a stored run began, for `resume`. These throw InputError.

namespace bracket {

// A run folder holds no key.
struct ResumeKeys {
  std::string shared;
  std::string old_side;
  std::string new_side;
};

// Changes this process's folder and environment.
void restore_start_state(const StartState& state);

// A local server gets a new key where none is given, and other secrets come from the environment.
void restore_secrets(Plan& plan, const ResumeKeys& keys);

// What held a key was stored with a mask in its place, and must be given again.
void restore_job(JobOptions& job, const StartState& state);
void restore_extra_body(Manifest& manifest, const OptionValue& given);

// The files, the hardware, and what a running server says of itself.
void require_unchanged(const CheckList& checks, const Manifest& manifest, FileHashes& hashes);

}  // namespace bracket
