#pragma once

#include <string>

#include "checks/api/wire.hpp"
#include "workload/api_request.hpp"

// Each gives what is wrong with the reply, or nothing.
namespace bracket {

std::string judge_wire(const WireReply& reply, const ApiExpectation& expect);

// For a reply of the scripted model.
std::string judge_speech(const WireReply& reply, const Speech& speech, const std::string& arguments);

// Greedy text may differ by a rounding, so only known text must be the very same.
std::string judge_stream(const WireReply& streamed, const WireReply& whole, bool is_text_known);

}  // namespace bracket
