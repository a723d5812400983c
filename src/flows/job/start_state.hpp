#pragma once

#include <ctime>
#include <optional>
#include <string>
#include <vector>

#include "harness/check.hpp"
#include "plan/job_options.hpp"

// Whether builds, models and plan are what they were, told without launching anything.

namespace bracket {

// Each local side's binary and libraries, and every input that the plan or a side's flags name.
std::vector<FileStamp> stamp_files(const CheckList& checks, const Plan& plan, FileHashes& hashes);

// The manifest of a run that begins now.
Manifest make_manifest(const CheckList& checks, Plan plan, const JobOptions& job, FileHashes& hashes);

// What differs from when the run was made, among its files and the hardware; nothing when all is the same.
std::optional<std::string> what_changed(const Manifest& manifest, const std::vector<FileStamp>& files_now,
                                        const Host& host_now, FileHashes& hashes);

// The time as a manifest has it.
std::string timestamp(std::time_t when = std::time(nullptr));

}  // namespace bracket
