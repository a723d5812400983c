#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace bracket {

// Takes HTTP's framing off a response, however its bytes were split on the way.
class ResponseParser {
 public:
  enum class State { open, complete, malformed };
  using BodyHandler = std::function<void(std::string_view)>;

  explicit ResponseParser(BodyHandler handler);
  ResponseParser(const ResponseParser&) = delete;
  ResponseParser& operator=(const ResponseParser&) = delete;
  ~ResponseParser();

  State feed(std::string_view bytes);
  // Whether the response is whole, now that its connection has closed.
  bool ends_here();
  // 0 until the headers are in.
  int status() const;
  // By their names in lower case.
  std::map<std::string, std::string> headers() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> m_parts;
};

}  // namespace bracket
