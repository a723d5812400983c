#include "plan/choose_models.hpp"

#include "base/error.hpp"
#include "llama/command_line/server_flags.hpp"
#include "plan/options.hpp"

namespace bracket {
namespace {

std::string model_name(const ModelOptions& model) {
  return model.label.empty() ? base_name(model.path) : model.label;
}

std::string pick_from(const std::string& typed, const Roster& roster) {
  const auto names = mapped(roster.models, model_name);
  return suggestion(
      typed, names,
      names.empty() ? "give a roster to pick from" : "choose from " + shorten(join(names, ", "), 400));
}

// -m replaces the probe's models. One that the probe knows keeps its flags.
std::vector<ModelOptions> typed_models(const Strings& paths, const std::vector<ModelOptions>& known) {
  std::vector<ModelOptions> models;
  for (const auto& path : paths) {
    if (path.empty()) throw InputError("-m is empty; give the path of a .gguf file");
    const std::size_t before = models.size();
    std::ranges::copy_if(known, std::back_inserter(models), [&](const ModelOptions& model) {
      std::error_code ignored;
      return model.label == path ||
             fs::equivalent(fs::path(model.base) / expand_home(model.path), expand_home(path), ignored);
    });
    if (models.size() == before) models.push_back({path});
  }
  return models;
}

bool is_named_by(const std::string& pattern, const ModelOptions& model) {
  return model_name(model) == pattern || has(model.aliases, pattern) ||
         matches_wildcards(pattern, model_name(model));
}

// Keeps the entries that the option names, or else the others.
void pick(Roster& roster, const OptionValue& given, bool keeps_named) {
  const Strings patterns = mapped(split(join(given.values, ","), ','),
                                  [](const std::string& it) { return std::string(trim(it)); });
  for (const auto& pattern : patterns) {
    if (std::ranges::any_of(roster.models, [&](const auto& it) { return is_named_by(pattern, it); }))
      continue;
    const LeftOut* entry = find_or_null(
        roster.left_out, [&](const LeftOut& it) { return is_named_by(pattern, {.label = it.model}); });
    if (entry == nullptr)
      throw InputError("{} '{}' matches no model; {}", given.source, pattern, pick_from(pattern, roster));
    if (keeps_named)
      throw InputError("{} '{}' cannot be run: {}; pick another", given.source, pattern, entry->reason);
  }
  const auto goes = [&](const ModelOptions& model) {
    return std::ranges::any_of(patterns, [&](const auto& it) { return is_named_by(it, model); }) !=
           keeps_named;
  };
  std::erase_if(roster.models, goes);
  std::erase_if(roster.left_out, [&](const LeftOut& it) { return goes({.label = it.model}); });
  if (roster.models.empty()) throw InputError("{} leaves no model to run; name fewer", given.source);
}

// The probe's entries for models of the roster add to them; any others join it.
void add_probe_models(Roster& roster, const std::vector<ModelOptions>& models) {
  for (const auto& model : models) {
    const auto found =
        std::ranges::find_if(roster.models, [&](const ModelOptions& it) { return it.label == model.label; });
    if (found == roster.models.end()) {
      if (has(mapped(roster.left_out, &LeftOut::model), model.label) && model.path.empty()) continue;
      if (model.path.empty() && !has_flag(model.layer.args, {"-m", "--model", "-hf"}))
        throw InputError("{}: the roster has no model '{}'; {}", model.source, model.label,
                         pick_from(model.label, roster));
      roster.models.push_back(model);
      continue;
    }
    if (!model.path.empty()) found->path = (fs::path(model.base) / expand_home(model.path)).string();
    found->base = model.base;
    found->layer.add(model.layer);
    found->sides = model.sides;
    found->settings = model.settings;
    for (ModelOptions& twin : found->on_new) {
      twin.layer.add(model.layer);
      twin.sides = model.sides;
    }
  }
}

}  // namespace

std::optional<Roster> named_roster(const Settings& settings, const Flags& flags, const Environment& outer) {
  const OptionValue& swap = settings[option::k_llama_swap];
  const OptionValue& presets = settings[option::k_models_preset];
  const OptionValue& second = settings[option::k_new_llama_swap];
  refuse_together(swap, presets);
  if (second && !swap)
    throw InputError("{} is for the new side; give old's file with --llama-swap", second.source);
  if (!swap && !presets) return std::nullopt;
  if ((flags.settings[option::k_llama_swap] || flags.settings[option::k_models_preset]) &&
      !flags.models.empty())
    throw InputError("-m and a roster were both given; pick models of the roster with --only");
  Roster roster = swap ? read_llama_swap(swap.text(), outer) : read_models_preset(presets.text());
  if (second) roster.pair_with(read_llama_swap(second.text(), outer));
  roster.require_models((swap ? swap : presets).text());
  return roster;
}

Roster choose_models(std::optional<Roster> imported, const Probe& probe, const Flags& flags) {
  const Settings settings = probe.settings.overridden_by(flags.settings);
  Roster roster = imported ? std::move(*imported) : Roster{probe.models};
  const std::size_t own = roster.models.size();
  if (imported) add_probe_models(roster, probe.models);
  if (flags.settings[option::k_llama_swap] || flags.settings[option::k_models_preset])
    roster.models.resize(own);
  if (!flags.models.empty()) roster = {typed_models(flags.models, roster.models)};
  for (const Option& it : {option::k_except, option::k_only}) {
    if (flags.settings[it] || (settings[it] && flags.models.empty()))
      pick(roster, settings[it], it.key == option::k_only.key);
  }
  if (roster.models.size() > k_most_models)
    throw InputError("{} models are over the limit of {} for one run; pick fewer, as with --only",
                     roster.models.size(), k_most_models);
  return roster;
}

}  // namespace bracket
