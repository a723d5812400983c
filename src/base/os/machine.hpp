#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/os/self.hpp"

// The machine's hardware, and what processes use of it.
namespace bracket {

struct Machine {
  std::string name;
  std::string system;  // "Linux 6.1.0 x86_64"
  std::string cpu;
  int cores = 0;
  double memory_mib = 0;
};
Machine this_machine();
int online_cores();

// In a container, no more than its limit leaves.
double free_ram_mib();
// Empty where there is none.
std::string cpu_governor();

// Of all cores since the machine started, so only differences mean something.
struct CpuTimes {
  double total_s = 0;
  double busy_s = 0;
  double stolen_s = 0;  // by the host of a virtual machine
};
CpuTimes cpu_times();

// What these processes have used so far, together.
struct Usage {
  double cpu_s = 0;
  double major_faults = 0;  // pages that had to be read from disk
};
Usage usage_of(const std::vector<Pid>& processes);

enum class Memory { resident, peak, swapped };
// Nothing when they have none, or cannot be seen.
std::optional<double> memory_mib_of(const std::vector<Pid>& processes, Memory kind);

}  // namespace bracket
