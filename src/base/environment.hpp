#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace bracket {

using Environment = std::map<std::string, std::string>;

constexpr std::string_view k_name_letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

// NAME=value
bool is_assignment(std::string_view word);
void assign(Environment& env, std::string_view assignment);

// NAME=value for each, and back.
Strings assignments(const Environment& env);
Environment environment_of(const Strings& assignments);

Environment current_environment();
// Empty when it is not set.
std::string variable(const Environment& env, const std::string& name);

}  // namespace bracket
