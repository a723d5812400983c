#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "llama/client/endpoint.hpp"
#include "llama/client/sse.hpp"
#include "llama/requests/chat.hpp"

namespace bracket {

// The server's own account of a request.
struct Timings {
  int prompt_n = 0;
  double prompt_ms = 0;
  int predicted_n = 0;
  double predicted_ms = 0;
  std::optional<int> cache_n;
  int draft_n = 0;
  int draft_n_accepted = 0;
  std::vector<int> accepted_by_depth;  // only ik_llama.cpp says
};

// How far a server had got with a prompt, by its own clock.
struct PrefillStep {
  int tokens = 0;  // with those from the cache
  double ms = 0;
};

struct Reply {
  Transport transport = Transport::complete;
  int status = 0;
  std::string error;     // empty only for a whole, successful reply
  bool refused = false;  // the error is the server's own word, not a broken stream

  std::string content;
  std::string reasoning;
  std::vector<ToolCall> calls;
  std::string framing_fault;  // the first thing about the calls' indexes or types that an SDK would trip over
  std::string non_string_arguments;  // the first that came as JSON instead of as a string of it
  std::vector<int> token_ids;        // from logprobs
  std::string raw;                   // only when the request asked to keep it
  std::string finish_reason;
  std::optional<int> prompt_tokens;
  std::optional<int> completion_tokens;
  int reasoning_tokens = 0;
  std::optional<int> cached_tokens;
  std::optional<Timings> timings;
  std::vector<PrefillStep> progress;  // each has got further than the last
  bool was_streamed = true;

  // Arrival times since the request began. A role chunk or a header is not a token.
  std::optional<double> first_token_s;
  double last_token_s = 0;
  double longest_gap_s = 0;  // between two tokens
  int token_events = 0;
  double total_s = 0;

  bool ok() const { return error.empty(); }
};

// Whether all that has come is reasoning, be it in its own field or in the content.
bool is_still_reasoning(const Reply& reply);

// Under load only arrival times and counts matter, and parsing every token would cost more than all else.
// A few are read with their `text` all the same.
enum class ReplyDetail { everything, text, times_and_counts };

// Whether an event of a chat stream holds some text and nothing else. It may miss one, but takes no other.
bool is_plain_token(std::string_view event);

// Builds a Reply from the body of a chat completion, streamed or not.
class ReplyReader {
 public:
  // `max_tokens` bounds how much a sane server can have to say.
  ReplyReader(bool streamed, int max_tokens, ReplyDetail wanted = ReplyDetail::everything);

  ReadResult feed(int status, std::string_view piece, double at_s);
  Reply finish(const HttpResult& result);
  int token_events() const { return m_reply.token_events; }

 private:
  void read_event(const SseEvent& event, double at_s);
  bool read_like_last(std::string_view event, double at_s);
  void read_whole(std::string_view event, double at_s);
  std::string missing_part() const;

  bool m_streamed;
  ReplyDetail m_wanted;
  std::size_t m_most_bytes;
  std::size_t m_most_events;
  std::size_t m_bytes = 0;
  std::size_t m_events = 0;
  SseParser m_parser;
  std::string m_body;  // of a reply that is not a stream
  // What stood around the text of the last event that was parsed, if it had nothing else to say.
  std::string m_before_text;
  std::string m_after_text;
  bool m_text_is_reasoning = false;
  bool m_done = false;
  Reply m_reply;
};

// The message of an error body in any of the servers' forms, else the start of the body itself.
std::string error_message(std::string_view body);

// "HTTP 500: ..." or how the connection failed, for a fetch that is not ok.
std::string failure_text(const Fetched& fetched);

}  // namespace bracket
