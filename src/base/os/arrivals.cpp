#include "base/os/arrivals.hpp"

#include <sys/socket.h>
#include <array>
#include <cstring>
#include <ctime>

namespace bracket {

bool note_arrivals(NativeSocket socket) {
  const int on = 1;
  return setsockopt(static_cast<int>(socket), SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on) == 0;
}

Fd keep_arrivals_noted() {
  Fd idle(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  note_arrivals(idle.get());
  return idle;
}

Arrival receive_noted(NativeSocket socket, std::span<char> buffer) {
  iovec part{buffer.data(), buffer.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(timespec))> control;
  msghdr message{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  const ssize_t count = recvmsg(static_cast<int>(socket), &message, 0);
  if (count < 0) return {.error = {errno, std::system_category()}};
  Arrival arrival{static_cast<std::size_t>(count)};
  const cmsghdr* note = CMSG_FIRSTHDR(&message);
  if (note == nullptr || note->cmsg_type != SCM_TIMESTAMPNS) return arrival;
  timespec arrived{};
  std::memcpy(&arrived, CMSG_DATA(note), sizeof arrived);
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  arrival.age_s = static_cast<double>(now.tv_sec - arrived.tv_sec) +
                  static_cast<double>(now.tv_nsec - arrived.tv_nsec) / 1e9;
  return arrival;
}

}  // namespace bracket
