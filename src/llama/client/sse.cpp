#include "llama/client/sse.hpp"

#include <algorithm>
#include <utility>

namespace bracket {

bool SseParser::feed(std::string_view bytes, const Handler& handler) {
  while (!bytes.empty()) {
    if (std::exchange(m_after_cr, false) && bytes.front() == '\n') {
      bytes.remove_prefix(1);
      continue;
    }
    // Two searches by memchr are quicker than one by the byte.
    const std::string_view line = bytes.substr(0, bytes.find('\n'));
    const auto* end = bytes.begin() + std::min(line.find('\r'), line.size());
    m_line.append(bytes.begin(), end);
    if (m_line.size() + m_event.data.size() > k_largest_event) return false;
    if (end == bytes.end()) break;
    m_after_cr = *end == '\r';
    bytes = {end + 1, bytes.end()};
    end_line(handler);
  }
  return true;
}

void SseParser::finish(const Handler& handler) {
  end_line(handler);
  end_line(handler);
}

void SseParser::end_line(const Handler& handler) {
  std::string_view line = m_line;
  if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  if (line.empty()) {
    if (std::exchange(m_has_data, false)) handler(m_event);
    m_event.data.clear();
    m_event.name.clear();
    m_event.is_error = false;
  } else if (line.starts_with("data:") || line.starts_with("error:")) {
    m_event.is_error |= line.starts_with("error:");
    line.remove_prefix(line.find(':') + 1);
    if (line.starts_with(' ')) line.remove_prefix(1);
    if (std::exchange(m_has_data, true)) m_event.data += '\n';
    m_event.data += line;
  } else if (line.starts_with("event:")) {
    m_event.name = line.substr(line.starts_with("event: ") ? 7 : 6);
    m_event.is_error |= m_event.name == "error";
  }
  m_line.clear();
}

}  // namespace bracket
