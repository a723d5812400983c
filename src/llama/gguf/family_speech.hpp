#pragma once

#include "llama/gguf/family_model.hpp"
#include "llama/gguf/writer.hpp"

namespace bracket {

// What a family's model says. The last token alone decides the next one, so no word is said twice.
struct FamilySpeech {
  struct Link {
    int token = 0;
    int next = 0;
    bool is_second_choice = false;  // taken when the first is banned
  };

  Vocabulary vocabulary;
  int bos = 0;
  int eos = 0;
  int opening = 0;  // follows every token that has no link
  std::vector<Link> links;
};

FamilySpeech speech_of(const FamilyModel& model);
FamilySpeech speech_of(const StandInModel& model);

}  // namespace bracket
