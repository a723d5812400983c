#include <cmath>

#include "base/random.hpp"
#include "llama/gguf/small_models.hpp"
#include "llama/gguf/writer.hpp"

namespace bracket {
namespace {

// The context holds a 128k prompt and its reply. One KV head keeps the cache for it small.
constexpr ModelShape k_shape = {
    .context = 144 * 1024, .width = 256, .feed_forward = 768, .blocks = 2, .heads = 4, .kv_heads = 1};

// Column 0 of the residual stream holds a constant that no block writes to, so the output layer can use it
// as a bias for or against a token.
constexpr float k_constant = 8;
constexpr float k_bias = 8;

Matrix projection(Random& random, std::size_t rows, std::size_t columns) {
  return Matrix::random(random, rows, columns, 1 / std::sqrt(static_cast<double>(columns)));
}

Matrix residual_projection(Random& random, std::size_t columns) {
  Matrix matrix = projection(random, k_shape.width, columns);
  std::fill_n(matrix.values.begin(), columns, 0.0F);
  return matrix;
}

void add_block(GgufWriter& gguf, Random& random, std::uint32_t block) {
  const auto add = [&](std::string_view name, const Matrix& matrix) {
    gguf.add_tensor(fmt::format("blk.{}.{}.weight", block, name), matrix);
  };
  const std::uint32_t kv_width = k_shape.width / k_shape.heads * k_shape.kv_heads;
  add("attn_norm", Matrix(1, k_shape.width, 1));
  add("attn_q", projection(random, k_shape.width, k_shape.width));
  add("attn_k", projection(random, kv_width, k_shape.width));
  add("attn_v", projection(random, kv_width, k_shape.width));
  add("attn_output", residual_projection(random, k_shape.width));
  add("ffn_norm", Matrix(1, k_shape.width, 1));
  add("ffn_gate", projection(random, k_shape.feed_forward, k_shape.width));
  add("ffn_up", projection(random, k_shape.feed_forward, k_shape.width));
  add("ffn_down", residual_projection(random, k_shape.feed_forward));
}

}  // namespace

std::string make_random_model(const RandomModel& model) {
  Vocabulary vocabulary;
  const int unknown = vocabulary.add("<unk>", TokenType::unknown);
  const int bos = vocabulary.add("<s>", TokenType::control);
  const int eos = vocabulary.add("</s>", TokenType::control);
  vocabulary.add_bytes();
  vocabulary.add("<|im_start|>", TokenType::control);
  const int eot = vocabulary.add("<|im_end|>", TokenType::control);
  vocabulary.add_words(model.words);

  GgufWriter gguf;
  gguf.add_shape(k_shape);
  gguf.add_string("general.name", small_model_name("random"));
  gguf.add_vocabulary(vocabulary);
  gguf.add_u32("tokenizer.ggml.unknown_token_id", static_cast<std::uint32_t>(unknown));
  gguf.add_u32("tokenizer.ggml.bos_token_id", static_cast<std::uint32_t>(bos));
  gguf.add_u32("tokenizer.ggml.eos_token_id", static_cast<std::uint32_t>(eos));
  gguf.add_u32("tokenizer.ggml.eot_token_id", static_cast<std::uint32_t>(eot));
  gguf.add_string("tokenizer.chat_template", k_plain_chat_template);

  Random random(1);
  Matrix embedding = Matrix::random(random, vocabulary.size(), k_shape.width, 1);
  Matrix output = projection(random, vocabulary.size(), k_shape.width);
  for (std::size_t token = 0; token < vocabulary.size(); ++token) {
    const bool ends = static_cast<int>(token) == eos || static_cast<int>(token) == eot;
    embedding.at(token, 0) = k_constant;
    output.at(token, 0) = vocabulary.types[token] == TokenType::normal ? 0
                          : ends && model.stops_at_once                ? k_bias
                                                                       : -k_bias;
  }
  gguf.add_tensor("token_embd.weight", embedding);
  gguf.add_tensor("output_norm.weight", Matrix(1, k_shape.width, 1));
  gguf.add_tensor("output.weight", output);
  for (std::uint32_t block = 0; block < k_shape.blocks; ++block) add_block(gguf, random, block);
  return gguf.bytes();
}

}  // namespace bracket
