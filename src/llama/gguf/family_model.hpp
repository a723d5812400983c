#pragma once

#include <string>

#include "base/names.hpp"
#include "base/text.hpp"
#include "llama/gguf/scripted_model.hpp"

namespace bracket {

// The shapes of the models that people serve: gpt-oss, Qwen3.5's recurrent layers, Gemma's sliding window,
// and Qwen's mixture of experts.
BRACKET_NAMED_ENUM(Family, harmony, hybrid, window, moe);

// The first columns of the residual stream are random, and the layers write only to those. Of the others
// one is set, which says where in its speech the model is.
constexpr std::uint32_t k_family_width = 256;
constexpr std::uint32_t k_random_columns = 64;

// The name, among shipped_templates(), of the chat template in this family's format.
const char* template_name(Family family);

struct FamilyModel {
  Family family = Family::harmony;
  Strings words;  // each becomes one token
  std::string chat_template;
};

// A GGUF of a few MB that thinks, gives one fixed answer and ends, with its family's markers. When its end
// is banned it goes on as the real model does. How likely the other tokens are depends on the whole prompt.
std::string make_family_model(const FamilyModel& model);

// A stand-in's batch and its sliding window are this short, so that a quick prompt goes past both.
constexpr int k_stand_in_batch = 128;

// What a stand-in has of the user's model.
struct StandInModel {
  MemoryKind memory = MemoryKind::plain;
  Dialect dialect;
  std::string answer_opening;  // without it, a strict parser would refuse the reply
  Strings words;
};

// A GGUF of a few MB that opens an answer as the user's model would, and then rambles.
std::string make_stand_in_model(const StandInModel& model);
// A LoRA adapter for it, with which it rambles otherwise from its second word on.
std::string make_stand_in_adapter(const StandInModel& model);

// For --mmproj, beside any of these models. It takes pictures, and with `hears` sounds too.
std::string make_projector(bool hears);

}  // namespace bracket
