#include "base/os/sandbox/stopped_call.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <array>
#include <cstring>

#include "base/os/fd.hpp"
#include "base/os/inspect.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_page = 4096;
constexpr std::size_t k_red_zone = 256;  // below the stack pointer, and still the program's
constexpr std::size_t k_longest_string = 1U << 17U;
constexpr std::size_t k_most_strings = 1U << 16U;

template <class Value>
void move_registers(__ptrace_request request, pid_t task, long set, Value& value) {
  iovec place{&value, sizeof value};
  ptrace(request, task, set, &place);
}

#if defined(__x86_64__)
constexpr int k_first_kept_argument = 0;
auto& argument_in(auto& registers, int index) {
  return *std::array{&registers.rdi, &registers.rsi, &registers.rdx,
                     &registers.r10, &registers.r8,  &registers.r9}[static_cast<std::size_t>(index)];
}
auto& result_in(user_regs_struct& registers) {
  return registers.rax;
}
std::uint64_t stack_in(const user_regs_struct& registers) {
  return registers.rsp;
}
long number_in(const user_regs_struct& registers) {
  return static_cast<long>(registers.orig_rax);
}
void set_number(pid_t /*task*/, user_regs_struct& registers, long number) {
  registers.orig_rax = static_cast<std::uint64_t>(number);
}
#elif defined(__aarch64__)
constexpr int k_first_kept_argument = 1;  // the result takes the place of the first
auto& argument_in(auto& registers, int index) {
  return registers.regs[index];
}
auto& result_in(user_regs_struct& registers) {
  return registers.regs[0];
}
std::uint64_t stack_in(const user_regs_struct& registers) {
  return registers.sp;
}
long number_in(const user_regs_struct& registers) {
  return static_cast<long>(registers.regs[8]);
}
void set_number(pid_t task, user_regs_struct& /*registers*/, long number) {
  int value = static_cast<int>(number);
  move_registers(PTRACE_SETREGSET, task, NT_ARM_SYSTEM_CALL, value);
}
#else
#error "The sandbox knows the registers of x86-64 and AArch64 only."
#endif

}  // namespace

StoppedCall::StoppedCall(pid_t task) : m_task(task) {
  move_registers(PTRACE_GETREGSET, task, NT_PRSTATUS, m_before);
  m_registers = m_before;
  m_stack = stack_in(m_before) - k_red_zone;
}

long StoppedCall::number() const {
  return number_in(m_before);
}

std::uint64_t StoppedCall::argument(int index) const {
  return argument_in(m_before, index);
}

std::string StoppedCall::bytes_at(std::uint64_t address, std::size_t size) const {
  std::string bytes(size, '\0');
  const iovec ours{bytes.data(), size};
  const iovec theirs{reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr)
  bytes.resize(
      static_cast<std::size_t>(std::max<ssize_t>(process_vm_readv(m_task, &ours, 1, &theirs, 1, 0), 0)));
  return bytes;
}

std::uint64_t StoppedCall::pointer_at(std::uint64_t address) const {
  std::uint64_t pointer = 0;
  const std::string bytes = bytes_at(address, sizeof pointer);
  std::memcpy(&pointer, bytes.data(), bytes.size());
  return pointer;
}

std::string StoppedCall::string_at(std::uint64_t address) const {
  std::string text;
  while (text.size() < k_longest_string) {
    const std::string part = bytes_at(address + text.size(), k_page - ((address + text.size()) % k_page));
    const auto end = part.find('\0');
    text += part.substr(0, end);
    if (part.empty() || end != std::string::npos) break;
  }
  return text;
}

Strings StoppedCall::strings_at(std::uint64_t address) const {
  Strings strings;
  while (strings.size() < k_most_strings) {
    const std::uint64_t pointer = pointer_at(address + (strings.size() * sizeof pointer));
    if (pointer == 0) break;
    strings.push_back(string_at(pointer));
  }
  return strings;
}

// Unlike process_vm_writev, this file lets the stack grow.
std::uint64_t StoppedCall::push(std::string_view bytes) {
  m_stack = (m_stack - bytes.size()) & ~std::uint64_t{15};
  const Fd memory(open(process_file(m_task, "mem").c_str(), O_WRONLY | O_CLOEXEC));
  m_has_failed |=
      pwrite(memory.get(), bytes.data(), bytes.size(), static_cast<off_t>(m_stack)) != std::ssize(bytes);
  m_has_pushed = true;
  return m_stack;
}

void StoppedCall::set_argument(int index, const std::string& text) {
  argument_in(m_registers, index) = push({text.c_str(), text.size() + 1});
}

void StoppedCall::set_argument(int index, const Strings& list) {
  std::vector<std::uint64_t> pointers;
  pointers.reserve(list.size() + 1);
  for (const auto& text : list) pointers.push_back(push({text.c_str(), text.size() + 1}));
  pointers.push_back(0);
  argument_in(m_registers, index) =
      push({reinterpret_cast<const char*>(pointers.data()), pointers.size() * sizeof pointers[0]});
}

void StoppedCall::skip(long result) {
  m_registers = m_before;
  m_other_number = -1;
  result_in(m_registers) = static_cast<std::uint64_t>(result);
}

void StoppedCall::exit(int code) {
  m_other_number = SYS_exit_group;
  argument_in(m_registers, 0) = static_cast<std::uint64_t>(code);
}

bool StoppedCall::apply() {
  if (m_has_failed) skip(-EFAULT);
  if (m_other_number) set_number(m_task, m_registers, *m_other_number);
  if (m_other_number || m_has_pushed) move_registers(PTRACE_SETREGSET, m_task, NT_PRSTATUS, m_registers);
  return m_has_pushed && m_other_number != -1;
}

void StoppedCall::restore() const {
  user_regs_struct now{};
  move_registers(PTRACE_GETREGSET, m_task, NT_PRSTATUS, now);
  for (int index = k_first_kept_argument; index < 6; ++index) argument_in(now, index) = argument(index);
  move_registers(PTRACE_SETREGSET, m_task, NT_PRSTATUS, now);
}

}  // namespace bracket
