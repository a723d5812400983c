#pragma once

#include "base/os/fd.hpp"
#include "data/plan.hpp"
#include "plan/job_options.hpp"

// Sides that are given as git:REF.
namespace bracket {

// What a user must be told before a pull request is built. Empty for another ref.
std::string pull_request_warning(const std::string& ref);

// So that `bisect` can build the commits between two sides in the same way.
void note_source(Side& side, const std::string& repo, const std::string& commit, const Recipe& recipe);

// A side may be a build of our cache that was given by its path. It stays there while these are open.
std::vector<Fd> hold_given_builds(const Plan& plan);

// Puts a built server in the place of each, under the run's lock, so that nothing compiles while anything is
// timed. The builds stay in the cache while what it gives is open. Every other side learns which clone it
// came from. Throws InputError and RunError.
std::vector<Fd> build_sides(Plan& plan, const JobOptions& job);

// What that would do, for --dry-run. Throws InputError.
Strings describe_builds(Plan plan, const SourceOptions& options);

}  // namespace bracket
