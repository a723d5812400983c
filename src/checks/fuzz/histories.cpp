// Each piece of a generated conversation must reach the model.
#include "checks/fuzz/clients.hpp"

namespace bracket::fuzz {
namespace {

struct Piece {
  std::string part;
  std::string marker;
  std::string text;  // which has the marker
};

class Conversation {
 public:
  explicit Conversation(Draw& draw) : m_draw(draw), m_text(draw.pick("text", text_kinds())) {
    add_system();
    add_earlier_turns();
    add_question();
    add_calls();
    add_settings();
  }

  Json chat = {{"messages", Json::array()}, {"max_tokens", 2}, {"temperature", 0}};
  std::vector<Piece> pieces;

 private:
  // A template may trim a text, so it has a word at either end.
  std::string piece(const std::string& part) {
    const std::string marker = fmt::format("Q{}x", pieces.size());
    return pieces.emplace_back(Piece{part, marker, fmt::format("{} {} end", marker, m_text)}).text;
  }

  Json content(const std::string& part, const std::string& form) {
    if (form == "empty") return "";
    if (form == "null") return nullptr;
    if (!is_one_of(form, {"part", "two-parts"})) return piece(part);
    Json parts = Json::array({{{"type", "text"}, {"text", piece(part)}}});
    if (form == "two-parts") parts.push_back({{"type", "text"}, {"text", piece("second-part-of-a-" + part)}});
    return parts;
  }

  Json& add(const std::string& role, Json content) {
    chat["messages"].push_back(chat_message(role, std::move(content)));
    return chat["messages"].back();
  }

  void add_system() {
    const std::string form = m_draw.one_of(
        "system", {"none", "text", "developer", "part", "two-parts", "two", "and-developer", "empty"},
        Odds::often);
    if (form != "none" && form != "developer") add("system", content("system-message", form));
    if (form == "two") add("system", piece("second-system-message"));
    if (form.ends_with("developer")) add("developer", piece("developer-message"));
  }

  void add_earlier_turns() {
    const std::string form = m_draw.one_of(
        "earlier-reply",
        {"none", "text", "reasoning", "part", "two-parts", "empty", "two", "greeting", "think-tags", "many"});
    if (form == "none") return;
    for (int turn = 0; turn < (form == "many" ? 6 : 1); ++turn) {
      if (form != "greeting") add("user", piece("earlier-question"));
      Json& reply = add("assistant", content("earlier-reply", form));
      if (form == "reasoning") reply["reasoning_content"] = piece("earlier-reasoning");
      if (form == "think-tags")
        reply["content"] = "<think>\nHm.\n</think>\n\n" + reply["content"].get<std::string>();
    }
    if (form == "two") add("assistant", piece("second-reply"));
    if (m_draw.has("late-system")) add("system", piece("late-system-message"));
  }

  void add_question() {
    const std::string form =
        m_draw.one_of("question", {"text", "part", "two-parts", "two", "named", "empty"});
    Json& question = add("user", content("question", form));
    if (form == "named") question["name"] = "ada";
    if (form == "two") add("user", piece("second-question"));
  }

  Json call(int number, const std::string& form) {
    Json arguments = Json::object();
    if (form == "nested")
      arguments = {{"note", {{"lines", {piece("tool-call-argument"), 2.5, true, nullptr}}}}};
    if (is_one_of(form, {"text", "object"}))
      arguments = {{"note", piece("tool-call-argument")}, {"count", 0}};
    const Json sent = form == "object" ? arguments : Json(form == "empty" ? "" : to_text(arguments));
    return {{"id", fmt::format("call0000{}", number)},
            {"type", "function"},
            {"function", {{"name", "save"}, {"arguments", sent}}}};
  }

  void add_tools(const std::string& form) {
    Json parameters = {{"type", "object"}, {"properties", {{"note", {{"type", "string"}}}}}};
    if (form != "bare") parameters["properties"]["note"]["description"] = piece("parameter-description");
    // A template may leave such depths out, so they hold no piece.
    if (form == "nested")
      parameters["properties"]["rows"] = {
          {"type", "array"},
          {"items",
           {{"type", "object"},
            {"properties", {{"kind", {{"type", "string"}, {"enum", {"first", "other"}}}}}}}}};
    Json tool = function_tool("save", parameters);
    if (form == "bare") tool["function"] = {{"name", "save"}};
    if (form != "bare") tool["function"]["description"] = piece("tool-description");
    if (form == "strict") tool["function"]["strict"] = true;
    chat["tools"] = Json::array({tool});
  }

  void add_calls() {
    const std::string calls =
        m_draw.one_of("calls", {"none", "one", "two-at-once", "two-turns"}, Odds::often);
    const std::string tools =
        m_draw.one_of("tools", {"as-needed", "offered", "bare", "strict", "nested", "withdrawn"});
    if (tools != "withdrawn" && (calls != "none" || tools != "as-needed")) add_tools(tools);
    if (calls == "none") return;
    const std::string arguments = m_draw.one_of("arguments", {"text", "object", "nested", "none", "empty"});
    const std::string result = m_draw.one_of("result", {"text", "part", "two-parts", "empty", "json"});
    const std::string words = m_draw.one_of(
        "with-call", {"null", "empty", "absent", "text", "reasoning", "text-and-reasoning"}, Odds::often);
    const int at_once = calls == "two-at-once" ? 2 : 1;
    for (int first = 0; first < (calls == "one" ? 1 : 2); first += at_once) {
      Json& reply = add("assistant", content("text-before-a-call",
                                             is_one_of(words, {"reasoning", "absent"}) ? "null" : words));
      if (words == "absent") reply.erase("content");
      if (words.ends_with("reasoning")) reply["reasoning_content"] = piece("reasoning-before-a-call");
      for (int i = first; i < first + at_once; ++i) reply["tool_calls"].push_back(call(i, arguments));
      for (int i = first; i < first + at_once; ++i) {
        const Json text = content("tool-result", result);
        add("tool", result == "json" ? Json(to_text({{"ok", text}})) : text)["tool_call_id"] =
            fmt::format("call0000{}", i);
      }
    }
    if (m_draw.has("question-after-calls")) add("user", piece("question-after-calls"));
  }

  void add_settings() {
    const std::string prefill =
        m_draw.one_of("prefilled-reply", {"none", "text", "part", "two-parts"}, Odds::rare);
    if (prefill != "none") add("assistant", content("prefilled-reply", prefill));
    chat.update(literal(
        m_draw.pick<std::string>("with",
                                 {{"nothing", "{}"},
                                  {"thinking-off", R"({"chat_template_kwargs": {"enable_thinking": false}})"},
                                  {"thinking-on", R"({"chat_template_kwargs": {"enable_thinking": true}})"},
                                  {"effort", R"({"chat_template_kwargs": {"reasoning_effort": "high"}})"},
                                  {"raw-reasoning", R"({"reasoning_format": "none"})"},
                                  {"json-object", R"({"response_format": {"type": "json_object"}})"}},
                                 Odds::usual)));
  }

  Draw& m_draw;
  std::string m_text;
};

// In the prompt's order, and as often as it has them.
std::string markers_in(const std::string& prompt, const std::vector<Piece>& pieces) {
  std::map<std::size_t, std::string> by_place;
  for (const Piece& it : pieces) {
    for (auto at = prompt.find(it.marker); at != std::string::npos; at = prompt.find(it.marker, at + 1))
      by_place[at] = it.marker;
  }
  return join(mapped(by_place, [](const auto& it) { return it.second; }), ", ");
}

// A prompt with tools is far longer than what a report shows of it.
std::string from_near(const std::string& prompt, std::size_t place) {
  constexpr std::size_t k_ahead = 40;
  const std::size_t from =
      place == std::string::npos ? 0 : utf8_floor(prompt, place - std::min(place, k_ahead));
  return (from > 0 ? "..." : "") + prompt.substr(from);
}

// A template may move the tools and the system message, and a reply's own parts.
void expect_order(Visit& visit, const std::vector<Piece>& pieces, const std::string& prompt) {
  const auto turns = filtered(pieces, [&](const Piece& it) {
    return contains(prompt, it.marker) &&
           (contains(it.part, "question") || contains(it.part, "reply") || contains(it.part, "result"));
  });
  const bool is_ordered =
      std::ranges::is_sorted(turns, {}, [&](const Piece& it) { return prompt.find(it.marker); });
  const bool has_repeat = std::ranges::any_of(
      pieces, [&](const Piece& it) { return prompt.find(it.marker) != prompt.rfind(it.marker); });
  visit.note(law_name(Law::in_order), is_ordered && !has_repeat, "Q0x, Q1x and so on, each once",
             markers_in(prompt, pieces), join(mapped(turns, &Piece::marker), ""));
}

void expect_pieces(Visit& visit, const std::vector<Piece>& pieces, const std::string& prompt) {
  std::size_t last_found = 0;
  for (const auto& [part, marker, text] : pieces) {
    const auto at = prompt.find(marker);
    visit.note(law_name(Law::reaches, part), at != std::string::npos, "a prompt that has " + marker,
               from_near(prompt, last_found));
    if (at == std::string::npos) continue;
    last_found = at;
    const std::string quoted = to_text(text);
    visit.note(law_name(Law::intact, part),
               contains(prompt, text) || contains(prompt, quoted.substr(1, quoted.size() - 2)), text,
               prompt.substr(at, text.size() + 10));
  }
  // A template prints a missing value as Python does.
  visit.note(law_name(Law::intact, "empty-value"), !contains(prompt, "None"), "a prompt without \"None\"",
             from_near(prompt, prompt.find("None")));
  expect_order(visit, pieces, prompt);
  visit.note_value(Law::same_prompt, prompt);
}

void play_template(Visit& visit, const Json& chat, const std::vector<Piece>& pieces) {
  const Answer answer = visit.post("/apply-template", chat);
  if (answer.is_ok) expect_pieces(visit, pieces, answer.content);
}

std::string last_prompt(Visit& visit) {
  const Json slots = visit.ask("/slots");
  if (!slots.is_array() || slots.empty()) return "";
  return string_at(std::ranges::max(slots, {}, [](const Json& it) { return number_at(it, "id_task"); }),
                   "prompt");
}

void play_api(Visit& visit, Api api, const Json& chat, const std::vector<Piece>& pieces) {
  const std::string prompt = visit.send(in_api(api, chat)).is_ok ? last_prompt(visit) : "";
  if (prompt.empty()) return;
  expect_pieces(visit, pieces, prompt);
  // A change to the chat's prompt alone is told by `history`.
  if (const std::string as_chat = string_at(visit.ask("/apply-template", chat), "prompt"); !as_chat.empty())
    visit.note(law_name(Law::same_in_apis), prompt == as_chat, as_chat, prompt, as_chat);
  if (const std::string& bos = visit.player->model().dialect().bos; !bos.empty())
    visit.note(law_name(Law::one_bos), !prompt.starts_with(bos + bos), bos, shorten(prompt, 60));
}

}  // namespace

Trial history_trial(Draw& draw) {
  const Conversation talk(draw);
  return {{}, [chat = talk.chat, pieces = talk.pieces](Visit& visit) { play_template(visit, chat, pieces); }};
}

Trial api_history_trial(Draw& draw) {
  const Conversation talk(draw);
  const Api api = pick_api(draw, std::array{Api::messages, Api::responses, Api::chat}, Odds::always);
  return {{}, [api, chat = talk.chat, pieces = talk.pieces](Visit& visit) {
            play_api(visit, api, chat, pieces);
          }};
}

Json draw_chat(Draw& draw) {
  return Conversation(draw).chat;
}

}  // namespace bracket::fuzz
