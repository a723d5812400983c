#pragma once

#include <optional>
#include <string>
#include <vector>

#include "util/text.hpp"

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

struct FailureNote {
  Note note;
  bool blocks = false;  // it stands in the way of a switch
};

struct Page {
  Phrase verdict;
  std::string reason;
  std::vector<Note> news;  // ahead of the tables
  std::vector<Note> sides;
  std::vector<Table> tables;
  std::vector<FailureNote> failures;
  std::vector<Note> notes;
  Strings footer;
  std::vector<Note> last_words;
};

}  // namespace bracket
