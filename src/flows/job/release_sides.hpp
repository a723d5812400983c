#pragma once

#include "base/os/fd.hpp"
#include "data/plan.hpp"
#include "plan/job_options.hpp"

// Sides that are given as release:TAG.
namespace bracket {

// Puts a downloaded server in the place of each. The builds stay in the cache while what it gives is open.
// Throws InputError and RunError.
std::vector<Fd> download_sides(Plan& plan, const JobOptions& job);

// What that would do, for --dry-run, with no use of the network. Throws InputError.
Strings describe_downloads(Plan plan, const SourceOptions& options);

}  // namespace bracket
