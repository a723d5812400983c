#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace bracket {

constexpr std::size_t k_largest_template = 4U << 20U;

// Values of tokenizer.ggml.token_type.
enum class TokenType : std::int32_t { normal = 1, unknown = 2, control = 3, user_defined = 4, byte = 6 };

struct SpecialToken {
  std::string text;
  TokenType type = TokenType::control;
};

// How a model remembers its context, which decides how the server caches and rewinds a prompt.
enum class MemoryKind { plain, sliding_window, recurrent };

// What we need from a model's metadata. The ordinary vocabulary and the tensors are never loaded.
// By their keys' names behind "general.sampling.", in the order in which they are applied.
inline constexpr std::array k_sampler_keys = {"top_k", "top_p", "min_p", "temp"};
using SamplerDefaults = std::map<std::string, double>;

struct ModelHeader {
  std::string chat_template;
  std::string tool_template;                   // the "tool_use" variant that some models add
  std::map<int, SpecialToken> special_tokens;  // by id: control and user-defined tokens, BOS and end tokens
  std::vector<int> end_tokens;                 // EOS, EOT and EOM, as far as the header names them
  int bos_token = -1;
  bool embeds = false;  // it is an encoder, or names a way to pool its tokens
  bool reranks = false;
  bool has_mtp = false;
  MemoryKind memory = MemoryKind::plain;
  SamplerDefaults sampling;
  std::string architecture;
  std::string own_url;   // of its repository
  std::string base_url;  // of the model that it was made from
};

// Reads in constant memory, whatever the file claims. Throws InputError for a file that is missing, not a
// GGUF, cut short or corrupt.
ModelHeader read_model_header(const fs::path& path);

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
