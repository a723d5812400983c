#include "plan/run_options.hpp"

#include <charconv>
#include <random>
#include <set>

#include "base/error.hpp"
#include "base/units.hpp"
#include "llama/command_line/secrets.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/side_layers.hpp"
#include "llama/command_line/wrapped.hpp"
#include "plan/choose_cases.hpp"
#include "plan/choose_models.hpp"
#include "plan/options.hpp"

namespace bracket {
namespace {

constexpr double k_default_budget_per_model_s = 20 * 60;

std::string usable_key(std::string_view typed) {
  if (printable(trim(typed)) != trim(typed))
    throw InputError("an API key holds a control character; give the key alone");
  keep_secret(trim(typed));
  return std::string(trim(typed));
}

bool is_running(const SideOptions& side) {
  return looks_like_url(trim(side.text)) || (side.text.empty() && !side.url.empty());
}

void check_sides(const RunOptions& options) {
  std::set<std::string> labels;
  for (const auto& side : options.sides) {
    if (!labels.insert(side.default_label).second)
      throw InputError("two sides are labelled '{}'; name one differently, with label=SIDE",
                       side.default_label);
    if (!side.model.empty() && options.models.size() > 1)
      throw InputError("{}: its own model would replace all {} models; keep one model, or drop its own",
                       side.flag, options.models.size());
  }
}

SideOptions side_for(SideOptions side, const ModelOptions& typed, const std::string& path) {
  if (!typed.label.empty() && !is_running(side)) side.flag += ", with " + typed.label;
  side.plan_model = path;
  side.below.add(typed.layer);
  if (side.text.empty() && side.url.empty()) side.text = typed.program;
  side.container = typed.container;
  Strings names = side.parts;
  add_once(names, side.default_label);
  for (const auto& name : names) {
    const auto own = typed.sides.find(name);
    if (own == typed.sides.end()) continue;
    if (side.parts.empty() || name == side.parts[0])
      add_sparing_sweep(side, own->second.layer, own->second.source);
    else
      side.above.add(own->second.layer);
    if (!own->second.command.empty() && !side.is_from_flag) side.text = own->second.command;
    if (!own->second.model.empty()) side.model = own->second.model;
  }
  // A router or a proxy knows the model by the roster's name.
  if (is_running(side) && side.model.empty()) side.model = typed.label;
  return side;
}

std::vector<Side> make_sides(const RunOptions& options, const ModelOptions& typed, const std::string& path,
                             const Environment& outer) {
  const std::string key = url_key(options.settings());
  std::vector<Side> sides;
  for (const auto& given : options.sides) {
    SideOptions own =
        side_for(given, given.is_candidate && !typed.on_new.empty() ? typed.on_new[0] : typed, path);
    own.has_roster = options.models.size() > 1 && (own.text == given.text || typed.is_imported);
    Side& side = sides.emplace_back(make_side(own, outer));
    if (side.api_key.empty()) side.api_key = own.api_key.empty() ? key : usable_key(own.api_key);
  }
  return sides;
}

// A template is all that the scripted model needs, so with one and no model, only such checks run.
void require_model(const CheckList& all_checks, Model& model, const RunOptions& options,
                   const Environment& outer) {
  const auto lacks_model = [&](const Side& side) {
    return !side.url && served_model(side, model).empty() && !downloads_model(side.command, outer) &&
           (side.is_local() || !names_own_model(side.command));
  };
  CheckPlan& checks = model.checks;
  const auto scripted = filtered(all_checks.names(), [&](const std::string& it) {
    const Needs needs = all_checks.codec().needs_of({it});
    return needs.scripted_model && !needs.users_model;
  });
  if (!checks.chat_template_file.empty() && !checks.given && std::ranges::all_of(model.sides, lacks_model))
    all_checks.choose(checks, scripted);
  for (std::size_t i = 0; i < model.sides.size(); ++i) {
    if (!lacks_model(model.sides[i])) continue;
    const std::string template_file =
        checks.chat_template_file.empty()
            ? flag_value(model.sides[i].command.args, {"--chat-template-file"}).value_or("")
            : checks.chat_template_file;
    if (checks.loads_model() || template_file.empty()) {
      throw InputError("{} has no model; add -m FILE.gguf ({})", options.sides[i].flag,
                       i > 0 && !lacks_model(model.sides[0]) ? "or --new-like-old, for old's command line"
                       : checks.loads_model()
                           ? "`llama-bracket model random FILE` writes one to try"
                           : "or, for the " + join(scripted, " or ") + " check, --chat-template-file FILE");
    }
    if (model.label.empty()) model.label = base_name(template_file);
  }
}

std::string own_model_label(const std::vector<Side>& sides) {
  for (const auto& side : sides) {
    if (!side.own_model.empty()) return base_name(side.own_model);
    if (const auto repository = flag_value(side.command.args, {"-hf", "-hfr", "--hf-repo"}))
      return *repository;
  }
  return "";  // preflight asks the server
}

std::string unique_label(const std::string& name, const std::vector<Model>& others) {
  std::string label = name;
  int copy = 1;
  for (const auto& other : others) {
    if (other.label == label) label = fmt::format("{} ({})", name, ++copy);
  }
  return label;
}

RunKind kind_of(const RunOptions& options) {
  return options.sides.size() == 1                    ? RunKind::one_side
         : options.settings()[option::k_rank].is_on() ? RunKind::sweep
                                                      : RunKind::comparison;
}

// The checks that are for the sides as routers. Sides that are plainly none keep them, to say so.
Strings router_checks(const CheckList& checks, const RunOptions& options) {
  const bool may_route =
      options.has_router || options.models.empty() || std::ranges::all_of(options.sides, is_running);
  if (!may_route || !options.needs_model) return {};
  const CheckPlan plan = make_check_plan(checks, options.settings(), kind_of(options));
  const bool is_default = options.has_router && !plan.given && kind_of(options) != RunKind::sweep;
  return filtered(checks.names(), [&](const std::string& it) {
    return checks.named(it).model_kind == ModelKind::router && (is_default || plan.includes(it));
  });
}

// A router is tested as a whole, so it is a row of its own beside its models.
void add_router(const CheckList& checks, Plan& plan, RunOptions options, const Environment& outer) {
  const Strings own = router_checks(checks, options);
  if (own.empty()) return;
  Model model{.label = unique_label("router", plan.models),
              .checks = make_check_plan(checks, options.settings(), kind_of(options))};
  checks.choose(model.checks, own);
  model.checks.routes = true;
  for (const auto& it : std::exchange(options.models, {}))
    model.checks.routed_models.push_back(it.label.empty() ? it.path : it.label);
  for (SideOptions& side : options.sides) side.leaves_router = false;
  model.sides = make_sides(options, {}, "", outer);
  if (plan.models.empty()) plan.sides = model.sides;
  plan.models.push_back(std::move(model));
}

void add_model(const CheckList& checks, Plan& plan, const RunOptions& options, const ModelOptions& typed,
               const Environment& outer) {
  const bool launches = !std::ranges::all_of(options.sides, is_running);
  Model model{.label = typed.label,
              .path = typed.path,
              .checks = make_check_plan(
                  checks, options.probe.overridden_by(typed.settings).overridden_by(options.flags),
                  kind_of(options))};
  if (const Strings routers = router_checks(checks, options); !routers.empty()) {
    checks.choose(model.checks,
                  filtered(model.checks.list, [&](const auto& it) { return !has(routers, it); }));
    if (model.checks.list.empty()) return;
  }
  model.checks.may_go_untested =
      options.settings()[option::k_quick].is_on() && !options.flags[option::k_checks];
  model.is_imported = typed.is_imported;
  if (launches && !typed.path.empty())
    model.path = fs::absolute(fs::path(typed.base) / expand_home(typed.path)).lexically_normal().string();

  model.sides = make_sides(options, typed, model.path, outer);
  if (model.label.empty())
    model.label = model.path.empty() ? own_model_label(model.sides)
                  : launches         ? base_name(model.path)
                                     : model.path;
  if (!fit_checks_to_model(checks, model, typed, options, outer, plan.skipped)) return;
  if (options.needs_model) require_model(checks, model, options, outer);
  model.label = unique_label(model.label, plan.models);
  for (const auto& other : plan.models) {
    if (typed.source.empty() && other.path == model.path)
      throw InputError("-m '{}' is given twice; remove one", typed.path);
  }
  if (plan.models.empty()) plan.sides = model.sides;
  if (model.sides == plan.sides) model.sides.clear();
  plan.models.push_back(std::move(model));
}

// A fault that every model has is the run's, as when --new names no file.
void add_models(const CheckList& checks, Plan& plan, const RunOptions& options,
                const std::vector<ModelOptions>& models, const Environment& outer) {
  Strings faults;
  for (const auto& typed : models) {
    try {
      add_model(checks, plan, options, typed, outer);
    } catch (const InputError& error) {
      if (!typed.is_imported) throw;
      plan.leave_out({typed.label, fmt::format("{}: {}", typed.source, error.what())});
      faults.emplace_back(error.what());
    }
  }
  if (plan.models.empty() && !faults.empty()) throw InputError(faults[0]);
}

double positive_seconds(const OptionValue& given) {
  const double seconds = parse_seconds(given.source, given.text());
  if (seconds <= 0)
    throw InputError("{} '{}' leaves no time; give more than 0, like 45s", given.source, given.text());
  return seconds;
}

Limits make_limits(const Settings& settings) {
  Limits limits;
  if (settings[option::k_timeout]) limits.silence_s = positive_seconds(settings[option::k_timeout]);
  limits.load_s = settings[option::k_load_timeout] ? positive_seconds(settings[option::k_load_timeout])
                                                   : std::max(30.0, 10 * limits.silence_s);
  if (settings[option::k_prefill_timeout])
    limits.prefill_s = positive_seconds(settings[option::k_prefill_timeout]);
  return limits;
}

double parse_margin(const OptionValue& given) {
  const std::string_view text = given.text();
  const auto margin = given.percent();
  if (!margin || *margin <= 0 || *margin >= 100)
    throw InputError("{} '{}' will not do; give a percentage above 0 and below 100, like 2 or 0.5",
                     given.source, text);
  return *margin;
}

std::uint64_t parse_seed(const OptionValue& given) {
  const std::string_view text = given.text();
  std::uint64_t seed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
  if (error != std::errc() || end != text.data() + text.size())
    throw InputError("{} '{}' will not do; give a whole number of 0 or more", given.source, text);
  return seed;
}

// Servers on different hosts cannot crowd each other out, and only alternating can cancel their noise.
bool on_different_hosts(const std::vector<Side>& sides) {
  Strings hosts;
  for (const auto& side : sides) {
    if (!side.url) return false;
    add_once(hosts,
             is_one_of(side.url->host, {"localhost", "::1", "0.0.0.0"}) ? "127.0.0.1" : side.url->host);
  }
  return hosts.size() > 1;
}

// "32,768" is two sizes. Where the digits together make a whole number of k, one was probably meant.
Strings doubtful_sizes(const CheckList& checks, const Settings& settings) {
  Strings warnings;
  for (const Option& option : all_options(checks)) {
    if (option.kind != OptionKind::list) continue;
    const auto parts = split(join(settings[option].values, ","), ',');
    for (std::size_t i = 1; i < parts.size(); ++i) {
      const std::string digits = parts[i - 1] + parts[i];
      if (parts[i].size() == 3 && digits.size() > 3 && digits.size() < 7 &&
          digits.find_first_not_of("0123456789") == std::string::npos && std::stoi(digits) % 1024 == 0)
        warnings.push_back(fmt::format("{0} {1},{2} is two sizes, {1} and {2}; for one, write {3}",
                                       settings[option].source, parts[i - 1], parts[i], digits));
    }
  }
  return warnings;
}

[[noreturn]] void refuse_untimed_ranking(const CheckList& checks) {
  const auto timed = filtered(checks.names(), [&](const std::string& it) {
    return checks.named(it).timed && checks.named(it).model_kind == ModelKind::chat;
  });
  throw InputError(
      "ranking needs the {} check, or {}; add one to the checks, or turn ranking off with --no-rank",
      join({timed.begin(), timed.end() - 1}, " or the "), timed.back());
}

}  // namespace

std::string url_key(const Settings& settings) {
  refuse_together(settings[option::k_api_key], settings[option::k_api_key_file]);
  if (settings[option::k_api_key_file])
    return usable_key(read_key_file(settings[option::k_api_key_file].text()).front());
  return settings[option::k_api_key] ? usable_key(settings[option::k_api_key].text()) : "";
}

Plan make_plan(const CheckList& checks, const RunOptions& options, const Environment& outer) {
  const Settings settings = options.settings();
  Plan plan{.limits = make_limits(settings),
            .insecure = settings[option::k_insecure].is_on(),
            .skipped = options.skipped,
            .warnings = doubtful_sizes(checks, settings)};
  append(plan.warnings, options.warnings);
  for (const LeftOut& it : options.left_out) plan.leave_out(it);
  plan.brackets = settings[option::k_brackets].count(1, 10'000);
  if (settings[option::k_margin]) plan.margin_pct = parse_margin(settings[option::k_margin]);
  plan.cooldown_s = settings[option::k_cooldown].seconds().value_or(0);
  plan.seed = settings[option::k_seed] ? parse_seed(settings[option::k_seed]) : std::random_device()();
  if (const OptionValue& file = settings[option::k_ca_file]) {
    plan.ca_file = absolute_path(file.text());
    if (!is_file(plan.ca_file))
      throw InputError("{} '{}' is not a file; give the path of a PEM certificate", file.source, file.text());
  }
  const auto models = options.models.empty() ? std::vector<ModelOptions>(1) : options.models;
  plan.budget_s = settings[option::k_budget]
                      ? positive_seconds(settings[option::k_budget])
                      : k_default_budget_per_model_s * static_cast<double>(models.size());

  plan.accepted = settings[option::k_accept].items();
  check_sides(options);
  std::vector<Side> every_side;
  add_models(checks, plan, options, models, outer);
  add_router(checks, plan, options, outer);
  if (plan.models.empty())
    throw InputError("no model is left ({}); name other checks, or none",
                     shorten(join(plan.skipped, "; "), 400));
  choose_cases(checks, plan);
  for (const auto& model : plan.models) append(every_side, plan.sides_for(model));
  note_secrets_of(every_side, outer);
  plan.interleave =
      plan.compares() && (settings[option::k_interleave] ? settings[option::k_interleave].is_on()
                                                         : on_different_hosts(plan.sides));
  plan.interleaves_if_noisy = plan.sides.size() == 2 && !settings[option::k_interleave];
  plan.budget_stretches = !settings[option::k_budget] && !settings[option::k_quick].is_on();
  plan.is_quick = settings[option::k_quick].is_on();
  plan.budget_is_limit = !plan.budget_stretches;
  plan.seeks_cures = true;
  plan.ranks = plan.compares() && settings[option::k_rank].is_on();
  if (plan.ranks &&
      std::ranges::none_of(plan.models, [](const Model& model) { return model.checks.needs.timed_arms; }))
    refuse_untimed_ranking(checks);
  return plan;
}

}  // namespace bracket
