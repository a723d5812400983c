#include "check/offload.hpp"

namespace bracket {
namespace {

// Buffers grow a little with the requests, so only a clear gap in memory means less offload.
constexpr double k_least_memory_share = 0.85;

struct Offload {
  std::optional<int> layers;
  std::optional<double> memory_mib;
};

Offload offload_of(const Launch& launch) {
  return {launch.gpu_layers, launch.end ? launch.end->conditions.gpu_memory_mib : std::nullopt};
}

}  // namespace

std::vector<ShortOffload> short_of_offload(const Run& run, const std::string& model) {
  const auto arms = launches_of(run, model, Purpose::arm);
  // With --interleave the arms may all be short of room, and only preflight saw each side alone.
  auto witnesses =
      run.plan().interleave ? launches_of(run, model, Purpose::preflight) : std::vector<const Launch*>();
  append(witnesses, arms);
  std::map<std::string_view, Offload> fullest;
  for (const Launch* launch : witnesses) {
    Offload& most = fullest[launch->side];
    most.layers = std::max(most.layers, offload_of(*launch).layers);
    most.memory_mib = std::max(most.memory_mib, offload_of(*launch).memory_mib);
  }

  std::vector<ShortOffload> found;
  for (const Launch* arm : arms) {
    const Offload own = offload_of(*arm);
    const Offload& most = fullest[arm->side];
    if (own.layers && own.layers < most.layers) {
      found.push_back({arm->id, fmt::format("{} layers on the GPU, against {}", *own.layers, *most.layers)});
    } else if (!own.layers && own.memory_mib && *own.memory_mib < k_least_memory_share * *most.memory_mib) {
      found.push_back(
          {arm->id, fmt::format("{:.0f} MiB on the GPU, against {:.0f}", *own.memory_mib, *most.memory_mib)});
    }
  }
  return found;
}

}  // namespace bracket
