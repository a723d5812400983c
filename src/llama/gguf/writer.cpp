#include "llama/gguf/writer.hpp"

#include <set>

namespace bracket {
namespace {

template <class Number>
void put(std::string& out, Number value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void put_string(std::string& out, std::string_view text) {
  put<std::uint64_t>(out, text.size());
  out += text;
}

// Cuts the mantissa short. It is not for large numbers.
std::uint16_t to_half(float value) {
  if (std::abs(value) < 0x1p-14F) return 0;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return static_cast<std::uint16_t>((bits >> 16U & 0x8000U) |
                                    (((bits & 0x7FFFFFFFU) >> 13U) - (112U << 10U)));
}

void align(std::string& out) {
  constexpr std::size_t k_alignment = 32;
  out.resize((out.size() + k_alignment - 1) / k_alignment * k_alignment);
}

}  // namespace

Matrix Matrix::random(Random& random, std::size_t rows, std::size_t columns, double scale) {
  Matrix matrix(rows, columns);
  for (float& value : matrix.values) value = static_cast<float>((2 * random.uniform() - 1) * scale);
  return matrix;
}

void Matrix::stack(const Matrix& slice) {
  rows = slice.rows;
  values.insert(values.end(), slice.values.begin(), slice.values.end());
}

int Vocabulary::add(std::string text, TokenType type) {
  texts.push_back(std::move(text));
  types.push_back(type);
  return static_cast<int>(texts.size()) - 1;
}

void Vocabulary::add_bytes() {
  for (int byte = 0; byte < 256; ++byte) add(fmt::format("<0x{:02X}>", byte), TokenType::byte);
}

void Vocabulary::add_words(const Strings& words) {
  const std::string space = "\u2581";
  std::set<std::string> pieces = {space};
  for (char letter = '!'; letter <= '~'; ++letter) pieces.emplace(1, letter);
  // The tokenizer only reaches a word by merging through its prefixes.
  for (const auto& word : words) {
    for (std::size_t length = 1; length <= word.size(); ++length)
      pieces.insert(space + word.substr(0, length));
  }
  for (const auto& piece : pieces) add(piece, TokenType::normal);
}

void GgufWriter::add_key(std::string_view key, GgufType type) {
  ++m_key_count;
  put_string(m_keys, key);
  put(m_keys, type);
}

void GgufWriter::add_array_key(std::string_view key, GgufType type, std::uint64_t count) {
  add_key(key, GgufType::array);
  put(m_keys, type);
  put(m_keys, count);
}

void GgufWriter::add_u32(std::string_view key, std::uint32_t value) {
  add_key(key, GgufType::u32);
  put(m_keys, value);
}

void GgufWriter::add_i32_array(std::string_view key, const std::vector<std::int32_t>& values) {
  add_array_key(key, GgufType::i32, values.size());
  for (const std::int32_t value : values) put(m_keys, value);
}

void GgufWriter::add_f32(std::string_view key, float value) {
  add_key(key, GgufType::f32);
  put(m_keys, value);
}

void GgufWriter::add_f32_array(std::string_view key, const std::vector<float>& values) {
  add_array_key(key, GgufType::f32, values.size());
  for (const float value : values) put(m_keys, value);
}

void GgufWriter::add_bool(std::string_view key, bool value) {
  add_key(key, GgufType::boolean);
  put(m_keys, value);
}

void GgufWriter::add_string(std::string_view key, std::string_view value) {
  add_key(key, GgufType::string);
  put_string(m_keys, value);
}

void GgufWriter::add_vocabulary(const Vocabulary& vocabulary) {
  add_string("tokenizer.ggml.model", "llama");
  add_array_key("tokenizer.ggml.tokens", GgufType::string, vocabulary.size());
  for (const auto& text : vocabulary.texts) put_string(m_keys, text);
  // The tokenizer merges the pair with the best score first, so longer pieces win.
  add_array_key("tokenizer.ggml.scores", GgufType::f32, vocabulary.size());
  for (const auto& text : vocabulary.texts) put(m_keys, static_cast<float>(text.size()));
  add_array_key("tokenizer.ggml.token_type", GgufType::i32, vocabulary.size());
  for (const TokenType type : vocabulary.types) put(m_keys, type);
}

void GgufWriter::add_shape(const ModelShape& shape) {
  const auto key = [&](const char* name) { return fmt::format("{}.{}", shape.architecture, name); };
  add_string("general.architecture", shape.architecture);
  add_u32(key("context_length"), shape.context);
  add_u32(key("embedding_length"), shape.width);
  add_u32(key("feed_forward_length"), shape.feed_forward);
  add_u32(key("block_count"), shape.blocks);
  add_u32(key("attention.head_count"), shape.heads);
  add_u32(key("attention.head_count_kv"), shape.kv_heads);
  add_f32(key("attention.layer_norm_rms_epsilon"), 1e-5F);
  add_u32(key("rope.dimension_count"), shape.head_width > 0 ? shape.head_width : shape.width / shape.heads);
  add_f32(key("rope.freq_base"), 10000);
  if (shape.head_width == 0) return;
  add_u32(key("attention.key_length"), shape.head_width);
  add_u32(key("attention.value_length"), shape.head_width);
}

void GgufWriter::add_tensor(std::string_view name, const Matrix& matrix, Precision precision,
                            std::vector<std::uint64_t> sizes) {
  ++m_tensor_count;
  put_string(m_tensors, name);
  if (sizes.empty())
    sizes = {matrix.columns, matrix.rows, matrix.values.size() / (matrix.rows * matrix.columns)};
  while (sizes.size() > 1 && sizes.back() == 1) sizes.pop_back();
  put(m_tensors, static_cast<std::uint32_t>(sizes.size()));
  for (const std::uint64_t size : sizes) put(m_tensors, size);
  put(m_tensors, precision);
  put<std::uint64_t>(m_tensors, m_data.size());
  for (const float value : matrix.values) {
    if (precision == Precision::f16)
      put(m_data, to_half(value));
    else
      put(m_data, value);
  }
  align(m_data);
}

std::string GgufWriter::bytes() const {
  std::string out = "GGUF";
  put<std::uint32_t>(out, 3);
  put(out, m_tensor_count);
  put(out, m_key_count);
  out.append(m_keys).append(m_tensors);
  align(out);
  return out.append(m_data);
}

}  // namespace bracket
