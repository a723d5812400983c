#pragma once

#include <string>
#include <vector>

#include "config/job_options.hpp"
#include "model/report.hpp"

namespace bracket {

// Hands the verdict and our exit `code` to the job's hook and webhook, and gives what went wrong with
// them.
Strings notify(const JobOptions& job, const Report& report, int code);

}  // namespace bracket
