#include "checks/fuzz/clients.hpp"

namespace bracket::fuzz {

const Menu<std::string>& text_kinds() {
  static const Menu<std::string> k_kinds = {
      {"plain", "The kettle is on"},
      {"accents", "Un café à Málaga"},
      {"cjk", "明日は晴れ"},
      {"emoji", "Done \U0001F389\U0001F44D\U0001F3FD"},
      {"quotes", R"(She said "no" and 'why')"},
      {"backslashes", R"(C:\new\table \u0041 a\)"},
      {"lines", "One\n\n\nTwo\nThree"},
      {"crlf", "One\r\nTwo"},
      {"code", "def f(x):\n\tif x:\n        return {1: [2]}"},
      {"fence", "```json\n{\"a\": 1}\n```"},
      {"markup", "<p class=\"x\">a &amp; b</p>"},
      {"open-angle", "Is a <"},
      {"open-brace", "Use {"},
      {"json", R"({"name": "x", "arguments": {}})"},
      {"list", "[1, 2]"},
      {"number", "007"},
      {"keyword", "null"},
      {"jinja", "{{ name }} {% if x %} 100%s"},
      {"control", "Tab\tand \x1B[1m bold"},
      {k_mixed, "Café 明日 \U0001F389 \"no\" C:\\new\n\n\t<p>a &amp; b</p> {{ x }} [2024] <"}};
  return k_kinds;
}

const Menu<std::string>& text_kinds_or_none() {
  static const Menu<std::string> k_kinds = [] {
    Menu<std::string> kinds = {{"none", ""}};
    append(kinds, text_kinds());
    return kinds;
  }();
  return k_kinds;
}

Api pick_api(Draw& draw, std::span<const Api> apis, Odds odds) {
  return from_name<Api>(draw.one_of("api", mapped(apis, [](Api it) { return name_of(it); }), odds)).value();
}

Json greedy_chat(Json question, int max_tokens) {
  return {{"messages", Json::array({chat_message("user", std::move(question))})},
          {"temperature", 0},
          {"seed", 1},
          {"max_tokens", max_tokens}};
}

Json function_tool(const std::string& name, Json parameters) {
  return {{"type", "function"},
          {"function", {{"name", name}, {"description", "Does it."}, {"parameters", std::move(parameters)}}}};
}

}  // namespace bracket::fuzz
