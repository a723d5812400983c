#include "plan/probe_values.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/units.hpp"
#include "llama/command_line/secrets.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/wrapped.hpp"
#include "llama/requests/shipped.hpp"

namespace bracket {
namespace {

using enum Yaml::Kind;

template <class Read>
auto at_line_of(const ProbeValues& values, const Yaml& node, Read read) {
  Environment env = values.outer;
  env.emplace("MODEL_FILE", k_model_placeholder);
  try {
    return read(env);
  } catch (const InputError& error) {
    values.refuse(node, error.what());
  }
}

std::vector<Yaml> one_or_many(const Yaml& node) {
  return node.is(list) ? node.items : node.is(null) ? std::vector<Yaml>() : std::vector{node};
}

Json as_json(const ProbeValues& values, const Yaml& node) {
  if (node.is(scalar)) {
    const std::string text = values.text(node);
    const auto typed =
        node.is_quoted ? std::nullopt : parse_json(is_one_of(text, {"True", "False"}) ? lower(text) : text);
    return typed.value_or(Json(text));
  }
  Json json = node.is(map) ? Json::object() : node.is(list) ? Json::array() : Json();
  for (const auto& item : node.items) {
    if (node.is(map))
      json[item.key] = as_json(values, item);
    else
      json.push_back(as_json(values, item));
  }
  return json;
}

std::string on_or_off(const ProbeValues& values, const Yaml& node) {
  const std::string word = lower(values.text(node));
  if (is_one_of(word, {"true", "yes", "on", "1"})) return "true";
  if (is_one_of(word, {"false", "no", "off", "0"})) return "false";
  values.refuse(node, "{} is '{}'; write true or false", node.key, shorten(word, 40));
}

}  // namespace

std::string ProbeValues::place(const Yaml& node) const {
  return fmt::format("{}:{}", file, node.line);
}

void ProbeValues::refuse(const Yaml& node, std::string_view problem) const {
  throw InputError("{}: {}", place(node), problem);
}

void ProbeValues::require_map(const Yaml& node, const Strings& known) const {
  if (!node.is(map) && !node.is(null))
    refuse(node, "lines like `key: value` belong here; the keys are {}", join(known, ", "));
  for (const auto& entry : node.items) {
    if (!has(known, entry.key))
      refuse(entry, "the key '{}' is not known here; {}", shorten(entry.key, 60),
             suggestion(lower(entry.key), known, "choose from " + join(known, ", ")));
  }
}

std::string ProbeValues::raw(const Yaml& node) const {
  const std::string name = node.key.empty() ? "this item" : node.key;
  if (node.is(null)) refuse(node, name + " has no value; give it one, or remove it");
  if (!node.is(scalar)) refuse(node, name + " takes one value; put it in quotes if it holds ': ', [ or {");
  return std::string(trim(node.text));
}

std::string ProbeValues::text(const Yaml& node) const {
  const std::string typed = raw(node);
  return at_line_of(*this, node, [&](const Environment& env) { return expand_variables(typed, env); });
}

std::string ProbeValues::path(const Yaml& node) const {
  const std::string typed = text(node);
  if (typed.empty()) refuse(node, "the path is empty; give one");
  return (fs::path(folder) / expand_home(typed)).lexically_normal().string();
}

Strings ProbeValues::words(const Yaml& node) const {
  if (node.is(map)) refuse(node, "{} takes one string or a list, like [-ngl, 99]", node.key);
  Strings all;
  for (const auto& item : one_or_many(node)) {
    const std::string typed = raw(item);
    // "- -ngl 99" is a flag with its value, and "- /my models/a.gguf" is one word.
    const bool is_flag_and_value = typed.starts_with('-') && typed.find_first_of(" \n") != std::string::npos;
    if (node.is(list) && !is_flag_and_value) {
      all.push_back(expand_home(text(item)));
      continue;
    }
    for (auto& word :
         at_line_of(*this, item, [&](const Environment& env) { return split_words(typed, env); }))
      all.push_back(std::move(word));
  }
  return all;
}

Strings ProbeValues::flags(const Yaml& node) const {
  auto all = words(node);
  at_line_of(*this, node, [&](const Environment& /*env*/) { refuse_typography(all); });
  constexpr std::string_view k_commas = "inside [ ], a value with a comma needs quotes";
  if (!all.empty() && !looks_like_flag(all[0])) {
    refuse(node,
           "'{}' is not a flag; write one like -t 8. In a matrix, other things go in the groups builds, env, "
           "prefix and mtp; and {}",
           shorten(all[0], 60), k_commas);
  }
  for (std::size_t i = 1; i < node.items.size(); ++i) {
    const std::string& before = node.items[i - 1].text;
    if (before.starts_with('-') && contains(before, " ") && !node.items[i].text.starts_with('-'))
      refuse(node.items[i], "'{}' follows '{}', which has its value; {}", shorten(node.items[i].text, 60),
             shorten(before, 60), k_commas);
  }
  return all;
}

std::string ProbeValues::command(const Yaml& node) const {
  if (node.is(list)) {
    Strings quoted = words(node);
    for (auto& word : quoted) word = shell_quote(word);
    return join(quoted, " ");
  }
  // Variables in a command line expand as it is split, but a URL, or a path with spaces, is never split.
  std::string typed = raw(node);
  try {
    if (std::string whole = text(node); looks_like_url(whole)) return whole;
    if (std::string whole = path(node); is_file(whole) || is_folder(whole)) return whole;
  } catch (const InputError&) {
    return typed;  // it may set the variable itself
  }
  return typed;
}

Environment ProbeValues::variables(const Yaml& node) const {
  Environment env;
  if (node.is(map)) {
    for (const auto& entry : node.items) {
      if (!is_assignment(entry.key + "=") || contains(entry.key, "="))
        refuse(entry, "'{}' is not a variable's name; write NAME: value", shorten(entry.key, 60));
      if (text(entry) == k_mask && entry.key != "LLAMA_API_KEY")
        refuse(entry, "the value of {0} was not saved; write ${{{0}}} in its place", entry.key);
      env[entry.key] = expand_home(text(entry));
    }
    return env;
  }
  for (const auto& word : words(node)) {
    if (!is_assignment(word)) refuse(node, "'{}' is not an assignment; write NAME=value", shorten(word, 60));
    const auto value = word.find('=') + 1;
    assign(env, word.substr(0, value) + expand_home(word.substr(value)));
  }
  return env;
}

Layer ProbeValues::layer(const Yaml& entries, const std::string& base) const {
  Layer result;
  if (const Yaml* args = entries.find("args")) result.args = flags(*args);
  if (const Yaml* env = entries.find("env")) result.env = variables(*env);
  if (const Yaml* prefix = entries.find("prefix")) result.prefix = words(*prefix);
  if (const Yaml* mtp = entries.find("mtp")) {
    const std::string depth = lower(text(*mtp));
    result.mtp_depth =
        is_one_of(depth, {"off", "false", "no"}) ? 0 : parse_count(place(*mtp) + ": mtp", depth, 0, 64);
  }
  if (const Yaml* drafters = entries.find("drafters"))
    result.tries_drafters = on_or_off(*this, *drafters) == "true";
  anchor_paths(result.args, base);
  if (!result.prefix.empty() && contains(result.prefix[0], "/"))
    result.prefix[0] = (fs::path(base) / result.prefix[0]).string();
  return result;
}

OptionValue ProbeValues::setting(const Yaml& node, OptionKind kind) const {
  OptionValue given{.source = fmt::format("{}: {}", place(node), node.key)};
  if (kind == OptionKind::json && node.is(map)) {
    given.values = {to_text(as_json(*this, node))};
    return given;
  }
  // The shell expands its variables, some of which are set only once the run is over.
  if (kind == OptionKind::command) {
    given.values = {fmt::format("cd {} || exit\n{}", shell_quote(folder), raw(node))};
    return given;
  }
  const bool is_many = kind == OptionKind::list || kind == OptionKind::paths;
  if (is_many && node.is(list) && node.items.empty())
    refuse(node, node.key + " is an empty list; fill it, or remove it");
  for (const auto& item : is_many&& node.is(list) ? node.items : std::vector{node}) {
    const bool is_shipped =
        kind == OptionKind::paths && shipped_scenarios().contains(text(item)) && !is_file(path(item));
    const bool is_path = kind == OptionKind::path || (kind == OptionKind::paths && !is_shipped);
    given.values.push_back(kind == OptionKind::on_off ? on_or_off(*this, item)
                           : is_path                  ? path(item)
                                                      : text(item));
  }
  return given;
}

}  // namespace bracket
