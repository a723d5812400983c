#include "stats/trends.hpp"

#include <cmath>

#include "stats/statistics.hpp"

namespace bracket {
namespace {

using Values = std::vector<double>;

constexpr std::size_t k_shortest_piece = 3;
constexpr double k_alike_deviations = 4;
constexpr double k_least_noise = 0.002;
constexpr double k_row_false_alarms = 0.002;  // for one row; a history has a dozen
constexpr double k_outlier_deviations = 3.5;
// Two readings of the same values fit about as well when their squared errors lie within this many variances.
constexpr double k_about_as_well = 6;

struct Scatter {
  double deviation = 0;
  double slope = 0;
  double freedom = 0;
};

// From the differences between neighbours, which a step touches only once.
Scatter scatter_of(const Values& values) {
  Values differences(values.size() - 1);
  for (std::size_t i = 0; i < differences.size(); ++i) differences[i] = values[i + 1] - values[i];
  const double slope = median(differences);
  for (double& it : differences) it -= slope;
  const double limit = 5 * std::max(robust_deviation(differences), k_least_noise);
  std::erase_if(differences, [&](double it) { return std::abs(it) > limit; });
  for (double& it : differences) it *= it;
  return {std::max(std::sqrt(mean(differences) / 2), k_least_noise), slope,
          0.6 * static_cast<double>(differences.size())};
}

// A value that is not one of three alike in a row is a bad night, and takes the level of the steady runs
// before or after it, whichever is nearer to it.
Values without_bad_nights(const Values& values, const Scatter& scatter) {
  const auto moved = [&](std::size_t from, std::size_t to) {
    return values[from] + scatter.slope * (static_cast<double>(to) - static_cast<double>(from));
  };
  std::vector<std::size_t> middles;
  for (std::size_t i = 1; i + 1 < values.size(); ++i) {
    const auto [least, most] = std::minmax({moved(i - 1, i), values[i], moved(i + 1, i)});
    if (most - least <= k_alike_deviations * scatter.deviation) middles.push_back(i);
  }
  Values calm = values;
  for (std::size_t i = 0; i < values.size() && !middles.empty(); ++i) {
    const auto next = std::lower_bound(middles.begin(), middles.end(), i);
    const auto level_at = [&](std::size_t middle) {
      return median({moved(middle - 1, i), moved(middle, i), moved(middle + 1, i)});
    };
    const double before = level_at(next == middles.begin() ? *next : *(next - 1));
    const double after = level_at(next == middles.end() ? middles.back() : *next);
    const double level = std::abs(values[i] - before) < std::abs(values[i] - after) ? before : after;
    if (std::abs(values[i] - level) > k_outlier_deviations * scatter.deviation) calm[i] = level;
  }
  return calm;
}

// A stretch [from, to), fitted by a level or by a line. Errors are squared, and in variances.
struct Piece {
  std::size_t from = 0;
  std::size_t to = 0;
  double mean = 0;
  double slope = 0;
  double flat_error = 0;
  double line_error = 0;
  bool slopes = false;

  double error() const { return slopes ? line_error : flat_error; }
  double at(double place) const {
    return mean + (slopes ? slope * (place - static_cast<double>(from + to - 1) / 2) : 0);
  }
};

// The best split into level and sloping pieces, where each piece and each slope must pay for itself.
class Partition {
 public:
  Partition(const Values& values, const Scatter& scatter, double price)
      : m_variance(std::pow(scatter.deviation, 2)), m_price(price), m_sums(1) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double y = values[i] - values[0];
      const Sums last = m_sums.back();
      m_sums.push_back({last.y + y, last.yy + y * y, last.xy + static_cast<double>(i) * y});
    }
  }

  Piece piece(std::size_t from, std::size_t to) const {
    const auto count = static_cast<double>(to - from);
    const double sum = m_sums[to].y - m_sums[from].y;
    const double xy = m_sums[to].xy - m_sums[from].xy - sum * static_cast<double>(from + to - 1) / 2;
    const double slope = xy / (count * (count * count - 1) / 12);
    const double flat = (m_sums[to].yy - m_sums[from].yy - sum * sum / count) / m_variance;
    const double line = flat - slope * xy / m_variance;
    return {from,
            to,
            sum / count,
            slope,
            flat,
            line,
            to - from >= k_fewest_for_trends && flat - line > slope_price()};
  }

  std::vector<Piece> best() const {
    const std::size_t count = m_sums.size() - 1;
    Values costs(count + 1, HUGE_VAL);
    std::vector<std::size_t> starts(count + 1);
    costs[0] = 0;
    for (std::size_t to = k_shortest_piece; to <= count; ++to) {
      for (std::size_t from = 0; from + k_shortest_piece <= to; ++from) {
        if (const double total = costs[from] + cost(from, to); total < costs[to]) {
          costs[to] = total;
          starts[to] = from;
        }
      }
    }
    std::vector<Piece> pieces;
    for (std::size_t to = count; to > 0; to = starts[to])
      pieces.insert(pieces.begin(), piece(starts[to], to));
    return pieces;
  }

  double cost(std::size_t from, std::size_t to) const {
    const Piece it = piece(from, to);
    return m_price + it.error() + (it.slopes ? slope_price() : 0);
  }

 private:
  struct Sums {
    double y = 0;
    double yy = 0;
    double xy = 0;
  };

  // A step has the pick of many places, and a slope has not.
  double slope_price() const { return m_price - k_about_as_well / 2; }

  double m_variance;
  double m_price;
  std::vector<Sums> m_sums;
};

Trend creep_of(const Partition& partition, const Piece& piece) {
  Trend trend{ShiftKind::creep, piece.slope * static_cast<double>(piece.to - piece.from - 1),
              piece.from,       piece.from,
              piece.from,       piece.to - 1};
  for (std::size_t split = piece.from + 2; split + 2 <= piece.to; ++split)
    trend.is_ambiguous |=
        partition.piece(piece.from, split).flat_error + partition.piece(split, piece.to).flat_error <
        piece.line_error + k_about_as_well;
  return trend;
}

Trend step_between(const Partition& partition, const Piece& before, const Piece& after) {
  const double edge = static_cast<double>(after.from) - 0.5;
  Trend trend{ShiftKind::step, after.at(edge) - before.at(edge), after.from, after.from, after.from,
              after.from};
  const auto cost = [&](std::size_t split) {
    return partition.cost(before.from, split) + partition.cost(split, after.to);
  };
  for (std::size_t split = before.from + 2; split + 2 <= after.to; ++split) {
    if (cost(split) > cost(after.from) + k_about_as_well) continue;
    trend.earliest = std::min(trend.earliest, split);
    trend.latest = std::max(trend.latest, split);
  }
  trend.is_ambiguous =
      partition.piece(before.from, after.to).line_error < before.error() + after.error() + k_about_as_well;
  return trend;
}

}  // namespace

std::vector<Trend> find_trends(const Values& values, double least) {
  if (values.size() < k_fewest_for_trends) return {};
  const Scatter scatter = scatter_of(values);
  const Values calm = without_bad_nights(values, scatter);
  const double critical =
      t_critical(k_row_false_alarms / static_cast<double>(values.size()), scatter.freedom);
  const Partition partition(calm, scatter, critical * critical);
  const auto pieces = partition.best();

  std::vector<Trend> trends;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    // Where a slope sets in or ends, the two fits miss each other a little by chance.
    if (const bool is_bend = i > 0 && (pieces[i - 1].slopes || pieces[i].slopes); i > 0) {
      Trend step = step_between(partition, pieces[i - 1], pieces[i]);
      // A bad night does not say which side of the step it is on.
      while (step.earliest > 1 && calm[step.earliest - 1] != values[step.earliest - 1]) --step.earliest;
      while (step.latest + 1 < values.size() && calm[step.latest] != values[step.latest]) ++step.latest;
      if (!is_bend || std::abs(step.size) > k_outlier_deviations * scatter.deviation) trends.push_back(step);
    }
    if (pieces[i].slopes) trends.push_back(creep_of(partition, pieces[i]));
  }
  const std::size_t last = values.size() - 1;
  const auto offset = [&](std::size_t i) {
    return values[i] - values[0] - pieces.back().at(static_cast<double>(i));
  };
  if (const double limit = t_critical(k_row_false_alarms, scatter.freedom) * 1.2 * scatter.deviation;
      std::abs(offset(last)) > limit) {
    const std::size_t first =
        std::abs(offset(last - 1)) > limit && offset(last - 1) * offset(last) > 0 ? last - 1 : last;
    trends.push_back({ShiftKind::lately, offset(last), first, first, first, last});
  }
  std::erase_if(trends, [&](const Trend& it) { return std::abs(it.size) < least; });
  return trends;
}

}  // namespace bracket
