// A projector with random weights: Gemma 3's for pictures, and Ultravox's for sounds.
#include <cmath>

#include "llama/gguf/family_model.hpp"
#include "llama/gguf/small_models.hpp"
#include "llama/gguf/writer.hpp"

namespace bracket {
namespace {

constexpr std::uint32_t k_encoder_width = 32;
constexpr std::uint32_t k_encoder_hidden = 64;

class ProjectorWriter {
 public:
  explicit ProjectorWriter(bool hears) {
    m_gguf.add_string("general.architecture", "clip");
    m_gguf.add_string("general.name", small_model_name("projector"));
    m_gguf.add_bool("clip.use_gelu", true);
    m_gguf.add_string(hears ? "clip.vision.projector_type" : "clip.projector_type", "gemma3");
    add_eyes();
    if (hears) add_ears();
  }

  std::string bytes() const { return m_gguf.bytes(); }

 private:
  // A picture becomes 16 tokens.
  void add_eyes() {
    constexpr std::size_t k_patch = 4;
    constexpr std::size_t k_patches_a_side = 16;
    add_encoder("vision", k_patches_a_side * k_patches_a_side);
    m_gguf.add_u32("clip.vision.image_size", k_patches_a_side * k_patch);
    m_gguf.add_u32("clip.vision.patch_size", k_patch);
    for (const char* key : {"clip.vision.image_mean", "clip.vision.image_std"})
      m_gguf.add_f32_array(key, {0.5, 0.5, 0.5});
    m_gguf.add_tensor("v.patch_embd.weight", weights(k_encoder_width, 3 * k_patch * k_patch), Precision::f32,
                      {k_patch, k_patch, 3, k_encoder_width});
    m_gguf.add_tensor("v.patch_embd.bias", Matrix(1, k_encoder_width));
    m_gguf.add_tensor("mm.soft_emb_norm.weight", Matrix(1, k_encoder_width, 1));
    m_gguf.add_tensor("mm.input_projection.weight", quiet_tokens(k_encoder_width, /*is_transposed=*/true));
  }

  void add_ears() {
    constexpr std::size_t k_mel_bins = 128;
    constexpr std::size_t k_stacked_frames = 16;
    add_encoder("audio", 1500);
    m_gguf.add_string("clip.audio.projector_type", "ultravox");
    m_gguf.add_u32("clip.audio.projector.stack_factor", k_stacked_frames);
    m_gguf.add_u32("clip.audio.num_mel_bins", k_mel_bins);
    for (const auto& [name, inputs] :
         {std::pair<std::string, std::size_t>{"a.conv1d.1", k_mel_bins}, {"a.conv1d.2", k_encoder_width}}) {
      m_gguf.add_tensor(name + ".weight", weights(k_encoder_width, 3 * inputs), Precision::f16,
                        {3, inputs, k_encoder_width});
      m_gguf.add_tensor(name + ".bias", Matrix(k_encoder_width, 1));
    }
    m_gguf.add_tensor("mm.a.norm_pre.weight", Matrix(1, k_stacked_frames * k_encoder_width, 1));
    m_gguf.add_tensor("mm.a.mlp.1.weight",
                      weights(std::size_t{2} * k_encoder_hidden, k_stacked_frames * k_encoder_width));
    m_gguf.add_tensor("mm.a.norm_mid.weight", Matrix(1, k_encoder_hidden, 1));
    m_gguf.add_tensor("mm.a.mlp.2.weight", quiet_tokens(k_encoder_hidden, /*is_transposed=*/false));
  }

  void add_encoder(const std::string& sense, std::size_t positions) {
    const auto key = [&](const char* name) { return fmt::format("clip.{}.{}", sense, name); };
    m_gguf.add_bool(fmt::format("clip.has_{}_encoder", sense), true);
    m_gguf.add_u32(key("projection_dim"), k_family_width);
    m_gguf.add_u32(key("embedding_length"), k_encoder_width);
    m_gguf.add_u32(key("feed_forward_length"), k_encoder_hidden);
    m_gguf.add_u32(key("block_count"), 1);
    m_gguf.add_u32(key("attention.head_count"), 1);
    m_gguf.add_f32(key("attention.layer_norm_epsilon"), 1e-6F);
    const auto add = [&](std::string_view name, const Matrix& matrix, bool has_bias = true) {
      m_gguf.add_tensor(fmt::format("{}.{}.weight", sense[0], name), matrix);
      if (has_bias)
        m_gguf.add_tensor(fmt::format("{}.{}.bias", sense[0], name),
                          Matrix(1, matrix.rows > 1 ? matrix.rows : matrix.columns));
    };
    add("position_embd", weights(positions, k_encoder_width), false);
    for (const char* name : {"post_ln", "blk.0.ln1", "blk.0.ln2"}) add(name, Matrix(1, k_encoder_width, 1));
    for (const std::string_view name : {"blk.0.attn_q", "blk.0.attn_k", "blk.0.attn_v", "blk.0.attn_out"})
      add(name, weights(k_encoder_width, k_encoder_width), name != "blk.0.attn_k");
    add("blk.0.ffn_up", weights(k_encoder_hidden, k_encoder_width));
    add("blk.0.ffn_down", weights(k_encoder_width, k_encoder_hidden));
  }

  // The model's layers read only the random columns. Those must be as small as a word's, or the model would
  // lose its chat format behind a picture.
  Matrix quiet_tokens(std::size_t inputs, bool is_transposed) {
    Matrix matrix = is_transposed ? weights(inputs, k_family_width) : weights(k_family_width, inputs);
    for (std::size_t column = 0; column < k_random_columns; ++column) {
      for (std::size_t input = 0; input < inputs; ++input)
        (is_transposed ? matrix.at(input, column) : matrix.at(column, input)) *= 0.2F;
    }
    return matrix;
  }

  Matrix weights(std::size_t rows, std::size_t columns) {
    return Matrix::random(m_random, rows, columns, 2 / std::sqrt(static_cast<double>(columns)));
  }

  GgufWriter m_gguf;
  Random m_random{1};
};

}  // namespace

std::string make_projector(bool hears) {
  return ProjectorWriter(hears).bytes();
}

}  // namespace bracket
