#include "llama/client/request_parser.hpp"

#include <limits>

#include "llama/client/passing_body.hpp"

namespace bracket {

struct RequestParser::Parts {
  http::request_parser<PassingBody> parser;
  bool is_malformed = false;
};

RequestParser::RequestParser(std::string_view head, std::function<void(std::string_view)> body_handler)
    : m_parts(std::make_unique<Parts>()) {
  auto& parser = m_parts->parser;
  parser.get().body() = std::move(body_handler);
  parser.header_limit(k_longest_header);
  parser.body_limit(std::numeric_limits<std::uint64_t>::max());
  m_parts->is_malformed |= feed(head) < head.size();
}

RequestParser::~RequestParser() = default;

std::size_t RequestParser::feed(std::string_view bytes) {
  std::size_t taken = 0;
  while (taken < bytes.size() && !is_done() && !is_malformed()) {
    error_code error;
    taken +=
        m_parts->parser.put(boost::asio::const_buffer(bytes.data() + taken, bytes.size() - taken), error);
    if (error == http::error::need_more) break;
    m_parts->is_malformed = static_cast<bool>(error);
  }
  return taken;
}

bool RequestParser::is_malformed() const {
  return m_parts->is_malformed;
}

bool RequestParser::is_done() const {
  return m_parts->parser.is_done();
}

std::string RequestParser::method() const {
  return std::string(m_parts->parser.get().method_string());
}

std::string RequestParser::target() const {
  return std::string(m_parts->parser.get().target());
}

std::string RequestParser::header(const char* name) const {
  return std::string(m_parts->parser.get()[name]);
}

}  // namespace bracket
