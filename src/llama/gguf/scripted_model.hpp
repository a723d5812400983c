#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "llama/gguf/writer.hpp"

// A model that makes an unmodified llama-server say what we choose. Its one attention head copies the token
// exactly k_script_delay places back, so the script travels in the request: each "carrier" character of the
// prompt means "say this token".
namespace bracket {

constexpr int k_script_delay = 512;
constexpr int k_scripted_context = 8192;

// What a model's replies are made of.
struct Dialect {
  std::string chat_template;
  std::string tool_template;
  std::vector<SpecialToken> markers;
  Strings endings;  // the markers that end a reply; the first is EOS
  std::string bos;
  SamplerDefaults sampling;
};

enum class Cut { words, bytes };

class ScriptedModel {
 public:
  // Words of `sample` become tokens, so that text can be cut much as a real tokenizer would.
  ScriptedModel(Dialect dialect, std::string_view sample);

  std::string gguf() const;
  const Dialect& dialect() const { return m_dialect; }

  // Markers stay whole, and with `spells_markers` only endings do. EOS is added unless the text closes with
  // an ending.
  std::vector<int> cut(std::string_view text, Cut how, bool spells_markers = false) const;
  std::string text_of(int token) const;
  int first_carrier() const { return static_cast<int>(m_vocabulary.size()); }
  // How many of the prompt's tokens follow its last carrier; -1 when it has none.
  int tokens_after_carriers(const std::vector<int>& prompt) const;

 private:
  void add_piece(const std::string& text);

  Dialect m_dialect;
  Vocabulary m_vocabulary;  // without the carriers
  std::map<std::string, int, std::less<>> m_markers;
  std::map<std::string, int, std::less<>> m_pieces;
  int m_first_byte = 0;
};

// The user's message that makes the model say `tokens`, when the template puts `tokens_after` tokens behind
// that message. Empty when they do not fit.
std::string carriers_for(const std::vector<int>& tokens, int tokens_after);
// One carrier, to stand for that message while the template is tried.
constexpr const char* k_one_carrier = "\uE000";

}  // namespace bracket
