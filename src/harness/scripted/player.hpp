#pragma once

#include "data/scripts.hpp"
#include "harness/calls/judge.hpp"
#include "harness/calls/sender.hpp"
#include "harness/context.hpp"
#include "harness/exchange.hpp"
#include "harness/scripted/derive.hpp"
#include "llama/gguf/scripted_model.hpp"

namespace bracket {

// The scripted model says what we choose, and has launches of its own. First every side derives the scripts
// from its template; then every side replays the same ones.

struct ScriptedSetup {
  Side side;
  ScriptedModel model;
  std::string file;  // the model, in the run folder
  MemoryKind users_memory = MemoryKind::plain;
};

ScriptedSetup set_up_scripted_model(RunFolder& folder, const Inputs& inputs, const Side& side,
                                    const Model& model);

void derive_scripts(CheckContext& context, const ScriptedSetup& setup);

// False when the user has set it. `settings` are those of a Derivation.
bool may_switch_thinking(const CheckPlan& checks, const std::string& settings);

// What a request must hold for the model to say a script.
struct ScriptedPrompt {
  std::string carriers;  // the user's message
  std::optional<bool> thinking;
  std::string problem;  // why it cannot be said
  int tokens = 0;
};

// Has one arm say the scripts.
class ScriptPlayer {
 public:
  ScriptPlayer(CheckContext& context, const ScriptedSetup& setup);

  Script script_for(const ToolCase& tool_case) const;
  const ScriptedModel& model() const { return m_model; }
  Script control_script() const { return script_for(m_context.inputs.control()); }
  // False where another side writes or reads the control call more faithfully.
  bool derives_best() const;
  // One more script, in the style that this side has been found to read.
  Script derive(const ToolCase& tool_case, const Renderer& render) const;
  // With `is_fenced`, its content stands in a Markdown fence for JSON.
  ScriptedPrompt prompt_for(const ToolCase& speech, bool is_fenced);
  // Judges what the server makes of the script, as a tool call.
  Problem play(CallSender& sender, ToolCase tool_case, const Script& script);

 private:
  std::string steer(const ToolCase& speech, const Script& script);
  const std::vector<int>& prompt_tokens(ChatRequest request, Excused excused);
  void send_back(CallSender& sender, const ToolCase& tool_case, const Reply& reply);

  CheckContext& m_context;
  Arm& m_arm;
  const ScriptedModel& m_model;
  Strictness m_strictness;
  std::map<std::string, std::vector<int>> m_prompts;
  std::map<std::string, Strings> m_steered;  // for a script, what the grammar has made of it, step by step
};

}  // namespace bracket
