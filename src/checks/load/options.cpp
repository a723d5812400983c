#include "checks/load/options.hpp"

#include <fmt/core.h>

#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

constexpr double k_default_duration_s = 20;
constexpr int k_shortest_prompt = 32;
constexpr std::size_t k_most_levels = 64;

std::vector<std::string> items_of(const OptionValue& given) {
  auto items = split(join(given.values, ","), ',');
  if (items.size() > k_most_levels)
    throw InputError(fmt::format("{} has more than {} items; give fewer", given.source, k_most_levels));
  for (auto& item : items) item = std::string(trim(item));
  return items;
}

void refuse_together(const OptionValue& one, const OptionValue& other, std::string_view why) {
  if (one && other)
    throw InputError(
        fmt::format("{} and {} were both given, but {}; keep one", one.source, other.source, why));
}

std::vector<int> make_concurrency(const OptionValue& given) {
  if (!given) return {1, 2, 4, 8};
  std::vector<int> levels;
  for (const auto& item : items_of(given)) {
    const bool is_series = item.find_first_of("*+") != std::string::npos;
    if (!is_series && to_number(item) > k_most_streams) {
      throw InputError(
          fmt::format("{} '{}' is over the limit of {} streams; give fewer, or run a second generator",
                      given.source, item, k_most_streams));
    }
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
      throw InputError(fmt::format("{} '{}' will not do; give requests a second, from 0.001 up, like 0.5,2,8",
                                   given.source, item));
    if (*rate > k_most_rate) {
      throw InputError(fmt::format(
          "{} '{}' is over the limit of {} requests a second; give less, or run a second generator",
          given.source, item, k_most_rate));
    }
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
    throw InputError(fmt::format("{} '{}' is backwards; write the smaller number first", given.source, text));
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
          fmt::format("{} '{}' will not do; give ttft, tpot, stall or latency, each with its unit, "
                      "like ttft=500ms,latency=10s",
                      given.source, item));
    }
    *limit = 1000 * parse_seconds(given.source, value);
  }
  return limits;
}

void add_levels(LoadSettings& load, const Settings& settings) {
  refuse_together(settings.concurrency, settings.rate, "a level has either a number of streams or a rate");
  if (settings.rate)
    load.rates = make_rates(settings.rate);
  else
    load.concurrency = make_concurrency(settings.concurrency);
  const OptionValue& given = settings.arrivals;
  if (!given) return;
  const auto arrivals = from_name<Arrivals>(lower(given.text()));
  if (!arrivals)
    throw InputError(
        fmt::format("{} '{}' will not do; choose constant or poisson", given.source, given.text()));
  if (!settings.rate) throw InputError(given.source + " is for an open loop; add --rate, or remove it");
  load.arrivals = *arrivals;
}

void add_extent(LoadSettings& load, const Settings& settings) {
  const auto seconds = [](const OptionValue& given) {
    return given ? std::optional(parse_seconds(given.source, given.text())) : std::nullopt;
  };
  load.duration_s = seconds(settings.duration);
  load.warm_up_s = seconds(settings.warm_up);
  load.drain_s = seconds(settings.drain);
  for (const OptionValue* given : {&settings.duration, &settings.drain}) {
    if (seconds(*given) == 0.0)
      throw InputError(given->source + " leaves no time; give more than 0, like 30s");
  }
  if (const OptionValue& given = settings.requests)
    load.requests = parse_count(given.source, given.text(), 1, 100'000'000);
  if (!load.duration_s && !load.requests && !settings.replay) load.duration_s = k_default_duration_s;
  if (load.requests && !load.concurrency.empty() && *load.requests < load.concurrency.back()) {
    throw InputError(fmt::format("{} {} cannot fill {} streams; give {} or more, or a lower --concurrency",
                                 settings.requests.source, *load.requests, load.concurrency.back(),
                                 load.concurrency.back()));
  }
}

}  // namespace

bool asks_for_load(const Settings& settings) {
  return settings.concurrency || settings.rate || settings.arrivals || settings.duration ||
         settings.requests || settings.warm_up || settings.drain || settings.shared_prefix ||
         settings.replay || settings.goodput;
}

LoadSettings make_load(const Settings& settings) {
  LoadSettings load{.prompts = make_prompts(settings.prompt_tokens),
                    .prompts_given = static_cast<bool>(settings.prompt_tokens)};
  add_levels(load, settings);
  add_extent(load, settings);
  if (const OptionValue& tokens = settings.generated_tokens)
    load.generated = make_range(tokens, tokens.text(), 1);
  else if (!settings.replay)
    load.generated = {128, 128};
  if (const OptionValue& tokens = settings.shared_prefix; tokens && trim(tokens.text()) != "0")
    load.shared_prefix = parse_tokens(tokens.source, tokens.text(), k_shortest_prompt);
  if (settings.goodput) load.goodput = make_goodput(settings.goodput);
  if (settings.replay) load.replay = absolute_path(settings.replay.text());
  refuse_together(settings.replay, settings.shared_prefix, "the file has prompts of its own");
  return load;
}

}  // namespace bracket
