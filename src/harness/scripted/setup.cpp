// What comes before a replay: the model's file, and the scripts that a side's template gives.
#include "base/os/interrupt.hpp"
#include "base/random.hpp"
#include "harness/health/watch.hpp"
#include "harness/reply_format.hpp"
#include "harness/scripted/derive.hpp"
#include "harness/scripted/dialect.hpp"
#include "harness/scripted/player.hpp"
#include "llama/client/request_body.hpp"
#include "llama/command_line/ini_file.hpp"
#include "llama/command_line/side.hpp"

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

class ScriptSource {
 public:
  ScriptSource(CheckContext& context, const ScriptedSetup& setup, bool may_switch)
      : m_context(context), m_arm(context.arms.front()), m_setup(setup), m_may_switch_thinking(may_switch) {}

  Script derive(const ToolCase& tool_case, ScriptStyle style) {
    try {
      return derive_script(
          tool_case, m_setup.model.dialect(), [&](const ChatRequest& it) { return render(it); },
          m_may_switch_thinking, style);
    } catch (const ApiError& error) {
      notice_death(m_arm, 1);
      if (m_arm.has_crashed() && !interrupted())
        m_context.folder.append(
            Crash{m_arm.launch, m_context.check, tool_case.name, m_arm.detail, false, false, m_arm.cause});
      if (!interrupted()) m_context.restart(m_arm);
      m_has_broken = true;
      return {.name = tool_case.name,
              .problem = fmt::format("rendering it broke the server: {}", error.what())};
    }
  }

  // The first style in which the side reads the control call.
  std::optional<ScriptStyle> find_style() {
    const ToolCase& control = m_context.inputs.control();
    ScriptPlayer player(m_context, m_setup);
    Strings tried;
    for (const auto& name : names(ScriptStyle())) {
      if (!m_context.all_up() || m_has_broken) break;
      const ScriptStyle style = from_name<ScriptStyle>(name).value();
      const Script script = derive(control, style);
      const bool is_played_otherwise =
          style == ScriptStyle::as_steered || style == ScriptStyle::past_the_grammar;
      if (!script.problem.empty() || (has(tried, script.text) && !is_played_otherwise)) continue;
      tried.push_back(script.text);
      m_context.begin_case(m_arm, control.name);
      CallSender sender{m_arm};
      if (player.play(sender, control, script).outcome == Outcome::pass) return style;
      excuse_last_error(m_arm);  // the replay will record what is wrong
      if (!m_arm.is_up() && !interrupted()) m_context.restart(m_arm);
    }
    return std::nullopt;
  }

 private:
  // Many cases share their tools, and so their opening.
  const std::string& render(const ChatRequest& request) {
    std::string& prompt = m_prompts[request_body(m_arm.endpoint(), request)];
    if (prompt.empty()) prompt = Client{m_arm, Phase::sizing, Excused::everything}.apply_template(request);
    return prompt;
  }

  CheckContext& m_context;
  Arm& m_arm;
  const ScriptedSetup& m_setup;
  bool m_may_switch_thinking;
  bool m_has_broken = false;
  std::map<std::string, std::string> m_prompts;
};

}  // namespace

bool may_switch_thinking(const CheckPlan& checks, const std::string& settings) {
  return !(contains(checks.extra_body + settings, "enable_thinking") || contains(settings, "--reasoning ") ||
           contains(settings, "-rea ") || contains(settings, "--reasoning-budget 0") ||
           contains(settings, "LLAMA_ARG_REASONING=") || contains(settings, "THINK_BUDGET=0"));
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
  return {std::move(launched), std::move(scripted), file, header.memory};
}

void derive_scripts(CheckContext& context, const ScriptedSetup& setup) {
  Derivation derivation{context.arms.front().launch,
                        fingerprint(base_name(setup.file) + side_template(setup.side, current_environment())),
                        reasoning_settings(setup.side, current_environment())};
  ScriptSource source(context, setup, may_switch_thinking(context.check_plan(), derivation.settings));
  const auto style = source.find_style();
  derivation.reads_own_control = style.has_value();
  derivation.style = style.value_or(ScriptStyle::as_in_history);
  for (const ToolCase& tool_case : context.inputs.scripts) {
    if (!context.all_up()) return;
    derivation.scripts.push_back(source.derive(tool_case, derivation.style));
  }
  // So that a change in how the template writes a call shows, whatever the style.
  if (derivation.style != ScriptStyle::as_in_history)
    derivation.scripts.push_back(source.derive(context.inputs.control(), ScriptStyle::as_in_history));
  try {
    derivation.answer_opening = opening_in_template(context.arms.front());
  } catch (const ApiError&) {
    derivation.answer_opening.clear();  // the cases will show what is wrong
  }
  context.record(std::move(derivation));
}

}  // namespace bracket
