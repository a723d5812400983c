#pragma once

#include <cstddef>
#include <string_view>

// What `record` writes and `session` reads. docs/sessions.md describes the file.
namespace bracket {

constexpr std::string_view k_recording_header = R"({"llama_bracket_session":1})";

constexpr std::size_t k_largest_recorded_request = 32U << 20U;
constexpr std::size_t k_largest_session = std::size_t{2} << 30U;
constexpr std::size_t k_most_session_turns = 10'000;

}  // namespace bracket
