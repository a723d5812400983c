#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.hpp"

// Reading and removing llama-server flags. As in the server, "--api_key" is "--api-key".
namespace bracket {

using Spellings = std::initializer_list<std::string_view>;

bool has_flag(const Strings& args, Spellings flag);
// The value given last, which is the one that counts.
std::optional<std::string> flag_value(const Strings& args, Spellings flag);
// Every value given, in order.
Strings flag_values(const Strings& args, Spellings flag);
// Removes every use of a flag that takes a value, and returns the values.
Strings remove_flag(Strings& args, Spellings flag);

// Each flag with its values. Words ahead of the first flag, such as `serve`, are a group of their own.
std::vector<Strings> flag_groups(const Strings& args);
// Takes those words out, and gives them.
Strings take_leading_words(Strings& args);

// A blog or a word processor turns -- and quotes into look-alikes. Throws InputError.
void refuse_typography(const Strings& args);

// As against a value, which may be a negative number.
bool looks_like_flag(std::string_view word);

// Whether its value is the path of a file or a folder.
bool names_file(std::string_view flag);
// Applies `move` to every path among a server's flags and variables.
void move_paths(Strings& args, Environment& env, const std::function<std::string(const std::string&)>& move);
// Makes the files that the flags name independent of the working folder: relative ones start at `base`.
void anchor_paths(Strings& args, const std::string& base);

}  // namespace bracket
