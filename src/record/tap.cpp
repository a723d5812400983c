#include "record/tap.hpp"

#include "workload/recording_format.hpp"
#include "workload/request_fields.hpp"

namespace bracket {
namespace {

// An agent may read its own configuration into a prompt. A short key is a placeholder such as "no-key", and
// masking that would change the user's text.
Strings keys_of(const RequestParser& request) {
  constexpr std::size_t k_shortest_key = 16;
  Strings keys;
  for (const char* name : {"Authorization", "X-Api-Key", "Api-Key"}) {
    const std::string value = request.header(name);
    const std::string key = value.substr(value.rfind(' ') + 1);
    if (key.size() >= k_shortest_key && key.find_first_of("\"\\{}[],") == std::string::npos)
      keys.push_back(key);
  }
  return keys;
}

}  // namespace

Tap::Tap(std::string_view head, Recording& recording)
    : m_recording(recording), m_request(head, [this](std::string_view piece) { keep_body(piece); }) {
  if (!m_request.is_malformed() && m_request.method() == "POST")
    m_route = completion_route(m_request.target());
}

void Tap::keep_body(std::string_view piece) {
  m_is_too_large |= m_body.size() + piece.size() > k_largest_recorded_request;
  if (!m_route.empty() && !m_is_too_large) m_body += piece;
}

void Tap::end_request() {
  if (m_route.empty()) return;
  const std::string body = std::move(m_body);
  if (m_is_too_large) return m_recording.leave_out("it is over 32 MiB");
  m_id = m_recording.add_request(m_route, body, keys_of(m_request));
  begin_response();
}

void Tap::begin_response() {
  m_response.emplace([this](std::string_view piece) {
    if (!m_reply && m_response) m_reply.emplace(m_response->status(), WireDetail::without_shape);
    // So that an endless reply cannot fill the memory.
    if (m_reply && (m_reply_bytes += piece.size()) <= k_largest_recorded_request) m_reply->feed(piece);
  });
}

void Tap::read_response(std::string_view bytes) {
  if (!m_id || !m_response || m_response->feed(bytes) == ResponseParser::State::open) return;
  m_response->status() / 100 == 1 ? begin_response() : end_response();
}

void Tap::end_response() {
  if (!m_id || !m_response) return;
  const WireReply reply = m_reply ? m_reply->finish() : WireReply();
  m_recording.add_reply(*m_id, m_response->status(), reply.has_ended ? reply.tokens : std::nullopt);
  m_id.reset();
}

}  // namespace bracket
