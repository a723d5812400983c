#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace bracket {

// Finds where the body of a request ends, and takes HTTP's framing off it.
class RequestParser {
 public:
  // `head` is the request line and the headers, with the blank line.
  RequestParser(std::string_view head, std::function<void(std::string_view)> body_handler);
  RequestParser(const RequestParser&) = delete;
  RequestParser& operator=(const RequestParser&) = delete;
  ~RequestParser();

  // How many of the bytes it has taken. The rest are another request's, or must be given again with more.
  std::size_t feed(std::string_view bytes);

  bool is_malformed() const;
  bool is_done() const;
  std::string method() const;
  std::string target() const;
  // Empty when there is none.
  std::string header(const char* name) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> m_parts;
};

}  // namespace bracket
