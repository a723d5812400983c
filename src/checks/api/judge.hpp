#pragma once

#include "data/tries.hpp"
#include "harness/wire/reply.hpp"
#include "llama/requests/api_request.hpp"

// Each function gives what is wrong with a reply, or nothing.
namespace bracket {

Problem judge_wire(const WireReply& reply, const ApiExpectation& expect);

// `values` is that of an ApiExpectation. In a stream, the last event that has a value counts.
std::string judge_values(std::string_view body, const std::string& values);

// By what the request's own fields promise: its limit, stop strings, `ignore_eos` and schema.
Problem judge_promises(const WireReply& reply, const std::string& request_body);

// For a reply of the scripted model.
std::string judge_speech(const WireReply& reply, const Speech& speech, const std::string& arguments);

// The body of the second request that `reads`, `same_with` or `differs_with` calls for; empty without them.
std::string control_body(const std::string& body, const ApiExpectation& expect);
// `control` answers that request.
Problem judge_control(const WireReply& reply, const WireReply& control, const ApiExpectation& expect);

// Greedy text may differ by a rounding, so only known text must be the very same.
std::string judge_stream(const WireReply& streamed, const WireReply& whole, bool is_text_known);

}  // namespace bracket
