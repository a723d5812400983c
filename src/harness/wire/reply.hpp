#pragma once

#include <memory>

#include "harness/wire/shape.hpp"
#include "llama/requests/chat.hpp"

namespace bracket {

// A reply of any of llama-server's routes, streamed or not.
struct WireReply {
  ReplyShape shape;
  bool is_refusal = false;  // by its status, or by an error inside a 200
  bool is_malformed = false;
  std::string ending;  // why it stopped, in its API's word
  std::string content;
  std::string reasoning;
  std::vector<ToolCall> calls;
  std::optional<int> tokens;
  std::optional<int> prompt_tokens;  // cached or not
  std::optional<int> cached_tokens;
  std::optional<double> decode_ms;  // by the server's clock

  bool has_ended() const { return !ending.empty(); }
  bool hit_limit() const { return is_one_of(ending, {"length", "max_tokens", "limit", "incomplete"}); }
  // Those of all its calls, joined.
  std::string arguments() const;
};

// The shape costs more than all the rest, and only a comparison of replies needs it.
enum class WireDetail { with_shape, without_shape };

// Builds a WireReply from a body as it arrives.
class WireReader {
 public:
  WireReader(int status, WireDetail detail);
  WireReader(const WireReader&) = delete;
  WireReader& operator=(const WireReader&) = delete;
  ~WireReader();

  // Whether the piece held a token of a stream.
  bool feed(std::string_view piece);
  WireReply finish();

 private:
  class Parts;
  std::unique_ptr<Parts> m_parts;
};

WireReply read_wire(int status, std::string_view body);

bool is_event_stream(std::string_view body);

}  // namespace bracket
