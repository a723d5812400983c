#include "harness/end_tokens.hpp"

#include "harness/exchange.hpp"
#include "llama/gguf/header.hpp"

namespace bracket {
namespace {

const auto k_endings = split(
    "<|im_end|> <|eot_id|> <|eom_id|> <|end|> <|return|> <|call|> <|endoftext|> <|end_of_text|> "
    "<end_of_turn> <turn|> <|tool_response> <eos> </s> <EOT> [EOT] [EOS] <end_of_utterance> "
    "<\uFF5Cend\u2581of\u2581sentence\uFF5C>",
    ' ');

// Code models also stop at these, which no template writes.
const Strings k_file_separators = {"<|fim_pad|>", "<|repo_name|>", "<|file_sep|>"};

}  // namespace

Strings ending_markers(const Strings& markers) {
  // In gpt-oss's format <|end|> only closes a channel.
  return filtered(k_endings, [&](const std::string& it) {
    return has(markers, it) && (it != "<|end|>" || !has(markers, "<|return|>"));
  });
}

std::vector<int> find_end_tokens(Arm& arm) {
  std::map<std::string, int> ids;
  std::vector<int> tokens;
  Strings candidates = k_endings;
  append(candidates, k_file_separators);
  if (arm.side->is_local() && !arm.model_file.empty()) {
    const ModelHeader header = read_model_header(arm.model_file);
    tokens = header.end_tokens;
    for (const auto& [id, token] : header.special_tokens) ids[token.text] = id;
    candidates.clear();
  }
  // With no header to read, a text is a token of this model if the server makes just one of it.
  if (!arm.props.eos_token.empty()) add_once(candidates, arm.props.eos_token);
  for (const auto& text : candidates) {
    const auto found = Client{arm, Phase::sizing}.tokenize(text, false);
    if (found.size() == 1) ids[text] = found[0];
  }

  const auto endings = ending_markers(mapped(ids, [](const auto& it) { return it.first; }));
  for (const auto& [text, id] : ids) {
    if (has(endings, text) || has(k_file_separators, text) || text == arm.props.eos_token)
      add_once(tokens, id);
  }
  return tokens;
}

}  // namespace bracket
