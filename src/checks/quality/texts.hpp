#pragma once

#include "checks/quality/records.hpp"
#include "harness/context.hpp"

// From the shipped texts, or the user's corpus, to tokens. These throw ScoringError.
namespace bracket {

// Has the baseline's arm cut the texts, and fits the long prefix to the contexts and the time.
QualityTexts settle_texts(const CheckContext& context, Arm& arm);

// Where this side would cut them in another way; empty when nowhere. Throws for another vocabulary.
std::string find_other_tokens(const CheckContext& context, Arm& arm, const QualityTexts& texts);

// The text of some tokens, on one line.
std::string excerpt(const TokenText& text, int from, int to);

}  // namespace bracket
