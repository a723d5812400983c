#pragma once

#include "data/plan.hpp"
#include "data/report.hpp"

// The verdict's reasons in one sentence, as `-o json`, hooks and `history` have it.
namespace bracket {

// Fills in the `reason` of the report and of each side.
void add_sentences(const Plan& plan, Report& report);

// For a sweep that has a winner.
std::string winners_text(const Plan& plan, const Report& report);

// "prefill at pp512+tg16 is 12.0% faster". Empty when nothing is.
std::string best_gain(const Report& report, const std::string& side);

// The text, cut between two words if it is longer.
std::string first_words(const std::string& text, std::size_t most_bytes);

// "parser (new is a URL)", "2 of 9 recall cases".
Strings untested_parts(const Report& report, const std::string& side);

}  // namespace bracket
