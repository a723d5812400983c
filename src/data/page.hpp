#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace bracket {

// A report in words and tables, which the formats for people then set. Its text is raw: each format escapes.

enum class Tone { plain, good, bad, unsure, quiet };

struct Phrase {
  std::string text;
  Tone tone = Tone::plain;
};

struct Column {
  std::string title;
  bool is_number = false;
};

struct Table {
  std::string title;
  std::vector<Column> columns;
  std::vector<std::vector<Phrase>> rows;
  Strings remarks;           // one for each row, or none; too long to be a column on a screen
  bool is_detail = false;    // left off a screen without -v
  bool keeps_title = false;  // on a screen, even then
};

struct Note {
  Phrase label;
  std::string text;
  Strings verbatim;        // commands and paths, which must not be wrapped
  bool is_detail = false;  // as in a Table
};

// In the order that it is read.
struct Page {
  Phrase verdict;
  std::string reason;
  std::string explanation;  // where there is no card
  Table card;               // it has no title and no headings
  std::vector<Note> news;
  std::vector<Table> ranking;  // of a sweep or a roster, whose answer it is
  std::vector<Table> broken;   // the worst first
  std::vector<Note> errors;
  std::optional<Note> worst_failure;
  std::vector<Note> next_steps;
  std::vector<Table> overviews;  // of a roster, or of several candidates
  std::vector<Table> tables;
  std::vector<Note> failures;  // the others, which a screen leaves out
  std::vector<Note> notes;
  std::vector<Note> sides;
  Strings footer;
};

}  // namespace bracket
