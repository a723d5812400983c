#pragma once

#include <string>
#include <string_view>

// What can be seen to be wrong with a model's text, whatever it was asked. Weak models do some of it by
// nature, so each says something only beside another side's replies.
namespace bracket {

// It ends in a few characters, over and over.
bool is_stuck(std::string_view text);

// Broken characters, or lines that hold none of the commonest English words.
bool is_gibberish(std::string_view text);

// Little but blanks and punctuation.
bool is_wordless(std::string_view text);

// The first marker of a chat template in the text, such as <|im_end|>; empty when there is none.
std::string leaked_marker(std::string_view text);

}  // namespace bracket
