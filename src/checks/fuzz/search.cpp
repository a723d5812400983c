#include "checks/fuzz/search.hpp"

#include <deque>
#include <set>

namespace bracket::fuzz {
namespace {

constexpr std::uint64_t k_fixed_seed = 1;
constexpr std::size_t k_fixed_cases = 24;  // of each family, which are the same in every run
constexpr std::size_t k_longest_history = 6;
// Further breaches of one law in one family most likely have the same causes.
constexpr int k_most_failing = 3;
constexpr int k_most_told = 1;
constexpr int k_few_faults = 3;
constexpr int k_many_faults = 14;

Draw drawn(const Recipe& recipe) {
  Draw draw(recipe.features);
  family_named(recipe.family)->build(draw);
  return draw;
}

// Each lacks a feature, has a plainer value for one, or has one of its steps earlier.
std::vector<Recipe> plainer_recipes(const Recipe& recipe) {
  std::vector<Recipe> recipes;
  const auto add = [&](const std::string& gone, const Features& instead) {
    Recipe plainer = recipe;
    plainer.features.erase(gone);
    plainer.features.insert(instead.begin(), instead.end());
    add_once(recipes, normal_form(plainer));
  };
  for (const auto& it : recipe.features) add(it.first, {});
  const Draw draw = drawn(recipe);
  for (const auto& [key, value] : recipe.features) {
    std::string earlier = key;
    --earlier.back();
    if (key.back() > '1' && key.back() <= '9' && !recipe.features.contains(earlier))
      add(key, {{earlier, value}});
    // Of a long list, the values have nothing to do with each other.
    constexpr std::size_t k_longest_list = 24;
    const Strings& plainer = draw.plainer_values(key);
    for (const auto& other : plainer.size() < k_longest_list ? plainer : Strings()) add(key, {{key, other}});
  }
  std::erase(recipes, recipe);
  return recipes;
}

std::vector<Chain> plainer_chains(const Chain& chain) {
  std::vector<Chain> chains;
  for (std::size_t i = 0; i + 1 < chain.size(); ++i) {
    chains.push_back(chain);
    chains.back().erase(chains.back().begin() + static_cast<std::ptrdiff_t>(i));
  }
  for (std::size_t i = chain.size(); i-- > 0;) {
    for (const Recipe& it : plainer_recipes(chain[i])) chains.emplace_back(chain)[i] = it;
  }
  return chains;
}

bool fails(const std::string& law) {
  return fails_a_side(law_named(law).value());
}

bool masks_the_rest(const Observed& seen) {
  return !seen.holds && meaning_of(law_named(seen.law).value()).ends_case;
}

// Another prompt is no news where it comes of a fix.
Strings newly_broken(const SeenOnBoth& seen) {
  const bool has_fix = std::ranges::any_of(worse_laws(seen.after, seen.before), fails);
  return filtered(worse_laws(seen.before, seen.after),
                  [&](const std::string& it) { return fails(it) || !has_fix; });
}

class Searcher {
 public:
  Searcher(const SearchPlan& plan, const Servers& servers)
      : m_plan(plan), m_servers(servers), m_known(plan.known) {
    for (const CaseFamily* family : plan.families)
      m_turns.push_back(
          {family, Chooser(k_fixed_seed, family->name),
           filtered(plan.first_cases, [&](const Recipe& it) { return it.family == family->name; })});
  }

  SearchResult run() {
    for (double spent_s = 0; goes_on(spent_s);) {
      Turn& turn = *std::ranges::min_element(m_turns, {}, [](const Turn& it) {
        return std::tuple(it.is_dry(), it.drawn >= it.first_cases.size(), it.spent_s / it.family->share);
      });
      const double start_s = m_servers.clock() - m_shrinking_s;
      try_next(turn);
      const double took_s = m_servers.clock() - m_shrinking_s - start_s;
      turn.spent_s += took_s;
      spent_s += took_s;
    }
    m_result.counts = mapped(m_turns, [](const Turn& it) { return FamilyCount{it.family->name, it.cases}; });
    return std::move(m_result);
  }

 private:
  struct Turn {
    const CaseFamily* family;
    Chooser chooser;
    std::vector<Recipe> first_cases;
    std::set<Features> played;
    Features masked;  // of the last case, if old failed it so early that the rest was not tested
    std::size_t drawn = 0;
    std::size_t generated = 0;
    int cases = 0;
    int idle_draws = 0;  // since the last case that could be judged
    double spent_s = 0;

    // It has no new cases left, or old lacks its API, or the template has no place for what it sends.
    bool is_dry() const { return idle_draws >= (cases == 0 ? 20 : 200); }
  };

  // Under a limit, what is not handed over by then would be lost.
  bool is_late() const { return m_servers.clock() > m_end_s; }

  // A few faults that do not come back may be chance, and only more cases can tell.
  bool goes_on(double spent_s) const {
    if (m_is_over || is_late() || std::ranges::all_of(m_turns, &Turn::is_dry)) return false;
    const int excess = m_result.flukes_on_new - 3 * m_result.flukes_on_old;
    const bool is_open = excess >= k_few_faults && excess < k_many_faults;
    return spent_s < m_plan.seconds + (is_open ? std::max(m_plan.shrinking_s - m_shrinking_s, 0.0) : 0);
  }

  std::optional<SeenOnBoth> play(const Chain& chain) {
    auto seen = m_is_over ? std::nullopt : m_servers.play(chain);
    m_is_over = !seen;
    return seen;
  }

  bool is_known(const Recipe& recipe, const std::string& law = "") const {
    return std::ranges::any_of(m_known, [&](const Breach& it) {
      if (it.chain.size() > 1 || !recipe.has_all_of(it.chain[0])) return false;
      // What else such a case breaks most likely has the same cause. A leak, or a fault in the framing,
      // leaves the rest to be seen.
      const bool explains_all =
          fails(it.law) && !has(std::array{Law::framing, Law::no_leak}, law_named(it.law).value());
      return explains_all || it.law == law;
    });
  }

  bool has_enough_of(const std::string& family, const std::string& law) const {
    // One leak can show in every family.
    if (law_named(law) == Law::no_leak) return has(mapped(m_result.found, &Breach::law), law);
    return std::ranges::count_if(m_result.found, [&](const Breach& it) {
             return it.law == law && it.chain.back().family == family;
           }) >= (fails(law) ? k_most_failing : k_most_told);
  }

  Recipe next_recipe(Turn& turn) const {
    const std::size_t number = turn.drawn++;
    if (number < turn.first_cases.size()) return turn.first_cases[number];
    if (Features half = std::exchange(turn.masked, {}); half.size() > 2) {
      std::erase_if(half, [odd = number](const auto& /*feature*/) mutable { return ++odd % 2 == 0; });
      return normal_form({turn.family->name, half});
    }
    if (turn.generated++ == k_fixed_cases) turn.chooser.reseed(m_plan.seed, turn.family->name);
    Draw draw(turn.chooser);
    turn.family->build(draw);
    return {turn.family->name, draw.features()};
  }

  void try_next(Turn& turn) {
    const Recipe recipe = next_recipe(turn);
    const bool is_new = turn.played.insert(recipe.features).second && !is_known(recipe);
    const auto seen = is_new ? play({recipe}) : std::nullopt;
    ++turn.idle_draws;
    if (!seen) return;
    const bool is_judged = std::ranges::any_of(
        seen->before, [](const Observed& it) { return it.holds && it.law != law_name(Law::alive); });
    if (is_judged) {
      ++turn.cases;
      turn.idle_draws = 0;
    }
    if (std::ranges::any_of(seen->before, masks_the_rest)) turn.masked = recipe.features;
    const double start_s = m_servers.clock();
    look_into(recipe, *seen);
    m_shrinking_s += m_servers.clock() - start_s;
    m_history.push_back(recipe);
    if (m_history.size() > k_longest_history) m_history.pop_front();
  }

  void look_into(const Recipe& recipe, const SeenOnBoth& seen) {
    const Strings worse = filtered(newly_broken(seen), [&](const std::string& it) {
      return !is_known(recipe, it) && !has_enough_of(recipe.family, it) &&
             (fails(it) || m_shrinking_s < m_plan.shrinking_s / 3);
    });
    const Strings better = filtered(worse_laws(seen.after, seen.before), fails);
    if (worse.empty() && better.empty()) return;
    const auto again = play({recipe});
    if (!again) return;
    if (!better.empty() && !has(worse_laws(again->after, again->before), better[0])) ++m_result.flukes_on_old;
    if (worse.empty()) return;
    const std::string& law = worse[0];
    // A value that is not the same twice, such as a made-up id, cannot be compared.
    const bool repeats =
        has(worse_laws(again->before, again->after), law) &&
        (fails(law) || observed(again->after, law)->received == observed(seen.after, law)->received ||
         !compares_values(law_named(law).value()));
    if (repeats && add_alone({law, {recipe}})) return;
    if (!fails(law) || (m_result.flukes_on_new < k_few_faults && add_with_history({law, {recipe}}))) return;
    if (m_result.flukes_on_new++ == 0) m_result.first_fluke = law;
  }

  Strings broken_by(const Chain& chain, bool afresh) {
    if (afresh && !m_is_over) m_servers.renew();
    const auto seen = play(chain);
    return seen ? newly_broken(*seen) : Strings();
  }

  bool shows(const Breach& breach) { return has(broken_by(breach.chain, true), breach.law); }

  Breach shrunk(Breach breach, bool afresh) {
    const double end_s = m_servers.clock() + m_plan.shrinking_s - m_shrinking_s;
    std::vector<Chain> tried;
    for (bool has_shrunk = true; std::exchange(has_shrunk, false);) {
      for (const Chain& plainer : plainer_chains(breach.chain)) {
        if (has(tried, plainer) || m_servers.clock() > std::min(end_s, m_end_s)) continue;
        tried.push_back(plainer);
        const Strings laws = broken_by(plainer, afresh);
        // What was only to be told may be a fault in its plainest form.
        const bool is_graver =
            !fails(breach.law) && !laws.empty() && fails(laws[0]) && !is_known(plainer.back(), laws[0]);
        if (!is_graver && !has(laws, breach.law)) continue;
        // Whatever has all of these features needs no shrinking of its own.
        m_passed.push_back(breach);
        breach = {is_graver ? laws[0] : breach.law, plainer};
        has_shrunk = true;
        break;
      }
    }
    return breach;
  }

  void keep(const Breach& breach) {
    append(m_known, std::exchange(m_passed, {}));
    const bool is_new = !has(mapped(m_known, &Breach::name), breach.name());
    m_known.push_back(breach);
    // Out of time, one that is not shrunk only repeats what is known.
    const bool adds_nothing =
        m_shrinking_s > m_plan.shrinking_s &&
        std::ranges::any_of(m_result.found, [](const Breach& it) { return fails(it.law); });
    if (is_new && !adds_nothing) m_result.found.push_back(breach);
  }

  // The reader will have a fresh server, and ours has seen many requests.
  bool add_alone(const Breach& breach) {
    for (const Breach& it : {shrunk(breach, false), breach}) {
      if (!is_late() && !shows(it)) continue;
      keep(it);
      return true;
    }
    m_passed.clear();
    return false;
  }

  bool add_with_history(Breach breach) {
    breach.chain.insert(breach.chain.begin(), m_history.begin(), m_history.end());
    if (m_shrinking_s > m_plan.shrinking_s || is_late() || !shows(breach) || !shows(breach)) return false;
    keep(shrunk(breach, true));
    return true;
  }

  const SearchPlan& m_plan;
  const Servers& m_servers;
  double m_end_s = m_servers.clock() + m_plan.most_s;
  std::vector<Turn> m_turns;
  std::vector<Breach> m_known;
  std::vector<Breach> m_passed;  // on the way to the one that is being shrunk
  std::deque<Recipe> m_history;
  SearchResult m_result;
  double m_shrinking_s = 0;
  bool m_is_over = false;
};

}  // namespace

Recipe normal_form(const Recipe& recipe) {
  return {recipe.family, drawn(recipe).features()};
}

SearchResult search(const SearchPlan& plan, const Servers& servers) {
  return Searcher(plan, servers).run();
}

}  // namespace bracket::fuzz
