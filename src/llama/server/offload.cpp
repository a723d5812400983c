#include "llama/server/offload.hpp"

#include <cmath>
#include <map>
#include <regex>

#include "base/lists.hpp"
#include "base/units.hpp"
#include "llama/server/log.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_longest_line = 400;
constexpr std::size_t k_most_devices = 64;

// One of the times that the server has loaded a model, or pretended to.
struct Load {
  Offload offload;
  bool lists_buffers = false;
  double buffers_mib = 0;

  bool is_real() const { return buffers_mib > 0 || (!lists_buffers && offload.gpu_layers); }
};

// A buffer is named after its device, as in CPU_REPACK and CUDA0_Split. Empty for host memory.
std::string gpu_of_buffer(const std::string& buffer) {
  const std::string device = buffer.substr(0, buffer.find('['));  // RPC0[host:port]
  const std::string stem = device.substr(0, device.find('_'));
  return is_one_of(stem, {"CPU", "AMX", "BLAS"}) || device.ends_with("_Host") ? "" : stem;
}

// A model in several files has a buffer for each.
void add_buffer(Load& load, const std::string& buffer, double mib) {
  load.lists_buffers = true;
  load.buffers_mib += mib;
  const std::string device = gpu_of_buffer(buffer);
  auto& devices = load.offload.devices;
  if (device.empty() || mib == 0 || devices.size() >= k_most_devices) return;
  find_or_add(devices, DeviceShare{device}, [&](const DeviceShare& it) {
    return it.device == device;
  }).weights_mib += mib;
}

std::string mib_text(double mib) {
  return fmt::format("{:.{}f}", mib, mib < 100 ? 1 : 0);
}

}  // namespace

double Offload::gpu_mib() const {
  double mib = 0;
  for (const DeviceShare& it : devices) mib += it.weights_mib;
  return mib;
}

Offload read_offload(std::string_view log) {
  // Older builds and the fork leave out "model".
  static const std::regex k_buffer(
      R"(load_tensors: +(\S.*?) (?:model )?buffer size = +(\d{1,9}(?:\.\d+)?) MiB)");
  static const std::regex k_layers(R"(offloaded (\d{1,6})/(\d{1,6}) layers to GPU)");
  static const std::regex k_size(R"(: (?:file|model) size += (\d{1,9}(?:\.\d+)?) ([MG])iB)");
  static const std::regex k_device(R"(using device (\w+) \((.*?)\)(?: \([^()]*\))? - \d+ MiB free)");
  Load load;
  std::map<std::string, std::string> names;
  for (const std::string& line : split(log, '\n')) {
    std::smatch found;
    const auto matches = [&](const char* word, const std::regex& pattern) {
      return line.size() < k_longest_line && contains(line, word) && std::regex_search(line, found, pattern);
    };
    const bool has_layers = matches("offloaded", k_layers);
    if (contains(line, "loaded meta data with") || (has_layers && load.offload.gpu_layers)) {
      if (load.is_real()) break;
      load = {};
    }
    if (has_layers) {
      load.offload.gpu_layers = std::stoi(found[1]);
      load.offload.layers = std::stoi(found[2]);
    } else if (matches("buffer size", k_buffer)) {
      add_buffer(load, found[1], std::stod(found[2]));
    } else if (matches("BPW", k_size)) {
      load.offload.model_mib = std::stod(found[1]) * (found[2] == "G" ? 1024 : 1);
    } else if (matches("using device", k_device)) {
      names[found[1]] = found[2];
    }
  }
  Offload offload = load.is_real() ? load.offload : Offload();
  for (DeviceShare& it : offload.devices) it.name = names[it.device];
  // A build that can reach no GPU may still count the layers that it was asked to offload.
  if (offload.devices.empty() && (load.buffers_mib > 0 || !no_gpu_line(log).empty())) offload.gpu_layers = 0;
  return offload;
}

bool has_less_on_gpu(const Offload& one, const Offload& other) {
  if (!one.is_known()) return false;
  if (one.is_on_cpu()) return other.is_on_gpu();
  if (one.devices.empty() || other.devices.empty()) return one.gpu_layers < other.gpu_layers;
  // What the CPU has to compute sets the speed, so where that is much, a little more does not matter.
  const double on_cpu_mib = other.model_mib.value_or(0) - other.gpu_mib();
  return other.gpu_mib() - one.gpu_mib() > std::max(0.02 * on_cpu_mib, 0.005 * other.gpu_mib());
}

std::string describe(const Offload& offload) {
  if (!offload.is_on_gpu()) return offload.is_on_cpu() ? "the CPU" : "";
  const Strings devices = mapped(offload.devices, [&](const DeviceShare& it) {
    Strings details;
    if (!it.name.empty()) details.push_back(it.name);
    if (offload.devices.size() > 1) details.push_back(mib_text(it.weights_mib) + " MiB");
    return details.empty() ? it.device : fmt::format("{} ({})", it.device, join(details, ", "));
  });
  Strings amounts;
  if (offload.gpu_layers)
    amounts.push_back(offload.layers ? fmt::format("{} of {} layers", *offload.gpu_layers, *offload.layers)
                                     : counted(*offload.gpu_layers, "layer"));
  // A tied embedding is held twice, so the GPUs can have more than the file.
  if (!devices.empty())
    amounts.push_back(offload.model_mib >= offload.gpu_mib()
                          ? fmt::format("{} of the model's {} MiB", mib_text(offload.gpu_mib()),
                                        mib_text(offload.model_mib.value_or(0)))
                          : gpu_amount(offload));
  return fmt::format("{}, with {}", devices.empty() ? "the GPU" : join(devices, " and "),
                     join(amounts, " and "));
}

std::string gpu_amount(const Offload& offload) {
  return offload.is_on_cpu()       ? "nothing"
         : offload.devices.empty() ? counted(offload.gpu_layers.value_or(0), "layer")
                                   : mib_text(offload.gpu_mib()) + " MiB";
}

}  // namespace bracket
