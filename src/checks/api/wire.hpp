#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/case_records.hpp"
#include "workload/api_request.hpp"

namespace bracket {

// A reply of any of the four APIs, streamed or not.
struct WireReply {
  ReplyShape shape;
  bool is_refusal = false;  // by its status, or by an error inside a 200
  bool is_malformed = false;
  std::string content;
  std::string reasoning;
  std::string arguments;  // of its calls
  std::optional<int> tokens;
  std::optional<int> prompt_tokens;  // cached or not
};

WireReply read_wire(int status, std::string_view body);

// Each gives what is wrong with the reply, or nothing.

std::string judge_wire(const WireReply& reply, const ApiExpectation& expect);

// For a reply of the scripted model.
std::string judge_speech(const WireReply& reply, const Speech& speech, const std::string& arguments);

constexpr const char* k_part_is_dropped = "does not reach the model";

// `control` answers the same request less the part at `pointer`.
std::string judge_reading(const WireReply& reply, const WireReply& control, const std::string& pointer);

// Greedy text may differ by a rounding, so only known text must be the very same.
std::string judge_stream(const WireReply& streamed, const WireReply& whole, bool is_text_known);

struct ShapeChange {
  std::string what;
  std::string part;  // the field or the event; empty for what is about this one request, such as its status
  bool is_loss = false;  // a client that relies on the old shape would break
};

// Whether the documentation of one of the four APIs promises this field or event, so that clients read it.
bool is_promised(const std::string& part);
// Whether it only describes the server, as `system_fingerprint` does.
bool is_incidental(const std::string& part);

// Between two replies that both work, or two refusals.
std::vector<ShapeChange> compare_shapes(const ReplyShape& before, const ReplyShape& after);

}  // namespace bracket
