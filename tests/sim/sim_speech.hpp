#pragma once

#include <string>
#include <vector>

struct SpeechSettings {
  std::string style;  // --sim-text
  int max_tokens = 0;
  bool is_forced = false;  // it may not end before the limit
  int prompt_tokens = 0;
  std::string earlier_prompt;
};

// The reply, a token each. A stand-in for a trained model: it answers a plain question, and recalls door
// codes.
std::vector<std::string> speak(const std::string& prompt, const SpeechSettings& settings);
