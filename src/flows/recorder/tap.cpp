#include "flows/recorder/tap.hpp"

#include "base/lists.hpp"
#include "llama/requests/recording_format.hpp"
#include "llama/requests/request_fields.hpp"

namespace bracket {
namespace {

// What may be a key in the headers, the cookies and the query.
Strings keys_of(const RequestParser& request) {
  Strings fields = split(request.header("Cookie"), ';');
  append(fields, filtered(split(request.target(), '&'),
                          [](const std::string& it) { return contains(lower(it), "key="); }));
  for (std::string& field : fields) field.erase(0, field.find('=') + 1);
  for (const char* name : {"Authorization", "X-Api-Key", "Api-Key"}) fields.push_back(request.header(name));
  return mapped(fields, [](const std::string& it) { return it.substr(it.rfind(' ') + 1); });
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

  if (m_is_too_large) return tell_left_out("it is over 32 MiB");
  m_id = m_recording.add_request(m_route, std::exchange(m_body, ""), keys_of(m_request));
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
  m_recording.add_reply(*m_id, m_response->status(), reply.has_ended() ? reply.tokens : std::nullopt);
  m_id.reset();
}

}  // namespace bracket
