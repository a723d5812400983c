#include "harness/offload.hpp"

#include <cmath>

namespace bracket {
namespace {

// Buffers grow a little with the requests, so only a clear gap in memory means less offload.
constexpr double k_least_memory_share = 0.85;

std::optional<double> vram_of(const Launch& launch) {
  return launch.end ? launch.end->conditions.gpu_memory_mib : std::nullopt;
}

void keep_fuller(Offload& fullest, const Offload& seen) {
  if (!fullest.is_known() || has_less_on_gpu(fullest, seen)) fullest = seen;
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

Offload fullest_offload(const Run& run, const std::string& side, const std::string& model) {
  Offload fullest;
  for (const Launch* it : launches_of(run, model)) {
    if (it->side == side && loads_users_model(it->purpose)) keep_fuller(fullest, it->offload());
  }
  return fullest;
}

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
      [](const Launch* it) { return it->offload().is_on_gpu() && it->end && !vram_of(*it); });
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
  std::map<std::string_view, std::optional<double>> most_vram;
  for (const Launch* it : witnesses) {
    keep_fuller(fullest[it->side], it->offload());
    most_vram[it->side] = std::max(most_vram[it->side], vram_of(*it));
  }

  std::vector<ShortOffload> found;
  for (const Launch* arm : arms) {
    const Offload own = arm->offload();
    const double vram_mib = vram_of(*arm).value_or(HUGE_VAL);
    const double most_mib = most_vram[arm->side].value_or(0);
    if (const Offload& most = fullest[arm->side]; has_less_on_gpu(own, most)) {
      found.push_back({arm->id, fmt::format("{} on the GPU, against {}", gpu_amount(own), gpu_amount(most))});
    } else if (!own.is_known() && vram_mib < k_least_memory_share * most_mib) {
      found.push_back({arm->id, fmt::format("{:.0f} MiB on the GPU, against {:.0f}", vram_mib, most_mib)});
    }
  }
  return found;
}

}  // namespace bracket
