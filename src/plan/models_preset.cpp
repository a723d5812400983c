// The models of llama-server's router: the sections of its presets, and the files of its folder.
#include "base/error.hpp"
#include "llama/command_line/ini_file.hpp"
#include "llama/command_line/known_flags.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/side_layers.hpp"
#include "plan/rosters.hpp"

namespace bracket {
namespace {

bool is_draft_file(const std::string& name) {
  return name.starts_with("mtp-") || name.starts_with("dspark-") || name.starts_with("dflash-");
}

// A model may have a folder of its own, with its parts, a projector and a draft model.
std::vector<IniEntry> files_of_model(const std::vector<fs::path>& files) {
  std::vector<IniEntry> entries;
  for (const fs::path& file : files) {
    const std::string name = base_name(file);
    const bool is_later_part = contains(name, "-of-0") && !contains(name, "-00001-of-");
    if (name.ends_with(".gguf") && !is_later_part)
      override_entries(entries, {{contains(name, "mmproj") ? "--mmproj"
                                  : is_draft_file(name)    ? "-md"
                                                           : "-m",
                                  file}});
  }
  return has(mapped(entries, &IniEntry::flag), "-m") ? entries : std::vector<IniEntry>();
}

std::vector<IniSection> sections_of_folder(const std::string& folder) {
  if (!is_folder(folder)) throw InputError("--models-dir '{}' is not a folder; correct the path", folder);
  std::vector<IniSection> sections;
  for (const fs::path& entry : list_folder(folder)) {
    const auto files = files_of_model(is_folder(entry) ? list_folder(entry) : std::vector{entry});
    if (!files.empty()) sections.push_back({is_folder(entry) ? entry.filename() : entry.stem(), 0, files});
  }
  return sections;
}

struct RouterFiles {
  std::string folder;
  std::string presets;
  std::string base;
  std::optional<Container> container;  // whose paths the presets hold
};

std::vector<IniSection> preset_sections(const RouterFiles& files) {
  auto sections =
      files.presets.empty() ? std::vector<IniSection>() : read_ini_file(files.presets, "--models-preset");
  for (IniSection& section : sections) {
    for (IniEntry& it : section.entries) {
      if (files.container && names_file(it.flag)) it.value = files.container->on_host(it.value);
    }
  }
  std::erase_if(sections, [](const IniSection& it) { return it.name == "default" && it.entries.empty(); });
  return sections;
}

Roster roster_of(const RouterFiles& files) {
  auto sections = files.folder.empty() ? std::vector<IniSection>() : sections_of_folder(files.folder);
  std::vector<IniEntry> shared;
  for (const IniSection& preset : preset_sections(files)) {
    if (preset.name == "*") {
      shared = preset.entries;
      continue;
    }
    IniSection& section =
        find_or_add(sections, {preset.name}, [&](const IniSection& it) { return it.name == preset.name; });
    section.line = preset.line;
    override_entries(section.entries, preset.entries);
  }
  Roster roster;
  for (const IniSection& section : sections) {
    std::vector<IniEntry> entries = shared;
    override_entries(entries, section.entries);
    ModelOptions model{
        .label = section.name,
        .source = section.line == 0 ? files.folder : fmt::format("{}:{}", files.presets, section.line),
        .base = files.base,
        .layer = {flags_of(entries)}};
    // Such a section adds to the download of its name.
    if (contains(section.name, "/") && !contains(section.name, " ") &&
        !chooses_model({.args = model.layer.args}, {}))
      append(model.layer.args, {"-hf", section.name});
    if (chooses_model({.args = model.layer.args}, {}) || !files.folder.empty())
      roster.add(std::move(model));
    else
      roster.left_out.push_back(
          {section.name,
           "it names no model file; if that is in --models-dir, give the router's command line as the side"});
  }
  return roster;
}

}  // namespace

Roster read_models_preset(const std::string& file) {
  return roster_of({.presets = file, .base = fs::path(absolute_path(file)).parent_path()});
}

std::optional<Roster> read_router(const SideOptions& side, const Environment& outer) {
  ServerSetup setup;
  Layer all = side.below;
  try {
    if (!side.url.empty() || looks_like_url(trim(side.text))) return std::nullopt;
    setup = read_setup({std::string(trim(side.text)), side.folder, side.base}, ScriptUse::read, outer);
    all.add({setup.command.args, setup.command.env});
    all = upper_layers(side, outer).over(std::move(all), true);
  } catch (const InputError&) {
    return std::nullopt;  // it is reported with the side
  }
  const Environment env = server_environment({.env = all.env}, setup.container ? Environment() : outer);
  if (setup.command.wrapping != Wrapping::none || !side.model.empty() ||
      chooses_model({.args = all.args}, env))
    return std::nullopt;
  const fs::path base = fs::absolute(fs::path(setup.command.folder) / ".");
  const auto path_of = [&](const char* flag, const char* name) {
    const std::string typed = flag_value(all.args, {flag}).value_or(variable(env, name));
    return typed.empty() ? "" : (base / typed).lexically_normal().string();
  };
  const RouterFiles files{path_of("--models-dir", "LLAMA_ARG_MODELS_DIR"),
                          path_of("--models-preset", "LLAMA_ARG_MODELS_PRESET"), base, setup.container};
  if (files.folder.empty() && files.presets.empty()) return std::nullopt;
  try {
    Roster roster = roster_of(files);
    roster.require_models(files.presets.empty() ? files.folder : files.presets);
    return roster;
  } catch (const InputError& error) {
    throw InputError("{}: it is a router, and {}", side.flag, error.what());
  }
}

}  // namespace bracket
