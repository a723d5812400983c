#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/random.hpp"
#include "base/text.hpp"
#include "llama/gguf/header.hpp"

namespace bracket {

constexpr std::string_view k_plain_chat_template =
    "{%- for turn in messages %}{{ '<|im_start|>' + turn.role + '\\n' + (turn.content or '') + "
    "'<|im_end|>\\n' }}"
    "{%- endfor %}{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{%- endif %}";

// Row r is one output; a single row is written as a vector.
struct Matrix {
  Matrix(std::size_t row_count, std::size_t column_count, float fill = 0)
      : rows(row_count), columns(column_count), values(row_count * column_count, fill) {}
  // Its values lie evenly between -scale and scale.
  static Matrix random(Random& random, std::size_t rows, std::size_t columns, double scale);

  float& at(std::size_t row, std::size_t column) { return values[row * columns + column]; }
  // Adds one more expert's matrix, to one that began with no rows.
  void stack(const Matrix& slice);

  std::size_t rows;
  std::size_t columns;
  std::vector<float> values;  // of every slice, one after another
};

// A SentencePiece vocabulary. Space is written U+2581.
struct Vocabulary {
  Strings texts;
  std::vector<TokenType> types;

  int add(std::string text, TokenType type);
  void add_bytes();
  // Each word, with the space before it, becomes one token; so does each printable letter.
  void add_words(const Strings& words);
  std::size_t size() const { return texts.size(); }
};

struct ModelShape {
  const char* architecture = "llama";
  std::uint32_t context = 0;
  std::uint32_t width = 0;
  std::uint32_t feed_forward = 0;
  std::uint32_t blocks = 0;
  std::uint32_t heads = 0;
  std::uint32_t kv_heads = 0;
  std::uint32_t head_width = 0;  // where it is not the width divided by the heads
};

enum class Precision : std::uint32_t { f32, f16 };

// Builds a small GGUF version 3 file in memory.
class GgufWriter {
 public:
  void add_u32(std::string_view key, std::uint32_t value);
  void add_i32_array(std::string_view key, const std::vector<std::int32_t>& values);
  void add_f32(std::string_view key, float value);
  void add_f32_array(std::string_view key, const std::vector<float>& values);
  void add_bool(std::string_view key, bool value);
  void add_string(std::string_view key, std::string_view value);
  void add_vocabulary(const Vocabulary& vocabulary);
  void add_shape(const ModelShape& shape);
  // `sizes` begins with the dimension that varies fastest. By default they are the matrix's own.
  void add_tensor(std::string_view name, const Matrix& matrix, Precision precision = Precision::f32,
                  std::vector<std::uint64_t> sizes = {});

  std::string bytes() const;

 private:
  void add_key(std::string_view key, GgufType type);
  void add_array_key(std::string_view key, GgufType type, std::uint64_t count);

  std::string m_keys;
  std::string m_tensors;
  std::string m_data;
  std::uint64_t m_key_count = 0;
  std::uint64_t m_tensor_count = 0;
};

}  // namespace bracket
