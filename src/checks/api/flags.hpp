#pragma once

#include "llama/client/endpoint.hpp"
#include "llama/command_line/command.hpp"
#include "llama/requests/api_request.hpp"

namespace bracket {

// Adds a request for each of the side's flags that shape a reply, whose answer shows the flag's effect. A
// flag that the user does not set can do them no harm, so it is not tried, or its case stays informational.
void add_flag_cases(std::vector<ApiRequest>& requests, const Side& side, const Props& props);

}  // namespace bracket
