#include "llama/client/response_parser.hpp"

#include <limits>

#include "base/text.hpp"
#include "llama/client/passing_body.hpp"

namespace bracket {

struct ResponseParser::Parts {
  http::response_parser<PassingBody> parser;
  std::string unread;  // the start of a header, or of a chunk's size
};

ResponseParser::ResponseParser(BodyHandler handler) : m_parts(std::make_unique<Parts>()) {
  auto& parser = m_parts->parser;
  parser.get().body() = std::move(handler);
  parser.eager(true);
  parser.header_limit(k_longest_header);
  parser.body_limit(std::numeric_limits<std::uint64_t>::max());
}

ResponseParser::~ResponseParser() = default;

ResponseParser::State ResponseParser::feed(std::string_view bytes) {
  auto& [parser, unread] = *m_parts;
  std::string joined;
  if (!unread.empty()) bytes = joined = std::move(unread.append(bytes));
  while (!bytes.empty() && !parser.is_done()) {
    error_code error;
    bytes.remove_prefix(parser.put(boost::asio::const_buffer(bytes.data(), bytes.size()), error));
    if (error == http::error::need_more) break;
    if (error) return State::malformed;
  }
  unread = bytes;
  return parser.is_done()                   ? State::complete
         : unread.size() > k_longest_header ? State::malformed
                                            : State::open;
}

bool ResponseParser::ends_here() {
  auto& parser = m_parts->parser;
  if (!parser.is_header_done()) return false;
  error_code error;
  parser.put_eof(error);
  return !error;
}

int ResponseParser::status() const {
  return m_parts->parser.is_header_done() ? static_cast<int>(m_parts->parser.get().result_int()) : 0;
}

std::map<std::string, std::string> ResponseParser::headers() const {
  std::map<std::string, std::string> headers;
  for (const auto& it : m_parts->parser.get())
    headers[lower(std::string(it.name_string()))] = std::string(it.value());
  return headers;
}

}  // namespace bracket
