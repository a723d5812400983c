#pragma once

#include "harness/exchange.hpp"

namespace bracket {

// Counts the exchange in the arm's health, with any flaw that it has.
void watch_health(Arm& arm, const Exchange& exchange);

// Whether the text is far shorter than the tokens that the server counted for it. It asks the server's
// tokenizer.
bool has_lost_text(Arm& arm, const std::string& text, int counted);

// Takes back the error of the last exchange, if it had one, since the case has turned out to expect it.
void excuse_last_error(Arm& arm);

// Asks one greedy question, streamed and not, and counts it as a flaw when the texts differ. Gives the
// streamed exchange.
SavedExchange probe_streaming(Arm& arm, Phase phase, int number, bool is_brief = false);

}  // namespace bracket
