#pragma once

#include <string>
#include <vector>

#include "data/report.hpp"
#include "plan/job_options.hpp"

namespace bracket {

// How a run or a search has ended.
struct Notice {
  std::string verdict;
  int exit_code = 0;
  std::string reason;
  std::string folder;
  std::string created;
  std::string host;
  std::string json;  // the whole report, for the hook
  bool was_skipped = false;
  std::string chat_reason;  // if any, for the line that a chat shows
};

Notice notice_of(const Report& report, int code);

// Hands it to the job's hook and webhook, and gives what went wrong with them.
Strings notify(const JobOptions& job, const Notice& notice);

}  // namespace bracket
