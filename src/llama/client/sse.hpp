#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace bracket {

constexpr std::size_t k_largest_event = 4U << 20U;

struct SseEvent {
  std::string data;
  bool is_error = false;  // b6441 sends "error:" in place of "data:"
  std::string name;       // from its "event:" line
};

// Cuts a stream of server-sent events, however its bytes were split or joined on the way.
class SseParser {
 public:
  using Handler = std::function<void(const SseEvent&)>;

  // False once an event is over k_largest_event.
  bool feed(std::string_view bytes, const Handler& handler);
  // Hands over a last event that no blank line closed.
  void finish(const Handler& handler);

 private:
  void end_line(const Handler& handler);

  std::string m_line;
  SseEvent m_event;
  bool m_has_data = false;
  bool m_after_cr = false;
};

}  // namespace bracket
