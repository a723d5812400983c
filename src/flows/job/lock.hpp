#pragma once

#include <string>

#include "base/os/fd.hpp"
#include "data/plan.hpp"
#include "plan/job_options.hpp"

namespace bracket {

// Holds the job's lock file until it is closed, which the kernel does however we end. Empty
// when the run needs none: its servers are all on other machines. `say` hears of a wait. Throws RunError when
// another run keeps it for too long, and InputError when the file cannot be opened.
Fd take_lock(const Plan& plan, const JobOptions& job, const std::function<void(const std::string&)>& say);

}  // namespace bracket
