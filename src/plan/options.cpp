#include "plan/options.hpp"

#include <fmt/core.h>

#include <charconv>
#include <random>

#include "plan/extra_body.hpp"
#include "plan/secrets.hpp"
#include "plan/server_flags.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

constexpr int k_shortest_prompt = 32;  // the chat template takes some tokens itself
constexpr double k_default_budget_per_model_s = 20 * 60;

std::string absolute_path(const std::string& typed) {
  return (fs::current_path() / expand_home(typed)).string();
}

std::string usable_key(std::string_view typed) {
  if (printable(trim(typed)) != trim(typed))
    throw InputError("an API key holds a control character; give the key alone");
  return std::string(trim(typed));
}

std::string url_key(const Options& options) {
  if (options.api_key && options.api_key_file)
    throw InputError("--api-key and --api-key-file were both given; keep one");
  return usable_key(options.api_key_file ? read_key_file(*options.api_key_file).front()
                                         : options.api_key.value_or(""));
}

std::vector<Side> make_sides(const Options& options, const Environment& outer) {
  const std::string key = url_key(options);
  std::vector<Side> sides;
  for (SideOptions typed : options.sides) {
    typed.plan_has_model = !options.models.empty();
    Side side = make_side(typed, outer);
    if (side.api_key.empty()) side.api_key = typed.api_key.empty() ? key : usable_key(typed.api_key);
    for (const auto& other : sides) {
      if (other.label == side.label)
        throw InputError(
            fmt::format("two sides are labelled '{}'; name one differently, with label=SIDE", side.label));
    }
    if (!typed.model.empty() && options.models.size() > 1) {
      throw InputError(fmt::format("{}-model would replace all {} models; give one -m with it", typed.flag,
                                   options.models.size()));
    }
    sides.push_back(std::move(side));
  }
  return sides;
}

bool has_model(const Side& side, const Options& options, const Environment& outer) {
  return side.url || !options.models.empty() || !side.own_model.empty() ||
         downloads_model(side.command, outer);
}

// A template is all that the parser check needs, so with one and no model that is the check that runs.
void require_models(Plan& plan, const Options& options, const Environment& outer) {
  const auto lacks_model = [&](const Side& side) { return !has_model(side, options, outer); };
  if (options.chat_template_file && !plan.checks_given &&
      std::all_of(plan.sides.begin(), plan.sides.end(), lacks_model))
    plan.checks = {Check::parser};
  for (std::size_t i = 0; i < plan.sides.size(); ++i) {
    const auto own_template = flag_value(plan.sides[i].command.args, {"--chat-template-file"});
    const auto template_file = options.chat_template_file ? options.chat_template_file : own_template;
    if (!lacks_model(plan.sides[i])) continue;
    if (plan.loads_models() || !template_file) {
      throw InputError(fmt::format("{} has no model; add -m FILE.gguf ({})", options.sides[i].flag,
                                   plan.loads_models()
                                       ? "`llama-bracket model random FILE` writes one to try"
                                       : "or, for the parser check, --chat-template-file FILE"));
    }
    if (plan.models[0].label.empty()) plan.models[0].label = fs::path(*template_file).filename().string();
  }
}

std::string own_model_label(const std::vector<Side>& sides) {
  for (const auto& side : sides) {
    if (!side.own_model.empty()) return fs::path(side.own_model).filename().string();
    if (const auto repository = flag_value(side.command.args, {"-hf", "-hfr", "--hf-repo"}))
      return *repository;
  }
  return "";  // preflight asks the server
}

std::vector<Model> make_models(const Options& options, const std::vector<Side>& sides) {
  if (options.models.empty()) return {{.label = own_model_label(sides)}};
  const bool launches = std::any_of(sides.begin(), sides.end(), [](const Side& side) { return !side.url; });
  std::vector<Model> models;
  for (const auto& typed : options.models) {
    if (typed.empty()) throw InputError("-m is empty; give the path of a .gguf file");
    Model model{.path = launches ? fs::absolute(expand_home(typed)).lexically_normal().string() : typed};
    const std::string name = launches ? fs::path(model.path).filename().string() : typed;
    model.label = name;
    int copy = 1;
    for (const auto& other : models) {
      if (other.path == model.path)
        throw InputError(fmt::format("-m '{}' is given twice; remove one", typed));
      if (other.label == model.label) model.label = fmt::format("{} ({})", name, ++copy);
    }
    models.push_back(std::move(model));
  }
  return models;
}

std::vector<Check> make_checks(const Options& options) {
  constexpr auto k_all = names(Check{});
  const std::vector<std::string> known(k_all.begin(), k_all.end());
  std::vector<Check> checks;
  for (const auto& name : options.checks.empty() ? known : split(join(options.checks, ","), ',')) {
    const auto check = from_name<Check>(trim(name));
    if (!check)
      throw InputError(fmt::format("--checks '{}' is not a check of this version; choose from {}", name,
                                   join(known, ", ")));
    add_once(checks, *check);
  }
  std::sort(checks.begin(), checks.end());
  return checks;
}

SpeedSettings make_speed(const Options& options) {
  // Alternating cancels only the noise that outlasts a pair of requests, so they should be short.
  const bool is_short = options.interleave.value_or(false);
  SpeedSettings speed;
  speed.sizes_given = !options.prompt_tokens.empty();
  speed.prompt_tokens = parse_token_list("-p",
                                         speed.sizes_given ? join(options.prompt_tokens, ",")
                                         : is_short        ? "512"
                                                           : "1k,32k",
                                         k_shortest_prompt);
  if (!options.depths.empty()) speed.depths = parse_token_list("-d", join(options.depths, ","), 0);
  for (const int depth : speed.depths) {
    if (depth > 0 && depth < k_shortest_prompt)
      throw InputError(
          fmt::format("-d '{}' is too shallow; give 0, or {} or more", depth, k_shortest_prompt));
  }
  // Decode is timed from the first token, so it needs a second.
  speed.generated_tokens = parse_tokens("-n", options.generated_tokens.value_or(is_short ? "16" : "256"), 2);
  speed.repetitions_given = options.repetitions.has_value();
  if (options.repetitions) speed.repetitions = parse_count("-r", *options.repetitions, 1, 10'000);
  if (options.corpus) speed.corpus = absolute_path(*options.corpus);
  return speed;
}

double positive_seconds(std::string_view flag, const std::string& text) {
  const double seconds = parse_seconds(flag, text);
  if (seconds <= 0)
    throw InputError(fmt::format("{} '{}' leaves no time; give more than 0, like 45s", flag, text));
  return seconds;
}

Limits make_limits(const Options& options) {
  Limits limits;
  if (options.timeout) limits.silence_s = positive_seconds("--timeout", *options.timeout);
  limits.load_s = options.load_timeout ? positive_seconds("--load-timeout", *options.load_timeout)
                                       : std::max(30.0, 10 * limits.silence_s);
  if (options.prefill_timeout)
    limits.prefill_s = positive_seconds("--prefill-timeout", *options.prefill_timeout);
  return limits;
}

double parse_margin(std::string_view text) {
  const auto margin = to_number(trim(text.ends_with('%') ? text.substr(0, text.size() - 1) : text));
  if (!margin || *margin <= 0 || *margin >= 100) {
    throw InputError(fmt::format(
        "--margin '{}' will not do; give a percentage above 0 and below 100, like 2 or 0.5", text));
  }
  return *margin;
}

std::uint64_t parse_seed(std::string_view text) {
  std::uint64_t seed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
  if (error != std::errc() || end != text.data() + text.size()) {
    throw InputError(fmt::format("--seed '{}' will not do; give a whole number of 0 or more", text));
  }
  return seed;
}

// Servers on different hosts cannot crowd each other out, and only alternating can cancel their noise.
bool on_different_hosts(const std::vector<Side>& sides) {
  std::vector<std::string> hosts;
  for (const auto& side : sides) {
    if (!side.url) return false;
    add_once(hosts,
             is_one_of(side.url->host, {"localhost", "::1", "0.0.0.0"}) ? "127.0.0.1" : side.url->host);
  }
  return hosts.size() > 1;
}

}  // namespace

Plan make_plan(const Options& options, const Environment& outer) {
  Plan plan;
  plan.checks = make_checks(options);
  plan.checks_given = !options.checks.empty();
  plan.speed = make_speed(options);
  plan.limits = make_limits(options);
  if (options.brackets) plan.brackets = parse_count("--brackets", *options.brackets, 1, 10'000);
  if (options.margin) plan.margin_pct = parse_margin(*options.margin);
  if (options.cooldown) plan.cooldown_s = parse_seconds("--cooldown", *options.cooldown);
  plan.seed = options.seed ? parse_seed(*options.seed) : std::random_device()();
  plan.scenarios = options.scenarios;
  if (options.tool_tries) plan.tool_tries = parse_count("--tool-tries", *options.tool_tries, 1, 60);
  if (options.chat_template_file) plan.chat_template_file = absolute_path(*options.chat_template_file);
  const ExtraBody extra = make_extra_body(options.extra_body, options.no_think);
  plan.extra_body = extra.json;
  plan.tool_max_tokens = extra.max_tokens;
  plan.insecure = options.insecure;
  if (options.ca_file) {
    plan.ca_file = absolute_path(*options.ca_file);
    if (!is_file(plan.ca_file))
      throw InputError(
          fmt::format("--ca-file '{}' is not a file; give the path of a PEM certificate", *options.ca_file));
  }
  const auto models = static_cast<double>(std::max<std::size_t>(options.models.size(), 1));
  plan.budget_s =
      options.budget ? positive_seconds("--budget", *options.budget) : k_default_budget_per_model_s * models;

  plan.sides = make_sides(options, outer);
  plan.models = make_models(options, plan.sides);
  if (options.needs_model) require_models(plan, options, outer);
  plan.interleave = plan.compares() && options.interleave.value_or(on_different_hosts(plan.sides));
  plan.secrets = find_secrets(plan.sides, outer);
  return plan;
}

}  // namespace bracket
