#pragma once

#include <sys/types.h>

#include <vector>

#include "model/records.hpp"

namespace bracket {

Host describe_host();

// Counters that only mean something as a difference.
struct HostCounters {
  double total_ticks = 0;
  double busy_ticks = 0;
  double steal_ticks = 0;
  double our_ticks = 0;      // this process and its servers
  double server_faults = 0;  // pages that one server had to read from disk
};

// `ours` is every server that we have running, `server` the one that is being watched.
HostCounters read_counters(const std::vector<pid_t>& ours, const std::vector<pid_t>& server);

// What went on around a server since `before`. Call while it still runs.
Conditions read_conditions(const HostCounters& before, const std::vector<pid_t>& ours,
                           const std::vector<pid_t>& server);

struct Footprint {
  std::optional<double> ram_mib;
  std::optional<double> vram_mib;
};

// What these processes hold just now.
Footprint read_footprint(const std::vector<pid_t>& server);

// This process's own cost so far.
double own_cpu_s();
double own_peak_memory_mb();

}  // namespace bracket
