#include "llama/server/gpu.hpp"

#include "base/lists.hpp"
#include "base/os/process.hpp"
#include "base/units.hpp"

namespace bracket {
namespace {

std::optional<std::string> nvidia_smi(const std::string& query) {
  const Environment env = current_environment();
  // A service's PATH seldom has the place where WSL keeps it.
  const auto program = find_on_path("nvidia-smi", variable(env, "PATH") + ":/usr/bin:/usr/lib/wsl/lib");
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
    if (const auto bytes = to_number(first_line(node / "device/mem_info_vram_used")))
      gpu.used_mib = *bytes / (1U << 20U);
    gpu.driver = first_line(node / "device/driver/module/version");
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
          {.pid = static_cast<Pid>(*pid), .name = first_line("/proc" / entry.filename() / "comm")});
    }
  }
  return processes;
}

}  // namespace

std::vector<Gpu> parse_gpus(std::string_view csv) {
  std::vector<Gpu> gpus;
  for (const auto& line : split(csv, '\n')) {
    auto fields = mapped(split(line, ','), [](const auto& it) { return std::string(trim(it)); });
    if (fields.size() < 4) continue;
    fields.resize(7);
    gpus.push_back({fields[0], leading_number(fields[1]), leading_number(fields[2]),
                    leading_number(fields[3]), leading_number(fields[4]), fields[5], fields[6]});
  }
  return gpus;
}

std::vector<GpuProcess> parse_gpu_processes(std::string_view csv) {
  std::vector<GpuProcess> processes;
  for (std::string line : split(csv, '\n')) {
    std::string uuid;
    if (const auto at = line.rfind(", GPU-"); at != std::string::npos) {
      uuid = trim(line.substr(at + 1));
      line.resize(at);
    }
    const auto first = line.find(',');
    const auto last = line.rfind(',');
    const auto pid = leading_number(line.substr(0, first));
    if (first == last || !pid || *pid < 0 || *pid > 1e9) continue;
    // Some drivers give the whole command line, which may hold a key.
    const std::string command(trim(line.substr(first + 1, last - first - 1)));
    processes.push_back({static_cast<Pid>(*pid), command.substr(0, command.find(" -")),
                         leading_number(line.substr(last + 1)), uuid});
  }
  return processes;
}

std::vector<Gpu> query_gpus() {
  const auto csv =
      nvidia_smi("--query-gpu=name,memory.total,temperature.gpu,clocks.sm,memory.used,uuid,driver_version");
  return csv ? parse_gpus(*csv) : kernel_gpus();
}

std::vector<GpuProcess> query_gpu_processes() {
  const auto csv = nvidia_smi("--query-compute-apps=pid,process_name,used_memory,gpu_uuid");
  return csv ? parse_gpu_processes(*csv) : rocm_processes();
}

Environment gpu_variables(const Environment& env) {
  Environment own;
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"}) {
    if (env.contains(name)) own[name] = env.at(name);
  }
  return own;
}

std::vector<Gpu> visible_gpus(const std::vector<Gpu>& gpus, const Environment& env) {
  if (!env.contains("CUDA_VISIBLE_DEVICES") || gpus.empty() || gpus[0].uuid.empty()) return gpus;
  // nvidia-smi counts by the PCI bus, and CUDA puts the fastest card first.
  const bool counts_alike = variable(env, "CUDA_DEVICE_ORDER") == "PCI_BUS_ID" ||
                            std::ranges::count(gpus, gpus[0].name, &Gpu::name) == std::ssize(gpus);
  std::vector<Gpu> visible;
  for (const auto& word : split(env.at("CUDA_VISIBLE_DEVICES"), ',')) {
    const std::string_view entry = trim(word);
    const auto number = to_number(entry);
    if (entry.starts_with("MIG-") || (number >= 0 && !counts_alike)) return gpus;
    const Gpu* gpu = find_or_null(gpus, [&](const Gpu& it) {
      return number ? static_cast<double>(&it - gpus.data()) == *number
                    : !entry.empty() && it.uuid.starts_with(entry);
    });
    if (gpu == nullptr) break;  // as CUDA does, at the first entry that names no card
    visible.push_back(*gpu);
  }
  return visible;
}

bool runs_on(const GpuProcess& process, const std::vector<Gpu>& gpus) {
  return process.gpu_uuid.empty() || has(mapped(gpus, &Gpu::uuid), process.gpu_uuid);
}

std::optional<double> used_mib(const std::vector<Gpu>& gpus) {
  std::optional<double> sum;
  for (const Gpu& it : gpus) sum = it.used_mib ? sum.value_or(0) + *it.used_mib : sum;
  return sum;
}

std::optional<double> free_mib(const std::vector<Gpu>& gpus) {
  std::optional<double> sum;
  for (const Gpu& it : gpus)
    sum = it.used_mib && it.memory_mib ? sum.value_or(0) + *it.memory_mib - *it.used_mib : sum;
  return sum;
}

std::string describe(const GpuProcess& process) {
  return fmt::format("{} (pid {}{})", process.name, process.pid,
                     process.memory_mib ? fmt::format(", {:.0f} MiB", *process.memory_mib) : "");
}

}  // namespace bracket
