#include "base/units.hpp"

#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

namespace bracket {
namespace {

constexpr int k_kilo = 1024;
constexpr int k_most_tokens = 16 * k_kilo * k_kilo;
constexpr std::size_t k_most_sizes = 64;
constexpr double k_most_seconds = 30 * 86400;

void add_range(std::vector<int>& sizes, std::string_view flag, std::string_view text, int least) {
  const auto dash = text.find('-');
  const auto sign = text.find_first_of("+*", dash);
  if (sign == std::string_view::npos)
    throw InputError("{} '{}' is a range with no step; write it like 1k-8k*2 or 256-1024+256", flag, text);
  const bool multiplies = text[sign] == '*';
  const int first = parse_tokens(flag, text.substr(0, dash), multiplies ? std::max(least, 1) : least);
  const int last = parse_tokens(flag, text.substr(dash + 1, sign - dash - 1), first);
  const int step = parse_tokens(flag, text.substr(sign + 1), multiplies ? 2 : 1);
  for (long long size = first; size <= last && sizes.size() <= k_most_sizes;
       size = multiplies ? size * step : size + step) {
    add_once(sizes, static_cast<int>(size));
  }
}

double seconds_per(std::string_view unit) {
  if (unit == "ms") return 0.001;
  if (is_one_of(unit, {"s", "sec"})) return 1;
  if (is_one_of(unit, {"m", "min"})) return 60;
  return unit == "h" ? 3600 : 0;
}

}  // namespace

std::optional<double> to_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

int parse_tokens(std::string_view flag, std::string_view text, int least) {
  std::string digits = lower(trim(text));
  const int scale = digits.ends_with('k') ? k_kilo : digits.ends_with('m') ? k_kilo * k_kilo : 1;
  if (scale > 1) digits.pop_back();
  const auto number = to_number(digits);
  if (!number || *number * scale != std::floor(*number * scale))
    throw InputError("{} '{}' is not a number of tokens; write it like 512 or 32k", flag, text);
  if (*number * scale < least || *number * scale > k_most_tokens)
    throw InputError("{} '{}' is out of range; give from {} to 16M tokens", flag, text, least);
  return static_cast<int>(*number * scale);
}

std::vector<int> parse_token_list(std::string_view flag, std::string_view text, int least) {
  std::vector<int> sizes;
  for (const auto& part : split(text, ',')) {
    const std::string_view item = trim(part);
    if (item.find('-') != std::string_view::npos && item.front() != '-') {
      add_range(sizes, flag, item, least);
    } else {
      add_once(sizes, parse_tokens(flag, item, least));
    }
    if (sizes.size() > k_most_sizes)
      throw InputError("{} '{}' is more than {} sizes; give fewer", flag, text, k_most_sizes);
  }
  return sizes;
}

int parse_count(std::string_view flag, std::string_view text, int least, int most) {
  const auto number = to_number(trim(text));
  if (!number || *number != std::floor(*number) || *number < least || *number > most)
    throw InputError("{} '{}' will not do; give a whole number from {} to {}", flag, text, least, most);
  return static_cast<int>(*number);
}

double parse_seconds(std::string_view flag, std::string_view text) {
  const std::string compact = replace_all(lower(text), " ", "");
  std::optional<double> total = to_number(compact);
  for (std::string_view rest = total ? std::string_view() : compact; !rest.empty();) {
    const auto unit_at = std::min(rest.find_first_not_of("0123456789."), rest.size());
    const auto next_at = std::min(rest.find_first_of("0123456789.", unit_at), rest.size());
    const auto number = to_number(rest.substr(0, unit_at));
    const double unit = seconds_per(rest.substr(unit_at, next_at - unit_at));
    if (!number || unit == 0) {
      total.reset();
      break;
    }
    total = total.value_or(0) + *number * unit;
    rest.remove_prefix(next_at);
  }
  if (!total || *total < 0 || *total > k_most_seconds)
    throw InputError("{} '{}' is not a duration of up to 30 days; write it like 45s, 20m or 1h30m", flag,
                     text);
  return *total;
}

double parse_mib(std::string_view flag, std::string_view text) {
  const auto unit_at = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto number = to_number(text.substr(0, unit_at));
  const std::string unit = lower(trim(text.substr(unit_at)));
  if (number && is_one_of(unit, {"m", "mb", "mib", "g", "gb", "gib"}))
    return *number * (unit[0] == 'g' ? 1024 : 1);
  throw InputError("{} '{}' is not a size; write it like 512M or 24G", flag, text);
}

std::string format_tokens(int tokens) {
  return tokens > 0 && tokens % k_kilo == 0 ? fmt::format("{}k", tokens / k_kilo) : std::to_string(tokens);
}

std::string format_seconds(double seconds) {
  if (seconds < 9.95) return fmt::format("{:.1f} s", std::max(seconds, 0.0));
  const long whole = std::lround(seconds);
  if (whole < 100) return fmt::format("{} s", whole);
  if (whole < 600 && whole % 60 != 0) return fmt::format("{} min {} s", whole / 60, whole % 60);
  const long minutes = std::lround(seconds / 60);
  return minutes < 100 ? fmt::format("{} min", minutes)
                       : fmt::format("{} h {} min", minutes / 60, minutes % 60);
}

std::string figure(std::optional<double> value) {
  if (!value) return "-";
  return fmt::format("{:.{}f}", *value, *value >= 1000 ? 0 : *value >= 10 ? 1 : *value >= 1 ? 2 : 3);
}

std::string signed_pct(double value) {
  return std::abs(value) < 0.05 ? "0.0%" : fmt::format("{:+.1f}%", value);
}

}  // namespace bracket
