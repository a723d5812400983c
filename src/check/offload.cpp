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

const Conditions* last_conditions(const Run& run, const std::string& side, const std::string& model) {
  const auto arms = filtered(launches_of(run, model, Purpose::arm),
                             [&](const Launch* it) { return it->side == side && it->end; });
  return arms.empty() ? nullptr : &arms.back()->end->conditions;
}

// Whether `second` would have had room while `first` was up.
bool fits_beside(const Conditions& first, const Conditions& second) {
  constexpr double k_spare_vram_mib = 1024;  // what --fit leaves free
  if (!first.free_ram_mib || !first.peak_ram_mib || !second.peak_ram_mib) return false;
  // A mapped model counts as free memory, though its server needs it there.
  if (*first.free_ram_mib < *first.peak_ram_mib + 1.1 * *second.peak_ram_mib) return false;
  return !second.gpu_memory_mib || first.free_vram_mib >= 1.1 * *second.gpu_memory_mib + k_spare_vram_mib;
}

}  // namespace

bool two_copies_fit(const Run& run, const std::string& model) {
  const auto& sides = run.plan().sides_for(run.plan().model(model));
  // One router or llama-swap may hold only one of the two at a time.
  if (sides[0].url && sides[1].url && sides[0].url->host == sides[1].url->host &&
      sides[0].url->port == sides[1].url->port)
    return false;
  if (sides[0].url || sides[1].url) return true;  // that one is up all the time as it is
  const Conditions* on_old = last_conditions(run, sides[0].label, model);
  const Conditions* on_new = last_conditions(run, sides[1].label, model);
  const bool has_unknown_vram = std::ranges::any_of(
      launches_of(run, model, Purpose::arm),
      [](const Launch* it) { return it->gpu_layers > 0 && it->end && !it->end->conditions.gpu_memory_mib; });
  return on_old != nullptr && on_new != nullptr && !has_unknown_vram && fits_beside(*on_old, *on_new) &&
         fits_beside(*on_new, *on_old);
}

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
