#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Reading and removing llama-server flags. As in the server, "--api_key" is "--api-key".
namespace bracket {

using Spellings = std::initializer_list<std::string_view>;

bool has_flag(const std::vector<std::string>& args, Spellings flag);
// The value given last, which is the one that counts.
std::optional<std::string> flag_value(const std::vector<std::string>& args, Spellings flag);
// Every value given, in order.
std::vector<std::string> flag_values(const std::vector<std::string>& args, Spellings flag);
// Removes every use of a flag that takes a value, and returns the values.
std::vector<std::string> remove_flag(std::vector<std::string>& args, Spellings flag);

// A blog or a word processor turns -- and quotes into look-alikes. Throws InputError.
void refuse_typography(const std::vector<std::string>& args);

// As against a value, which may be a negative number.
bool looks_like_flag(std::string_view word);

// Makes the files that the flags name independent of the working folder: relative ones start at `base`.
void anchor_paths(std::vector<std::string>& args, const std::string& base);

}  // namespace bracket
