#include "checks/fuzz/recipe.hpp"

#include <fmt/format.h>

namespace bracket::fuzz {
namespace {

constexpr const char* k_no_features = "plain";

std::string spelt(const Features& features, std::string_view separator) {
  if (features.empty()) return k_no_features;
  return join(mapped(features, [](const auto& it) { return it.first + "=" + it.second; }), separator);
}

std::optional<Recipe> parse_recipe(const std::string& family, const std::string& features) {
  Recipe recipe{family};
  if (features == k_no_features) return recipe;
  for (const auto& feature : split(features, '+')) {
    const Strings halves = split(feature, '=');
    if (halves.size() != 2) return std::nullopt;
    recipe.features[halves[0]] = halves[1];
  }
  return recipe;
}

}  // namespace

bool Recipe::has_all_of(const Recipe& other) const {
  return family == other.family && std::ranges::includes(features, other.features);
}

std::string Breach::name() const {
  std::string name = fmt::format("{}/{}/{}", chain.back().family, law, spelt(chain.back().features, "+"));
  for (std::size_t i = 0; i + 1 < chain.size(); ++i)
    name += fmt::format("/after/{}/{}", chain[i].family, spelt(chain[i].features, "+"));
  return name;
}

std::optional<Breach> parse_breach(const std::string& name) {
  const Strings parts = split(name, '/');
  if (parts.empty() || parts.size() % 3 != 0) return std::nullopt;
  Breach breach{parts[1]};
  for (std::size_t i = 3; i < parts.size(); i += 3) {
    const auto earlier = parse_recipe(parts[i + 1], parts[i + 2]);
    if (parts[i] != "after" || !earlier) return std::nullopt;
    breach.chain.push_back(*earlier);
  }
  const auto last = parse_recipe(parts[0], parts[2]);
  if (!last) return std::nullopt;
  breach.chain.push_back(*last);
  return breach;
}

std::string features_text(const Features& features) {
  return spelt(features, ", ");
}

std::size_t Chooser::choose(const std::string& key, const Strings& values, Odds odds) {
  const std::size_t count = values.size();
  const double chance = odds == Odds::rare    ? m_density / 3
                        : odds == Odds::usual ? m_density
                        : odds == Odds::often ? 0.3 + m_density
                                              : 1;
  if (count < 2 || m_random.uniform() >= chance) return 0;
  if (values.back() == k_mixed && m_random.uniform() < 0.4) return count - 1;
  std::vector<std::size_t>& unused = m_unused[key];
  std::erase_if(unused, [&](std::size_t it) { return it >= count; });
  if (unused.empty()) {
    for (std::size_t i = odds == Odds::always ? 0 : 1; i < count; ++i) unused.push_back(i);
  }
  std::swap(unused[m_random.below(unused.size())], unused.back());
  const std::size_t place = unused.back();
  unused.pop_back();
  return place;
}

std::size_t Draw::place_in(const std::string& key, const Strings& values, Odds odds) {
  const bool is_given = m_given.contains(key);
  const std::size_t place =
      is_given ? static_cast<std::size_t>(std::ranges::find(values, m_given[key]) - values.begin())
      : m_chooser != nullptr ? m_chooser->choose(key, values, odds)
                             : 0;
  if (place == values.size()) return 0;
  m_given[key] = values[place];
  if (place == 0) return 0;
  m_features[key] = values[place];
  m_plainer[key] = {values.begin() + 1, values.begin() + static_cast<std::ptrdiff_t>(place)};
  return place;
}

}  // namespace bracket::fuzz
