#include "llama/gguf/header.hpp"

#include <array>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace bracket {
namespace {

// Each is far above any real model, and together they bound memory and time on a corrupt file.
constexpr std::uint64_t k_most_keys = 100'000;
constexpr std::uint64_t k_most_tokens = 4'000'000;
constexpr std::uint64_t k_most_strings = 16'000'000;
constexpr std::uint64_t k_longest_name = 65'535;

constexpr std::size_t k_most_special_tokens = 100'000;
constexpr std::size_t k_most_special_bytes = 8U << 20U;

constexpr std::string_view k_sampling = "general.sampling.";

class Cursor {
 public:
  explicit Cursor(const fs::path& path) : m_path(path), m_file(path, std::ios::binary) {
    if (!m_file)
      throw InputError("model '{}' cannot be opened: {}; give the path of a .gguf file", path.string(),
                       last_error());
    if (!is_file(path))
      throw InputError("model '{}' is not a file; give the path of a .gguf file", path.string());
    m_size = fs::file_size(path);
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    throw InputError(
        "model '{}' has a truncated or corrupt GGUF header: {} at byte {}; download or convert it again",
        m_path.string(), cause, m_at);
  }

  template <class Number>
  Number number() {
    Number value{};
    read(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  std::uint64_t count(std::uint64_t most, std::string_view what) {
    const auto value = number<std::uint64_t>();
    if (value > most) refuse(fmt::format("{} {} is over the limit of {}", what, value, most));
    return value;
  }

  std::string string(std::uint64_t longest) {
    std::string text(count(longest, "string length"), '\0');
    read(text.data(), text.size());
    return text;
  }

  void skip(std::uint64_t items, std::uint64_t size) {
    if (items > (m_size - m_at) / size) refuse("the file ends inside a value");
    if (items * size > 65536) {
      seek(m_at + items * size);
    } else {  // a seek would throw the buffer away, once for every token
      m_file.ignore(static_cast<std::streamsize>(items * size));
      m_at += items * size;
    }
  }

  void skip_string() {
    if (++m_strings > k_most_strings) refuse("there are too many strings");
    skip(number<std::uint64_t>(), 1);
  }

  void seek(std::uint64_t at) { m_file.seekg(static_cast<std::streamoff>(m_at = at)); }
  std::uint64_t at() const { return m_at; }
  std::uint64_t size() const { return m_size; }

 private:
  void read(char* into, std::size_t size) {
    if (!m_file.read(into, static_cast<std::streamsize>(size))) refuse("the file ends");
    m_at += size;
  }

  fs::path m_path;
  std::ifstream m_file;
  std::uint64_t m_size = 0;
  std::uint64_t m_at = 0;
  std::uint64_t m_strings = 0;
};

void skip_values(Cursor& cursor, GgufType type, std::uint64_t count) {
  constexpr std::array<std::uint64_t, 13> k_sizes = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
  const auto index = static_cast<std::size_t>(type);
  if (type == GgufType::string) {
    for (std::uint64_t i = 0; i < count; ++i) cursor.skip_string();
  } else if (index < k_sizes.size() && k_sizes[index] > 0) {
    cursor.skip(count, k_sizes[index]);
  } else {
    cursor.refuse(fmt::format("value type {} is unknown", index));
  }
}

void check_signature(Cursor& cursor, const fs::path& path) {
  constexpr std::uint32_t k_magic = 0x46554747;  // "GGUF"
  if (cursor.size() < 4 || cursor.number<std::uint32_t>() != k_magic) {
    throw InputError(
        "model '{}' is not a GGUF file ({} bytes, with no GGUF signature); check the path, or download it "
        "again",
        path.string(), cursor.size());
  }
  const auto version = cursor.number<std::uint32_t>();
  if (version != 2 && version != 3) cursor.refuse(fmt::format("version {} is not 2 or 3", version));
}

// Where the token texts lie. They are read last, when it is known which few are wanted.
struct TokenTable {
  std::uint64_t at = 0;
  std::uint64_t count = 0;
};

void read_array(Cursor& cursor, std::string_view key, ModelHeader& header, TokenTable& tokens) {
  const auto type = cursor.number<GgufType>();
  const bool is_token_types =
      key == "tokenizer.ggml.token_type" && (type == GgufType::i32 || type == GgufType::u32);
  const bool is_tokens = key == "tokenizer.ggml.tokens" && type == GgufType::string;
  const auto count =
      cursor.count(is_tokens || is_token_types ? k_most_tokens : cursor.size(), "array length");
  if (is_tokens) tokens = {cursor.at(), count};
  if (!is_token_types) return skip_values(cursor, type, count);
  for (int id = 0; id < static_cast<int>(count); ++id) {
    const auto kind = cursor.number<TokenType>();
    if (kind != TokenType::control && kind != TokenType::user_defined) continue;
    if (header.special_tokens.size() >= k_most_special_tokens)
      cursor.refuse("there are too many special tokens");
    header.special_tokens[id].type = kind;
  }
}

void read_token_texts(Cursor& cursor, const TokenTable& tokens, ModelHeader& header) {
  const auto is_unknown = [&](int id) { return id < 0 || static_cast<std::uint64_t>(id) >= tokens.count; };
  std::erase_if(header.end_tokens, is_unknown);
  std::erase_if(header.special_tokens, [&](const auto& token) { return is_unknown(token.first); });
  if (is_unknown(header.bos_token)) header.bos_token = -1;
  for (const int id : header.end_tokens) header.special_tokens.try_emplace(id);
  if (header.bos_token >= 0) header.special_tokens.try_emplace(header.bos_token);

  cursor.seek(tokens.at);
  int next = 0;
  std::size_t bytes = 0;
  for (auto& [id, token] : header.special_tokens) {
    for (; next < id; ++next) cursor.skip_string();
    token.text = cursor.string(k_longest_name);
    ++next;
    if ((bytes += token.text.size()) > k_most_special_bytes) cursor.refuse("the special tokens are too long");
  }
}

// The file of a split model that holds its metadata; any other path is returned as it is.
fs::path first_shard(const fs::path& path) {
  constexpr std::string_view k_shape = "-00000-of-00000.gguf";
  std::string name = path.string();
  if (name.size() < k_shape.size()) return path;
  const std::size_t start = name.size() - k_shape.size();
  for (std::size_t i = 0; i < k_shape.size(); ++i) {
    const char letter = name[start + i];
    if (k_shape[i] == '0' ? letter < '0' || letter > '9' : letter != k_shape[i]) return path;
  }
  return name.replace(start + 1, 5, "00001");
}

}  // namespace

ModelHeader read_model_header(const fs::path& path) {
  const fs::path file = first_shard(path);
  Cursor cursor(file);
  check_signature(cursor, file);
  cursor.count(cursor.size(), "tensor count");

  ModelHeader header;
  TokenTable tokens;
  for (auto keys = cursor.count(k_most_keys, "key count"); keys > 0; --keys) {
    const std::string key = cursor.string(k_longest_name);
    const auto type = cursor.number<GgufType>();
    const bool is_id = type == GgufType::u32 || type == GgufType::i32;
    header.reranks |= key.ends_with(".classifier.output_labels");
    if (contains(key, ".ssm.") || contains(key, ".wkv.") || contains(key, ".shortconv."))
      header.memory = MemoryKind::recurrent;
    if (key.ends_with(".attention.sliding_window"))
      header.memory = std::max(header.memory, MemoryKind::sliding_window);
    if (type == GgufType::array) {
      read_array(cursor, key, header, tokens);
    } else if (is_id && key.ends_with(".pooling_type")) {
      constexpr int k_rank_pooling = 4;
      const int pooling = cursor.number<std::int32_t>();
      header.embeds |= pooling > 0;
      header.reranks |= pooling == k_rank_pooling;
    } else if ((is_id || type == GgufType::f32) && key.starts_with(k_sampling)) {
      header.sampling[key.substr(k_sampling.size())] =
          is_id ? 1.0 * cursor.number<std::int32_t>() : cursor.number<float>();
    } else if (is_id && key.ends_with(".nextn_predict_layers")) {
      header.has_mtp = cursor.number<std::int32_t>() > 0;
    } else if (type == GgufType::boolean && key.ends_with(".attention.causal")) {
      header.embeds |= cursor.number<std::uint8_t>() == 0;
    } else if (type == GgufType::string && is_one_of(key, {"general.architecture", "general.repo_url",
                                                           "general.base_model.0.repo_url"})) {
      (key.ends_with("architecture") ? header.architecture
       : contains(key, "base")       ? header.base_url
                                     : header.own_url) = cursor.string(k_longest_name);
    } else if (type == GgufType::string && key == "tokenizer.chat_template") {
      header.chat_template = cursor.string(k_largest_template);
    } else if (type == GgufType::string && key == "tokenizer.chat_template.tool_use") {
      header.tool_template = cursor.string(k_largest_template);
    } else if (is_id && key == "tokenizer.ggml.bos_token_id") {
      header.bos_token = cursor.number<std::int32_t>();
    } else if (is_id && is_one_of(key, {"tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id",
                                        "tokenizer.ggml.eom_token_id"})) {
      const int id = cursor.number<std::int32_t>();
      std::erase(header.end_tokens, id);
      header.end_tokens.insert(contains(key, "eos") ? header.end_tokens.begin() : header.end_tokens.end(),
                               id);
    } else {
      skip_values(cursor, type, 1);
    }
  }
  read_token_texts(cursor, tokens, header);
  return header;
}

}  // namespace bracket
