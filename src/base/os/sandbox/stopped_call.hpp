#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <cstdint>
#include <optional>

#include "base/text.hpp"

namespace bracket {

// The system call at which a traced process stands. Only this class knows a processor's registers.
class StoppedCall {
 public:
  explicit StoppedCall(pid_t task);

  pid_t task() const { return m_task; }
  long number() const;
  std::uint64_t argument(int index) const;
  int int_argument(int index) const { return static_cast<int>(argument(index)); }

  // These read the process's memory, and give less where it ends.
  std::string bytes_at(std::uint64_t address, std::size_t size) const;
  std::uint64_t pointer_at(std::uint64_t address) const;
  std::string string_at(std::uint64_t address) const;
  Strings strings_at(std::uint64_t address) const;

  // The call goes ahead with another argument, which is put on the process's stack.
  void set_argument(int index, const std::string& text);
  void set_argument(int index, const Strings& list);
  // The call is not made, and gives this: a value, or an errno with a minus sign.
  void skip(long result);
  // Another call is made, with the same arguments.
  void replace(long number) { m_other_number = number; }
  // The process ends instead.
  void exit(int code);

  // Makes the changes take effect. True if `restore` must be called once the call returns, since a program
  // counts on its registers.
  bool apply();
  void restore() const;

 private:
  std::uint64_t push(std::string_view bytes);

  pid_t m_task;
  user_regs_struct m_before{};
  user_regs_struct m_registers{};
  std::uint64_t m_stack = 0;
  std::optional<long> m_other_number;
  bool m_has_pushed = false;
  bool m_has_failed = false;
};

}  // namespace bracket
