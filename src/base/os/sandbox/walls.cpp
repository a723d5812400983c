#include "base/os/sandbox/walls.hpp"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <array>

#include "base/lists.hpp"
#include "base/text.hpp"

namespace bracket {
namespace {

// clang-format off
constexpr std::array k_free_calls = {
    // Files that are open already
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv, SYS_pwritev, SYS_lseek,
    SYS_close, SYS_close_range, SYS_dup, SYS_dup3, SYS_pipe2, SYS_fstat, SYS_fstatfs, SYS_fcntl, SYS_fchdir,
    SYS_getdents64, SYS_ftruncate, SYS_sendfile, SYS_splice, SYS_tee, SYS_copy_file_range, SYS_fadvise64,
    SYS_memfd_create, SYS_getcwd, SYS_umask, SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, SYS_listxattr,
    SYS_llistxattr, SYS_flistxattr,
    // Sockets that can reach no one without connect, sendto or sendmsg
    SYS_socketpair, SYS_getsockname, SYS_getpeername, SYS_getsockopt, SYS_setsockopt, SYS_recvfrom, SYS_recvmsg,
    SYS_shutdown,
    // Memory
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_mincore, SYS_msync, SYS_membarrier,
    SYS_get_mempolicy, SYS_set_mempolicy, SYS_mbind,
    // Its own processes and signals
    SYS_clone, SYS_clone3, SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid, SYS_setpgid, SYS_setsid, SYS_prctl,
    SYS_set_tid_address, SYS_set_robust_list, SYS_rseq, SYS_futex, SYS_sched_yield, SYS_rt_sigaction,
    SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_rt_sigpending,
    SYS_sigaltstack, SYS_signalfd4, SYS_restart_syscall,
    // Waiting
    SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_eventfd2, SYS_nanosleep,
    SYS_clock_nanosleep, SYS_setitimer, SYS_getitimer, SYS_timer_create, SYS_timer_settime, SYS_timer_delete,
    SYS_timerfd_create, SYS_timerfd_settime, SYS_inotify_init1, SYS_inotify_add_watch, SYS_inotify_rm_watch,
    // Asking
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getpgid, SYS_getsid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
    SYS_getresuid, SYS_getresgid, SYS_getgroups, SYS_capget, SYS_uname, SYS_sysinfo, SYS_getrandom, SYS_getcpu,
    SYS_getrlimit, SYS_getrusage, SYS_getpriority, SYS_times, SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday,
    SYS_sched_getaffinity, SYS_sched_getparam, SYS_sched_getscheduler, SYS_sched_getattr, SYS_ioprio_get,
    SYS_sched_get_priority_max, SYS_sched_get_priority_min,
#ifdef __x86_64__
    SYS_arch_prctl, SYS_fork, SYS_vfork, SYS_pipe, SYS_dup2, SYS_getdents, SYS_poll, SYS_select, SYS_epoll_create,
    SYS_epoll_wait, SYS_pause, SYS_alarm, SYS_time, SYS_getpgrp, SYS_inotify_init,
#endif
};
// clang-format on

#ifdef __x86_64__
constexpr unsigned k_architecture = AUDIT_ARCH_X86_64;
#else
constexpr unsigned k_architecture = AUDIT_ARCH_AARCH64;
#endif

std::vector<sock_filter> make_filter() {
  std::vector<sock_filter> filter = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                                     BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, k_architecture, 1, 0),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                     BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const int call : k_free_calls)
    append(filter, {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<unsigned>(call), 0, 1),
                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)});
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE));
  return filter;
}

Fd make_landlock(const fs::path& scratch) {
  constexpr std::uint64_t k_move_between_folders = 1U << 13U;  // from version 2; version 1 always forbids it
  constexpr std::uint64_t k_changes =
      k_move_between_folders |
      (((LANDLOCK_ACCESS_FS_MAKE_SYM << 1U) - 1) &
       ~(LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR));
  const landlock_ruleset_attr handled{.handled_access_fs = k_changes};
  Fd rules(static_cast<int>(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
  const auto allow = [&](const fs::path& path, std::uint64_t access) {
    const Fd place(open(path.c_str(), O_PATH | O_CLOEXEC));
    const landlock_path_beneath_attr rule{access, place.get()};
    syscall(SYS_landlock_add_rule, rules.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
  };
  allow(scratch, k_changes);
  for (const char* folder : {"/dev", "/dev/dri"}) {
    for (const fs::path& device : filtered(list_folder(folder), is_harmless_device))
      allow(device, LANDLOCK_ACCESS_FS_WRITE_FILE);
  }
  return rules;
}

// A GPU's driver and the network's settings obey root by its capabilities.
bool drop_privileges() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return false;
  const unsigned kept = sets[0].permitted & ((1U << CAP_DAC_OVERRIDE) | (1U << CAP_DAC_READ_SEARCH));
  sets = {{{kept, kept, 0}, {}}};
  return syscall(SYS_capset, &header, sets.data()) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

void limit(int resource, rlim_t most) {
  rlimit now{};
  getrlimit(resource, &now);
  now.rlim_cur = std::min(now.rlim_cur, most);
  setrlimit(resource, &now);
}

}  // namespace

bool is_gpu_device(const std::string& path) {
  return path.starts_with("/dev/nvidia") || path.starts_with("/dev/dri/render") ||
         is_one_of(path, {"/dev/kfd", "/dev/dxg"});
}

bool is_harmless_device(const std::string& path) {
  return is_gpu_device(path) ||
         is_one_of(path, {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"});
}

Walls::Walls(const fs::path& scratch) : m_filter(make_filter()), m_landlock(make_landlock(scratch)) {}

bool Walls::enter() const {
  limit(RLIMIT_CPU, 2);
  limit(RLIMIT_FSIZE, 8U << 20U);
  limit(RLIMIT_DATA, 2U << 30U);
  limit(RLIMIT_CORE, 0);
  if (!drop_privileges() || (m_landlock && syscall(SYS_landlock_restrict_self, m_landlock.get(), 0) != 0))
    return false;
  const sock_fprog program{static_cast<unsigned short>(m_filter.size()),
                           const_cast<sock_filter*>(m_filter.data())};
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

}  // namespace bracket
