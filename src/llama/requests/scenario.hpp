#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "llama/requests/api_request.hpp"
#include "llama/requests/chat.hpp"
#include "llama/requests/task.hpp"

// Scenario files. docs/tool-calls.md describes their cases.
namespace bracket {

// The name of control_case(), which no scenario may use.
constexpr const char* k_control_case = "control";

// A check that reads tool-call cases, and so may be named by a case's `only`.
struct CaseReader {
  std::string check;
  bool needs_prompt = false;
};
using CaseReaders = std::vector<CaseReader>;

struct ToolCase {
  std::string name;
  std::string only;            // the one check that it is for; empty for all
  bool informational = false;  // a difference is `changed`, and never a regression
  std::string system;
  std::string prompt;
  std::vector<Tool> tools;
  std::string tool_choice;  // JSON text; empty to leave it out
  std::optional<bool> parallel_tool_calls;
  std::optional<int> max_tokens;
  Message expected;  // the ideal reply: a real model must make its calls, and the scripted one says it
  Strings results;   // one for each call, to send back in a second turn
  // Of a case that was made from a schema:
  bool is_generated = false;
  bool is_forbidden = false;  // its call breaks the schema, so a grammar must stop it
  std::string counterpart;    // for such a one, the case whose call fits

  bool is_for(std::string_view check) const { return only.empty() || only == check; }
};

struct Scenario {
  std::vector<ToolCase> cases;
  std::vector<Task> tasks;
  std::vector<ApiRequest> requests;
};

// `source` names the text in messages. Throws InputError with the place and the cause.
Scenario parse_scenario(const std::string& source, std::string_view text, const CaseReaders& readers);

// Each is a file, a folder of .json files, or the name of a shipped scenario. Where they hold no
// cases, or no tasks, the shipped ones stand in. Their requests join the shipped ones, and replace
// those of the same name.
Scenario load_scenarios(const Strings& sources, const CaseReaders& readers);

// The plainest call there is. If it does not come through, nothing can be said of the rest.
ToolCase control_case(const CaseReaders& readers);

// The case's first turn, with `prompt` as the user's text.
ChatRequest request_for(const ToolCase& tool_case, const std::string& prompt);
// Adds the reply and the case's results to the conversation.
void add_tool_results(ChatRequest& request, const Message& reply, const Strings& results);

}  // namespace bracket
