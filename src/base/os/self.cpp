#include "base/os/self.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <nss.h>
#include <pwd.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "base/error.hpp"
#include "base/os/file.hpp"
#include "base/os/machine.hpp"

namespace bracket {
namespace {

std::optional<User> user_of(const passwd* entry) {
  return entry == nullptr ? std::nullopt : std::optional(User{entry->pw_name, entry->pw_dir});
}

}  // namespace

void prepare_process() {
  // A closed socket or a full quota is an error to report, not a reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // The first file that we opened would take a closed one's place, and get our progress. Writing still fails.
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  // Probes and commands count on both.
  if (const auto user = std::getenv("HOME") == nullptr ? user_with_id(getuid()) : std::nullopt)
    setenv("HOME", user->home.c_str(), 0);
  setenv("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", 0);
}

// Any other source that nsswitch.conf names is a module for the system's own glibc, and may crash in ours.
void use_only_built_in_lookups() {
  __nss_configure_lookup("hosts", "files dns");
  __nss_configure_lookup("passwd", "files");
}

Pid own_pid() {
  return getpid();
}

Strings own_assignments() {
  Strings all;
  for (char** entry = environ; *entry != nullptr; ++entry) all.emplace_back(*entry);
  return all;
}

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

double own_cpu_s() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

double own_peak_memory_mb() {
  return memory_mib_of({own_pid()}, Memory::peak).value_or(0) * (1U << 20U) / 1e6;
}

unsigned own_user_id() {
  return getuid();
}

std::optional<User> user_with_id(unsigned id) {
  return user_of(getpwuid(id));
}

std::optional<User> user_named(const std::string& name) {
  return user_of(getpwnam(name.c_str()));
}

int free_loopback_port() {
  const Fd probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (!probe || bind(probe.get(), generic, size) != 0 || getsockname(probe.get(), generic, &size) != 0)
    throw RunError("no loopback port is free: " + last_error());
  return ntohs(address.sin_port);
}

}  // namespace bracket
