#pragma once

#include <functional>

#include "checks/fuzz/recipe.hpp"
#include "checks/fuzz/visit.hpp"

namespace bracket::fuzz {

// A case, ready to be sent to any server.
struct Trial {
  std::vector<Message> speeches;  // what the scripted model must be able to say
  std::function<void(Visit&)> play;
};

enum class ServedModel { scripted, stand_in, users };

struct CaseFamily {
  const char* name;
  ServedModel model;
  double share;  // of the search's time
  // It sends nothing, and the same features always give the same case.
  Trial (*build)(Draw& draw);
  // Roughly the tokens of a case on the user's model.
  int reads = 0;
  int writes = 0;
  const char* medium = nullptr;  // that the server must take, beside text
};

Trial reply_trial(Draw& draw);
Trial raw_reply_trial(Draw& draw);
Trial schema_trial(Draw& draw);
Trial chat_schema_trial(Draw& draw);
Trial grammar_trial(Draw& draw);
Trial history_trial(Draw& draw);
Trial api_history_trial(Draw& draw);
Trial chat_tokens_trial(Draw& draw);
Trial natural_replies_trial(Draw& draw);
Trial setting_trial(Draw& draw);
Trial fields_trial(Draw& draw);
Trial sampler_trial(Draw& draw);
Trial seed_trial(Draw& draw);
Trial end_token_trial(Draw& draw);
Trial shift_trial(Draw& draw);
Trial context_trial(Draw& draw);
Trial state_trial(Draw& draw);
Trial picture_trial(Draw& draw);

// A chat costs a server several times what a raw prompt does, so the two are families of their own.
inline constexpr std::array k_families = {
    CaseFamily{"reply", ServedModel::scripted, 3.5, reply_trial},
    CaseFamily{"raw-reply", ServedModel::scripted, 1, raw_reply_trial},
    CaseFamily{"schema", ServedModel::scripted, 1.7, schema_trial},
    CaseFamily{"chat-schema", ServedModel::scripted, 2.2, chat_schema_trial},
    CaseFamily{"grammar", ServedModel::scripted, 0.5, grammar_trial},
    CaseFamily{"api-history", ServedModel::scripted, 1.2, api_history_trial},
    CaseFamily{"sampler", ServedModel::scripted, 0.4, sampler_trial},
    CaseFamily{"end-token", ServedModel::scripted, 0.2, end_token_trial},
    CaseFamily{"shift", ServedModel::scripted, 0.8, shift_trial},
    CaseFamily{"context", ServedModel::scripted, 0.7, context_trial},
    CaseFamily{"history", ServedModel::stand_in, 1, history_trial},
    CaseFamily{"seed", ServedModel::stand_in, 0.6, seed_trial},
    CaseFamily{"setting", ServedModel::stand_in, 1.1, setting_trial},
    CaseFamily{"fields", ServedModel::stand_in, 0.9, fields_trial},
    CaseFamily{"state", ServedModel::stand_in, 4, state_trial},
    CaseFamily{"picture", ServedModel::stand_in, 1.5, picture_trial, 0, 0, "images"},
    // Of these there is time for only a sample.
    CaseFamily{"model-state", ServedModel::users, 0, state_trial, 600, 40},
    CaseFamily{"model-tokens", ServedModel::users, 0, chat_tokens_trial, 20},
    CaseFamily{"model-replies", ServedModel::users, 0, natural_replies_trial, 120, 40}};

// Null when there is none.
inline const CaseFamily* family_named(std::string_view name) {
  return find_or_null(k_families, [&](const CaseFamily& it) { return name == it.name; });
}

}  // namespace bracket::fuzz
