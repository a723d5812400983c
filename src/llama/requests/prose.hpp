#pragma once

#include <string>
#include <vector>

#include "base/random.hpp"
#include "base/text.hpp"

// English-looking text from a small grammar. Random token ids would route a mixture of experts unlike any
// real request.
namespace bracket {

// Appends whole paragraphs until `text` has at least `size` bytes.
void append_prose(std::string& text, std::size_t size, Random& random);

// A capitalised word. It differs between any `opener_count()` numbers in a row.
std::string opener(std::size_t number);
std::size_t opener_count();

// Every word that the two above can write.
Strings prose_words();

// A question that any model can answer in a few lines of English, and another for each number.
std::string plain_question(int number);

// Whether a reply has a word of that question's subject.
bool is_on_topic(std::string_view reply, int number);

}  // namespace bracket
