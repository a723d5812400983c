#pragma once

#include <string>

#include "checks/load/records.hpp"
#include "checks/load/requests.hpp"

namespace bracket {

struct JudgedRequest {
  LoadRequest request;
  std::string problem;
};

// `late_s` is how long after it was due the stream was opened.
JudgedRequest judge_load(const StreamEnd& end, const Expected& expected, double due_s, double late_s);

}  // namespace bracket
