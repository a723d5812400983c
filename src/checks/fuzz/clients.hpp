#pragma once

#include <span>

#include "checks/fuzz/family.hpp"

// What clients send: their kinds of text, and one conversation in each API.
namespace bracket::fuzz {

const Menu<std::string>& text_kinds();
// The same, behind a first value that stands for no text at all.
const Menu<std::string>& text_kinds_or_none();

inline constexpr std::array k_all_apis = {Api::completion, Api::chat, Api::completions, Api::messages,
                                          Api::responses};

Api pick_api(Draw& draw, std::span<const Api> apis, Odds odds = Odds::often);

Json greedy_chat(Json question, int max_tokens);
Json function_tool(const std::string& name, Json parameters);

// A conversation, as the body of a chat completion.
Json draw_chat(Draw& draw);

// For the tables of JSON text, which a test parses all of.
inline Json literal(std::string_view text) {
  return Json::parse(text);
}

}  // namespace bracket::fuzz
