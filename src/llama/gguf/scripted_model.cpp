#include "llama/gguf/scripted_model.hpp"

#include <cctype>
#include <cmath>

#include "base/lists.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_scripted_width = 64;
constexpr std::size_t k_bits = 12;  // a token's id is spelt in binary, in the first 12 columns
constexpr std::size_t k_constant_column = k_bits;
constexpr std::size_t k_copy_column = 32;
constexpr std::size_t k_most_markers = 2000;
constexpr std::size_t k_most_pieces = 500;
constexpr std::size_t k_longest_token = 64;
constexpr char32_t k_first_carrier = 0xE000;
constexpr std::string_view k_space = "\u2581";

// /infill refuses a model that lacks these tokens.
constexpr std::array k_infill_parts = {"pre", "suf", "mid"};

std::string infill_marker(const char* part) {
  return fmt::format("<|infill_{}|>", part);
}

float bit_sign(std::size_t id, std::size_t bit) {
  return ((id >> bit) & 1U) != 0 ? 1 : -1;
}

bool is_letter(char byte) {
  return std::isalpha(static_cast<unsigned char>(byte)) != 0;
}

// The longest entry that `text` begins with.
template <class Map>
auto longest_match(const Map& tokens, std::string_view text) {
  const auto first = tokens.lower_bound(text.substr(0, 1));
  if (first == tokens.end() || !first->first.starts_with(text.substr(0, 1))) return tokens.end();
  for (std::size_t length = std::min(text.size(), k_longest_token); length > 0; --length) {
    if (const auto found = tokens.find(text.substr(0, length)); found != tokens.end()) return found;
  }
  return tokens.end();
}

// After RoPE, a query and a key that are both constant score sum_j cos((distance - delay) * w_j), which has
// one sharp peak, at the delay.
void add_delay_line(GgufWriter& gguf) {
  const auto norm = static_cast<float>(std::sqrt((k_bits + 1.0) / k_scripted_width));  // undoes the RMS norm
  Matrix query(k_scripted_width, k_scripted_width);
  Matrix key(k_scripted_width, k_scripted_width);
  Matrix value(k_scripted_width, k_scripted_width);
  Matrix identity(k_scripted_width, k_scripted_width);
  for (std::size_t j = 0; j < k_scripted_width / 2; ++j) {
    const double angle =
        k_script_delay * std::pow(10000.0, -static_cast<double>(j) / (k_scripted_width / 2.0));
    key.at(2 * j, k_constant_column) = 16 * norm;
    query.at(2 * j, k_constant_column) = 16 * norm * static_cast<float>(std::cos(angle));
    query.at(2 * j + 1, k_constant_column) = -16 * norm * static_cast<float>(std::sin(angle));
  }
  for (std::size_t bit = 0; bit < k_bits; ++bit) value.at(k_copy_column + bit, bit) = norm;
  for (std::size_t i = 0; i < k_scripted_width; ++i) identity.at(i, i) = 1;
  gguf.add_tensor("blk.0.attn_q.weight", query);
  gguf.add_tensor("blk.0.attn_k.weight", key);
  gguf.add_tensor("blk.0.attn_v.weight", value);
  gguf.add_tensor("blk.0.attn_output.weight", identity);
  gguf.add_tensor("blk.0.ffn_gate.weight", Matrix(32, k_scripted_width));
  gguf.add_tensor("blk.0.ffn_up.weight", Matrix(32, k_scripted_width));
  gguf.add_tensor("blk.0.ffn_down.weight", Matrix(k_scripted_width, 32));
  for (const char* name : {"blk.0.attn_norm.weight", "blk.0.ffn_norm.weight", "output_norm.weight"})
    gguf.add_tensor(name, Matrix(1, k_scripted_width, 1));
}

// Carrier i is embedded as the bits of i, and every other token as those of EOS, which is token 0.
void add_codes(GgufWriter& gguf, std::size_t speakable) {
  Matrix embedding(2 * speakable, k_scripted_width);
  Matrix output(2 * speakable, k_scripted_width);
  for (std::size_t id = 0; id < speakable; ++id) {
    embedding.at(id, k_constant_column) = embedding.at(speakable + id, k_constant_column) = 1;
    for (std::size_t bit = 0; bit < k_bits; ++bit) {
      embedding.at(id, bit) = bit_sign(0, bit);
      embedding.at(speakable + id, bit) = bit_sign(id, bit);
      output.at(id, k_copy_column + bit) = 8 * bit_sign(id, bit);
    }
  }
  gguf.add_tensor("token_embd.weight", embedding, Precision::f16);
  gguf.add_tensor("output.weight", output, Precision::f16);
}

bool holds_carrier(std::string_view text) {
  return contains(text, "\xEE");  // the lead byte of U+E000 to U+EFFF
}

}  // namespace

ScriptedModel::ScriptedModel(Dialect dialect, std::string_view sample) : m_dialect(std::move(dialect)) {
  // Two tokens with one text abort the server as it loads.
  const auto add_marker = [&](const std::string& text, TokenType type) {
    const bool usable = text.size() > 1 && text.size() <= k_longest_token && is_utf8(text) &&
                        !holds_carrier(text) && !text.starts_with("<0x") && text != k_space;
    if (usable && m_markers.size() < k_most_markers && !m_markers.contains(text))
      m_markers[text] = m_vocabulary.add(text, type);
    return m_markers.contains(text);
  };
  std::erase_if(m_dialect.endings,
                [&](const std::string& ending) { return !add_marker(ending, TokenType::control); });
  if (m_dialect.endings.empty() && add_marker("</s>", TokenType::control)) m_dialect.endings = {"</s>"};
  if (!add_marker(m_dialect.bos, TokenType::control)) add_marker(m_dialect.bos = "<s>", TokenType::control);
  add_marker("<unk>", TokenType::unknown);
  for (const auto& marker : m_dialect.markers) add_marker(marker.text, marker.type);
  for (const char* part : k_infill_parts) add_marker(infill_marker(part), TokenType::control);
  m_first_byte = static_cast<int>(m_vocabulary.size());
  m_vocabulary.add_bytes();

  for (char letter = ' '; letter <= '~'; ++letter) add_piece({letter});
  // Real tokens often span the end of one piece of syntax and the start of the next.
  for (const char* piece :
       {"{\"", "\":", " \"", "\",", "\"}", "}}", "\">", ">\n", "</", "\n\n", "  ", "   ", " {\"", ".\n"})
    add_piece(piece);
  const std::string text = std::string(sample) + m_dialect.chat_template;
  for (std::size_t at = 0; at < text.size();) {
    std::size_t end = at + std::max<std::size_t>(utf8_length(std::string_view(text).substr(at)), 1);
    if (is_letter(text[at]) || text[at] == ' ') {
      while (end < text.size() && end - at < 12 && is_letter(text[end])) ++end;
    }
    // Of the template only the characters outside ASCII are wanted.
    if (at < sample.size() || (text[at] & 0x80) != 0) add_piece(text.substr(at, end - at));
    at = end;
  }
}

void ScriptedModel::add_piece(const std::string& text) {
  const std::string spelling = replace_all(text, " ", k_space);
  if (m_pieces.size() >= k_most_pieces || !is_utf8(text) || holds_carrier(text) || contains(text, k_space))
    return;
  if (!m_pieces.contains(text) && !m_markers.contains(spelling))
    m_pieces[text] = m_vocabulary.add(spelling, TokenType::normal);
}

std::string ScriptedModel::gguf() const {
  Vocabulary vocabulary = m_vocabulary;
  for (std::size_t id = 0; id < m_vocabulary.size(); ++id) {
    std::string carrier;
    append_utf8(carrier, k_first_carrier + static_cast<char32_t>(id));
    vocabulary.add(carrier, TokenType::normal);
  }
  GgufWriter gguf;
  gguf.add_shape({.context = k_scripted_context,
                  .width = k_scripted_width,
                  .feed_forward = 32,
                  .blocks = 1,
                  .heads = 1,
                  .kv_heads = 1});
  gguf.add_string("general.name", "llama-bracket scripted");
  for (const std::string key : k_sampler_keys) {
    const auto value = m_dialect.sampling.find(key);
    if (value == m_dialect.sampling.end()) continue;
    if (key == "top_k")
      gguf.add_u32("general.sampling.top_k", static_cast<std::uint32_t>(std::max(value->second, 0.0)));
    else
      gguf.add_f32("general.sampling." + key, static_cast<float>(value->second));
  }
  gguf.add_vocabulary(vocabulary);
  const auto add_id = [&](const std::string& name, const std::string& marker) {
    gguf.add_u32("tokenizer.ggml." + name + "_token_id", static_cast<std::uint32_t>(m_markers.at(marker)));
  };
  add_id("bos", m_dialect.bos);
  add_id("unknown", "<unk>");
  for (const char* part : k_infill_parts) {
    if (m_markers.contains(infill_marker(part))) add_id(fmt::format("fim_{}", part), infill_marker(part));
  }
  const Strings roles = {"eos", "eot", "eom"};
  for (std::size_t i = 0; i < std::min(roles.size(), m_dialect.endings.size()); ++i)
    add_id(roles[i], m_dialect.endings[i]);
  gguf.add_bool("tokenizer.ggml.add_bos_token", false);
  gguf.add_bool("tokenizer.ggml.add_space_prefix", false);
  if (!m_dialect.chat_template.empty()) gguf.add_string("tokenizer.chat_template", m_dialect.chat_template);
  if (!m_dialect.tool_template.empty())
    gguf.add_string("tokenizer.chat_template.tool_use", m_dialect.tool_template);
  add_codes(gguf, m_vocabulary.size());
  add_delay_line(gguf);
  return gguf.bytes();
}

std::vector<int> ScriptedModel::cut(std::string_view text, Cut how, bool spells_markers) const {
  auto markers = m_markers;
  std::erase_if(markers, [&](const auto& it) { return spells_markers && !has(m_dialect.endings, it.first); });
  std::vector<int> tokens;
  while (!text.empty()) {
    std::size_t plain = 0;
    while (plain < text.size() && longest_match(markers, text.substr(plain)) == markers.end()) ++plain;
    for (std::string_view rest = text.substr(0, plain); !rest.empty();) {
      const auto piece = longest_match(m_pieces, how == Cut::words ? rest : rest.substr(0, 1));
      tokens.push_back(piece != m_pieces.end() ? piece->second
                                               : m_first_byte + static_cast<unsigned char>(rest[0]));
      rest.remove_prefix(piece != m_pieces.end() ? piece->first.size() : 1);
    }
    text.remove_prefix(plain);
    if (text.empty()) break;
    const auto marker = longest_match(markers, text);
    tokens.push_back(marker->second);
    text.remove_prefix(marker->first.size());
  }
  if (tokens.empty() || !has(m_dialect.endings, text_of(tokens.back()))) tokens.push_back(0);
  return tokens;
}

std::string ScriptedModel::text_of(int token) const {
  const auto id = static_cast<std::size_t>(token);
  if (id >= m_vocabulary.size()) return "";
  if (m_vocabulary.types[id] == TokenType::byte) return {static_cast<char>(token - m_first_byte)};
  return m_vocabulary.types[id] == TokenType::normal ? replace_all(m_vocabulary.texts[id], k_space, " ")
                                                     : m_vocabulary.texts[id];
}

int ScriptedModel::tokens_after_carriers(const std::vector<int>& prompt) const {
  const auto last = std::find_if(prompt.rbegin(), prompt.rend(), [&](int token) {
    return static_cast<std::size_t>(token) >= m_vocabulary.size();
  });
  return last == prompt.rend() ? -1 : static_cast<int>(last - prompt.rbegin());
}

std::string carriers_for(const std::vector<int>& tokens, int tokens_after) {
  // The prompt's last token looks back to the first carrier.
  const int length = k_script_delay + 1 - tokens_after;
  std::string message;
  if (tokens_after < 0 || std::ssize(tokens) > length) return message;
  for (std::size_t i = 0; i < static_cast<std::size_t>(length); ++i)
    append_utf8(message, k_first_carrier + static_cast<char32_t>(i < tokens.size() ? tokens[i] : 0));
  return message;
}

}  // namespace bracket
