#include "harness/scripted/player.hpp"

#include "harness/health/watch.hpp"
#include "llama/client/request_body.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_most_steers = 4;

struct Veto {
  Problem problem;
  std::size_t place = 0;  // in the script
  std::string forced;
};

// A forbidden token is silently replaced, and what follows is noise.
std::optional<Veto> find_veto(const ScriptedModel& model, const std::vector<int>& script,
                              const std::vector<int>& said) {
  std::string so_far;
  std::size_t next = 0;
  for (std::size_t place = 0; place < script.size(); ++place) {
    const int token = script[place];
    const std::string text = model.text_of(token);
    // Tokens that end inside a character are not reported.
    if (is_utf8(so_far + text)) {
      if (next == said.size()) break;
      if (said[next] != token) {
        const std::string_view before = std::string_view(so_far).substr(
            utf8_floor(so_far, so_far.size() - std::min<std::size_t>(so_far.size(), 40)));
        return Veto{{Outcome::vetoed, "the token after " + visible(before), visible(text),
                     visible(model.text_of(said[next]))},
                    place,
                    model.text_of(said[next])};
      }
      ++next;
    }
    so_far += text;
  }
  return std::nullopt;
}

// What a real model would go on to write after this veto, where that is plain. A grammar that forbids blanks
// ahead of the ending only ends the reply a moment sooner. One that puts in a marker of its own is followed
// only in the style that is for it.
std::optional<std::string> steered_text(const ScriptedModel& model, const std::vector<int>& tokens,
                                        const Veto& veto, ScriptStyle style) {
  std::array<std::string, 2> halves;
  for (std::size_t i = 0; i + 1 < tokens.size(); ++i)
    halves.at(i < veto.place ? 0 : 1) += model.text_of(tokens[i]);
  const std::string ending = model.text_of(tokens.back());
  if (!halves[1].empty() && trim(halves[1]).empty()) return halves[0] + ending;
  if (style != ScriptStyle::as_steered ||
      !has(mapped(model.dialect().markers, &SpecialToken::text), veto.forced))
    return std::nullopt;
  return halves[0] + veto.forced + halves[1] + ending;
}

// Where the prompt opens the reasoning with a line of plain words, a server may hand that line back with it.
void drop_prompts_words(Reply& reply, const Script& script) {
  const std::string_view opening = trim(script.opening);
  const std::string_view line = opening.substr(opening.rfind('\n') + 1);
  if (line.find_first_of("<[") == std::string_view::npos && reply.reasoning.starts_with(line))
    reply.reasoning.erase(0, line.size());
}

// Some builds render a template wrongly, so a side that can read its own control comes first, and of two the
// one in the more faithful style. A script fits another side only if that side has the same template and
// settings, and opens the reply in the same way.
const Script* choose_script(const Run& run, const Derivation& own, const std::string& name) {
  const auto script_of = [&](const Derivation& derivation) {
    return find_or_null(derivation.scripts, [&](const Script& it) { return it.name == name; });
  };
  const Script* own_script = script_of(own);
  const bool has_own = own_script != nullptr && own_script->problem.empty();
  auto related = pointers_to(run.all<Derivation>(), [&](const Derivation& it) {
    return it.dialect == own.dialect && it.settings == own.settings &&
           run.launch(it.launch).model == run.launch(own.launch).model;
  });
  std::ranges::stable_sort(related, {},
                           [](const Derivation* it) { return std::pair(!it->reads_own_control, it->style); });
  for (const Derivation* derivation : related) {
    const Script* script = script_of(*derivation);
    if (script != nullptr && script->problem.empty() && (!has_own || script->opening == own_script->opening))
      return script;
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

bool ScriptPlayer::derives_best() const {
  const auto* own = m_context.view().first<Derivation>(m_arm.label());
  return own != nullptr && !own->scripts.empty() &&
         choose_script(m_context.run(), *own, own->scripts[0].name)->text == own->scripts[0].text;
}

Script ScriptPlayer::derive(const ToolCase& tool_case, const Renderer& render) const {
  const auto* own = m_context.view().first<Derivation>(m_arm.label());
  if (own == nullptr) return {.problem = "no script was derived"};
  return derive_script(tool_case, m_model.dialect(), render,
                       may_switch_thinking(m_context.check_plan(), own->settings), own->style);
}

ScriptedPrompt ScriptPlayer::prompt_for(const ToolCase& speech, bool is_fenced) {
  Script script = script_for(speech);
  if (!script.problem.empty()) return {.problem = script.problem};
  if (!speech.expected.calls.empty()) {
    if (!has(mapped(records_of<Derivation>(m_context.run(), m_context.model.label),
                    &Derivation::reads_own_control),
             true))
      return {.problem = "even the plain control call fails"};
    if (script.style == ScriptStyle::as_steered) script.text = steer(speech, script);
  }
  if (const std::string& json = speech.expected.content; is_fenced)
    script.text = replace_all(script.text, json, fmt::format("```json\n{}\n```", json));
  ChatRequest request = request_for(speech, k_one_carrier);
  request.thinking = script.thinking;
  try {
    // Should the server have died, the request that follows will record that.
    const int after = m_model.tokens_after_carriers(prompt_tokens(request, Excused::everything));
    const auto tokens = m_model.cut(script.text, Cut::words, script.style == ScriptStyle::past_the_grammar);
    const std::string carriers = carriers_for(tokens, after);
    return {carriers, script.thinking, carriers.empty() ? "the reply is too long for the scripted model" : "",
            static_cast<int>(tokens.size())};
  } catch (const ApiError& error) {
    return {.problem = error.what()};
  }
}

Problem ScriptPlayer::play(CallSender& sender, ToolCase tool_case, const Script& script) {
  const Variant variant = sender.variant;
  tool_case.expected.reasoning = script.reasoning;
  const Strings& steered = m_steered[script.text];
  const auto tokens = m_model.cut(steered.empty() ? script.text : steered.back(),
                                  variant == Variant::streamed_by_byte ? Cut::bytes : Cut::words,
                                  script.style == ScriptStyle::past_the_grammar);
  ChatRequest request = request_for(tool_case, k_one_carrier);
  request.thinking = script.thinking;
  request.greedy = true;
  request.max_tokens = static_cast<int>(tokens.size()) + 4;  // so that nothing can run on

  try {
    sender.note("/apply-template", request);
    const std::vector<int>& prompt = prompt_tokens(request, Excused::nothing);
    request.messages.back().content = carriers_for(tokens, m_model.tokens_after_carriers(prompt));
    if (request.messages.back().content.empty() ||
        std::ssize(prompt) + 2 * std::int64_t{k_script_delay} > k_scripted_context)
      return not_testable(
          fmt::format("the reply must fit {} tokens with the end of its prompt, and the prompt {}",
                      k_script_delay, k_scripted_context));
    request.wants_token_ids = variant == Variant::unstreamed;
    Reply reply = sender.send(request);
    if (reply.refused && request.wants_token_ids &&
        contains(reply.error, "UTF-8")) {  // the fork cannot list a split character
      excuse_last_error(m_arm);
      request.wants_token_ids = false;
      reply = sender.send(request);
    }
    const auto veto = find_veto(m_model, tokens, reply.token_ids);
    const bool may_steer = veto && steered.size() < k_most_steers;
    if (const auto text = may_steer ? steered_text(m_model, tokens, *veto, script.style) : std::nullopt) {
      m_steered[script.text].push_back(*text);
      return play(sender, tool_case, script);
    }
    if (tool_case.is_forbidden) {
      excuse_last_error(m_arm);  // the noise behind a veto need not parse
      return veto ? Problem() : judge_forbidden(tool_case, reply);
    }
    if (veto) return veto->problem;
    drop_prompts_words(reply, script);
    Problem problem = judge_reply(tool_case, reply, m_strictness);
    if (problem.outcome == Outcome::pass && !tool_case.results.empty()) send_back(sender, tool_case, reply);
    return problem;
  } catch (const ApiError& error) {
    if (sender.last) sender.last->exchange.reply = error.what();
    return {Outcome::http_error, "the prompt", "one that renders", error.what()};
  }
}

// The script as the server's grammar would have a real model write it.
std::string ScriptPlayer::steer(const ToolCase& speech, const Script& script) {
  CallSender sender{m_arm};
  play(sender, speech, script);
  excuse_last_error(m_arm);  // the case itself will record what is wrong
  const Strings& steps = m_steered[script.text];
  return steps.empty() ? script.text : steps.back();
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
void ScriptPlayer::send_back(CallSender& sender, const ToolCase& tool_case, const Reply& reply) {
  ChatRequest request = request_for(tool_case, tool_case.prompt);
  add_tool_results(request, {"assistant", reply.content, reply.reasoning, reply.calls}, tool_case.results);
  sender.note("/apply-template", request);
  Client{m_arm}.apply_template(request);
}

}  // namespace bracket
