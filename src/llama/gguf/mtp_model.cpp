#include <array>
#include <cmath>

#include "base/lists.hpp"
#include "llama/gguf/small_models.hpp"
#include "llama/gguf/writer.hpp"

namespace bracket {
namespace {

constexpr std::uint32_t k_width = 128;
constexpr std::uint32_t k_feed_forward = 512;
constexpr std::uint32_t k_trunk_blocks = 4;
constexpr std::uint32_t k_head_size = 64;
constexpr std::uint32_t k_heads = k_width / k_head_size;
constexpr std::uint32_t k_attention_every = 4;

constexpr std::size_t k_ring = 45;
// The ring, and then the decoy that the head drafts in place of a miss.
constexpr std::string_view k_words =
    "amber birch cedar dune elm fern grove heath iris jade kelp larch moss nettle oak pine quartz reed sage "
    "thorn umber vine willow yarrow zinc aspen brook clover daisy ember flint gorse hazel ivy juniper kale "
    "lichen maple nutmeg olive poppy quince rowan spruce tansy wrong";
// They leave runs of 0 to 8 predictable words, so that every depth gives another acceptance.
constexpr std::array<std::size_t, 9> k_misses = {0, 1, 3, 6, 10, 15, 21, 28, 36};

void add_shape(GgufWriter& gguf) {
  gguf.add_string("general.architecture", "qwen35");
  gguf.add_string("general.name", small_model_name("mtp"));
  const std::initializer_list<std::pair<const char*, std::uint32_t>> sizes = {
      {"context_length", 65536},
      {"embedding_length", k_width},
      {"feed_forward_length", k_feed_forward},
      {"block_count", k_trunk_blocks + 1},
      {"nextn_predict_layers", 1},
      {"full_attention_interval", k_attention_every},
      {"attention.head_count", k_heads},
      {"attention.head_count_kv", k_heads},
      {"attention.key_length", k_head_size},
      {"attention.value_length", k_head_size},
      {"rope.dimension_count", k_head_size},
      {"ssm.conv_kernel", 4},
      {"ssm.inner_size", k_width},
      {"ssm.state_size", k_head_size},
      {"ssm.time_step_rank", k_heads},
      {"ssm.group_count", k_heads}};
  for (const auto& [key, value] : sizes) gguf.add_u32(fmt::format("qwen35.{}", key), value);
  gguf.add_f32("qwen35.attention.layer_norm_rms_epsilon", 1e-6F);
  gguf.add_i32_array("qwen35.rope.dimension_sections", {11, 11, 10, 0});
}

// It does its full work, and adds nothing to the residual stream.
void add_block(GgufWriter& gguf, std::uint32_t block) {
  const auto name = [&](std::string_view part) { return fmt::format("blk.{}.{}", block, part); };
  const auto norm = [&](const char* part, std::size_t size) {
    gguf.add_tensor(name(part) + ".weight", Matrix(1, size, 1));
  };
  const auto zeros = [&](const char* part, std::size_t rows, std::size_t columns = k_width) {
    gguf.add_tensor(name(part) + ".weight", Matrix(rows, columns), Precision::f16);
  };
  constexpr std::size_t k_size = k_width;
  norm("attn_norm", k_size);
  norm("post_attention_norm", k_size);
  zeros("ffn_gate", k_feed_forward);
  zeros("ffn_up", k_feed_forward);
  zeros("ffn_down", k_size, k_feed_forward);
  if ((block + 1) % k_attention_every == 0 || block == k_trunk_blocks) {
    zeros("attn_q", 2 * k_size);
    for (const char* part : {"attn_k", "attn_v", "attn_output"}) zeros(part, k_size);
    for (const char* part : {"attn_q_norm", "attn_k_norm"}) norm(part, k_head_size);
    return;
  }
  zeros("attn_qkv", 3 * k_size);
  for (const char* part : {"attn_gate", "ssm_out"}) zeros(part, k_size);
  for (const char* part : {"ssm_beta", "ssm_alpha"}) zeros(part, k_heads);
  norm("ssm_norm", k_head_size);
  gguf.add_tensor(name("ssm_conv1d.weight"), Matrix(3 * k_size, 4));
  gguf.add_tensor(name("ssm_dt.bias"), Matrix(1, k_heads));
  gguf.add_tensor(name("ssm_a"), Matrix(1, k_heads, -0.05F));
}

// The head passes a word's state on, but sends the state before a miss to the decoy's column.
void add_head(GgufWriter& gguf) {
  Matrix projection(k_width, std::size_t{2} * k_width);
  for (std::size_t state = 0; state < k_ring; ++state)
    projection.at(has(k_misses, (state + 1) % k_ring) ? k_ring : state, state) = 1;
  gguf.add_tensor(fmt::format("blk.{}.nextn.eh_proj.weight", k_trunk_blocks), projection, Precision::f16);
  for (const char* part : {"enorm", "hnorm", "shared_head_norm"})
    gguf.add_tensor(fmt::format("blk.{}.nextn.{}.weight", k_trunk_blocks, part), Matrix(1, k_width, 1));
}

}  // namespace

std::string make_mtp_model() {
  const auto words = split(k_words, ' ');
  Vocabulary vocabulary;
  GgufWriter gguf;
  add_shape(gguf);
  gguf.add_u32("tokenizer.ggml.unknown_token_id", vocabulary.add("<unk>", TokenType::unknown));
  gguf.add_u32("tokenizer.ggml.bos_token_id", vocabulary.add("<s>", TokenType::control));
  gguf.add_u32("tokenizer.ggml.eos_token_id", vocabulary.add("</s>", TokenType::control));
  vocabulary.add_bytes();
  vocabulary.add_words(words);
  gguf.add_vocabulary(vocabulary);
  gguf.add_string("tokenizer.chat_template", k_plain_chat_template);

  // Word i has state i, and calls up word i + 1. Any other token has the last state, so a reply starts at
  // word 0.
  Matrix embedding(vocabulary.size(), k_width);
  Matrix output(vocabulary.size(), k_width);
  for (std::size_t token = 0; token < vocabulary.size(); ++token) {
    const auto is_its = [&](const std::string& word) { return vocabulary.texts[token] == "\u2581" + word; };
    const auto word = static_cast<std::size_t>(std::ranges::find_if(words, is_its) - words.begin());
    embedding.at(token, std::min(word, k_ring - 1)) = 16;
    if (word <= k_ring)
      output.at(token, word == k_ring ? k_ring : (word + k_ring - 1) % k_ring) =
          32 / std::sqrt(float{k_width});
  }
  gguf.add_tensor("token_embd.weight", embedding, Precision::f16);
  gguf.add_tensor("output_norm.weight", Matrix(1, k_width, 1));
  gguf.add_tensor("output.weight", output, Precision::f16);
  for (std::uint32_t block = 0; block <= k_trunk_blocks; ++block) add_block(gguf, block);
  add_head(gguf);
  return gguf.bytes();
}

}  // namespace bracket
