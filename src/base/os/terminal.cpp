#include "base/os/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/os/file.hpp"

namespace bracket {

bool write_to(Standard stream, std::string_view text) {
  return write_all(static_cast<int>(stream), text) || errno == EPIPE;
}

bool is_terminal(Standard stream) {
  return isatty(static_cast<int>(stream)) != 0;
}

bool is_capable_terminal(Standard stream) {
  const char* term = std::getenv("TERM");
  return is_terminal(stream) && (term == nullptr || std::string_view(term) != "dumb");
}

int terminal_columns(Standard stream) {
  winsize size{};
  return ioctl(static_cast<int>(stream), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

}  // namespace bracket
