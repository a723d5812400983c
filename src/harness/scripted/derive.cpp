#include "harness/scripted/derive.hpp"

#include "base/json.hpp"
#include "harness/scripted/notation.hpp"
#include "llama/client/endpoint.hpp"

namespace bracket {
namespace {

constexpr const char* k_filler_reasoning = "Let me see.";
constexpr std::string_view k_probe_content = "Xyzzy";

// One way to ask the template for the reply.
struct Rendering {
  std::optional<bool> thinking;
  bool adds_reasoning = false;
  bool with_results = true;
  bool closes_reasoning = false;  // which the prompt opens, and the history leaves out
};

std::string after_user_text(const std::string& prompt) {
  const auto at = prompt.rfind(k_one_carrier);
  return at == std::string::npos ? "" : prompt.substr(at + std::string_view(k_one_carrier).size());
}

std::size_t count_of(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

// What the template has left out of the reply, if anything.
std::string dropped_part(const std::string& script, const Message& reply) {
  if (!contains(script, trim(reply.content))) return "the text";
  if (!contains(script, trim(reply.reasoning))) return "the reasoning";
  for (const auto& call : reply.calls) {
    const auto calls =
        std::ranges::count_if(reply.calls, [&](const ToolCall& it) { return it.name == call.name; });
    if (count_of(script, call.name) < static_cast<std::size_t>(calls))
      return reply.calls.size() > 1 ? "a second call" : "the call";
    const Json arguments = parse_json(call.arguments).value_or(Json::object());
    for (const auto& item : arguments.items()) {
      if (!contains(script, item.key())) return "an argument";
      if (item.value().is_null() && !contains(script, "null") && !contains(script, "None")) return "a null";
    }
  }
  return "";
}

// Where a model would write JSON, some templates print a boolean or null as Python does, and some builds put
// the arguments into a string.
void spell_as_json(std::string& script, const Message& reply) {
  std::string source = reply.content + reply.reasoning;
  for (const auto& call : reply.calls) {
    source += call.name + call.arguments;
    script = replace_all(script, to_text(Json(call.arguments)), call.arguments);
  }
  for (const auto& [python, json] : {std::pair{"True", "true"}, {"False", "false"}, {"None", "null"}}) {
    if (contains(source, fmt::format(":{}", json)) && !contains(source, python) && !contains(script, json))
      script = replace_all(script, python, json);
  }
}

class Deriver {
 public:
  Deriver(const ToolCase& tool_case, const Dialect& dialect, const Renderer& render, ScriptStyle style)
      : m_case(tool_case), m_dialect(dialect), m_render(render), m_style(style) {}

  Script attempt(const Rendering& way) {
    Message reply = m_case.expected;
    if (way.adds_reasoning) reply.reasoning = k_filler_reasoning;
    Script script{.name = m_case.name, .thinking = way.thinking, .reasoning = reply.reasoning};
    ChatRequest request = request_for(m_case, k_one_carrier);
    request.thinking = way.thinking;
    const std::string prompt = m_render(request);
    script.opening = after_user_text(prompt);
    Message written = reply;
    if (has_own_notation(m_style) && !reply.calls.empty()) {
      if (!contains(prompt, reply.calls[0].name)) return failed("the template has no tools");
      written.content += written_calls(std::exchange(written.calls, {}), m_style);
    }
    if (way.closes_reasoning) written.reasoning.clear();
    const std::string history = history_with(request, written, way.with_results);
    const auto text = way.closes_reasoning ? behind_reasoning(script, history, request)
                      : history.starts_with(script.opening)
                          ? std::optional(history.substr(script.opening.size()))
                          : std::nullopt;
    if (!text || history.empty())
      return failed("the template writes past turns unlike the turn that it asks for");

    script.text = *text;
    const bool has_ending = cut_at_ending(script.text);
    // Without an ending, the reply's end can only be told when nothing follows it.
    if (!has_ending && way.with_results && !reply.calls.empty())
      return failed("no token marks the end of the reply");
    if (m_style == ScriptStyle::ended_by_eos && trim(script.text).ends_with('>'))
      script.text.resize(std::min(script.text.rfind('<'), script.text.size()));
    else if (!has_ending)
      remove_closing(script.text, request);
    script.style = m_style;
    if (const std::string part = dropped_part(script.text, reply); !part.empty())
      return omitted(
          part != "the call" ? "the chat template leaves " + part + " out of an earlier reply"
          : contains(prompt, reply.calls[0].name)
              ? "the chat template shows the tools, but leaves earlier calls out, so their format is unknown"
              : "the chat template has no support for tool calls");
    if (has_own_notation(m_style)) return script;
    if (moves_text(request, reply, history, way.with_results))
      return failed("the template has no place for text ahead of a call");
    const std::string rendered = script.text;
    spell_as_json(script.text, reply);
    if (script.text != rendered) script.misspelt = rendered;
    return script;
  }

  Script failed(std::string problem) const {
    return {.name = m_case.name, .problem = std::move(problem), .style = m_style};
  }

  // What the template has left out of the reply, in the first attempt that got so far.
  const std::string& first_omission() const { return m_first_omission; }

 private:
  Script omitted(const std::string& problem) {
    if (m_first_omission.empty()) m_first_omission = problem;
    return failed(problem);
  }

  // Gemma 4's template writes such text behind the call, and gpt-oss's as reasoning. No model says it so.
  bool moves_text(const ChatRequest& request, Message reply, const std::string& history,
                  bool with_results) const {
    if (reply.calls.empty() || reply.content.empty()) return false;
    if (history.find(trim(reply.content)) > history.rfind(reply.calls[0].name)) return true;
    reply.reasoning += std::exchange(reply.content, "");
    return history_with(request, reply, with_results) == history;
  }

  std::string history_with(ChatRequest request, const Message& reply, bool with_results) const {
    request.ends_with_history = true;
    if (with_results)
      add_tool_results(request, reply, Strings(reply.calls.size(), std::string(k_probe_content)));
    else
      request.messages.push_back(reply);
    return after_user_text(m_render(request));
  }

  // The reply of a model whose prompt ends inside its reasoning: the reasoning, what closes it, and then the
  // turn as the history has it.
  std::optional<std::string> behind_reasoning(const Script& script, const std::string& history,
                                              const ChatRequest& request) const {
    const std::string& opening = script.opening;
    auto same = static_cast<std::size_t>(std::ranges::mismatch(opening, history).in1 - opening.begin());
    // They may part inside a marker.
    if (const auto last = opening.find_last_of("<>", same == 0 ? 0 : same - 1);
        last != std::string::npos && opening[last] == '<')
      same = last;
    const std::string_view opener = trim(std::string_view(opening).substr(same));
    const bool opens_reasoning = contains(lower(opener), "think") || contains(lower(opener), "reason");
    const std::string closer = opens_reasoning ? reasoning_closer(opener, request) : "";
    if (closer.empty()) return std::nullopt;
    return script.reasoning + closer + history.substr(same);
  }

  // What the template puts between reasoning and an answer, or else the tag that matches `opener`.
  std::string reasoning_closer(std::string_view opener, const ChatRequest& request) const {
    const std::string both =
        history_with(request, {"assistant", std::string(k_probe_content), k_filler_reasoning}, false);
    const auto reasoning = both.find(k_filler_reasoning);
    const auto answer = both.rfind(k_probe_content);
    if (reasoning < answer && answer != std::string::npos) {
      const auto from = reasoning + std::string_view(k_filler_reasoning).size();
      return both.substr(from, answer - from);
    }
    const bool is_tag = opener.starts_with('<') && opener.find('>') == opener.size() - 1;
    return is_tag ? fmt::format("\n</{}\n\n", opener.substr(1)) : "";
  }

  // An ending behind the tool's result closes a later turn.
  bool cut_at_ending(std::string& text) const {
    std::size_t start = text.find(k_probe_content);
    std::size_t end = std::string::npos;
    for (const auto& ending : m_dialect.endings) {
      if (const auto at = text.find(ending); at < start) {
        start = at;
        end = at + ending.size();
      }
    }
    if (end != std::string::npos) text.resize(end);
    return end != std::string::npos;
  }

  // Whatever the template puts behind a plain answer is its way to end a turn, and EOS takes its place.
  void remove_closing(std::string& text, const ChatRequest& request) const {
    const std::string plain = history_with(request, {"assistant", std::string(k_probe_content)}, false);
    const auto at = plain.rfind(k_probe_content);
    if (at == std::string::npos) return;
    // The start of it may close only the answer, so what counts is the part that a call ends with too.
    for (auto from = at + k_probe_content.size(); from < plain.size();
         from = plain.find_first_of("<[", from + 1)) {
      if (text.ends_with(plain.substr(from))) return text.resize(text.size() - (plain.size() - from));
    }
  }

  const ToolCase& m_case;
  const Dialect& m_dialect;
  const Renderer& m_render;
  ScriptStyle m_style;
  std::string m_first_omission;
};

// What the template itself writes comes before what we add to it.
std::vector<Rendering> attempts_for(const ToolCase& tool_case, bool may_switch_thinking, ScriptStyle style) {
  std::vector<std::optional<bool>> switches = {std::nullopt};
  if (may_switch_thinking) switches.insert(switches.end(), {true, false});
  std::vector<bool> results = {false};
  if (!tool_case.expected.calls.empty() && style == ScriptStyle::as_in_history) results = {true, false};
  const bool lacks_reasoning = tool_case.expected.reasoning.empty();
  std::vector<Rendering> attempts;
  for (const auto thinking : switches) {
    for (const bool with_results : results) attempts.push_back({thinking, false, with_results});
    for (const bool with_results : lacks_reasoning ? results : std::vector<bool>())
      attempts.push_back({thinking, true, with_results});
  }
  for (const bool with_results : results)
    attempts.push_back({std::nullopt, lacks_reasoning, with_results, true});
  return attempts;
}

}  // namespace

Script derive_script(const ToolCase& tool_case, const Dialect& dialect, const Renderer& render,
                     bool may_switch_thinking, ScriptStyle style) {
  Deriver deriver(tool_case, dialect, render, style);
  std::string first_problem;
  for (const Rendering& way : attempts_for(tool_case, may_switch_thinking, style)) {
    Script script;
    try {
      script = deriver.attempt(way);
    } catch (const ApiError& error) {
      if (error.transport != Transport::complete) throw;
      script =
          deriver.failed(fmt::format("the template does not render: {}", shorten(trim(error.what()), 200)));
    }
    if (script.problem.empty()) return script;
    if (first_problem.empty()) first_problem = script.problem;
  }
  // That tells most, since the template has at least rendered the turn.
  return deriver.failed(deriver.first_omission().empty() ? first_problem : deriver.first_omission());
}

}  // namespace bracket
