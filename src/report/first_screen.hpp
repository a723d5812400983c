#pragma once

#include "data/report.hpp"
#include "harness/check.hpp"

// What a reader acts on: the first line, and the card below it.
namespace bracket {

constexpr std::size_t k_most_first_line_words = 20;

// Calls each side what its user would: by its label if it was given one, or by its build number, its commit
// or its folder.
void name_sides(const Plan& plan, Report& report);

Question question_of(const CheckList& checks, const Reason& reason);
Card card_of(const CheckList& checks, const Report& report, const SideResult& side);

// "PASS, safe to switch". With no `side`, it is about them all.
Phrase advice_for(const Report& report, Verdict verdict, const std::string& side = "");

// What follows the report's advice. The sides must have their names and cards.
std::string headline_of(const CheckList& checks, const Report& report);

// Whether some of a roster's models should be switched, and others not.
bool splits_roster(const Report& report);

// Of a roster: for each model, the command of the build to serve it with.
void add_configs(const Run& run, Report& report);

// The side's cell that may have lost most, among those that decide the verdict. Null when it has none.
const Cell* most_doubtful_cell(const Report& report, const std::string& side);

// " on short prompts", where a noisy machine has left the long ones open.
const char* speed_scope(const Report& report, const std::string& side);

// Nothing unless one other build has passed.
std::optional<Note> how_to_switch(const Run& run, const Report& report);

}  // namespace bracket
