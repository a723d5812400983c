#include "checks/session/coding_session.hpp"

#include <cmath>

#include "base/json.hpp"
#include "base/lists.hpp"
#include "harness/evidence.hpp"
#include "llama/requests/shipped.hpp"

namespace bracket {
namespace {

constexpr int k_most_steps = 30;
constexpr int k_call_tokens = 128;

Json message_of(const char* role, const std::string& content) {
  return {{"role", role}, {"content", content}};
}

class CodingSession {
 public:
  explicit CodingSession(int bytes)
      : m_bytes(static_cast<std::size_t>(bytes)), m_scale(1.0 * bytes / k_whole_coding_session_bytes) {
    const std::string_view prompt = shipped_texts().at("agent-prompt");
    const auto end =
        prompt.find("\n\n", static_cast<std::size_t>(m_scale * static_cast<double>(prompt.size())));
    m_chat["messages"] = {
        message_of("system", std::string(prompt.substr(0, end))),
        message_of("user", "Fines go on growing after a book is back. Find out why, and fix it.")};
    const Json tools = Json::parse(shipped_texts().at("agent-tools"));
    const auto count =
        std::clamp<std::size_t>(std::lround(m_scale * static_cast<double>(tools.size())), 3, tools.size());
    for (std::size_t i = 0; i < count; ++i)
      m_chat["tools"].push_back({{"type", "function"}, {"function", tools[i]}});
  }

  RecordedSession write() {
    const int steps = std::clamp(static_cast<int>(k_most_steps * m_scale), 4, k_most_steps);
    add_turn(m_chat, TurnKind::step);
    for (int step = 0; step < steps; ++step) {
      const std::size_t room = m_bytes - std::min(m_bytes, to_text(m_chat).size());
      // Every fourth result is a long one.
      add_step(step, room / static_cast<std::size_t>(steps - step + 2) * (step % 4 == 0 ? 4 : 1) / 2);
      if (step == steps / 3) add_side_request();
      // As an agent does when its context fills up.
      const bool clears = step == 3 * steps / 4;
      if (clears)
        m_chat["messages"][m_results.at(static_cast<std::size_t>(step * 3 / 4))]["content"] =
            "[Old output was cleared]";
      add_turn(m_chat, clears ? TurnKind::edit : TurnKind::step);
    }
    m_chat["messages"].push_back(message_of("assistant", "The fine now stops on the day of the return."));
    m_chat["messages"].push_back(
        message_of("user", "Thanks. Now read the file src/library/notices.py, with the read_file tool."));
    add_turn(m_chat, TurnKind::recorded);
    return std::move(m_session);
  }

 private:
  // Only the last reply is long enough to be looked at. The others show the cache and the wait.
  void add_turn(Json chat, TurnKind kind) {
    const int tokens = kind == TurnKind::recorded ? k_call_tokens : 2;
    chat.update({{"stream", true},
                 {"stream_options", {{"include_usage", true}}},
                 {"max_tokens", tokens},
                 {"temperature", 0},
                 {"chat_template_kwargs", {{"enable_thinking", false}}}});
    m_session.turns.push_back(
        {.route = k_chat_path, .reply_tokens = tokens, .kind = kind, .text = to_text(chat)});
  }

  void add_side_request() {
    add_turn({{"messages",
               {message_of("system", "You name conversations. Answer with a title of at most five words."),
                m_chat["messages"][1]}}},
             TurnKind::aside);
  }

  // Lines of code, each behind what the tool puts there.
  std::string listing(std::size_t bytes, const std::string& place) {
    std::string text;
    while (text.size() < std::max<std::size_t>(bytes, 1)) {
      const std::string& line = m_code[m_line++ % m_code.size()];
      if (place.empty() || !line.empty()) text += fmt::format("{}{}:\t{}\n", place, m_line, line);
    }
    return text;
  }

  void add_step(int step, std::size_t bytes) {
    const std::array modules = {"fines", "loans", "members", "reports", "calendar"};
    const std::string module = modules.at(static_cast<std::size_t>(step / 4) % modules.size());
    const std::string path = "src/library/" + module + ".py";
    const bool edits = step % 4 == 2 && m_chat["tools"].size() > 3;
    if (step % 4 == 0)
      add_call("Let me look at " + module + ".py.", "read_file", {{"path", path}, {"offset", m_line + 1}},
               listing(bytes, ""));
    else if (step % 4 == 3)
      add_call("", "run_command", {{"command", fmt::format("pytest -q tests/test_{}.py", module)}},
               fmt::format("F..\n{}E   assert {} == 0\n1 failed, 2 passed in 0.{}s\nexit code 1",
                           listing(bytes, "> "), 25 * step, 10 + step));
    else if (edits)
      add_call("The end date is wrong here.", "edit_file",
               {{"path", path},
                {"old_text", "        end = today\n"},
                {"new_text", "        end = self.returned or today\n"}},
               "Replaced 1 passage.");
    else
      add_call("", "search_text", {{"pattern", "days_late\\("}, {"glob", "*.py"}},
               listing(bytes, path + ":"));
  }

  void add_call(const std::string& words, const char* tool, const Json& arguments,
                const std::string& result) {
    const std::string id = fmt::format("call{:05}", m_results.size());
    Json& messages = m_chat["messages"];
    messages.push_back(message_of("assistant", words));
    messages.back()["tool_calls"].push_back(
        {{"id", id},
         {"type", "function"},
         {"function", {{"name", tool}, {"arguments", to_text(arguments)}}}});
    m_results.push_back(messages.size());
    messages.push_back(message_of("tool", result));
    messages.back()["tool_call_id"] = id;
  }

  std::size_t m_bytes;
  double m_scale;
  Strings m_code = split(shipped_texts().at("code"), '\n');
  std::size_t m_line = 0;
  Json m_chat = Json::object();
  std::vector<std::size_t> m_results;  // their places among the messages
  RecordedSession m_session{.is_built_in = true};
};

}  // namespace

RecordedSession coding_session(int bytes) {
  return CodingSession(bytes).write();
}

}  // namespace bracket
