#include "check/scripted/player.hpp"

#include <fmt/core.h>

#include "check/calls/judge.hpp"
#include "check/calls/trial.hpp"
#include "check/scripted/derive.hpp"
#include "check/scripted/dialect.hpp"
#include "checks/api/run.hpp"
#include "util/interrupt.hpp"
#include "util/random.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

std::string fingerprint(std::string_view bytes) {
  return fmt::format("{:016x}", Random(0, bytes).next());
}

// The control comes first, whatever the scenarios hold.
std::vector<const ToolCase*> parser_cases(const Inputs& inputs, const CheckPlan& checks) {
  std::vector<const ToolCase*> cases = {&inputs.control};
  for (const auto& tool_case : inputs.cases) {
    if (tool_case.is_for(Check::parser) && checks.includes(Check::parser)) cases.push_back(&tool_case);
  }
  return cases;
}

std::vector<const ToolCase*> scripted_cases(const Inputs& inputs, const CheckPlan& checks) {
  auto cases = parser_cases(inputs, checks);
  for (const auto& speech : inputs.speeches) cases.push_back(&speech);
  return cases;
}

std::string words_of(const std::vector<const ToolCase*>& cases) {
  std::string text = "name arguments function parameter tool call";
  for (const ToolCase* tool_case : cases) {
    text += "\n" + tool_case->expected.content + "\n" + tool_case->expected.reasoning;
    for (const auto& call : tool_case->expected.calls) text += "\n" + call.name + call.arguments;
  }
  return text;
}

// A forbidden token is silently replaced, and what follows is noise.
std::optional<Judgement> find_veto(const ScriptedModel& model, const std::vector<int>& script,
                                   const std::vector<int>& said) {
  std::string so_far;
  std::size_t next = 0;
  for (const int token : script) {
    const std::string text = model.text_of(token);
    // Tokens that end inside a character are not reported.
    if (is_utf8(so_far + text)) {
      if (next == said.size()) break;
      if (said[next] != token) {
        const std::string_view before = std::string_view(so_far).substr(
            utf8_floor(so_far, so_far.size() - std::min<std::size_t>(so_far.size(), 40)));
        return Judgement{Outcome::vetoed, "the token after " + visible(before), visible(text),
                         visible(model.text_of(said[next]))};
      }
      ++next;
    }
    so_far += text;
  }
  return std::nullopt;
}

class ScriptPlayer {
 public:
  ScriptPlayer(CheckContext& context, const ScriptedSetup& setup)
      : m_context(context),
        m_arm(context.arms.front()),
        m_model(setup.model),
        m_strictness{true, keeps_reasoning_in_content(setup.side)} {}

  std::string render(const ChatRequest& request) {
    return apply_template(m_arm.server->endpoint(), request, quick_call_limit_s(m_context.plan().limits));
  }

  Cue cue_for(const ToolCase& speech, const Script* script) {
    if (script == nullptr || !script->problem.empty())
      return {.problem = script == nullptr ? "no script was derived" : script->problem};
    ChatRequest request = request_for(speech, k_one_carrier);
    request.thinking = script->thinking;
    try {
      const std::string carriers = carriers_for(m_model.cut(script->text, Cut::words),
                                                m_model.tokens_after_carriers(prompt_tokens(request)));
      return {carriers, script->thinking,
              carriers.empty() ? "the reply is too long for the scripted model" : ""};
    } catch (const ApiError& error) {
      return {.problem = error.what()};
    }
  }

  Judgement play(TrialRun& trial, ToolCase tool_case, const Script& script, Variant variant) {
    tool_case.expected.reasoning = script.reasoning;
    const auto tokens =
        m_model.cut(script.text, variant == Variant::streamed_by_byte ? Cut::bytes : Cut::words);
    ChatRequest request = request_for(tool_case, k_one_carrier);
    request.thinking = script.thinking;
    request.greedy = true;
    request.max_tokens = static_cast<int>(tokens.size()) + 4;  // so that nothing can run on
    const std::size_t log_offset = m_arm.server->log_size();
    try {
      trial.note_call("/apply-template", request);
      const std::vector<int>& prompt = prompt_tokens(request);
      request.messages.back().content = carriers_for(tokens, m_model.tokens_after_carriers(prompt));
      if (request.messages.back().content.empty() ||
          std::ssize(prompt) + 2 * std::int64_t{k_script_delay} > k_scripted_context) {
        return {Outcome::not_testable,
                fmt::format("the reply must fit {} tokens with the end of its prompt, and the prompt {}",
                            k_script_delay, k_scripted_context)};
      }
      request.wants_token_ids = variant == Variant::unstreamed;
      Reply reply = trial.send(request);
      if (reply.refused && request.wants_token_ids &&
          contains(reply.error, "UTF-8")) {  // the fork cannot list a split character
        request.wants_token_ids = false;
        reply = trial.send(request);
      }
      if (auto veto = find_veto(m_model, tokens, reply.token_ids)) return *veto;
      Judgement judgement = judge_reply(tool_case, reply, m_strictness);
      if (judgement.outcome == Outcome::pass && !tool_case.results.empty())
        send_back(trial, tool_case, reply);
      return judgement;
    } catch (const ApiError& error) {
      note_broken_call(m_arm, error.transport, error.what(), log_offset);
      trial.note_reply(error.what());
      return {Outcome::http_error, "the prompt", "one that renders", error.what()};
    }
  }

 private:
  // Many cases share their tools, and so their prompt.
  const std::vector<int>& prompt_tokens(ChatRequest request) {
    request.max_tokens = 1;
    auto& tokens = m_prompts[request_body(m_arm.server->endpoint(), request)];
    if (tokens.empty())
      tokens = tokenize(m_arm.server->endpoint(), render(request), true,
                        quick_call_limit_s(m_context.plan().limits));
    return tokens;
  }

  // A template can refuse the very id that the server gave out.
  void send_back(TrialRun& trial, const ToolCase& tool_case, const Reply& reply) {
    ChatRequest request = request_for(tool_case, tool_case.prompt);
    add_tool_results(request, {"assistant", reply.content, reply.reasoning, reply.calls}, tool_case.results);
    trial.note_call("/apply-template", request);
    render(request);
  }

  CheckContext& m_context;
  Arm& m_arm;
  const ScriptedModel& m_model;
  Strictness m_strictness;
  std::map<std::string, std::vector<int>> m_prompts;
};

bool user_sets_thinking(const CheckPlan& checks, const std::string& settings) {
  return contains(checks.extra_body + settings, "enable_thinking") || contains(settings, "--reasoning ") ||
         contains(settings, "-rea ") || contains(settings, "--reasoning-budget 0");
}

// Some builds render a template wrongly, so a side that can read its own control comes first. A script
// fits another side only if that side has the same template and settings, and opens the reply in the same
// way.
const Script* choose_script(const Run& run, const Derivation& own, const std::string& name) {
  const auto script_of = [&](const Derivation& derivation) {
    const auto found =
        std::ranges::find_if(derivation.scripts, [&](const Script& it) { return it.name == name; });
    return found == derivation.scripts.end() ? nullptr : &*found;
  };
  const Script* own_script = script_of(own);
  const bool has_own = own_script != nullptr && own_script->problem.empty();
  for (const bool trusted : {true, false}) {
    for (const auto& derivation : run.derivations) {
      const Script* script = script_of(derivation);
      const bool is_related = derivation.dialect == own.dialect && derivation.settings == own.settings &&
                              run.launch(derivation.launch).model == run.launch(own.launch).model;
      if (!is_related || derivation.reads_own_control != trusted || script == nullptr ||
          !script->problem.empty())
        continue;
      if (!has_own || script->opening == own_script->opening) return script;
    }
  }
  return own_script;
}

}  // namespace

ScriptedSetup set_up_scripted_model(RunFolder& folder, const Inputs& inputs, const Side& side,
                                    const Model& model) {
  const Environment outer = current_environment();
  std::string path = served_model(side, model);
  // A model that the server downloaded is known only from preflight.
  if (const ServerInfo* info = find_server_info(folder.run(), side.label, model.label);
      path.empty() && info != nullptr && model.checks.loads_model())
    path = info->model_path;
  const ModelHeader header = is_file(path) ? read_model_header(path) : ModelHeader();
  ScriptedModel scripted(make_dialect(header, inputs.chat_template, side_template(side, outer)),
                         words_of(scripted_cases(inputs, model.checks)));
  const std::string bytes = scripted.gguf();
  const std::string file =
      folder.add_file(fmt::format("cases/scripted-{}.gguf", fingerprint(bytes).substr(0, 8)), bytes).string();
  return {scripted_side(side, outer), std::move(scripted), file};
}

void derive_scripts(CheckContext& context, const ScriptedSetup& setup) {
  Arm& arm = context.arms.front();
  ScriptPlayer player(context, setup);
  const Renderer render = [&](const ChatRequest& request) { return player.render(request); };
  Derivation derivation{arm.launch,
                        fingerprint(fs::path(setup.file).filename().string() +
                                    side_template(setup.side, current_environment())),
                        reasoning_settings(setup.side)};
  for (const ToolCase* tool_case : scripted_cases(context.inputs, context.checks())) {
    if (!arm.is_up() || interrupted()) return;
    try {
      derivation.scripts.push_back(derive_script(*tool_case, setup.model.dialect(), render,
                                                 !user_sets_thinking(context.checks(), derivation.settings)));
    } catch (const ApiError& error) {
      derivation.scripts.push_back(
          {.name = tool_case->name,
           .problem = fmt::format("rendering it broke the server: {}", error.what())});
      if (!interrupted()) context.restart(arm);
    }
  }
  if (const Script& control = derivation.scripts.front(); control.problem.empty() && arm.is_up()) {
    TrialRun unrecorded(context, arm, Check::parser, context.inputs.control, Variant::unstreamed);
    derivation.reads_own_control =
        player.play(unrecorded, context.inputs.control, control, Variant::unstreamed).outcome ==
        Outcome::pass;
    if (!arm.is_up() && !interrupted()) context.restart(arm);  // the replay will record that
  }
  context.folder.append(std::move(derivation));
}

void replay_scripts(CheckContext& context, const ScriptedSetup& setup) {
  Arm& arm = context.arms.front();
  const Derivation* own = find_derivation(context.run(), arm.side->label, context.model.label);
  ScriptPlayer player(context, setup);
  const auto script_for = [&](const ToolCase& it) {
    return own == nullptr ? nullptr : choose_script(context.run(), *own, it.name);
  };
  run_scripted_api(context,
                   [&](const ToolCase& speech) { return player.cue_for(speech, script_for(speech)); });
  if (!context.checks().includes(Check::parser)) return;
  for (const ToolCase* tool_case : parser_cases(context.inputs, context.checks())) {
    const Script* script = script_for(*tool_case);
    if (script == nullptr || !script->problem.empty()) {
      record_untested(context, arm.launch, Check::parser, *tool_case,
                      script == nullptr ? "no script was derived" : script->problem);
      continue;
    }
    for (const Variant variant : {Variant::unstreamed, Variant::streamed, Variant::streamed_by_byte}) {
      if (!arm.is_up() || interrupted()) return;
      TrialRun trial(context, arm, Check::parser, *tool_case, variant);
      const Judgement judgement = player.play(trial, *tool_case, *script, variant);
      // A reply that fits in words may be too long byte by byte. After a veto a stream shows only noise.
      if (judgement.outcome == Outcome::not_testable && variant != Variant::unstreamed) break;
      if (trial.finish(judgement) != Outcome::pass) break;
    }
  }
}

}  // namespace bracket
