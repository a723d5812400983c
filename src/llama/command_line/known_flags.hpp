#pragma once

#include <string>
#include <string_view>

// What we know of llama-server's flags: which spellings are one option, and which options add up.
namespace bracket {

// "-ncmoe" gives "--n-cpu-moe", and "-nkvo" gives "--no-kv-offload". A flag that we do not know stays.
std::string long_spelling(std::string_view flag);
// The same, with a flag and its opposite as one: "--no-mmap" gives "--mmap".
std::string option_of(std::string_view flag);

// Whether it is known to take no value.
bool is_switch(std::string_view flag);
// Whether it is a switch with a --no- form.
bool has_opposite(std::string_view flag);

// "c" gives "-c", and "ctx-size" gives "--ctx-size".
std::string with_dashes(std::string_view name);
// The flag that a variable such as LLAMA_ARG_BATCH stands for; empty for any other variable.
std::string flag_of_variable(std::string_view name);

// Most flags take their last value, but some add every value to a list. This names that list, by one of its
// flags, and is empty for the others.
std::string list_of(std::string_view flag);

}  // namespace bracket
