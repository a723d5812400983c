#include "check/scripted/player.hpp"

#include "check/health/watch.hpp"
#include "check/scripted/derive.hpp"
#include "check/scripted/dialect.hpp"
#include "client/request_body.hpp"
#include "command/ini_file.hpp"
#include "util/interrupt.hpp"
#include "util/random.hpp"

namespace bracket {
namespace {

std::string fingerprint(std::string_view bytes) {
  return fmt::format("{:016x}", Random(0, bytes).next());
}

std::string words_of(const std::vector<ToolCase>& cases) {
  std::string text = "name arguments function parameter tool call";
  for (const ToolCase& tool_case : cases) {
    text += "\n" + tool_case.expected.content + "\n" + tool_case.expected.reasoning;
    for (const auto& call : tool_case.expected.calls) text += "\n" + call.name + call.arguments;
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

bool user_sets_thinking(const CheckPlan& checks, const std::string& settings) {
  return contains(checks.extra_body + settings, "enable_thinking") || contains(settings, "--reasoning ") ||
         contains(settings, "-rea ") || contains(settings, "--reasoning-budget 0") ||
         contains(settings, "LLAMA_ARG_REASONING=") || contains(settings, "THINK_BUDGET=0");
}

// Some builds render a template wrongly, so a side that can read its own control comes first. A script
// fits another side only if that side has the same template and settings, and opens the reply in the same
// way.
const Script* choose_script(const Run& run, const Derivation& own, const std::string& name) {
  const auto script_of = [&](const Derivation& derivation) {
    return find_or_null(derivation.scripts, [&](const Script& it) { return it.name == name; });
  };
  const Script* own_script = script_of(own);
  const bool has_own = own_script != nullptr && own_script->problem.empty();
  for (const bool trusted : {true, false}) {
    for (const auto& derivation : run.all<Derivation>()) {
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

ScriptPlayer::ScriptPlayer(CheckContext& context, const ScriptedSetup& setup)
    : m_context(context),
      m_arm(context.arms.front()),
      m_model(setup.model),
      m_strictness{true, keeps_reasoning_in_content(setup.side)} {}

Script ScriptPlayer::script_for(const ToolCase& tool_case) const {
  const auto* own = first_record<Derivation>(m_context.run(), m_arm.label(), m_context.model.label);
  const Script* script = own == nullptr ? nullptr : choose_script(m_context.run(), *own, tool_case.name);
  return script == nullptr ? Script{.problem = "no script was derived"} : *script;
}

Cue ScriptPlayer::cue_for(const ToolCase& speech) {
  const Script script = script_for(speech);
  if (!script.problem.empty()) return {.problem = script.problem};
  ChatRequest request = request_for(speech, k_one_carrier);
  request.thinking = script.thinking;
  try {
    // Should the server have died, the request that follows will record that.
    const int after = m_model.tokens_after_carriers(prompt_tokens(request, Excused::everything));
    const auto tokens = m_model.cut(script.text, Cut::words);
    const std::string carriers = carriers_for(tokens, after);
    return {carriers, script.thinking, carriers.empty() ? "the reply is too long for the scripted model" : "",
            static_cast<int>(tokens.size())};
  } catch (const ApiError& error) {
    return {.problem = error.what()};
  }
}

Judgement ScriptPlayer::play(TrialRun& trial, ToolCase tool_case, const Script& script, Variant variant) {
  tool_case.expected.reasoning = script.reasoning;
  const auto tokens =
      m_model.cut(script.text, variant == Variant::streamed_by_byte ? Cut::bytes : Cut::words);
  ChatRequest request = request_for(tool_case, k_one_carrier);
  request.thinking = script.thinking;
  request.greedy = true;
  request.max_tokens = static_cast<int>(tokens.size()) + 4;  // so that nothing can run on

  try {
    trial.note_call("/apply-template", request);
    const std::vector<int>& prompt = prompt_tokens(request, Excused::nothing);
    request.messages.back().content = carriers_for(tokens, m_model.tokens_after_carriers(prompt));
    if (request.messages.back().content.empty() ||
        std::ssize(prompt) + 2 * std::int64_t{k_script_delay} > k_scripted_context)
      return {Outcome::not_testable,
              fmt::format("the reply must fit {} tokens with the end of its prompt, and the prompt {}",
                          k_script_delay, k_scripted_context)};
    request.wants_token_ids = variant == Variant::unstreamed;
    Reply reply = trial.send(request);
    if (reply.refused && request.wants_token_ids &&
        contains(reply.error, "UTF-8")) {  // the fork cannot list a split character
      excuse_last_error(m_arm);
      request.wants_token_ids = false;
      reply = trial.send(request);
    }
    const auto veto = find_veto(m_model, tokens, reply.token_ids);
    if (tool_case.is_forbidden) {
      excuse_last_error(m_arm);  // the noise behind a veto need not parse
      return veto ? Judgement() : judge_forbidden(tool_case, reply);
    }
    if (veto) return *veto;
    Judgement judgement = judge_reply(tool_case, reply, m_strictness);
    if (judgement.outcome == Outcome::pass && !tool_case.results.empty()) send_back(trial, tool_case, reply);
    return judgement;
  } catch (const ApiError& error) {
    trial.note_reply(error.what());
    return {Outcome::http_error, "the prompt", "one that renders", error.what()};
  }
}

// Many cases share their tools, and so their prompt.
const std::vector<int>& ScriptPlayer::prompt_tokens(ChatRequest request, Excused excused) {
  request.max_tokens = 1;
  const Client client{m_arm, Phase::sizing, excused};
  auto& tokens = m_prompts[request_body(m_arm.endpoint(), request)];
  if (tokens.empty()) tokens = client.tokenize(client.apply_template(request), true);
  return tokens;
}

// A template can refuse the very id that the server gave out.
void ScriptPlayer::send_back(TrialRun& trial, const ToolCase& tool_case, const Reply& reply) {
  ChatRequest request = request_for(tool_case, tool_case.prompt);
  add_tool_results(request, {"assistant", reply.content, reply.reasoning, reply.calls}, tool_case.results);
  trial.note_call("/apply-template", request);
  Client{m_arm}.apply_template(request);
}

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
                         words_of(inputs.scripts));
  const std::string bytes = scripted.gguf();
  const std::string file =
      folder.add_file(fmt::format("cases/scripted-{}.gguf", fingerprint(bytes).substr(0, 8)), bytes).string();
  Side launched = scripted_side(side, outer);
  append(launched.command.args, {"--slot-save-path", fs::path(file).parent_path().string() + "/"});
  if (is_file(user_config(server_environment(side.command, outer)))) {
    const std::string config = chat_part_of_config(side, outer);
    launched.command.env["XDG_CONFIG_HOME"] =
        folder
            .add_file(fmt::format("cases/config-{}/llama.cpp/config.ini", fingerprint(config).substr(0, 8)),
                      config)
            .parent_path()
            .parent_path();
  }
  return {std::move(launched), std::move(scripted), file};
}

void derive_scripts(CheckContext& context, const ScriptedSetup& setup) {
  Arm& arm = context.arms.front();
  ScriptPlayer player(context, setup);
  std::map<std::string, std::string> prompts;  // many cases share their tools, and so their opening
  const Renderer render = [&](const ChatRequest& request) {
    std::string& prompt = prompts[request_body(arm.endpoint(), request)];
    if (prompt.empty()) prompt = Client{arm, Phase::sizing, Excused::everything}.apply_template(request);
    return prompt;
  };
  Derivation derivation{arm.launch,
                        fingerprint(base_name(setup.file) + side_template(setup.side, current_environment())),
                        reasoning_settings(setup.side, current_environment())};
  for (const ToolCase& tool_case : context.inputs.scripts) {
    if (!arm.is_up() || interrupted()) return;
    try {
      derivation.scripts.push_back(
          derive_script(tool_case, setup.model.dialect(), render,
                        !user_sets_thinking(context.check_plan(), derivation.settings)));
    } catch (const ApiError& error) {
      derivation.scripts.push_back(
          {.name = tool_case.name,
           .problem = fmt::format("rendering it broke the server: {}", error.what())});
      if (arm.server->death(1)) arm.fail(Ending::died, *arm.server->death(0));
      if (arm.has_crashed() && !interrupted())
        context.folder.append(Crash{arm.launch, context.check, tool_case.name, arm.detail});
      if (!interrupted()) context.restart(arm);
    }
  }
  if (const Script& control = derivation.scripts.front(); control.problem.empty() && arm.is_up()) {
    TrialRun unrecorded(context, arm, context.inputs.control(), Variant::unstreamed);
    derivation.reads_own_control =
        player.play(unrecorded, context.inputs.control(), control, Variant::unstreamed).outcome ==
        Outcome::pass;
    if (!arm.is_up() && !interrupted()) context.restart(arm);  // the replay will record that
  }
  context.folder.append(std::move(derivation));
}

}  // namespace bracket
