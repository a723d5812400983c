#include "flows/bisect/search.hpp"

#include <set>

namespace bracket {
namespace {

constexpr int k_most_confirmations = 3;
constexpr std::size_t k_most_skips = 12;
constexpr int k_longest_chance_gap = 6;

// Two places on a line, and the level of the builds that are like each.
struct Bounds {
  std::size_t low = 0;
  std::size_t high = 0;
  double low_level = 0;
  double high_level = 0;

  double drop() const { return high_level - low_level; }
};

// The middle of the longest stretch that holds no skipped build. A fault that breaks the build mostly lasts a
// while, so after many skips only the two ends of the broken part are sought.
std::optional<std::size_t> next_to_try(const Bounds& bounds, const std::set<std::size_t>& skipped) {
  std::vector<std::size_t> posts = {bounds.low};
  posts.insert(posts.end(), skipped.upper_bound(bounds.low), skipped.lower_bound(bounds.high));
  posts.push_back(bounds.high);
  std::optional<std::size_t> best;
  std::size_t longest = 1;
  for (std::size_t i = 1; i < posts.size(); ++i) {
    const bool is_inner = i > 1 && i + 1 < posts.size();
    if (posts[i] - posts[i - 1] <= longest || (is_inner && posts.size() >= k_most_skips + 2)) continue;
    longest = posts[i] - posts[i - 1];
    best = posts[i - 1] + longest / 2;
  }
  return best;
}

Strings part_of(const Strings& line, std::size_t first, std::size_t last) {
  return {line.begin() + static_cast<std::ptrdiff_t>(first),
          line.begin() + static_cast<std::ptrdiff_t>(last) + 1};
}

class Search {
 public:
  Search(const Lineage& lineage, const Fault& fault, double margin_pct, const SearchHooks& hooks)
      : m_lineage(lineage),
        m_hooks(hooks),
        m_levels(fault, hooks.observe),
        m_is_speed(fault.metric.has_value()),
        m_margin(-std::log1p(-margin_pct / 100)) {}

  std::vector<Culprit> run() {
    const std::string& bad = m_lineage.line.back();
    m_hooks.narrowed(m_lineage.line.size() - 1);
    const bool is_reproduced = m_levels.reproduces(to_good(bad), m_margin);
    const Level level = m_levels.of(to_good(bad));
    tell(m_lineage.line.front(), m_levels.good_end_fails() ? StepResult::bad : StepResult::good);
    const bool is_sound = m_is_speed ? level.loss + 2 * level.error < m_margin : level.error == 0;
    tell(bad, is_reproduced || m_levels.good_end_fails() ? StepResult::bad
              : is_sound                                 ? StepResult::good
                                                         : skipped_as(bad));
    if (!is_reproduced) return {};
    m_loss = m_is_speed ? level.loss : 1;
    m_least_part = std::max(0.15 * m_loss, std::min(m_margin, 0.4 * m_loss));
    return find(m_lineage.line);
  }

 private:
  BuildPair to_good(const std::string& build) const { return {m_lineage.line.front(), build}; }
  Level level_of(const std::string& build) { return m_levels.of(to_good(build)); }

  StepResult skipped_as(const std::string& build) const {
    const bool has_no_server =
        m_levels.obstacle(to_good(build)).value_or(PairResult()).seen == Seen::no_server;
    return has_no_server ? StepResult::unbuildable : StepResult::unknown;
  }

  bool is_far_slower(const Level& level) const {
    return level.loss - 3 * level.error > 1.5 * m_loss + m_margin;
  }

  void tell(const std::string& build, StepResult result) {
    m_results[build] = result;
    Placement placement{build, result};
    const Level level = level_of(build);
    if (m_is_speed && std::isfinite(level.error)) placement.loss = level.loss;
    for (const PairResult& it : m_levels.pair_results(to_good(build))) {
      if (!it.detail.empty() && (result != StepResult::bad || it.seen == Seen::fails))
        placement.detail = it.detail;
    }
    if (placement.loss && result == StepResult::unknown)
      placement.detail = m_loss > 0 && is_far_slower(level)
                             ? "far slower than the bad build, as from another fault"
                             : "too noisy to tell";
    m_hooks.placed(placement);
  }

  // A level that is known well, and lies midway, has half of the loss on either hand. Either will do.
  StepResult place(const std::string& build, const Bounds& bounds) {
    const double middle = bounds.low_level + bounds.drop() / 2;
    Level level;
    const auto nearer = [&] { return level.loss > middle ? StepResult::bad : StepResult::good; };
    do {
      level = level_of(build);
      if (is_far_slower(level)) {
        if (m_levels.runs(to_good(build)) > 1) return StepResult::unknown;
      } else if (std::abs(level.loss - middle) > 2.5 * level.error || level.error < bounds.drop() / 10) {
        return nearer();
      }
    } while (m_levels.measure_more(to_good(build)));
    return std::abs(level.loss - middle) > level.error && !is_far_slower(level) ? nearer()
                                                                                : skipped_as(build);
  }

  // What has been measured already costs nothing to place.
  std::optional<std::size_t> next_known(const Strings& line, const Bounds& bounds,
                                        const std::set<std::size_t>& skipped) const {
    std::vector<std::size_t> known;
    for (std::size_t i = bounds.low + 1; i < bounds.high; ++i) {
      if (!skipped.contains(i) && m_levels.runs(to_good(line[i])) > 0) known.push_back(i);
    }
    return known.empty() ? std::nullopt : std::optional(known[known.size() / 2]);
  }

  Bounds whole(const Strings& line) {
    return {0, line.size() - 1, level_of(line.front()).loss, m_is_speed ? level_of(line.back()).loss : 1};
  }

  bool is_missing(const std::string& build) const { return m_lineage.known(build) == false; }

  // Builds that do not exist are left out, so that each try is a true middle. In a long gap that would take
  // too many questions, so there they are stepped around.
  std::optional<std::size_t> next_that_exists(const Strings& line, const Bounds& bounds,
                                              std::set<std::size_t>& skipped) const {
    for (int misses = 1;; ++misses) {
      std::vector<std::size_t> places;
      std::set<std::size_t> posts;
      std::vector<std::size_t> sure;
      for (std::size_t at = bounds.low; at <= bounds.high; ++at) {
        const bool is_inner = at > bounds.low && at < bounds.high;
        if (is_inner && skipped.contains(at))
          posts.insert(places.size());
        else if (is_inner && is_missing(line[at]))
          continue;
        else if (is_inner && m_lineage.known(line[at]))
          sure.push_back(at);
        places.push_back(at);
      }
      const auto next = next_to_try({0, places.size() - 1}, posts);
      if (!next) return sure.empty() ? std::nullopt : std::optional(sure[sure.size() / 2]);
      if (m_lineage.exists(line[places[*next]])) return places[*next];
      if (misses > k_longest_chance_gap || !posts.empty()) skipped.insert(places[*next]);
    }
  }

  // It stops early when what is left of the loss is too small to be worth a name.
  Bounds narrow(const Strings& line) {
    Bounds bounds = whole(line);
    std::set<std::size_t> skipped;
    while (bounds.drop() >= m_least_part) {
      auto next = next_known(line, bounds, skipped);
      if (!next) next = next_that_exists(line, bounds, skipped);
      if (!next) break;
      m_hooks.narrowed(bounds.high - bounds.low);
      const StepResult result = place(line[*next], bounds);
      tell(line[*next], result);
      const Level level = level_of(line[*next]);
      const double clearly = std::max(3 * level.error, m_least_part / 2);
      if (result == StepResult::good) {
        bounds.low = *next;
        if (level.loss > bounds.low_level + clearly) bounds.low_level = level.loss;
      } else if (result == StepResult::bad) {
        bounds.high = *next;
        if (level.loss < bounds.high_level - clearly) bounds.high_level = level.loss;
      } else {
        skipped.insert(*next);
      }
    }
    return bounds;
  }

  // Gives the loss between the two, if fresh runs show it.
  std::optional<double> confirm(const BuildPair& pair, double expected) {
    m_hooks.narrowed(1);
    if (m_levels.runs(pair) > 0) m_levels.insist(pair);
    do {
      const Level level = m_levels.of(pair);
      if (level.loss - 2.5 * level.error > expected / 3 && level.loss > expected / 2) return level.loss;
      if (level.loss + 2 * level.error < expected / 2) break;
    } while (m_levels.measure_more(pair));
    return std::nullopt;
  }

  bool has_loss_between(const std::string& first, const std::string& last) {
    while (first != last) {
      const Level low = level_of(first);
      const Level high = level_of(last);
      const double drop = high.loss - low.loss;
      if (drop < m_least_part) break;
      const bool is_single = m_levels.runs(to_good(first)) == 1 || m_levels.runs(to_good(last)) == 1;
      if (!is_single && drop > 3.5 * std::hypot(low.error, high.error)) return true;
      const bool is_first_due =
          m_levels.runs(to_good(first)) == 1 || (m_levels.runs(to_good(last)) > 1 && low.error > high.error);
      if (!m_levels.measure_more(to_good(is_first_due ? first : last)) &&
          !m_levels.measure_more(to_good(is_first_due ? last : first)))
        break;
    }
    return false;
  }

  Culprit culprit_between(const std::string& low, const std::string& high, Doubt doubt, double loss) const {
    Culprit culprit{low, high, m_lineage.between(low, high), doubt, loss};
    std::erase_if(culprit.suspects, [&](const std::string& it) { return is_missing(it); });
    if (culprit.suspects.empty()) culprit = {low, high, {high}, Doubt::parted, loss};
    return culprit;
  }

  // From the last of the builds that are all like the first, to the first of those that are all like the
  // last.
  Culprit unconfirmed(const Strings& line) {
    Bounds bounds = whole(line);
    const auto is_placed = [&](std::size_t at) {
      return m_results.contains(line[at]) && m_results.at(line[at]) <= StepResult::bad;
    };
    const auto is_like = [&](std::size_t at, double level) {
      const Level own = level_of(line[at]);
      return std::abs(own.loss - level) + 2 * own.error < m_least_part;
    };
    const Bounds all = bounds;
    for (std::size_t i = 1; i < all.high && (!is_placed(i) || is_like(i, all.low_level)); ++i) {
      if (is_placed(i)) bounds.low = i;
    }
    for (std::size_t i = all.high - 1; i > bounds.low && (!is_placed(i) || is_like(i, all.high_level)); --i) {
      if (is_placed(i)) bounds.high = i;
    }
    return culprit_between(line[bounds.low], line[bounds.high], Doubt::unconfirmed, all.drop());
  }

  // The merge itself is the culprit only when each branch is good without it.
  std::vector<Culprit> look_into_merge(Culprit merge) {
    const std::string parent = merge.last_good;
    const Strings merged = std::exchange(merge.suspects, {merge.first_bad});
    if (!m_opened.insert(merge.first_bad).second) return {merge};
    for (Strings line : m_lineage.branches(parent, merge.first_bad)) {
      if (line.front() != parent) line.insert(line.begin(), parent);
      line.push_back(merge.first_bad);
      std::vector<Culprit> inside = find(line);
      for (Culprit& it : inside) {
        if (it.doubt == Doubt::parted) it = {parent, merge.first_bad, merged, Doubt::unconfirmed, merge.loss};
        std::erase_if(it.suspects, [&](const std::string& name) { return !has(merged, name); });
      }
      if (inside.size() > 1 || (inside.size() == 1 && inside[0].suspects != merge.suspects)) return inside;
    }
    return {merge};
  }

  std::vector<Culprit> with_other_steps(const Strings& line, const Bounds& bounds,
                                        std::vector<Culprit> culprits) {
    if (has_loss_between(line.front(), line[bounds.low])) {
      const auto earlier = find(part_of(line, 0, bounds.low));
      culprits.insert(culprits.begin(), earlier.begin(), earlier.end());
    }
    if (has_loss_between(line[bounds.high], line.back()))
      append(culprits, find(part_of(line, bounds.high, line.size() - 1)));
    // What was good beside a later step has the first one in it.
    for (auto build = std::ranges::find(line, culprits[0].first_bad); build != line.end(); ++build) {
      if (m_results.contains(*build) && m_results.at(*build) == StepResult::good)
        tell(*build, StepResult::bad);
    }
    return culprits;
  }

  // A build that was placed wrongly ends up as one of the bounds, so those are measured again when they are
  // not confirmed.
  std::vector<Culprit> find(const Strings& line) {
    for (int round = 0; round < k_most_confirmations; ++round) {
      const Bounds bounds = narrow(line);
      const std::string& low = line[bounds.low];
      const std::string& high = line[bounds.high];
      const auto loss =
          bounds.drop() < m_least_part ? std::nullopt : confirm({low, high, true}, bounds.drop());
      if (!loss) {
        for (const auto& build : {low, high}) m_levels.insist(to_good(build));
        continue;
      }
      const bool are_next = std::ranges::all_of(part_of(line, bounds.low + 1, bounds.high - 1),
                                                [&](const std::string& it) { return is_missing(it); });
      const Culprit found = culprit_between(low, high, are_next ? Doubt::none : Doubt::untestable, *loss);
      const auto culprits = found.doubt == Doubt::none ? look_into_merge(found) : std::vector{found};
      const bool is_all = *loss > whole(line).drop() - m_least_part / 2;
      return is_all ? culprits : with_other_steps(line, bounds, culprits);
    }
    if (line != m_lineage.line && whole(line).drop() < m_least_part) return {};
    return {unconfirmed(line)};
  }

  const Lineage& m_lineage;
  const SearchHooks& m_hooks;
  Levels m_levels;
  bool m_is_speed;
  double m_margin;
  double m_loss = 0;        // between the two ends
  double m_least_part = 0;  // of that, which is told as a step of its own
  std::map<std::string, StepResult> m_results;
  std::set<std::string> m_opened;  // merges
};

}  // namespace

Lineage straight_lineage(const Strings& line) {
  return {line,
          [line](const std::string& first, const std::string& last) {
            return Strings(std::ranges::find(line, first) + 1, std::ranges::find(line, last) + 1);
          },
          [](const std::string& /*parent*/, const std::string& /*merge*/) { return std::vector<Strings>(); }};
}

bool has_shown(const Fault& fault, const PairResult& result) {
  // The parent may be over that limit too, and such a run does not tell.
  if (!fault.metric) return result.seen == Seen::fails && !fault.is_over_limit;
  return result.seen == Seen::speed && result.loss > 0.75 * fault.size &&
         result.loss - 2.5 * result.error > fault.size / 3;
}

std::vector<Culprit> find_culprits(const Lineage& lineage, const Fault& fault, double margin_pct,
                                   const SearchHooks& hooks) {
  return Search(lineage, fault, margin_pct, hooks).run();
}

}  // namespace bracket
