#pragma once

#include <doctest/doctest.h>

#include <ostream>
#include <string>
#include <vector>

#include "data/report.hpp"

// Shows the whole text when it fails.
#define CHECK_HAS(text, part)                                               \
  do {                                                                      \
    const auto whole_text = std::string(text);                              \
    CHECK_MESSAGE(bracket::contains(whole_text, part), "in: ", whole_text); \
  } while (false)

namespace bracket::test {

using Words = std::vector<std::string>;

// A file under tests/data.
std::string data_file(const std::string& name);
// The builds that tests/data/captures has.
const Words& captured_builds();

// The message of the InputError that `action` throws, or "accepted".
std::string refusal(const std::function<void()>& action);

// Writes an executable shell script, and its folders.
fs::path write_script(const fs::path& path, const std::string& body);

// The worst effect among the reasons of this kind.
std::optional<Effect> effect_of(const Report& report, Ground ground);

// Every finding with this code, a line each.
std::string findings(const Report& report, const std::string& code);

}  // namespace bracket::test
