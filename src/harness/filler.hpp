#pragma once

#include <string>

#include "harness/context.hpp"

namespace bracket {

// Prose of roughly known length, for checks that need no exact size.
class Filler {
 public:
  // It asks the server once how its tokenizer cuts the prose.
  Filler(const CheckContext& context, Arm& arm);

  // The same on every side for the same `id`, but new with each retry, and to a URL with each visit.
  std::string text(const std::string& id, int tokens) const;
  std::uint64_t seed() const { return m_seed; }
  // `wanted`, or less, so as to stay within this share of the context.
  int at_most(int wanted, double share) const;

 private:
  std::uint64_t m_seed;
  int m_context_size;
  double m_bytes_per_token = 3;
};

}  // namespace bracket
