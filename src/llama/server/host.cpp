#include "llama/server/host.hpp"

#include "base/lists.hpp"
#include "llama/server/gpu.hpp"

namespace bracket {
namespace {

// The cards that count are those that the server is seen on, or else those that it can see.
void add_gpu_state(Conditions& conditions, const std::vector<Pid>& ours, const std::vector<Pid>& server,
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

Host describe_host() {
  const Machine machine = this_machine();
  Host host{machine.name, machine.system, machine.cpu, machine.cores, machine.memory_mib};
  for (const auto& gpu : query_gpus()) {
    host.gpus.push_back(gpu.name + (gpu.memory_mib ? fmt::format(", {:.0f} MiB", *gpu.memory_mib) : ""));
    if (host.gpu_driver.empty()) host.gpu_driver = gpu.driver;
  }
  return host;
}

HostCounters read_counters(const std::vector<Pid>& ours, const std::vector<Pid>& server) {
  return {cpu_times(), usage_of(ours).cpu_s + usage_of({own_pid()}).cpu_s, usage_of(server).major_faults};
}

Conditions read_conditions(const HostCounters& before, const std::vector<Pid>& ours,
                           const std::vector<Pid>& server, const Environment& env) {
  constexpr double k_shortest_s = 0.5;  // the counters go by a hundredth of a second
  const HostCounters after = read_counters(ours, server);
  const int cores = online_cores();
  Conditions conditions;
  if (const double total_s = after.all.total_s - before.all.total_s; total_s >= k_shortest_s * cores) {
    const double others_s = (after.all.busy_s - before.all.busy_s) - (after.our_cpu_s - before.our_cpu_s);
    conditions.other_cores = std::max(others_s, 0.0) / total_s * cores;
    conditions.steal_pct = 100 * (after.all.stolen_s - before.all.stolen_s) / total_s;
  }
  conditions.major_faults = std::max(after.server_faults - before.server_faults, 0.0);
  conditions.swapped_mib = memory_mib_of(server, Memory::swapped).value_or(0);
  conditions.peak_ram_mib = memory_mib_of(server, Memory::peak);
  conditions.governor = cpu_governor();
  conditions.free_ram_mib = free_ram_mib();
  add_gpu_state(conditions, ours, server, env);
  return conditions;
}

Footprint read_footprint(const std::vector<Pid>& server) {
  Conditions conditions;
  add_gpu_state(conditions, server, server, {});
  return {memory_mib_of(server, Memory::resident), conditions.gpu_memory_mib};
}

std::string hardware_name(const Host& host) {
  return fmt::format("{}, {}, {:.0f} GiB{}{}", host.cpu, counted(host.cores, "core"), host.memory_mib / 1024,
                     host.gpus.empty() ? "" : "; ", join(host.gpus, "; "));
}

}  // namespace bracket
