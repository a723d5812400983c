#pragma once

#include "base/names.hpp"
#include "data/page.hpp"

// The card under a report's first line. It answers each question by itself, so that one which stays open
// does not hide the others.
namespace bracket {

BRACKET_NAMED_ENUM(Question, works, quality, speed, memory);

struct CardRow {
  Question question = Question::works;
  Phrase answer;  // docs/commands.md lists them for scripts
  std::string detail;
};

struct Card {
  std::vector<CardRow> rows;  // one for each question, in their order
  Strings changed;
  Strings caveats;
  Strings not_tested;

  const CardRow& row(Question question) const { return rows.at(static_cast<std::size_t>(question)); }
};

// What a check has found out about its question, where no reason says it.
struct CardNote {
  std::string model;
  std::string side;
  CardRow row;
};

}  // namespace bracket
