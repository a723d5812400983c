#pragma once

#include "flows/recorder/recording.hpp"
#include "harness/wire/reply.hpp"
#include "llama/client/request_parser.hpp"
#include "llama/client/response_parser.hpp"

namespace bracket {

// Looks at the bytes of one exchange once they have been passed on, and saves it if it is a completion.
class Tap {
 public:
  Tap(std::string_view head, Recording& recording);
  Tap(const Tap&) = delete;
  Tap& operator=(const Tap&) = delete;
  ~Tap() = default;

  RequestParser& request() { return m_request; }
  void end_request();
  void read_response(std::string_view bytes);
  // Saves what is known of the reply, if that has not been done.
  void end_response();

 private:
  void keep_body(std::string_view piece);
  void begin_response();

  Recording& m_recording;
  RequestParser m_request;
  std::string m_route;  // empty when it is not saved
  std::string m_body;
  bool m_is_too_large = false;
  std::optional<std::size_t> m_id;
  std::optional<ResponseParser> m_response;
  std::optional<WireReader> m_reply;
  std::size_t m_reply_bytes = 0;
};

}  // namespace bracket
