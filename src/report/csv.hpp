#pragma once

#include <optional>

#include "base/text.hpp"

namespace bracket {

struct CsvField {
  CsvField() = default;
  // A spreadsheet takes text that begins with = + - or @ for a formula, unless a quote stands before it.
  // Where semicolons part the columns, that holds after each of those too.
  CsvField(std::string_view value) {
    bool begins = true;
    for (const char letter : printable(value)) {
      if (begins && contains("=+-@", {&letter, 1})) text += '\'';
      text += letter == '"' ? "\"\"" : std::string(1, letter);
      begins = letter == ';' || (begins && (letter == ' ' || letter == '"'));
    }
    if (text.find_first_of(",\"") != std::string::npos) text = '"' + text + '"';
  }
  CsvField(const std::string& value) : CsvField(std::string_view(value)) {}
  CsvField(const char* value) : CsvField(std::string_view(value)) {}
  CsvField(std::optional<double> value) : text(value ? fmt::format("{:.8g}", *value) : "") {}
  CsvField(double value) : CsvField(std::optional(value)) {}

  std::string text;
};

inline std::string csv_line(std::initializer_list<CsvField> fields) {
  std::string out;
  for (const CsvField& field : fields) out += field.text + ",";
  out.back() = '\n';
  return out;
}

}  // namespace bracket
