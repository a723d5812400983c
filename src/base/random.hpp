#pragma once

#include <cstdint>
#include <string_view>

namespace bracket {

// SplitMix64. The standard distributions differ between libraries, and a seed must give the same prompts
// on every machine.
class Random {
 public:
  explicit Random(std::uint64_t seed) : m_state(seed) {}

  // An independent stream for each `purpose`.
  Random(std::uint64_t seed, std::string_view purpose) : m_state(seed) {
    for (const char letter : purpose) m_state = next() ^ static_cast<unsigned char>(letter);
  }

  std::uint64_t next() {
    std::uint64_t bits = m_state += 0x9E3779B97F4A7C15ULL;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9ULL;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBULL;
    return bits ^ (bits >> 31U);
  }

  std::size_t below(std::size_t limit) { return next() % limit; }

  // In [0, 1).
  double uniform() { return static_cast<double>(next() >> 11U) * 0x1p-53; }

 private:
  std::uint64_t m_state;
};

// For a request's `seed`, which servers read as a signed 32-bit number.
inline std::uint32_t sampler_seed(std::uint64_t seed, std::string_view purpose) {
  return static_cast<std::uint32_t>(Random(seed, purpose).next() >> 33U);
}

}  // namespace bracket
