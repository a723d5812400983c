// Calls that could reach another process, a socket or a device.
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <csignal>
#include <cstring>

#include "base/lists.hpp"
#include "base/os/sandbox/calls.hpp"
#include "base/os/sandbox/walls.hpp"

namespace bracket {
namespace {

template <class Address>
Address address_at(const StoppedCall& call, std::uint64_t pointer, std::size_t size = sizeof(Address)) {
  Address address{};
  const std::string bytes = call.bytes_at(pointer, std::min(size, sizeof address));
  std::memcpy(&address, bytes.data(), bytes.size());
  return address;
}

void refuse(const CallScene& scene, int error) {
  scene.caller().was_refused = true;
  scene.call.skip(-error);
}

// The process seems to obey, so that a script which waits for its end goes on.
void settle_signal(const CallScene& scene, int signal) {
  const pid_t target = scene.call.int_argument(0);
  if (target == 0 || (target != -1 && scene.is_inside(std::abs(target)))) return;
  const int error = scene.files.is_hidden(std::abs(target)) ? ESRCH : kill(target, 0) == 0 ? 0 : errno;
  scene.call.skip(-error);
  if (signal == 0) return;
  scene.note(SandboxedChange::Kind::signal);
  if (error == 0) scene.files.hide(std::abs(target));
}

void settle_connection(const CallScene& scene, std::uint64_t pointer, std::size_t size) {
  const auto address = address_at<sockaddr_un>(scene.call, pointer, std::min(size, sizeof(sockaddr_un) - 1));
  if (pointer == 0 || address.sun_family == AF_NETLINK) return;
  const std::string_view path = address.sun_family == AF_UNIX ? address.sun_path : "";
  std::error_code ignored;
  // The C library asks these about users and hosts, and does without them.
  const bool is_name_service =
      contains(path, "/nscd/") || contains(path, "/systemd/userdb/") || contains(path, "/sss/pipes/");
  if (is_name_service || (path.starts_with('/') && !fs::exists(path, ignored)))
    return scene.call.skip(-ENOENT);
  scene.note(SandboxedChange::Kind::connection);
  scene.caller().wanted_network |= address.sun_family != AF_UNIX;
  if (scene.caller().may_connect && scene.call.number() == SYS_connect) return scene.call.skip(0);
  refuse(scene, ECONNREFUSED);
}

// A port of 0 only asks for a free one, and no one gets in without `listen`.
void settle_bind(const CallScene& scene) {
  const auto address = address_at<sockaddr_in>(scene.call, scene.call.argument(1));
  if (address.sin_family == AF_UNIX) return refuse(scene, EACCES);
  if (address.sin_family == AF_NETLINK || address.sin_port == 0) return;
  scene.caller().ports.push_back(ntohs(address.sin_port));
  scene.call.skip(0);
}

// Without privileges, the routing table can only be read.
void settle_socket(const CallScene& scene) {
  StoppedCall& call = scene.call;
  const int family = call.int_argument(0);
  const int type = call.int_argument(1) & ~(SOCK_CLOEXEC | SOCK_NONBLOCK);
  const bool is_plain = has(std::array{AF_UNIX, AF_INET, AF_INET6}, family) && type != SOCK_RAW;
  if (!is_plain && (family != AF_NETLINK || call.int_argument(2) != NETLINK_ROUTE)) call.skip(-EAFNOSUPPORT);
  if (!is_plain || family == AF_UNIX || !scene.caller().may_connect) return;
  // A connection that seems to work must take what is written to it.
  call.set_argument(0, "connection");
  call.replace(SYS_memfd_create);
}

void settle_ioctl(const CallScene& scene) {
  constexpr std::array<unsigned, 9> k_harmless = {FIONREAD,     FIONBIO,     FIOCLEX,
                                                  FIONCLEX,     SIOCGIFCONF, SIOCGIFADDR,
                                                  SIOCGIFFLAGS, SIOCGIFNAME, SIOCGIFINDEX};
  if (!has(k_harmless, static_cast<unsigned>(scene.call.argument(1))) &&
      !is_gpu_device(scene.open_file(scene.call.int_argument(0))))
    scene.call.skip(-ENOTTY);
}

// A process may place itself and its children. For any other it only seems to work.
void settle_placing(const CallScene& scene, pid_t target, bool is_allowed) {
  const bool is_own = target == 0 || scene.is_inside(target);
  if (!is_own) scene.note(SandboxedChange::Kind::signal);
  if (!is_own || !is_allowed) scene.call.skip(0);
}

// These seem to work, and nothing that follows could tell.
bool is_passed_over(long call) {
  // clang-format off
  constexpr std::array k_calls = {
      SYS_flock, SYS_sync, SYS_syncfs, SYS_fsync, SYS_fdatasync, SYS_fallocate, SYS_readahead, SYS_mlock, SYS_mlockall,
      SYS_munlock, SYS_listen, SYS_setrlimit, SYS_ioprio_set, SYS_sched_setscheduler, SYS_sched_setparam,
      SYS_sched_setattr, SYS_setuid, SYS_setgid, SYS_setreuid, SYS_setregid, SYS_setresuid, SYS_setresgid,
      SYS_setfsuid, SYS_setfsgid, SYS_setgroups, SYS_capset};
  // clang-format on
  return has(k_calls, call);
}

bool changes_attributes(long call) {
  // clang-format off
  constexpr std::array k_calls = {
      SYS_fchmod, SYS_fchown, SYS_fchownat, SYS_utimensat, SYS_lsetxattr,
      SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr,
#ifdef __x86_64__
      SYS_chown, SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat,
#endif
  };
  // clang-format on
  return has(k_calls, call);
}

}  // namespace

void settle_other_call(const CallScene& scene) {
  StoppedCall& call = scene.call;
  switch (call.number()) {
    case SYS_kill:
    case SYS_tkill:
    case SYS_rt_sigqueueinfo:
      return settle_signal(scene, call.int_argument(1));
    case SYS_tgkill:
      return settle_signal(scene, call.int_argument(2));
    case SYS_socket:
      return settle_socket(scene);
    case SYS_bind:
      return settle_bind(scene);
    case SYS_connect:
      return settle_connection(scene, call.argument(1), call.argument(2));
    case SYS_sendto:
      return settle_connection(scene, call.argument(4), call.argument(5));
    case SYS_sendmsg:
      return settle_connection(scene, call.pointer_at(call.argument(1)), sizeof(sockaddr_un));
    case SYS_ioctl:
      return settle_ioctl(scene);
    case SYS_sched_setaffinity:
      return settle_placing(scene, call.int_argument(0), true);
    case SYS_setpriority:
      return settle_placing(scene, call.int_argument(1),
                            call.int_argument(0) == PRIO_PROCESS && call.int_argument(2) >= 0);
    case SYS_prlimit64:
      return call.argument(2) == 0 ? void() : settle_placing(scene, call.int_argument(0), false);
    default:
      break;
  }
  // A program that cannot copy a file's ACL sets its mode instead.
  if (call.number() == SYS_fsetxattr || call.number() == SYS_setxattr) return call.skip(-EOPNOTSUPP);
  if (changes_attributes(call.number())) {
    scene.note(SandboxedChange::Kind::file);
    // A copy's mode decides whether it can be run, and its time whether it is the newest.
    const bool is_of_open_file = call.number() == SYS_fchmod || call.number() == SYS_utimensat;
    if (is_of_open_file && scene.open_file(call.int_argument(0)).starts_with(scene.scratch + "/")) return;
    return call.skip(0);
  }
  is_passed_over(call.number()) ? call.skip(0) : refuse(scene, ENOSYS);
}

}  // namespace bracket
