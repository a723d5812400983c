#include "engine/vram.hpp"

#include "base/clock.hpp"
#include "base/os/interrupt.hpp"
#include "llama/server/gpu.hpp"

namespace bracket {

VramMark::VramMark(Environment env)
    : m_env(std::move(env)), m_used_mib(used_mib(visible_gpus(query_gpus(), m_env))) {}

std::optional<double> VramMark::rise_mib() const {
  const auto now = m_used_mib ? used_mib(visible_gpus(query_gpus(), m_env)) : std::nullopt;
  return now ? std::optional(*now - *m_used_mib) : std::nullopt;
}

std::optional<double> VramMark::wait_for_return() const {
  constexpr double k_longest_wait_s = 30;
  constexpr double k_stray_mib = 256;  // a desktop's use moves by about this much
  for (const double start = now_s(); !interrupted(); pause_for(0.25)) {
    const auto held = rise_mib();
    if (!(held > k_stray_mib)) break;
    if (now_s() > start + k_longest_wait_s) return held;
  }
  return std::nullopt;
}

}  // namespace bracket
