#include "llama/builds/backend.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/server_process.hpp"
#include "llama/server/gpu.hpp"
#include "llama/server/help.hpp"
#include "llama/server/libraries.hpp"

namespace bracket {
namespace {

struct GpuBackend {
  const char* name;     // of its archives and, with a number, of its devices
  const char* library;  // as in libggml-hip.so
  const char* option;   // as in -DGGML_HIP
};

constexpr std::array<GpuBackend, 7> k_gpu_backends = {{{"cuda", "cuda", "CUDA"},
                                                       {"rocm", "hip", "HIP"},
                                                       {"sycl", "sycl", "SYCL"},
                                                       {"musa", "musa", "MUSA"},
                                                       {"cann", "cann", "CANN"},
                                                       {"openvino", "openvino", "OPENVINO"},
                                                       {"vulkan", "vulkan", "VULKAN"}}};

const GpuBackend* backend_of_device(std::string_view device) {
  return find_or_null(k_gpu_backends,
                      [&](const GpuBackend& it) { return lower(device).starts_with(it.name); });
}

const GpuBackend* backend_among_libraries(const Side& side) {
  Strings files;
  for (const auto& folder : side.is_local() ? own_library_folders(side.command.program) : Strings())
    append(files, mapped(list_folder(folder), base_name));
  return find_or_null(k_gpu_backends, [&](const GpuBackend& it) {
    return has(files, fmt::format("libggml-{}.so", it.library));
  });
}

std::optional<ChosenBackend> backend_of_side(const Side& side) {
  if (side.release) return ChosenBackend{parse_backend(side.release->backend), "as for " + side.label};
  if (side.url || is_unbuilt(side.command.program)) return std::nullopt;
  const std::string listing = answer_to(side.command, "--list-devices", current_environment());
  std::string device = flag_value(side.command.args, {"-dev", "--device"}).value_or("");
  if (backend_of_device(device) == nullptr) device = first_gpu_in(listing);
  if (const GpuBackend* it = backend_of_device(device))
    return ChosenBackend{{it->name}, fmt::format("as {} runs on {}", side.label, device)};
  const bool has_no_gpu = contains(listing, "Available devices");
  // Its driver may be down for now. But packages that are meant for the CPU have Vulkan too.
  if (const GpuBackend* it = backend_among_libraries(side);
      it != nullptr && (!has_no_gpu || it != &k_gpu_backends.back()))
    return ChosenBackend{{it->name}, fmt::format("as {} is built for {}", side.label, it->name)};
  if (has_no_gpu) return ChosenBackend{{"cpu"}, fmt::format("as {} finds no GPU", side.label)};
  return std::nullopt;
}

}  // namespace

std::string first_gpu_in(std::string_view listing) {
  for (const auto& line :
       split(listing.substr(std::min(listing.find("Available devices"), listing.size())), '\n')) {
    const std::string device(trim(line.substr(0, line.find(':'))));
    if (backend_of_device(device) != nullptr) return device;
  }
  return "";
}

ChosenBackend choose_backend(const std::string& typed, const std::vector<Side>& sides) {
  if (!typed.empty()) return {parse_backend(typed), "by --backend"};
  for (const Side& side : sides) {
    if (const auto chosen = backend_of_side(side)) return *chosen;
  }
  const auto gpus = query_gpus();
  if (!gpus.empty() && contains(gpus[0].name, "NVIDIA")) return {{"cuda"}, "for your " + gpus[0].name};
  if (gpus.empty() && !has_gpu_device()) return {{"cpu"}, "as this machine has no GPU"};
  throw InputError(
      "no other side tells which release suits your GPU; add --backend vulkan, rocm, sycl, cuda or cpu");
}

Backend backend_for(std::string_view device) {
  const GpuBackend* gpu = backend_of_device(device);
  return {gpu == nullptr ? "cpu" : gpu->name};
}

Strings cmake_options_for(const Backend& backend) {
  const GpuBackend* gpu = backend_of_device(backend.name);
  return gpu == nullptr ? Strings() : Strings{fmt::format("-DGGML_{}=ON", gpu->option)};
}

}  // namespace bracket
