#include "plan/choose_models.hpp"

#include "base/error.hpp"
#include "llama/command_line/known_flags.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/shown.hpp"
#include "llama/command_line/side_layers.hpp"
#include "plan/options.hpp"

namespace bracket {
namespace {

SetupSource source_of(const SideOptions& side) {
  return {std::string(trim(side.text)), side.folder, side.base};
}

bool is_launched_by_us(const SideOptions& side) {
  return !side.text.empty() && side.url.empty() && !looks_like_url(trim(side.text));
}

// A fault in it is reported when the side is made.
std::optional<ServerSetup> setup_if_sound(const SideOptions& side, ScriptUse use, const Environment& outer) {
  try {
    return read_setup(source_of(side), use, outer);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

bool is_bare(const SideOptions& side, const Environment& outer) {
  const auto setup = setup_if_sound(side, ScriptUse::launch, outer);
  return setup ? setup->command.prefers_own_libraries && !setup->is_from_file
               : looks_like_image(source_of(side), outer);
}

Layer added_to(const SideOptions& side, const Environment& outer) {
  try {
    return upper_layers(side, outer).over(side.below, true);
  } catch (const InputError&) {
    return {};
  }
}

bool lacks_model(const SideOptions& side, const RunOptions& options, const Environment& outer) {
  const Layer added = added_to(side, outer);
  const Settings settings = options.settings();
  // Some checks need only a template.
  const bool has_template =
      settings[Option{"chat-template-file"}] || has_flag(added.args, {"--chat-template-file"});
  return options.models.empty() && side.model.empty() && !(has_template && settings[option::k_checks]) &&
         !chooses_model({.env = added.env, .args = added.args}, outer);
}

// Old's variables and flags that the candidate has not, but for those that each launch sets.
Strings lacking_words(const Command& old_command, const SideOptions& side, const Environment& outer) {
  const Command shown = masked(old_command);
  const Strings own = mapped(added_to(side, outer).args, option_of);
  Strings words;
  for (const auto& [name, value] : shown.env) {
    if (!name.starts_with("LD_") && name != "PATH") words.push_back(fmt::format("{}={}", name, value));
  }
  for (const Strings& flag : flag_groups(shown.args)) {
    const std::string option = option_of(flag[0]);
    if (looks_like_flag(flag[0]) && !has(own, option) && !is_one_of(option, {"--model", "--host", "--port"}))
      append(words, flag);
  }
  return words;
}

}  // namespace

void lend_command_line(RunOptions& options, const Environment& outer) {
  const OptionValue asked = options.settings()[option::k_new_like_old];
  const SideOptions& old_side = options.sides[0];
  if (asked.is_on() && !old_side.text.empty() && !is_launched_by_us(old_side))
    throw InputError(
        "{}: old has a url, so its command line is not ours to change; give new a command line of its own",
        asked.source);
  if (!is_launched_by_us(old_side) || (asked && !asked.is_on())) return;
  const auto old_setup = setup_if_sound(old_side, ScriptUse::read, outer);
  const bool can_lend = old_setup && old_setup->command.wrapping == Wrapping::none;
  for (SideOptions& side : options.sides) {
    if (!is_launched_by_us(side) || side.text == old_side.text) continue;
    if (!asked && (!can_lend || !is_bare(side, outer))) continue;
    const bool is_needed =
        asked || old_side.leaves_router || looks_like_image(source_of(side), outer) ||
        (lacks_model(side, options, outer) && chooses_model(old_setup->command, {})) ||
        setup_if_sound(old_side, ScriptUse::launch, outer).value_or(ServerSetup()).is_from_file;
    if (is_needed) {
      side.like = source_of(old_side);
    } else if (const Strings words = lacking_words(old_setup->command, side, outer); !words.empty()) {
      options.warnings.push_back(fmt::format(
          "{} is a bare binary, and runs without {}'s {}. --new-like-old gives it the same command line",
          side.default_label, old_side.default_label, shorten(join(words, " "), 120)));
    }
  }
}

}  // namespace bracket
