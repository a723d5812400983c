#pragma once

#include "checks/fuzz/clients.hpp"

// Has the scripted model say what a case has generated.
namespace bracket::fuzz {

// Finds how the arm's template would have a model write each speech. All sides then get the same text.
// Only the calls take requests: the text and the reasoning are put in later.
class ScriptBook {
 public:
  std::vector<Script> scripts_for(const std::vector<Message>& speeches, Visit& visit);

 private:
  std::map<std::string, Script> m_scripts;
  std::map<std::string, std::string> m_prompts;
};

// A reply as the model writes it, and as a client should get it.
struct Speech {
  Message expected;
  std::string text;
  std::optional<bool> thinking;
  std::optional<std::string> opening;  // the end of the prompt, which it goes on from; none for a raw prompt
};

// Nothing when the template has no way to say it. `place` is its place among the trial's speeches.
std::optional<Speech> speech_of(const Visit& visit, Api api, const Message& message, std::size_t place);

// `chat` with the message that makes the model say it, and with room for that. Nothing when this side opens
// the reply in another way than the baseline, or the speech is too long.
std::optional<Json> asking_for(Visit& visit, const Speech& speech, Cut cut, Json chat);

// JSON text in one spelling, whatever the order of its keys and its escapes. Other text stays as it is.
std::string normal_json(const std::string& text);

// Notes whether each part of the reply is as expected.
bool expect_message(Visit& visit, Law law, const Message& expected, const Answer& answer);

}  // namespace bracket::fuzz
