#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/case_records.hpp"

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
};

WireReply read_wire(int status, std::string_view body);

}  // namespace bracket
