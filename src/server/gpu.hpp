#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What nvidia-smi says, where it is on PATH. For other vendors, what the kernel says.
namespace bracket {

struct Gpu {
  std::string name;
  std::optional<double> memory_mib;
  std::optional<double> temperature_c;
  std::optional<double> clock_mhz;
};

struct GpuProcess {
  pid_t pid = 0;
  std::string name;
  std::optional<double> memory_mib;
};

std::vector<Gpu> parse_gpus(std::string_view csv);
std::vector<GpuProcess> parse_gpu_processes(std::string_view csv);

std::vector<Gpu> query_gpus();
std::vector<GpuProcess> query_gpu_processes();

// "ollama (pid 812, 9400 MiB)".
std::string describe(const GpuProcess& process);

}  // namespace bracket
