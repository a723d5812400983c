#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bracket {

struct DeviceShare {
  std::string device;  // "CUDA0"
  std::string name;    // "NVIDIA GeForce RTX 4090"; empty when the log does not say
  double weights_mib = 0;

  bool operator==(const DeviceShare&) const = default;
};

// Where a server has put its model. The count of layers leaves out that an MoE's experts may be on the CPU.
struct Offload {
  std::optional<int> gpu_layers;
  std::optional<int> layers;
  std::optional<double> model_mib;
  std::vector<DeviceShare> devices;  // the GPUs that hold weights

  double gpu_mib() const;
  bool is_on_gpu() const { return !devices.empty() || gpu_layers > 0; }
  bool is_on_cpu() const { return gpu_layers == 0 && devices.empty(); }
  bool is_known() const { return is_on_gpu() || is_on_cpu(); }
  bool operator==(const Offload&) const = default;
};

// That of the main model's real load: not of --fit's trials, which go before it, or of a draft model.
Offload read_offload(std::string_view log);

// By more than rounding and padding explain.
bool has_less_on_gpu(const Offload& one, const Offload& other);

// "CUDA0 (RTX 4090) with 25 of 25 layers and 488 of 1355 MiB", or "the CPU"; empty when it is not known.
std::string describe(const Offload& offload);

// "488 MiB", or "20 layers" where the log gives no more.
std::string gpu_amount(const Offload& offload);

}  // namespace bracket
