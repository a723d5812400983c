#include "checks/load/options.hpp"

#include "base/error.hpp"
#include "base/units.hpp"
#include "harness/prompt_settings.hpp"

namespace bracket {
namespace {

constexpr Option k_concurrency{"concurrency",
                               "LIST",
                               "Load: streams at once, level by level (1,2,4,8)",
                               OptionKind::list,
                               OptionScope::model,
                               "",
                               "rate,arrivals"};
constexpr Option k_rate{"rate",
                        "LIST",
                        "Load: requests a second, however slowly they are answered",
                        OptionKind::list,
                        OptionScope::model,
                        "",
                        "concurrency"};
constexpr Option k_arrivals{"arrivals", "KIND", "Load: constant (default) or poisson, for --rate"};
constexpr Option k_duration{
    "duration", "T",       "Load: how long each level sends (20s)", OptionKind::text, OptionScope::model,
    "",         "requests"};
constexpr Option k_requests{
    "requests", "N",       "Load: how many requests each level sends", OptionKind::text, OptionScope::model,
    "",         "duration"};
constexpr Option k_warm_up{"warmup", "T", "Load: untimed load ahead of the first level (one short round)"};
constexpr Option k_drain{"drain", "T",
                         "Load: longest wait for a level's last replies (--timeout, and two rounds)"};
constexpr Option k_shared_prefix{"shared-prefix", "N",
                                 "Load: tokens that all prompts begin with, and may cache"};
constexpr Option k_replay{"replay", "FILE", "Load: send these OpenAI requests, one a line", OptionKind::path};
constexpr Option k_goodput{"goodput", "LIST",
                           "Load: limits of a good request, like ttft=500ms,tpot=50ms,stall=1s,latency=10s",
                           OptionKind::list};

constexpr int k_most_rate = 5'000;
constexpr double k_default_duration_s = 20;

constexpr std::size_t k_most_levels = 64;

Strings items_of(const OptionValue& given) {
  auto items = split(join(given.values, ","), ',');
  if (items.size() > k_most_levels)
    throw InputError("{} has more than {} items; give fewer", given.source, k_most_levels);
  for (auto& item : items) item = std::string(trim(item));
  return items;
}

std::vector<int> make_concurrency(const OptionValue& given) {
  if (!given) return {1, 2, 4, 8};
  std::vector<int> levels;
  for (const auto& item : items_of(given)) {
    const bool is_series = item.find_first_of("*+") != std::string::npos;
    if (!is_series && to_number(item) > k_most_streams)
      throw InputError("{} '{}' is over the limit of {} streams; give fewer, or run a second generator",
                       given.source, item, k_most_streams);
    for (const int streams : is_series ? parse_token_list(given.source, item, 1)
                                       : std::vector{parse_count(given.source, item, 1, k_most_streams)})
      add_once(levels, parse_count(given.source, std::to_string(streams), 1, k_most_streams));
  }
  std::ranges::sort(levels);
  return levels;
}

std::vector<double> make_rates(const OptionValue& given) {
  std::vector<double> rates;
  for (const auto& item : items_of(given)) {
    const auto rate = to_number(item.ends_with("/s") ? item.substr(0, item.size() - 2) : item);
    if (!rate || *rate < 0.001)
      throw InputError("{} '{}' will not do; give requests a second, from 0.001 up, like 0.5,2,8",
                       given.source, item);
    if (*rate > k_most_rate)
      throw InputError(
          "{} '{}' is over the limit of {} requests a second; give less, or run a second generator",
          given.source, item, k_most_rate);
    add_once(rates, *rate);
  }
  std::ranges::sort(rates);
  return rates;
}

// "512", or "256-1k" to draw from.
TokenRange make_range(const OptionValue& given, std::string_view text, int least) {
  const auto dash = text.find('-', 1);
  const int first = parse_tokens(given.source, text.substr(0, dash), least);
  const int last =
      dash == std::string_view::npos ? first : parse_tokens(given.source, text.substr(dash + 1), least);
  if (last < first)
    throw InputError("{} '{}' is backwards; write the smaller number first", given.source, text);
  return {first, last};
}

std::vector<TokenRange> make_prompts(const OptionValue& given) {
  if (!given) return {{512, 512}};
  std::vector<TokenRange> ranges;
  for (const auto& item : items_of(given)) {
    if (item.find_first_of("*+") == std::string::npos) {
      add_once(ranges, make_range(given, item, k_shortest_prompt));
      continue;
    }
    for (const int size : parse_token_list(given.source, item, k_shortest_prompt))
      add_once(ranges, TokenRange{size, size});
  }
  return ranges;
}

GoodputLimits make_goodput(const OptionValue& given) {
  GoodputLimits limits;
  for (const auto& item : items_of(given)) {
    const auto mark = std::min(item.find_first_of("=:"), item.size());
    const std::string name = lower(trim(item.substr(0, mark)));
    const std::string value = item.substr(std::min(mark + 1, item.size()));
    auto* limit = name == "ttft"      ? &limits.ttft_ms
                  : name == "tpot"    ? &limits.tpot_ms
                  : name == "stall"   ? &limits.stall_ms
                  : name == "latency" ? &limits.latency_ms
                                      : nullptr;
    // Other tools read a bare number as milliseconds, and our other flags as seconds.
    if (limit == nullptr || value.empty() || to_number(trim(value))) {
      throw InputError(
          "{} '{}' will not do; give ttft, tpot, stall or latency, each with its unit, like "
          "ttft=500ms,latency=10s",
          given.source, item);
    }
    *limit = 1000 * parse_seconds(given.source, value);
  }
  return limits;
}

void add_levels(LoadSettings& load, const Settings& settings) {
  refuse_together(settings[k_concurrency], settings[k_rate],
                  "a level has either a number of streams or a rate");
  if (settings[k_rate])
    load.rates = make_rates(settings[k_rate]);
  else
    load.concurrency = make_concurrency(settings[k_concurrency]);
  const OptionValue& given = settings[k_arrivals];
  if (!given) return;
  const auto arrivals = from_name<Arrivals>(lower(given.text()));
  if (!arrivals)
    throw InputError("{} '{}' will not do; choose constant or poisson", given.source, given.text());
  if (!settings[k_rate]) throw InputError(given.source + " is for an open loop; add --rate, or remove it");
  load.arrivals = *arrivals;
}

void add_extent(LoadSettings& load, const Settings& settings) {
  load.duration_s = settings[k_duration].seconds();
  load.warm_up_s = settings[k_warm_up].seconds();
  load.drain_s = settings[k_drain].seconds();
  for (const OptionValue* given : {&settings[k_duration], &settings[k_drain]}) {
    if (given->seconds() == 0.0)
      throw InputError(given->source + " leaves no time; give more than 0, like 30s");
  }
  load.requests = settings[k_requests].count(1, 100'000'000);
  if (!load.duration_s && !load.requests && !settings[k_replay]) load.duration_s = k_default_duration_s;
  if (load.requests && !load.concurrency.empty() && *load.requests < load.concurrency.back())
    throw InputError("{} {} cannot fill {} streams; give {} or more, or a lower --concurrency",
                     settings[k_requests].source, *load.requests, load.concurrency.back(),
                     load.concurrency.back());
}

LoadSettings make_load(const Settings& settings) {
  LoadSettings load{.prompts = make_prompts(settings[option::k_prompt_tokens]),
                    .prompts_given = static_cast<bool>(settings[option::k_prompt_tokens])};
  add_levels(load, settings);
  add_extent(load, settings);
  if (const OptionValue& tokens = settings[option::k_generated_tokens])
    load.generated = make_range(tokens, tokens.text(), 1);
  else if (!settings[k_replay])
    load.generated = {128, 128};
  if (const OptionValue& tokens = settings[k_shared_prefix]; tokens && trim(tokens.text()) != "0")
    load.shared_prefix = parse_tokens(tokens.source, tokens.text(), k_shortest_prompt);
  if (settings[k_goodput]) load.goodput = make_goodput(settings[k_goodput]);
  load.replay = settings[k_replay].path();
  refuse_together(settings[k_replay], settings[k_shared_prefix], "the file has prompts of its own");
  return load;
}

}  // namespace

std::vector<Option> load_options() {
  return {k_concurrency, k_rate,  k_arrivals,      k_duration, k_requests,
          k_warm_up,     k_drain, k_shared_prefix, k_replay,   k_goodput};
}

void configure_load(Settings& settings, CheckPlan& plan) {
  using namespace option;
  if (!plan.includes(k_load)) return;
  const auto& load = plan.settings.edit<LoadSettings>() = make_load(settings);
  if (plan.includes("speed")) return;
  if (settings[k_replay] && settings[k_prompt_tokens])
    throw InputError("{} has prompts of its own; remove {}", settings[k_replay].source,
                     settings[k_prompt_tokens].source);
  if (settings[k_depths])
    throw InputError(settings[k_depths].source + " is for the speed check; under load, give --shared-prefix");
  // They may be ranges, which the checks that are off could not read. Preflight takes its size from here.
  settings[k_prompt_tokens].values = {std::to_string(load.prompts.back().most)};
  if (!plan.includes("spec")) settings[k_generated_tokens] = {};
}

}  // namespace bracket
