#include "plan/probe.hpp"

#include "base/error.hpp"
#include "llama/command_line/secrets.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/shown.hpp"
#include "llama/command_line/variables.hpp"
#include "llama/requests/shipped.hpp"
#include "plan/options.hpp"
#include "plan/probe_values.hpp"

namespace bracket {
namespace {

using enum Yaml::Kind;
enum class Level { probe, model };

Strings with_settings(const ProbeValues& values, Strings keys, Level level) {
  for (const Option& it : all_options(*values.checks)) {
    if (level == Level::probe || it.scope == OptionScope::model) keys.emplace_back(it.key);
  }
  return keys;
}

void read_settings(const ProbeValues& values, const Yaml& entries, Settings& settings);

// `checks` may be a map, with each check's settings under its name.
void read_check_map(const ProbeValues& values, const Yaml& checks, Settings& settings) {
  values.require_map(checks, values.checks->names());
  settings[option::k_checks].source = values.place(checks) + ": checks";
  Strings known = with_settings(values, {}, Level::model);
  std::erase(known, "checks");
  for (const auto& check : checks.items) {
    const bool is_switch = check.is(scalar);
    if (is_switch && !values.setting(check, OptionKind::on_off).is_on()) continue;
    settings[option::k_checks].values.push_back(check.key);
    if (is_switch) continue;
    values.require_map(check, known);
    read_settings(values, check, settings);
  }
  if (!settings[option::k_checks]) values.refuse(checks, "no check is left on; name one, or remove checks");
}

void read_settings(const ProbeValues& values, const Yaml& entries, Settings& settings) {
  for (const Option& it : all_options(*values.checks)) {
    const Yaml* entry = entries.find(it.key);
    if (entry == nullptr) continue;
    if (const OptionValue& earlier = settings[it])
      values.refuse(*entry, "{} is also set at {}; keep one", entry->key, earlier.source);
    if (it.key == option::k_checks.key && entry->is(map))
      read_check_map(values, *entry, settings);
    else
      settings[it] = values.setting(*entry, it.kind);
  }
}

// A map's entries, or a list's items with the `name` that they give as their key.
std::vector<Yaml> named_entries(const ProbeValues& values, const Yaml& node) {
  if (node.is(scalar)) return {{.kind = scalar, .line = node.line, .text = node.text}};
  if (node.items.empty()) values.refuse(node, node.key + " is empty; fill it, or remove it");
  std::vector<Yaml> entries = node.items;
  for (auto& entry : entries) {
    const Yaml* name = node.is(list) ? entry.find("name") : nullptr;
    if (name == nullptr) continue;
    entry.key = values.text(*name);
    std::erase_if(entry.items, [](const Yaml& item) { return item.key == "name"; });
  }
  return entries;
}

// It becomes part of the names of log files.
std::string usable_name(const ProbeValues& values, const Yaml& entry, const std::string& name) {
  if (name.empty() || name.size() > 64 || contains(name, "/") || printable(name) != name)
    values.refuse(entry, "'{}' will not do as a name; use 1 to 64 characters and no /", shorten(name, 70));
  return name;
}

SideOptions read_side(const ProbeValues& values, const Yaml& entry, std::size_t index) {
  SideOptions side{
      .default_label = entry.key.empty() ? default_label(index) : usable_name(values, entry, entry.key),
      .base = values.folder};
  side.flag = fmt::format("{}: side {}", values.place(entry), side.default_label);
  if (entry.is(scalar) || entry.is(list)) {
    side.text = values.command(entry);
    return side;
  }
  values.require_map(entry, {"command", "args", "env", "prefix", "mtp", "folder", "url", "stop", "model",
                             "api-key", "remove"});
  if (const Yaml* folder = entry.find("folder")) {
    side.folder = values.path(*folder);
    if (!is_folder(side.folder))
      values.refuse(*folder, "'{}' is not a folder; correct the path", side.folder);
  }
  const ProbeValues inside{values.file, side.folder.empty() ? values.folder : side.folder, values.outer};
  if (const Yaml* command = entry.find("command")) side.text = inside.command(*command);
  if (const Yaml* stop = entry.find("stop")) side.stop = inside.command(*stop);
  if (const Yaml* url = entry.find("url")) side.url = values.text(*url);
  if (const Yaml* key = entry.find("api-key")) side.api_key = values.text(*key);
  if (const Yaml* model = entry.find("model")) side.model = values.text(*model);
  if (const Yaml* remove = entry.find("remove")) side.remove = {join(values.flags(*remove), " ")};
  side.above = values.layer(entry, inside.folder);
  return side;
}

std::vector<SideOptions> read_sides(const ProbeValues& values, const Yaml& node) {
  std::vector<SideOptions> sides;
  for (const auto& entry : named_entries(values, node))
    sides.push_back(read_side(values, entry, sides.size()));
  // The side named `old` is the baseline wherever it stands. If it names no server, it has the one before it.
  const auto old = std::ranges::find(sides, "old", &SideOptions::default_label);
  if (old == sides.end()) return sides;
  for (auto before = old; before != sides.begin() && old->text.empty() && old->url.empty();) {
    --before;
    old->text = before->text;
    old->url = before->url;
    if (old->stop.empty()) old->stop = before->stop;
    if (old->folder.empty()) old->folder = before->folder;
  }
  std::rotate(sides.begin(), old, old + 1);
  return sides;
}

// "-ctk q8_0" gives "ctk-q8_0". The name goes into file names, which nothing masks, so secrets are left out.
std::string name_from_words(const Strings& words) {
  Strings parts;
  for (const auto& word : masked(words)) {
    // A key says nothing of a choice.
    if (word == k_mask ||
        (word.ends_with(k_mask) && (!is_assignment(word) || is_secret_name(word.substr(0, word.find('='))))))
      continue;
    const std::string last = base_name(replace_all(masked(word), fmt::format("={}", k_mask), ""));
    parts.push_back(looks_like_flag(last) ? last.substr(std::min(last.find_first_not_of('-'), last.size()))
                                          : last);
  }
  const std::string name = join(parts, "-");
  return name.empty() ? "default" : name.substr(0, utf8_floor(name, 64));
}

Axis read_axis(const ProbeValues& values, const Yaml& node) {
  Axis axis;
  for (Yaml entry : named_entries(values, node)) {
    Choice choice{entry.key};
    if (!entry.is(map)) {
      if (choice.name.empty()) {
        const Strings words = values.words(entry);
        // Choices may differ only in a value that is not shown.
        const bool is_numbered = std::ranges::any_of(masked(words), [](const std::string& it) {
          return is_assignment(it) && it.ends_with(k_mask) && !is_secret_name(it.substr(0, it.find('=')));
        });
        choice.name = (node.key == "mtp" ? "mtp-" : "") + name_from_words(words) +
                      (is_numbered ? fmt::format("#{}", axis.size() + 1) : "");
      }
      entry.key = is_one_of(node.key, {"env", "prefix", "mtp"}) ? node.key : "args";
      entry = {.kind = map, .line = entry.line, .items = {entry}};
    } else if (node.key == "env" && entry.find("env") == nullptr && entry.find("args") == nullptr) {
      entry.key = "env";
      entry = {.kind = map, .line = entry.line, .items = {entry}};
    }
    values.require_map(entry, {"args", "env", "prefix", "mtp", "drafters"});
    choice.layer = values.layer(entry, values.folder);
    usable_name(values, entry, choice.name);
    if (std::ranges::any_of(axis, [&](const Choice& other) { return other.name == choice.name; }))
      values.refuse(entry, "two entries of {} are named '{}'; name each, as `name: flags`", node.key,
                    choice.name);
    axis.push_back(std::move(choice));
  }
  return axis;
}

void read_matrix(const ProbeValues& values, const Yaml& matrix, Probe& probe) {
  if (!matrix.is(map) || matrix.items.empty())
    values.refuse(matrix, "matrix takes groups of choices, like `threads: [-t 4, -t 8]`");
  for (const auto& group : matrix.items) {
    if (group.key != "builds") {
      probe.matrix.push_back(read_axis(values, group));
    } else if (probe.sides.empty()) {
      probe.sides = read_sides(values, group);
    } else {
      values.refuse(group, "the sides are the matrix's builds; keep either sides or builds");
    }
  }
  if (!probe.settings[option::k_rank]) probe.settings[option::k_rank] = {{"true"}, values.place(matrix)};
}

SideOfModel read_side_of_model(const ProbeValues& values, Yaml entry) {
  SideOfModel own{.source = values.place(entry)};
  if (entry.is(scalar) || entry.is(list)) {
    entry.key = "args";
    entry = {.kind = map, .line = entry.line, .items = {entry}};
  }
  values.require_map(entry, {"args", "env", "prefix", "mtp", "command", "model"});
  own.layer = values.layer(entry, values.folder);
  if (const Yaml* command = entry.find("command")) own.command = values.command(*command);
  if (const Yaml* model = entry.find("model")) own.model = values.text(*model);
  return own;
}

ModelOptions read_model(const ProbeValues& values, const Yaml& entry) {
  ModelOptions model{.label = entry.key, .source = values.place(entry), .base = values.folder};
  if (entry.is(scalar)) {
    model.path = values.text(entry);
    return model;
  }
  values.require_map(entry,
                     with_settings(values, {"path", "args", "env", "prefix", "mtp", "sides"}, Level::model));
  if (const Yaml* path = entry.find("path")) model.path = values.text(*path);
  model.layer = values.layer(entry, values.folder);
  read_settings(values, entry, model.settings);
  if (const Yaml* sides = entry.find("sides")) {
    if (!sides->is(map)) values.refuse(*sides, "a model's sides take lines like `new: -fa on`");
    for (const auto& side : sides->items) model.sides[side.key] = read_side_of_model(values, side);
  }
  return model;
}

Probe read_probe(const ProbeValues& values, Yaml root) {
  if (root.is(null))
    throw InputError(values.file + ": the probe is empty; docs/probes.md shows what goes in one");
  if (const Yaml* format = root.find("format");
      format != nullptr && values.text(*format) != std::to_string(k_probe_format))
    values.refuse(*format, "this version reads probes of format {}; write that, or upgrade", k_probe_format);
  // A place to keep anchors.
  if (root.is(map)) std::erase_if(root.items, [](const Yaml& entry) { return entry.key.starts_with("x-"); });
  if (root.find("macros") != nullptr || root.find("healthCheckTimeout") != nullptr)
    throw InputError(values.file + ": this looks like llama-swap's config; give it with --llama-swap");
  values.require_map(root, with_settings(values,
                                         {"format", "description", "sides", "matrix", "models", "args", "env",
                                          "prefix", "mtp"},
                                         Level::probe));
  Probe probe{.file = values.file, .layer = values.layer(root, values.folder)};
  read_settings(values, root, probe.settings);
  if (const Yaml* sides = root.find("sides")) probe.sides = read_sides(values, *sides);
  if (const Yaml* matrix = root.find("matrix")) read_matrix(values, *matrix, probe);
  if (const Yaml* models = root.find("models")) {
    for (const auto& entry : named_entries(values, *models))
      probe.models.push_back(read_model(values, entry));
  }
  return probe;
}

}  // namespace

Probe load_probe(const CheckList& checks, const std::string& name, const Environment& outer) {
  const fs::path path = expand_home(name);
  std::error_code ignored;
  if (fs::exists(path, ignored) && !is_folder(path)) {
    const std::string folder = fs::absolute(path).parent_path().lexically_normal().string();
    const std::string text = read_text_file(path, "the probe", k_largest_yaml);
    note_secrets_in(text);
    return read_probe({name, folder, outer, &checks}, parse_yaml(text, name));
  }
  Strings shipped;
  for (const auto& [stem, text] : shipped_probes()) {
    const std::string file = stem + ".yaml";
    if (name == stem || name == file || name == "probes/" + file)
      return read_probe({file, fs::current_path().string(), outer, &checks},
                        parse_yaml(std::string(text), file));
    shipped.push_back(stem);
  }
  throw InputError("the probe '{}' is not a file; give the path of one, or one of {}", name,
                   join(shipped, ", "));
}

}  // namespace bracket
