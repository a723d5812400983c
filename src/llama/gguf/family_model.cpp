#include "llama/gguf/family_model.hpp"

#include <array>
#include <cmath>

#include "llama/gguf/family_speech.hpp"
#include "llama/gguf/small_models.hpp"

namespace bracket {
namespace {

constexpr float k_place_mark = 16;  // so large that the RMS norm leaves it nearly as it is
constexpr float k_first_choice_logit = 30;
constexpr float k_second_choice_logit = 18;

constexpr std::uint32_t k_head = 64;
constexpr std::uint32_t k_hidden = 64;
constexpr std::uint32_t k_experts = 8;

const char* architecture_of(Family family) {
  constexpr std::array k_architectures = {"gpt-oss", "qwen35", "gemma3", "qwen3moe"};
  return k_architectures.at(static_cast<std::size_t>(family));
}

Family family_for(MemoryKind memory) {
  return memory == MemoryKind::recurrent        ? Family::hybrid
         : memory == MemoryKind::sliding_window ? Family::window
                                                : Family::moe;
}

class FamilyWriter {
 public:
  FamilyWriter(Family family, const FamilySpeech& speech, const Dialect& templates, std::uint32_t window)
      : m_family(family), m_window(window) {
    // Gemma has five layers with a window to one without, and Qwen3.5 three recurrent ones to one that is
    // not.
    const std::uint32_t blocks = m_family == Family::window ? 6 : 4;
    m_gguf.add_shape({architecture_of(m_family), 65536, k_family_width, k_hidden, blocks, 1, 1, k_head});
    m_gguf.add_string("general.name", small_model_name(name_of(m_family)));
    add_own_keys();
    m_gguf.add_vocabulary(speech.vocabulary);
    m_gguf.add_u32("tokenizer.ggml.bos_token_id", static_cast<std::uint32_t>(speech.bos));
    m_gguf.add_u32("tokenizer.ggml.eos_token_id", static_cast<std::uint32_t>(speech.eos));
    m_gguf.add_bool("tokenizer.ggml.add_bos_token", m_family == Family::window);
    m_gguf.add_bool("tokenizer.ggml.add_space_prefix", false);
    if (!templates.chat_template.empty())
      m_gguf.add_string("tokenizer.chat_template", templates.chat_template);
    if (!templates.tool_template.empty())
      m_gguf.add_string("tokenizer.chat_template.tool_use", templates.tool_template);
    add_speech(speech);
    for (m_block = 0; m_block < blocks; ++m_block) add_block();
  }

  std::string bytes() const { return m_gguf.bytes(); }

 private:
  void add_own_keys() {
    const auto add = [&](const char* key, std::uint32_t value) {
      m_gguf.add_u32(fmt::format("{}.{}", architecture_of(m_family), key), value);
    };
    if (m_family == Family::harmony || m_family == Family::window) add("attention.sliding_window", m_window);
    if (m_family == Family::harmony || m_family == Family::moe) {
      add("expert_count", k_experts);
      add("expert_used_count", 2);
      add("expert_feed_forward_length", k_hidden);
    }
    if (m_family != Family::hybrid) return;
    m_gguf.add_i32_array("qwen35.rope.dimension_sections", {11, 11, 10, 0});
    add("ssm.conv_kernel", 4);
    add("ssm.state_size", k_head);
    add("ssm.inner_size", 2 * k_head);
    add("ssm.time_step_rank", 2);
    add("ssm.group_count", 2);
  }

  void add_speech(const FamilySpeech& speech) {
    const std::size_t size = speech.vocabulary.size();
    Matrix embedding = random_columns(size, 0.5);
    Matrix output = random_columns(size, 0.5);
    std::vector<std::size_t> places(size, k_random_columns);
    std::size_t last_place = k_random_columns;
    const auto at = [](int token) { return static_cast<std::size_t>(token); };
    output.at(at(speech.opening), k_random_columns) = k_first_choice_logit / k_place_mark;
    for (const auto& [token, next, is_second_choice] : speech.links) {
      std::size_t& place = places[at(token)];
      if (place == k_random_columns) place = ++last_place;
      output.at(at(next), place) =
          (is_second_choice ? k_second_choice_logit : k_first_choice_logit) / k_place_mark;
    }
    // Gemma multiplies an embedding by the root of its width.
    const float scale = m_family == Family::window ? 1 / std::sqrt(float{k_family_width}) : 1;
    for (std::size_t token = 0; token < size; ++token) embedding.at(token, places[token]) = k_place_mark;
    for (float& value : embedding.values) value *= scale;
    m_gguf.add_tensor("token_embd.weight", embedding);
    m_gguf.add_tensor("output_norm.weight", Matrix(1, k_family_width, 1));
    m_gguf.add_tensor("output.weight", output);
  }

  void add_block() {
    add("attn_norm.weight", Matrix(1, k_family_width, 1));
    m_family == Family::hybrid&& m_block % 4 != 3 ? add_recurrence() : add_attention();
    m_family == Family::harmony || m_family == Family::moe ? add_experts() : add_feed_forward("", 1);
    if (m_family == Family::window || m_family == Family::moe)
      add("ffn_norm.weight", Matrix(1, k_family_width, 1));
    // Gemma's norms come behind a layer's output, so they set its size.
    constexpr float k_quiet = 0.05F;
    if (m_family != Family::moe)
      add("post_attention_norm.weight", Matrix(1, k_family_width, m_family == Family::window ? k_quiet : 1));
    if (m_family == Family::window) add("post_ffw_norm.weight", Matrix(1, k_family_width, k_quiet));
  }

  void add_attention() {
    add("attn_q.weight", reader(m_family == Family::hybrid ? 2 * k_head : k_head));  // with its gate
    add("attn_k.weight", reader(k_head));
    add("attn_v.weight", reader(k_head));
    add("attn_output.weight", writer(k_head));
    if (m_family == Family::harmony) {
      for (const char* name : {"attn_q.bias", "attn_k.bias", "attn_v.bias"}) add(name, Matrix(1, k_head));
      add("attn_output.bias", Matrix(1, k_family_width));
      add("attn_sinks.weight", Matrix(1, 1));
    } else {
      add("attn_q_norm.weight", Matrix(1, k_head, 1));
      add("attn_k_norm.weight", Matrix(1, k_head, 1));
    }
  }

  void add_recurrence() {
    constexpr std::size_t k_inner = std::size_t{2} * k_head;
    add("attn_qkv.weight", reader(3 * k_inner));
    add("attn_gate.weight", reader(k_inner));
    add("ssm_conv1d.weight", Matrix::random(m_random, 3 * k_inner, 4, 1));
    add("ssm_alpha.weight", reader(2));
    add("ssm_beta.weight", reader(2));
    add("ssm_a", Matrix(1, 2, -0.01F));  // it forgets slowly
    add("ssm_dt.bias", Matrix(1, 2));
    add("ssm_norm.weight", Matrix(1, k_head, 1));
    add("ssm_out.weight", writer(k_inner));
  }

  void add_experts() {
    add("ffn_gate_inp.weight", reader(k_experts));
    add_feed_forward("_exps", k_experts);
    if (m_family != Family::harmony) return;
    add("ffn_gate_inp.bias", Matrix(1, k_experts));
    add("ffn_gate_exps.bias", Matrix(k_experts, k_hidden));
    add("ffn_up_exps.bias", Matrix(k_experts, k_hidden));
    add("ffn_down_exps.bias", Matrix(k_experts, k_family_width));
  }

  void add_feed_forward(const char* suffix, std::size_t slices) {
    for (const std::string_view part : {"gate", "up", "down"}) {
      Matrix stack(0, part == "down" ? k_hidden : k_family_width);
      for (std::size_t i = 0; i < slices; ++i)
        stack.stack(part == "down" ? writer(k_hidden) : reader(k_hidden));
      add(fmt::format("ffn_{}{}.weight", part, suffix), stack);
    }
  }

  Matrix random_columns(std::size_t rows, double scale) {
    Matrix matrix = Matrix::random(m_random, rows, k_family_width, scale);
    for (std::size_t row = 0; row < rows; ++row)
      std::fill_n(&matrix.at(row, k_random_columns), k_family_width - k_random_columns, 0.0F);
    return matrix;
  }

  Matrix reader(std::size_t outputs) { return random_columns(outputs, 0.7); }

  Matrix writer(std::size_t inputs) {
    Matrix matrix =
        Matrix::random(m_random, k_family_width, inputs, 0.4 / std::sqrt(static_cast<double>(inputs)));
    std::fill(&matrix.at(k_random_columns, 0), matrix.values.data() + matrix.values.size(), 0.0F);
    return matrix;
  }

  void add(std::string_view name, const Matrix& matrix) {
    m_gguf.add_tensor(fmt::format("blk.{}.{}", m_block, name), matrix);
  }

  Family m_family;
  std::uint32_t m_window;
  GgufWriter m_gguf;
  Random m_random{1};
  std::uint32_t m_block = 0;
};

}  // namespace

std::string make_family_model(const FamilyModel& model) {
  return FamilyWriter(model.family, speech_of(model), {model.chat_template},
                      model.family == Family::harmony ? 128 : 1024)
      .bytes();
}

std::string make_stand_in_model(const StandInModel& model) {
  return FamilyWriter(family_for(model.memory), speech_of(model), model.dialect, k_stand_in_batch).bytes();
}

std::string make_stand_in_adapter(const StandInModel& model) {
  constexpr float k_overruling_logit = 100;
  const FamilySpeech speech = speech_of(model);
  // The first link leaves the first word, which so has the first place of its own.
  Matrix down(2, k_family_width);
  Matrix up(speech.vocabulary.size(), 2);
  down.at(0, k_random_columns + 1) = 1 / k_place_mark;
  up.at(static_cast<std::size_t>(speech.links.at(speech.links.size() / 2).next), 0) = k_overruling_logit;
  GgufWriter gguf;
  gguf.add_string("general.architecture", architecture_of(family_for(model.memory)));
  gguf.add_string("general.type", "adapter");
  gguf.add_string("adapter.type", "lora");
  gguf.add_f32("adapter.lora.alpha", 2);
  gguf.add_tensor("output.weight.lora_a", down);
  gguf.add_tensor("output.weight.lora_b", up);
  return gguf.bytes();
}

}  // namespace bracket
