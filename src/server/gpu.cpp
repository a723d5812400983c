#include "server/gpu.hpp"

#include "server/process.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

std::optional<std::string> nvidia_smi(const std::string& query) {
  const Environment env = current_environment();
  const auto program = find_on_path("nvidia-smi", variable(env, "PATH") + ":/usr/bin");
  if (!program) return std::nullopt;
  return output_of({{program->string(), query, "--format=csv,noheader,nounits"}, env, ""}, 10);
}

// Nothing for "[N/A]". Some drivers add the unit although they were told not to.
std::optional<double> leading_number(std::string_view field) {
  field = trim(field);
  return to_number(field.substr(0, field.find(' ')));
}

std::string first_line(const fs::path& path) {
  return std::string(trim(read_file(path, 256).value_or("")));
}

std::vector<Gpu> kernel_gpus() {
  std::vector<Gpu> gpus;
  for (const auto& node : list_folder("/sys/class/drm")) {
    if (!node.filename().string().starts_with("renderD")) continue;
    std::error_code ignored;
    const std::string driver = fs::read_symlink(node / "device/driver", ignored).filename().string();
    Gpu gpu{.name = fmt::format("{} {}:{}", driver, first_line(node / "device/vendor"),
                                first_line(node / "device/device"))};
    if (const auto bytes = to_number(first_line(node / "device/mem_info_vram_total")))
      gpu.memory_mib = *bytes / (1U << 20U);
    gpus.push_back(gpu);
  }
  return gpus;
}

// ROCm lists each process that has the GPU open.
std::vector<GpuProcess> rocm_processes() {
  std::vector<GpuProcess> processes;
  for (const auto& entry : list_folder("/sys/class/kfd/kfd/proc")) {
    if (const auto pid = to_number(base_name(entry))) {
      processes.push_back(
          {.pid = static_cast<pid_t>(*pid), .name = first_line("/proc" / entry.filename() / "comm")});
    }
  }
  return processes;
}

}  // namespace

std::vector<Gpu> parse_gpus(std::string_view csv) {
  std::vector<Gpu> gpus;
  for (const auto& line : split(csv, '\n')) {
    const auto fields = split(line, ',');
    if (fields.size() != 4) continue;
    gpus.push_back({std::string(trim(fields[0])), leading_number(fields[1]), leading_number(fields[2]),
                    leading_number(fields[3])});
  }
  return gpus;
}

std::vector<GpuProcess> parse_gpu_processes(std::string_view csv) {
  std::vector<GpuProcess> processes;
  for (const auto& line : split(csv, '\n')) {
    const auto first = line.find(',');
    const auto last = line.rfind(',');
    const auto pid = leading_number(line.substr(0, first));
    if (first == last || !pid || *pid < 0 || *pid > 1e9) continue;
    // Some drivers give the whole command line, which may hold a key.
    const std::string command(trim(line.substr(first + 1, last - first - 1)));
    processes.push_back({static_cast<pid_t>(*pid), command.substr(0, command.find(" -")),
                         leading_number(line.substr(last + 1))});
  }
  return processes;
}

std::vector<Gpu> query_gpus() {
  const auto csv = nvidia_smi("--query-gpu=name,memory.total,temperature.gpu,clocks.sm");
  return csv ? parse_gpus(*csv) : kernel_gpus();
}

std::vector<GpuProcess> query_gpu_processes() {
  const auto csv = nvidia_smi("--query-compute-apps=pid,process_name,used_memory");
  return csv ? parse_gpu_processes(*csv) : rocm_processes();
}

std::string describe(const GpuProcess& process) {
  return fmt::format("{} (pid {}{})", process.name, process.pid,
                     process.memory_mib ? fmt::format(", {:.0f} MiB", *process.memory_mib) : "");
}

}  // namespace bracket
