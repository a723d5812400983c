#include "plan/combine.hpp"

#include "base/error.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/setup/running.hpp"
#include "plan/choose_models.hpp"
#include "plan/options.hpp"

namespace bracket {
namespace {

using Sides = std::vector<SideOptions>;

bool names_server(const SideOptions& side) {
  return !side.text.empty() || !side.url.empty() || side.is_from_roster;
}

// The side keeps the flags that the probe gives it.
SideOptions served_by(SideOptions side, std::string text, const std::string& flag) {
  if (const std::string label = take_label(text); !label.empty()) {
    if (!side.base.empty()) side.parts = {side.default_label};
    side.default_label = label;
  }
  if (trim(text).empty())
    throw InputError(
        flag + ": it names no server; give a llama-server binary, its build folder, a command line or a URL");
  if (!side.model.empty() && !looks_like_url(text))
    side.model = (fs::path(side.base) / expand_home(side.model)).string();
  side.flag = flag;
  side.text = text;
  side.is_from_flag = true;
  side.base = side.folder = side.url = side.stop = "";
  return side;
}

// A candidate takes over from the probe's side of the same label, or without a label, of the same place.
Sides with_candidates(const Sides& from_probe, const Strings& texts) {
  Sides sides = {from_probe[0]};
  std::vector<std::size_t> taken;
  for (const auto& text : texts) {
    std::string rest = text;
    const std::string label = take_label(rest);
    std::size_t place = sides.size();
    const bool is_vacant = place < from_probe.size() && !names_server(from_probe[place]);
    if (!label.empty() && !is_vacant) place += from_probe.size();
    for (std::size_t i = 1; i < from_probe.size(); ++i)
      place = from_probe[i].default_label == label ? i : place;
    taken.push_back(place);
    sides.push_back(served_by(
        place < from_probe.size() ? from_probe[place] : SideOptions{.default_label = default_label(place)},
        text, "--new"));
  }
  for (std::size_t i = 1; i < from_probe.size(); ++i) {
    if (!has(taken, i) && !names_server(from_probe[i])) sides.push_back(from_probe[i]);
  }
  return sides;
}

void add_side_flags(SideOptions& side, const SideOptions& flags) {
  side.args = flags.args;
  side.env = flags.env;
  append(side.remove, flags.remove);
  if (!flags.model.empty())
    side.model = side.base.empty() || !side.url.empty() ? flags.model : absolute_path(flags.model);
  if (!flags.api_key.empty()) side.api_key = flags.api_key;
  if (!flags.url.empty()) side.url = flags.url;
  if (!flags.stop.empty()) side.stop = flags.stop;
}

// A side that names no server is the one before it with other flags.
void inherit_servers(Sides& sides) {
  for (std::size_t i = 1; i < sides.size(); ++i) {
    SideOptions& side = sides[i];
    const SideOptions& before = sides[i - 1];
    if (names_server(side)) continue;
    side.text = before.text;
    side.base = before.base;
    side.url = before.url;
    if (side.stop.empty()) side.stop = before.stop;
    if (side.folder.empty()) side.folder = before.folder;
  }
}

// A `new:` that was never filled in would pass as safe to switch to.
void refuse_empty_candidate(const Sides& sides, const Probe& probe, const Flags& flags) {
  const bool differs_by_model =
      std::ranges::any_of(probe.models, [](const auto& it) { return !it.sides.empty(); });
  if (sides.size() != 2 || differs_by_model || !flags.new_side.args.empty() || !flags.new_side.env.empty() ||
      !flags.new_side.model.empty() || !flags.new_side.remove.empty() || !flags.old_side.remove.empty() ||
      !sides[1].remove.empty())
    return;
  if (!names_server(sides[1]) && sides[1].model.empty() && sides[1].above == Layer() &&
      sides[0].above == Layer())
    throw InputError(sides[1].flag + " is empty; give it a command or flags of its own, or add --new SIDE");
}

void require_running_server(const Environment& outer) {
  try {
    read_running_server(std::string(k_running), outer);
  } catch (const InputError& error) {
    throw InputError("--old is required, since {}", error.what());
  }
}

Sides choose_sides(const Probe& probe, const Flags& flags, bool roster_has_builds, bool has_second_roster,
                   const Environment& outer) {
  const bool has_only = !flags.only_side.text.empty();
  const bool has_old = !flags.old_side.text.empty();
  if (has_only && (has_old || !flags.new_texts.empty()))
    throw InputError("--server is for one build; remove it, or remove --old and --new");
  Sides sides = probe.sides;
  if (sides.empty())
    sides = {{.flag = "--old", .default_label = !has_old && flags.new_texts.empty() ? "server" : "old"}};
  if (roster_has_builds && !has_only && sides.size() == 1 && sides[0].default_label == "new")
    sides.insert(sides.begin(), {.flag = "--old", .default_label = "old"});
  if (has_only) {
    sides.erase(std::remove_if(sides.begin() + 1, sides.end(), names_server), sides.end());
    sides[0] = served_by(sides[0], flags.only_side.text, flags.only_side.flag);
  }
  if (has_old) sides[0] = served_by(sides[0], flags.old_side.text, "--old");
  if (!flags.new_texts.empty()) sides = with_candidates(sides, flags.new_texts);
  if (!names_server(sides[0]) && !roster_has_builds) {
    if (std::ranges::none_of(sides, names_server))
      throw InputError(probe.file.empty() ? "--server is required; give the build to check, or `running`"
                                          : probe.file + " names no build; add --new SIDE, or --server SIDE");
    require_running_server(outer);
    sides[0] = served_by(sides[0], std::string(k_running), "--old");
  }
  if (sides.size() == 1 && !has_only &&
      (has_second_roster || (has_old && roster_has_builds && probe.matrix.empty()))) {
    if (!has_old && probe.sides.empty()) sides[0].default_label = "old";
    sides.push_back({.flag = "--new", .default_label = "new", .is_from_roster = true});
  }
  if (has_old && sides.size() == 1 && probe.matrix.empty())
    throw InputError(
        "--new is required; give the build to try, or --server in place of --old to check just one");
  refuse_empty_candidate(sides, probe, flags);
  inherit_servers(sides);
  for (std::size_t i = 0; i < sides.size(); ++i) {
    const SideOptions& own = i == 0 ? flags.old_side : flags.new_side;
    add_side_flags(sides[i], own);
    if (has_only)
      add_side_flags(
          sides[i],
          {.args = own.args, .env = own.env, .url = flags.only_side.url, .stop = flags.only_side.stop});
    sides[i].is_candidate = i > 0;
    sides[i].below = probe.layer;
    sides[i].shared_args = flags.server_flags;
  }
  return sides;
}

Sides multiplied(Sides sides, const Probe& probe) {
  auto count = static_cast<double>(sides.size());
  for (const Axis& axis : probe.matrix) count *= static_cast<double>(axis.size());
  if (count > k_most_combinations)
    throw InputError("{} makes {:.0f} combinations, and the limit is {}; sweep fewer groups at a time",
                     probe.file.empty() ? "--new" : probe.file, count, k_most_combinations);
  const bool is_one_build = sides.size() == 1;
  for (const Axis& axis : probe.matrix) {
    Sides product;
    for (const auto& side : sides) {
      for (const Choice& choice : axis) {
        SideOptions& it = product.emplace_back(side);
        const bool is_first = &axis == &probe.matrix.front();
        if (is_first) it.parts.push_back(side.default_label);
        it.parts.push_back(choice.name);
        it.default_label = is_first && is_one_build ? choice.name : side.default_label + "+" + choice.name;
        it.varied.join(choice.layer);
        std::ranges::copy_if(choice.layer.args, std::back_inserter(it.swept), looks_like_flag);
      }
    }
    sides = std::move(product);
  }
  for (SideOptions& side : sides) side.above.add(std::exchange(side.varied, {}));
  return sides;
}

// A router is no server of one model, so each of its models is launched as the router would launch it.
std::optional<Roster> routers_models(Sides& sides, const Probe& probe, const Flags& flags,
                                     const Environment& outer) {
  const auto has_file = [](const ModelOptions& it) { return !it.path.empty(); };
  const auto is_path = [](const std::string& it) {
    return it.ends_with(".gguf") || is_file(expand_home(it));
  };
  if (std::ranges::any_of(probe.models, has_file) || std::ranges::any_of(flags.models, is_path))
    return std::nullopt;
  auto roster = read_router(sides[0], outer);
  if (!roster) return std::nullopt;
  if (auto other = sides.size() == 2 ? read_router(sides[1], outer) : std::nullopt)
    roster->pair_with(std::move(*other));
  roster->require_models("the pair of routers");
  for (SideOptions& side : sides) side.leaves_router = true;
  return roster;
}

void check_side_names(const Probe& probe, const Sides& sides) {
  Strings known;
  for (const Sides* list : {&probe.sides, &sides}) {
    for (const auto& side : *list) {
      known.push_back(side.default_label);
      for (const auto& part : side.parts) add_once(known, part);
    }
  }
  for (const auto& model : probe.models) {
    for (const auto& [name, own] : model.sides) {
      if (!has(known, name))
        throw InputError("{}: no side is named '{}'; {}", own.source, name,
                         suggestion(name, known, "use a name from sides or the matrix"));
    }
  }
}

}  // namespace

RunOptions combine(const Probe& probe, const Flags& flags, const Environment& outer) {
  RunOptions options{.flags = flags.settings, .probe = probe.settings};
  auto imported = named_roster(options.settings(), flags, outer);
  const bool has_builds = imported && (!imported->models[0].program.empty() || imported->models[0].container);
  options.sides = choose_sides(probe, flags, has_builds,
                               static_cast<bool>(options.settings()[option::k_new_llama_swap]), outer);
  if (!imported) {
    imported = routers_models(options.sides, probe, flags, outer);
    options.has_router = imported.has_value();
  }
  const Roster roster = choose_models(std::move(imported), probe, flags);
  options.models = roster.models;
  options.left_out = roster.left_out;
  lend_command_line(options, outer);
  options.sides = multiplied(std::move(options.sides), probe);
  check_side_names(probe, options.sides);
  for (const auto& side : probe.sides) {
    const auto is_it = [&](const SideOptions& it) {
      return it.default_label == side.default_label || has(it.parts, side.default_label);
    };
    if (std::ranges::none_of(options.sides, is_it))
      options.skipped.push_back(
          fmt::format("the command line's sides replace the probe's {}", side.default_label));
  }
  for (const auto& model : options.models) {
    for (const auto& note : model.notes) options.skipped.push_back(fmt::format("{}: {}", model.label, note));
  }
  return options;
}

}  // namespace bracket
