#pragma once

#include <string>

#include "base/json.hpp"

struct CallFault {
  std::string kind;   // "retype", "slip", "refuse", "crash" or "thinks"; anything else is none
  std::string where;  // the name of the case that it strikes; empty for all
  double rate = 1;
};

// The body of a perfect reply to a request of the shipped scenarios, but for the fault.
std::string answer_tool_request(const bracket::Json& request, const CallFault& fault, bool thinks,
                                bool runs_out);
