#include "harness/scripted/dialect.hpp"

#include "harness/end_tokens.hpp"
#include "llama/command_line/ini_file.hpp"
#include "llama/command_line/known_flags.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/side.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_longest_marker = 48;

bool is_marker_text(std::string_view inner, char opener) {
  if (inner.size() < 2) return false;
  if (opener == '[')
    return inner.size() > 2 &&
           inner.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_/") == std::string_view::npos;
  // Plain tags such as <parameter> are ordinary text to most tokenizers.
  const bool is_barred = inner.starts_with('|') || inner.ends_with('|') || inner.starts_with("\uFF5C");
  const bool is_known = contains(inner, "think") || contains(inner, "tool_call") || contains(inner, "_of_") ||
                        is_one_of(inner, {"/s", "eos", "bos"});
  return (is_barred || is_known) && inner.find_first_of(" \t\n'={}<\\") == std::string_view::npos;
}

// Vocabularies hold thousands of spare tokens, and some list runs of spaces as special.
bool is_filler(const std::string& text) {
  const std::string name = lower(text);
  return trim(replace_all(text, "\u2581", "")).empty() || contains(name, "unused") ||
         contains(name, "reserved") || contains(name, "holder") || contains(name, "special_");
}

bool is_chat_setting(std::string_view variable_name) {
  return contains(variable_name, "CHAT_") || contains(variable_name, "THINK") ||
         contains(variable_name, "REASONING") || contains(variable_name, "JINJA") ||
         contains(variable_name, "CONTEXT_SHIFT");
}

bool is_chat_flag(const std::string& flag) {
  return is_one_of(option_of(flag), {"--jinja", "--special", "--skip-chat-parsing", "--context-shift"}) ||
         option_of(flag).starts_with("--chat-template") || option_of(flag).starts_with("--reasoning");
}

// The system's config.ini cannot be hidden, but a variable overrides it.
void undo_system_config(Command& command) {
  const Environment undoing = {{"LLAMA_ARG_SPEC_DRAFT_MODEL", ""},
                               {"LLAMA_ARG_SPEC_DRAFT_HF_REPO", ""},
                               {"LLAMA_ARG_MMPROJ", ""},
                               {"LLAMA_ARG_HF_REPO", ""},
                               {"LLAMA_ARG_CACHE_TYPE_K", "f16"},
                               {"LLAMA_ARG_CACHE_TYPE_V", "f16"},
                               {"LLAMA_ARG_N_PREDICT", "-1"},
                               {"LLAMA_ARG_API_PREFIX", ""},
                               {"LLAMA_ARG_ROPE_SCALING_TYPE", "none"},
                               {"LLAMA_ARG_ROPE_FREQ_BASE", "0"},
                               {"LLAMA_ARG_SPEC_DRAFT_N_MAX", "0"}};
  const Strings options =
      mapped(config_entries(k_system_config), [](const IniEntry& it) { return option_of(it.flag); });
  for (const auto& [name, value] : undoing) {
    if (has(options, option_of(flag_of_variable(name)))) command.env[name] = value;
  }
}

}  // namespace

Strings guess_markers(std::string_view chat_template) {
  Strings markers;
  for (auto at = chat_template.find_first_of("<["); at != std::string_view::npos && markers.size() < 500;
       at = chat_template.find_first_of("<[", at + 1)) {
    const std::string_view rest = chat_template.substr(at, k_longest_marker);
    const auto end = rest.find(rest[0] == '<' ? '>' : ']');
    if (end != std::string_view::npos && is_marker_text(rest.substr(1, end - 1), rest[0]))
      add_once(markers, std::string(rest.substr(0, end + 1)));
  }
  return markers;
}

Dialect make_dialect(const ModelHeader& header, const std::string& chat_template,
                     const std::string& side_template) {
  Dialect dialect{.chat_template = chat_template.empty() ? header.chat_template : chat_template,
                  .tool_template = chat_template.empty() ? header.tool_template : ""};
  const std::string templates = dialect.chat_template + dialect.tool_template + side_template;
  Strings texts;
  const auto add = [&](const SpecialToken& token) {
    if (has(texts, token.text)) return;
    texts.push_back(token.text);
    dialect.markers.push_back(token);
  };
  // A template can put a marker together from parts, so some that it does not name are kept.
  std::size_t spare = 200;
  for (const auto& [id, token] : header.special_tokens) {
    const bool is_named = contains(templates, token.text) && !trim(token.text).empty();
    if (is_named || !ending_markers({token.text}).empty() ||
        (!is_filler(token.text) && spare > 0 && spare-- > 0))
      add(token);
  }
  // As user-defined tokens, since a guess must not make the server hide text.
  for (const auto& text : guess_markers(chat_template + side_template)) add({text, TokenType::user_defined});

  for (const int id : header.end_tokens) add_once(dialect.endings, header.special_tokens.at(id).text);
  // With no header, EOS is a token of our own: many templates write `eos_token` beside their own endings.
  if (dialect.endings.empty()) dialect.endings = {"</s>"};
  for (const auto& ending : ending_markers(texts)) add_once(dialect.endings, ending);
  if (header.bos_token >= 0) dialect.bos = header.special_tokens.at(header.bos_token).text;
  dialect.sampling = header.sampling;
  return dialect;
}

std::string side_template(const Side& side, const Environment& outer) {
  const Environment env = server_environment(side.command, outer);
  const std::string file = flag_value(side.command.args, {"--chat-template-file"})
                               .value_or(variable(env, "LLAMA_ARG_CHAT_TEMPLATE_FILE"));
  if (!file.empty())
    return read_text_file(fs::path(side.command.folder) / file, side.label + "'s --chat-template-file",
                          k_largest_template);
  return flag_value(side.command.args, {"--chat-template"})
      .value_or(variable(env, "LLAMA_ARG_CHAT_TEMPLATE"));
}

std::string chat_part_of_config(const Side& side, const Environment& outer) {
  std::string text = "[*]\n";
  for (const IniEntry& it : config_entries(user_config(server_environment(side.command, outer)))) {
    if (is_chat_flag(it.flag)) text += fmt::format("{} = {}\n", long_spelling(it.flag).substr(2), it.value);
  }
  return text;
}

std::string reasoning_settings(const Side& side, const Environment& outer) {
  const Environment env = server_environment(side.command, outer);
  Strings args = config_flags(env);
  append(args, side.command.args);
  Strings settings;
  for (const auto& [name, value] : env) {
    if (name.starts_with("LLAMA_") &&
        (contains(name, "THINK") || contains(name, "REASONING") || name.ends_with("KWARGS")))
      settings.push_back(fmt::format("{}={}", name, value));
  }
  for (const char* flag : {"--chat-template-kwargs", "--reasoning", "-rea", "--reasoning-format",
                           "--reasoning-budget", "--reasoning-effort"}) {
    if (const auto value = flag_value(args, {flag})) settings.push_back(fmt::format("{} {}", flag, *value));
  }
  return join(settings, " ");
}

void adapt_variables(Command& command, const Environment& outer, bool (*is_kept)(const std::string& name)) {
  for (const auto& [name, value] : server_environment(command, outer)) {
    if ((!name.starts_with("LLAMA_ARG_") && name != "LLAMA_API_KEY") || is_kept(name)) continue;
    command.env.erase(name);
    std::erase_if(command.wrapper,
                  [prefix = name + "="](const std::string& word) { return word.starts_with(prefix); });
    if (outer.contains(name)) command.unset.push_back(name);
  }
  command.env["LLAMA_ARG_DEVICE"] = "none";
  // CUDA and ROCm take VRAM for a mere look at a GPU, and the user's model may be loading.
  command.env["CUDA_VISIBLE_DEVICES"] = command.env["HIP_VISIBLE_DEVICES"] = "-1";
  command.env["GGML_NO_BACKTRACE"] = "1";  // a debugger would take seconds over each abort
  undo_system_config(command);
}

Side scripted_side(const Side& side, const Environment& outer) {
  Side scripted{.label = side.label, .command = side.command};
  Command& command = scripted.command;
  const auto& own = side.command.args;
  // Older builds need --jinja, and need it ahead of a template. The side's own flags follow, and so win.
  command.args = {"--jinja", "--no-prefill-assistant",
                  "-c",      std::to_string(2 * k_scripted_context),
                  "-np",     "2",
                  "-t",      "1",
                  "-ngl",    "0"};
  // What stands ahead of the flags is a part of the program, as in `llama serve`.
  command.args.insert(command.args.begin(), own.begin(), std::ranges::find_if(own, looks_like_flag));
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (has_flag({own[i]}, {"--no-jinja", "--special", "-sp", "--skip-chat-parsing", "--reasoning-preserve",
                            "--no-reasoning-preserve", "--context-shift", "--no-context-shift"}))
      command.args.push_back(own[i]);
    const bool takes_value =
        has_flag({own[i]}, {"--chat-template", "--chat-template-file", "--chat-template-kwargs",
                            "--reasoning-format", "--reasoning-budget", "--reasoning-budget-message",
                            "--reasoning-effort", "--reasoning", "-rea", "--reasoning-tokens"});
    if (takes_value && i + 1 < own.size()) command.args.insert(command.args.end(), {own[i], own[i + 1]});
  }
  adapt_variables(command, outer, [](const std::string& name) { return is_chat_setting(name); });
  // As variables, because builds that do not know them pass over them, where a flag would be fatal.
  command.env["LLAMA_ARG_FLASH_ATTN"] = "off";
  // Its time goes on attention, which a CPU does twice as fast in floats and small batches.
  command.env["LLAMA_ARG_CACHE_TYPE_K"] = command.env["LLAMA_ARG_CACHE_TYPE_V"] = "f32";
  command.env["LLAMA_ARG_UBATCH"] = "128";
  command.env["LLAMA_ARG_ENDPOINT_METRICS"] = "1";
  command.env["LLAMA_SERVER_SLOTS_DEBUG"] = "1";  // /slots then shows the prompt that an API has made
  scripted.api_key =
      split(flag_value(flags_of(config_entries(k_system_config)), {"--api-key"}).value_or(""), ',')[0];
  return scripted;
}

}  // namespace bracket
