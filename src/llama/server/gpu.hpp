#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.hpp"
#include "base/os/self.hpp"

// What nvidia-smi says, where there is one. For other vendors, what the kernel says.
namespace bracket {

struct Gpu {
  std::string name;
  std::optional<double> memory_mib;
  std::optional<double> temperature_c;
  std::optional<double> clock_mhz;
  std::optional<double> used_mib;
  std::string uuid;
  std::string driver;
};

struct GpuProcess {
  Pid pid = 0;
  std::string name;
  std::optional<double> memory_mib;
  std::string gpu_uuid;
};

std::vector<Gpu> parse_gpus(std::string_view csv);
std::vector<GpuProcess> parse_gpu_processes(std::string_view csv);

std::vector<Gpu> query_gpus();
std::vector<GpuProcess> query_gpu_processes();

// The variables that choose a server's GPUs.
Environment gpu_variables(const Environment& env);
// Those that CUDA_VISIBLE_DEVICES leaves it; all, where the numbers in that cannot be matched to the cards.
std::vector<Gpu> visible_gpus(const std::vector<Gpu>& gpus, const Environment& env);
// Also true where it is not known which card the process is on.
bool runs_on(const GpuProcess& process, const std::vector<Gpu>& gpus);
// In all; nothing when none of them says.
std::optional<double> used_mib(const std::vector<Gpu>& gpus);
std::optional<double> free_mib(const std::vector<Gpu>& gpus);

// "ollama (pid 812, 9400 MiB)".
std::string describe(const GpuProcess& process);

}  // namespace bracket
