#include "gguf/writer.hpp"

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

// Cuts the mantissa short. It is only for zero and for numbers of ordinary size.
std::uint16_t to_half(float value) {
  if (value == 0) return 0;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return static_cast<std::uint16_t>((bits >> 16U & 0x8000U) |
                                    (((bits & 0x7FFFFFFFU) >> 13U) - (112U << 10U)));
}

void align(std::string& out) {
  constexpr std::size_t k_alignment = 32;
  out.resize((out.size() + k_alignment - 1) / k_alignment * k_alignment);
}

}  // namespace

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

void GgufWriter::add_llama_shape(const LlamaShape& shape) {
  add_string("general.architecture", "llama");
  add_u32("llama.context_length", shape.context);
  add_u32("llama.embedding_length", shape.width);
  add_u32("llama.feed_forward_length", shape.feed_forward);
  add_u32("llama.block_count", shape.blocks);
  add_u32("llama.attention.head_count", shape.heads);
  add_u32("llama.attention.head_count_kv", shape.kv_heads);
  add_f32("llama.attention.layer_norm_rms_epsilon", 1e-5F);
  add_u32("llama.rope.dimension_count", shape.width / shape.heads);
  add_f32("llama.rope.freq_base", 10000);
}

void GgufWriter::add_tensor(std::string_view name, const Matrix& matrix, Precision precision) {
  ++m_tensor_count;
  put_string(m_tensors, name);
  put<std::uint32_t>(m_tensors, matrix.rows == 1 ? 1 : 2);
  put<std::uint64_t>(m_tensors, matrix.columns);
  if (matrix.rows != 1) put<std::uint64_t>(m_tensors, matrix.rows);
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
