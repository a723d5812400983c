#include "llama/command_line/side_layers.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "llama/command_line/ini_file.hpp"
#include "llama/command_line/known_flags.hpp"
#include "llama/command_line/read_command.hpp"
#include "llama/command_line/server_flags.hpp"

namespace bracket {
namespace {

void add_variables(Environment& env, const SideOptions& options, const Environment& outer) {
  for (const auto& text : options.env) {
    const auto words = split_words(text, outer);
    if (std::ranges::all_of(words, is_assignment)) {
      for (const auto& word : words) assign(env, word);
    } else if (is_assignment(text)) {  // one value with spaces, whose quotes the user's shell took
      assign(env, text);
    } else {
      throw InputError("'{}' is not an assignment; write a variable like NAME=value", text);
    }
  }
}

bool is_same_setting(const std::string& flag, const std::string& other) {
  return list_of(flag).empty() ? option_of(flag) == option_of(other) : list_of(flag) == list_of(other);
}

// Moves the flags that add up to a list which the matrix varies into `below`, since the matrix is to win.
Strings without_swept_lists(const Strings& args, const SideOptions& options, Layer& below) {
  Strings kept;
  for (const Strings& flag : flag_groups(args)) {
    const bool is_swept =
        !list_of(flag[0]).empty() &&
        std::ranges::any_of(options.swept, [&](const auto& it) { return is_same_setting(it, flag[0]); });
    append(is_swept ? below.args : kept, flag);
  }
  return kept;
}

// Otherwise equals would be ranked.
void refuse_undoing_sweep(const SideOptions& side, const Strings& later, std::string_view whose) {
  for (const auto& flag : side.swept) {
    const bool is_undone =
        std::ranges::any_of(later, [&](const auto& it) { return is_same_setting(flag, it); });
    if (is_undone)
      throw InputError("the matrix varies {}, and {} would override it; remove one of them", flag, whose);
  }
}

// A -- that undoes one side's flag would make a sweep compare equals.
void note_overridden(Layer& layer, const Strings& shared_args) {
  Strings flags;
  for (const auto& word : filtered(shared_args, looks_like_flag)) {
    if (list_of(word).empty() && has(mapped(layer.args, option_of), option_of(word))) add_once(flags, word);
  }
  if (!flags.empty())
    layer.notes.push_back(fmt::format("its own {} is given again after --, which wins", join(flags, ", ")));
}

// What reaches the server from outside its command would join the lists that `added` means to replace.
void shut_out_the_inherited(Side& side, const Strings& added, const Environment& outer) {
  for (const auto& [name, value] : outer) {
    if (side.command.env.contains(name) || !holds_against(name, added)) continue;
    add_once(side.command.unset, name);
    side.notes.push_back(fmt::format("a flag replaces the inherited ${}", name));
  }
  const Strings lists = filtered(mapped(added, list_of), [](const std::string& it) { return !it.empty(); });
  for (const auto& word : lists.empty() ? Strings() : config_flags(server_environment(side.command, outer))) {
    if (has(lists, list_of(word)))
      add_once(side.notes, fmt::format("llama.cpp's config.ini sets {} too. In a build that reads it, that "
                                       "adds to the flag and is not replaced",
                                       word));
  }
}

}  // namespace

Layer UpperLayers::all() const {
  Layer both = shared;
  both.add(own);
  return both;
}

Layer UpperLayers::over(Layer lower, bool may_lack_flags) const {
  lower.add(shared);
  const Strings found = lower.remove(remove);
  for (const auto& flag : remove) {
    if (!may_lack_flags && !has(found, flag))
      lower.notes.push_back(fmt::format("has no {} to remove; {}", flag,
                                        suggestion(flag, lower.args, "its command stays as it is")));
  }
  lower.add(own);
  return lower;
}

UpperLayers upper_layers(const SideOptions& options, const Environment& outer) {
  UpperLayers upper;
  Strings own_args;
  for (const auto& text : options.args) append(own_args, split_words(text, outer));
  const Strings shared_args = without_swept_lists(options.shared_args, options, upper.shared);
  upper.own.args = without_swept_lists(own_args, options, upper.shared);
  refuse_undoing_sweep(options, shared_args, "the command line");
  refuse_undoing_sweep(options, upper.own.args, "the command line");
  if (!options.plan_model.empty()) refuse_undoing_sweep(options, {"-m"}, "the run's model");
  upper.shared.add(options.above);
  note_overridden(upper.shared, shared_args);
  upper.shared.add({shared_args});
  add_variables(upper.own.env, options, outer);
  for (const auto& text : options.remove) {
    const Strings words = split_words(replace_all(text, ",-", " -"), outer);
    if (words.empty() || !looks_like_flag(words[0]))
      throw InputError("'{}' is no flag to remove; write it with its dashes, like --new-remove=--no-mmap",
                       text);
    append(upper.remove, filtered(words, looks_like_flag));
  }
  return upper;
}

void add_layers(Side& side, const SideOptions& options, const Layer& below, const UpperLayers& upper,
                const Environment& outer) {
  Command& command = side.command;
  Layer added = upper.all();
  // A search path that is set for this side is part of the experiment. A roster's is for the build that the
  // roster came with, so the side's own libraries still go ahead of it.
  if (added.env.contains("LD_LIBRARY_PATH")) command.prefers_own_libraries = false;
  const Strings leading = take_leading_words(command.args);
  Layer all = below;
  all.add({command.args, command.env, command.wrapper});
  all = upper.over(std::move(all), options.has_roster);
  append(side.notes, all.notes);
  if (options.leaves_router)
    all.remove(
        {"--models-dir", "--models-preset", "--models-max", "--models-autoload", "--no-models-autoload"});
  command.args = leading;
  append(command.args, all.args);
  command.env = all.env;
  command.wrapper = all.prefix;
  if (command.program.empty()) return;  // in an container, which inherits nothing
  if (!command.wrapper.empty())
    command.wrapper[0] = resolve_program(command.wrapper[0], command.folder, outer);
  append(added.args, options.below.args);
  shut_out_the_inherited(side, added.args, outer);
  for (const auto& [name, value] : upper.remove.empty() ? Environment() : outer) {
    if (has(mapped(upper.remove, option_of), option_of(flag_of_variable(name))))
      add_once(command.unset, name);
  }
}

void add_sparing_sweep(SideOptions& side, Layer layer, std::string_view whose) {
  Layer all;
  layer.args = without_swept_lists(layer.args, side, all);
  refuse_undoing_sweep(side, layer.args, whose);
  all.add(side.above);
  all.add(layer);
  side.above = std::move(all);
}

}  // namespace bracket
