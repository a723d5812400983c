#pragma once

#include "base/names.hpp"
#include "data/page.hpp"

// The card under a report's first line. It answers each question by itself, so that one which stays open
// does not hide the others.
namespace bracket {

BRACKET_NAMED_ENUM(Question, works, quality, speed, memory);

// docs/commands.md lists them for scripts.
BRACKET_NAMED_ENUM(CardAnswer, yes, same, faster, less, measured, not_tested, unknown, differs, more, no,
                   worse, slower);

inline Tone tone_of(CardAnswer answer) {
  using enum CardAnswer;
  if (answer == measured) return Tone::plain;
  if (answer == not_tested) return Tone::quiet;
  return answer <= less ? Tone::good : answer <= more ? Tone::unsure : Tone::bad;
}

struct CardRow {
  Question question = Question::works;
  CardAnswer answer = CardAnswer::not_tested;
  std::string detail;
  Tone tone = tone_of(answer);

  Phrase phrase() const { return {replace_all(name_of(answer), "_", " "), tone}; }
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
