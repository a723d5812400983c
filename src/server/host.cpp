#include "server/host.hpp"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "server/gpu.hpp"
#include "util/files.hpp"
#include "util/lists.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

std::string read_small(const std::string& path) {
  return read_file(path, 65536).value_or("");
}

// From a file of "key: value" lines.
std::string field(const std::string& path, std::string_view key) {
  for (const auto& line : split(read_small(path), '\n')) {
    if (line.starts_with(key)) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return "";
}

double kib_field(const std::string& path, std::string_view key) {
  return to_number(split(field(path, key), ' ')[0]).value_or(0);
}

std::vector<double> numbers_in(std::string_view line, std::size_t least) {
  std::vector<double> numbers;
  for (const auto& word : split(line, ' ')) {
    if (!word.empty()) numbers.push_back(to_number(word).value_or(0));
  }
  numbers.resize(std::max(numbers.size(), least));
  return numbers;
}

struct ProcessCounters {
  double ticks = 0;
  double major_faults = 0;
};

ProcessCounters sum_counters(const std::vector<pid_t>& processes) {
  ProcessCounters sum;
  for (const pid_t pid : processes) {
    const std::string stat = read_small(fmt::format("/proc/{}/stat", pid));
    const auto fields = numbers_in(stat.substr(stat.rfind(')') + 1), 13);  // the name may hold spaces
    sum.major_faults += fields[9];
    sum.ticks += fields[11] + fields[12];
  }
  return sum;
}

std::optional<double> summed_mib(const std::vector<pid_t>& processes, std::string_view key) {
  double kib = 0;
  for (const pid_t pid : processes) kib += kib_field(fmt::format("/proc/{}/status", pid), key);
  return kib > 0 ? std::optional(kib / 1024) : std::nullopt;
}

// The cards that count are those that the server is seen on, or else those that it can see.
void add_gpu_state(Conditions& conditions, const std::vector<pid_t>& ours, const std::vector<pid_t>& server,
                   const Environment& env) {
  const auto all = query_gpus();
  const auto processes = query_gpu_processes();
  auto gpus = filtered(all, [&](const Gpu& gpu) {
    return std::ranges::any_of(
        processes, [&](const GpuProcess& it) { return has(server, it.pid) && it.gpu_uuid == gpu.uuid; });
  });
  if (gpus.empty()) gpus = visible_gpus(all, env);
  for (const auto& gpu : gpus) {
    conditions.gpu_temperature_c = std::max(conditions.gpu_temperature_c, gpu.temperature_c);
    conditions.gpu_clock_mhz = std::max(conditions.gpu_clock_mhz, gpu.clock_mhz);
  }
  conditions.free_vram_mib = free_mib(gpus);
  for (const auto& process : processes) {
    if (!has(ours, process.pid)) {
      if (runs_on(process, gpus)) conditions.other_gpu_processes.push_back(describe(process));
    } else if (has(server, process.pid) && process.memory_mib) {
      conditions.gpu_memory_mib = conditions.gpu_memory_mib.value_or(0) + *process.memory_mib;
    }
  }
}

}  // namespace

// A container may have less than the machine.
double free_ram_mib() {
  const double mib = kib_field("/proc/meminfo", "MemAvailable") / 1024;
  const std::string group = "/sys/fs/cgroup" + field("/proc/self/cgroup", "0:").erase(0, 1);
  const auto limit = to_number(trim(read_small(group + "/memory.max")));
  const auto held = to_number(split(field(group + "/memory.stat", "anon ") + " ", ' ')[1]);
  return limit ? std::min(mib, (*limit - held.value_or(0)) / (1U << 20U)) : mib;
}

Host describe_host() {
  utsname system{};
  uname(&system);
  Host host{.name = system.nodename,
            .system = fmt::format("{} {} {}", system.sysname, system.release, system.machine),
            .cpu = field("/proc/cpuinfo", "model name"),
            .cores = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)),
            .memory_mib = kib_field("/proc/meminfo", "MemTotal") / 1024};
  if (host.cpu.empty()) host.cpu = system.machine;
  for (const auto& gpu : query_gpus()) {
    host.gpus.push_back(gpu.name + (gpu.memory_mib ? fmt::format(", {:.0f} MiB", *gpu.memory_mib) : ""));
    if (host.gpu_driver.empty()) host.gpu_driver = gpu.driver;
  }
  return host;
}

double cpu_time_s(const std::vector<pid_t>& processes) {
  return sum_counters(processes).ticks / static_cast<double>(sysconf(_SC_CLK_TCK));
}

HostCounters read_counters(const std::vector<pid_t>& ours, const std::vector<pid_t>& server) {
  // cpu user nice system idle iowait irq softirq steal
  const auto cpu = numbers_in(split(read_small("/proc/stat"), '\n')[0], 9);
  const double busy = cpu[1] + cpu[2] + cpu[3] + cpu[6] + cpu[7];
  return {.total_ticks = busy + cpu[4] + cpu[5] + cpu[8],
          .busy_ticks = busy,
          .steal_ticks = cpu[8],
          .our_ticks = sum_counters(ours).ticks + sum_counters({getpid()}).ticks,
          .server_faults = sum_counters(server).major_faults};
}

Conditions read_conditions(const HostCounters& before, const std::vector<pid_t>& ours,
                           const std::vector<pid_t>& server, const Environment& env) {
  const HostCounters after = read_counters(ours, server);
  const auto cores = static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN));
  Conditions conditions;
  // Ticks are a hundredth of a second, too coarse for a shorter arm.
  if (const double ticks = after.total_ticks - before.total_ticks; ticks >= 50 * cores) {
    const double others = (after.busy_ticks - before.busy_ticks) - (after.our_ticks - before.our_ticks);
    conditions.other_cores = std::max(others, 0.0) / ticks * cores;
    conditions.steal_pct = 100 * (after.steal_ticks - before.steal_ticks) / ticks;
  }
  conditions.major_faults = std::max(after.server_faults - before.server_faults, 0.0);
  for (const pid_t pid : server)
    conditions.swapped_mib += kib_field(fmt::format("/proc/{}/status", pid), "VmSwap") / 1024;
  conditions.peak_ram_mib = summed_mib(server, "VmHWM");
  conditions.governor = trim(read_small("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"));
  conditions.free_ram_mib = free_ram_mib();
  add_gpu_state(conditions, ours, server, env);
  return conditions;
}

Footprint read_footprint(const std::vector<pid_t>& server) {
  Conditions conditions;
  add_gpu_state(conditions, server, server, {});
  return {summed_mib(server, "VmRSS"), conditions.gpu_memory_mib};
}

double own_cpu_s() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

double own_peak_memory_mb() {
  return kib_field("/proc/self/status", "VmHWM") * 1024 / 1e6;
}

std::string hardware_name(const Host& host) {
  return fmt::format("{}, {}, {:.0f} GiB{}{}", host.cpu, counted(host.cores, "core"), host.memory_mib / 1024,
                     host.gpus.empty() ? "" : "; ", join(host.gpus, "; "));
}

}  // namespace bracket
