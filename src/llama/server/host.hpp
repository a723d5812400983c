#pragma once

#include <optional>
#include <vector>

#include "base/environment.hpp"
#include "base/os/machine.hpp"
#include "base/text.hpp"

namespace bracket {

struct Host {
  std::string name;
  std::string system;
  std::string cpu;
  int cores = 0;
  double memory_mib = 0;
  Strings gpus;
  std::string gpu_driver;
};

// "AMD EPYC, 2 cores, 24 GiB", and the GPUs.
std::string hardware_name(const Host& host);

// The state of the machine during one launch.
struct Conditions {
  std::optional<double> other_cores;  // kept busy by processes that are not ours
  std::optional<double> steal_pct;
  std::string governor;
  double major_faults = 0;
  double swapped_mib = 0;
  std::optional<double> gpu_temperature_c;
  std::optional<double> gpu_clock_mhz;
  std::optional<double> gpu_memory_mib;
  Strings other_gpu_processes;
  std::optional<double> peak_ram_mib;  // the server's, with the pages of the model that it has mapped
  // What was left while the server was up.
  std::optional<double> free_ram_mib;
  std::optional<double> free_vram_mib;
};

Host describe_host();

// Counters that only mean something as a difference.
struct HostCounters {
  CpuTimes all;
  double our_cpu_s = 0;      // this process and its servers
  double server_faults = 0;  // pages that one server had to read from disk
};

// `ours` is every server that we have running, `server` the one that is being watched.
HostCounters read_counters(const std::vector<Pid>& ours, const std::vector<Pid>& server);

// What went on around a server since `before`. Call while it still runs. `env` is its own, and says which
// GPUs it can use.
Conditions read_conditions(const HostCounters& before, const std::vector<Pid>& ours,
                           const std::vector<Pid>& server, const Environment& env);

struct Footprint {
  std::optional<double> ram_mib;
  std::optional<double> vram_mib;
};

// What these processes hold just now.
Footprint read_footprint(const std::vector<Pid>& server);

}  // namespace bracket
