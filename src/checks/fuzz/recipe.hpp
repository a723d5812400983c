#pragma once

#include <map>
#include <optional>

#include "base/lists.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

// A generated case is the plainest of its family, changed by a few features such as api=messages. So it is
// shrunk by taking features away, and what is left names it, whatever the seed was.
namespace bracket::fuzz {

using Features = std::map<std::string, std::string>;

struct Recipe {
  std::string family;
  Features features;

  bool operator==(const Recipe&) const = default;
  bool has_all_of(const Recipe& other) const;
};

// Cases that go to one server in this order. Only the last is judged.
using Chain = std::vector<Recipe>;

// A law, and what breaks it.
struct Breach {
  std::string law;
  Chain chain;

  // As "reply/stream.content/api=messages+stop=hit", and for each earlier case "/after/fields/n=2".
  std::string name() const;
};

// Nothing for text of another form. The names in it are not checked.
std::optional<Breach> parse_breach(const std::string& name);

// "api=messages, stop=hit"
std::string features_text(const Features& features);

// How often a feature is there.
enum class Odds { rare, usual, often, always };

// A last value of this name has something of all the others, so it is picked often. Shrinking then finds
// which.
constexpr const char* k_mixed = "mixed";

// Picks the features of one family's cases. It prefers values that it has not used, so that a short search
// meets them all.
class Chooser {
 public:
  Chooser(std::uint64_t seed, std::string_view family) : m_random(seed, family) {}

  // Many features cross in more ways, and few are less likely to hide each other.
  void begin_case() { m_density = 0.2 + 0.4 * m_random.uniform(); }
  // It goes on to the values that it has not used yet.
  void reseed(std::uint64_t seed, std::string_view family) { m_random = Random(seed, family); }
  std::size_t choose(const std::string& key, const Strings& values, Odds odds);

 private:
  Random m_random;
  double m_density = 0;
  std::map<std::string, std::vector<std::size_t>> m_unused;
};

template <class Value>
using Menu = std::vector<std::pair<std::string, Value>>;

// What a family builds a case from. Of each list of values, the first is the plain one.
class Draw {
 public:
  explicit Draw(Chooser& chooser) : m_chooser(&chooser) { chooser.begin_case(); }
  explicit Draw(Features given) : m_given(std::move(given)) {}

  std::string one_of(const std::string& key, const Strings& values, Odds odds = Odds::usual) {
    return values[place_in(key, values, odds)];
  }
  bool has(const std::string& key, Odds odds = Odds::usual) { return place_in(key, {"no", "yes"}, odds) > 0; }
  int number(const std::string& key, const Strings& values, Odds odds = Odds::usual) {
    return std::stoi(one_of(key, values, odds));
  }
  template <class Value>
  Value pick(const std::string& key, const Menu<Value>& menu, Odds odds = Odds::usual) {
    return menu[place_in(key, mapped(menu, [](const auto& it) { return it.first; }), odds)].second;
  }

  // Those that the case has. A given one that it never asked for is not among them.
  const Features& features() const { return m_features; }
  // The values that stand between the plain one and this feature's own.
  const Strings& plainer_values(const std::string& key) const { return m_plainer.at(key); }

 private:
  std::size_t place_in(const std::string& key, const Strings& values, Odds odds);

  Chooser* m_chooser = nullptr;
  Features m_given;
  Features m_features;
  std::map<std::string, Strings> m_plainer;
};

}  // namespace bracket::fuzz
