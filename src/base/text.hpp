#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace bracket {

using Strings = std::vector<std::string>;

std::string_view trim(std::string_view text);
Strings split(std::string_view text, char separator);
std::string join(const Strings& parts, std::string_view separator);
std::string lower(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
bool contains(std::string_view text, std::string_view part);
bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices);

// For execve: pointers into the strings, and a null.
std::vector<char*> c_strings(Strings& strings);

// "1 arm", "2 arms".
std::string counted(long long count, std::string_view noun);

// The choice that `typed` is most likely a slip for, or nothing when none is close.
std::string nearest(std::string_view typed, const Strings& choices);

// "did you mean 'x'?" with that choice, or else `otherwise`.
std::string suggestion(std::string_view typed, const Strings& choices, const std::string& otherwise);

// Length of the well-formed UTF-8 character at the front of `text`, or 0.
std::size_t utf8_length(std::string_view text);
// The code point of one well-formed character.
char32_t code_point(std::string_view character);
void append_utf8(std::string& text, char32_t point);
bool is_utf8(std::string_view text);
// The largest cut at or before `size` that does not split a character.
std::size_t utf8_floor(std::string_view text, std::size_t size);
// At most `size` bytes, with "..." where something was cut.
std::string shorten(std::string_view text, std::size_t size);

// Spells out control characters, direction overrides and broken UTF-8, so that text from a user, a server
// or a model cannot steer a terminal.
std::string printable(std::string_view text);
// For a part of a URL's path or query.
std::string url_encoded(std::string_view text);
// Removes the colour codes that `--log-colors` puts into a server's log.
std::string strip_colour(std::string_view text);

}  // namespace bracket
