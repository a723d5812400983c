#pragma once

#include <bit>
#include <cstdint>

namespace bracket {

static_assert(std::endian::native == std::endian::little, "GGUF numbers are read and written as they lie");

enum class GgufType : std::uint32_t {
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  f32,
  boolean,
  string,
  array,
  u64,
  i64,
  f64
};

}  // namespace bracket
