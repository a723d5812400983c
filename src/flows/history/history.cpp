#include "flows/history/history.hpp"

#include <cmath>

namespace bracket {
namespace {

// One point's surroundings.
struct PointSetup {
  const RunSummary* run = nullptr;
  const Setup* own = nullptr;
  const Setup* baseline = nullptr;
};

struct Row {
  HistorySeries series;
  std::vector<PointSetup> setups;
};

const Setup* find_setup(const RunSummary& run, const std::string& model, const std::string& role) {
  return find_or_null(run.setups, [&](const Setup& it) { return it.model == model && it.role == role; });
}

Strings setup_changes(const Setup& before, const Setup& after) {
  Strings changed;
  if (before.build != after.build) changed.emplace_back("build");
  if (before.flags != after.flags) changed.emplace_back("flags");
  if (before.model_file != after.model_file) changed.emplace_back("model");
  return changed;
}

Strings machine_changes(const RunSummary& before, const RunSummary& after) {
  Strings changed;
  if (before.hardware != after.hardware) changed.emplace_back("hardware");
  if (before.system != after.system) changed.emplace_back("system");
  return changed;
}

Strings changes_between(const PointSetup& before, const PointSetup& after) {
  Strings changed = setup_changes(*before.own, *after.own);
  for (auto& it : machine_changes(*before.run, *after.run)) changed.push_back(std::move(it));
  // What changed on both sides is told once.
  if (before.baseline != nullptr && after.baseline != nullptr) {
    for (const auto& it : setup_changes(*before.baseline, *after.baseline)) {
      if (it == "build" || !has(changed, it)) add_once(changed, "baseline");
    }
  }
  return changed;
}

// A new build is what the history is for, so it alone does not part two runs. A run with other flags does not
// end a series either: the next one with the usual flags goes on with it.
void number_setups(Row& row) {
  std::map<std::string, std::size_t> numbers;
  const auto number = [&](const std::string& key) {
    return numbers.try_emplace(key, numbers.size()).first->second;
  };
  for (std::size_t i = 0; i < row.setups.size(); ++i) {
    const auto& [run, own, baseline] = row.setups[i];
    HistoryPoint& point = row.series.points[i];
    const std::string key = join({run->hardware, own->flags, own->model_file}, "\n");
    point.setup = number(key);
    if (baseline != nullptr)
      point.pairing = number(join({key, baseline->build, baseline->flags, baseline->model_file}, "\n"));
    if (i > 0) point.changed = changes_between(row.setups[i - 1], row.setups[i]);
  }
}

std::string describe(const Shift& shift, const HistorySeries& series, const History& history,
                     std::size_t runs) {
  const auto when = [&](std::size_t run) { return short_time(history.runs[run].created); };
  const std::string who = series.side + (shift.basis == Basis::baseline ? ", against its baseline," : "");
  const std::string size = fmt::format("{:.1f}%", std::abs(shift.change_pct));
  const bool falls = shift.change_pct < 0;
  std::string text;
  if (shift.kind == ShiftKind::step) {
    text = fmt::format("{} {} {} in the run of {}", who, falls ? "fell" : "rose", size, when(shift.began));
    if (shift.earliest != shift.latest)
      text += fmt::format(" (or any from {} to {})", when(shift.earliest), when(shift.latest));
    if (shift.is_ambiguous) text += "; a slow creep fits about as well";
  } else if (shift.kind == ShiftKind::creep) {
    text = fmt::format("{} crept {} {} over {} runs, from about {} to {}", who, falls ? "down" : "up", size,
                       runs, when(shift.began), when(shift.until));
    if (shift.is_ambiguous) text += "; a single step fits about as well";
  } else {
    text =
        fmt::format("{} is {} {} its usual level since {}; it is too early to tell a change from a bad night",
                    who, size, falls ? "below" : "above", when(shift.began));
  }
  if (!shift.across.empty()) return text + ". That is across a change of " + join(shift.across, " and ");
  return text + (shift.is_seen
                     ? ". Build, flags, model and hardware were the same"
                     : ". No change is on record, but one of the build or the model could have gone unseen");
}

// Null for the baseline itself, and where there is none. Its row comes before the others of its cell.
const HistorySeries* baseline_of(const HistorySeries& series, const History& history) {
  const auto found =
      std::find_if(history.series.rbegin(), history.series.rend(), [&](const HistorySeries& it) {
        return it.is_baseline && std::tie(it.model, it.workload, it.metric) ==
                                     std::tie(series.model, series.workload, series.metric);
      });
  return found == history.series.rend() ? nullptr : &*found;
}

void add_shifts(Row& row, const History& history, Basis basis) {
  HistorySeries& series = row.series;
  const HistorySeries* baseline = baseline_of(series, history);
  std::map<std::size_t, std::vector<std::size_t>> groups;
  for (std::size_t i = 0; i < series.points.size(); ++i) {
    const HistoryPoint& point = series.points[i];
    if (basis == Basis::own || point.delta_pct)
      groups[basis == Basis::own ? point.setup : point.pairing].push_back(i);
  }
  for (const auto& [number, members] : groups) {
    auto values = mapped(members, [&](const std::size_t i) {
      return basis == Basis::own ? std::log(series.points[i].value)
                                 : std::log1p(*series.points[i].delta_pct / 100);
    });
    for (const Trend& trend :
         find_trends(values, std::log1p(row.setups[members.back()].run->margin_pct / 100))) {
      Shift shift{trend, basis, 100 * std::expm1(trend.size),
                  (trend.size < 0) == series.unit.ends_with("/s")};
      const std::size_t first = trend.kind == ShiftKind::creep ? trend.began + 1 : trend.earliest;
      for (std::size_t i = first; i <= std::max(trend.latest, trend.until); ++i) {
        shift.is_seen &= row.setups[members[i - 1]].own->is_seen && row.setups[members[i]].own->is_seen;
        for (const auto& it : changes_between(row.setups[members[i - 1]], row.setups[members[i]])) {
          if (it != "baseline") add_once(shift.across, it);
        }
      }
      for (std::size_t* place : {&shift.began, &shift.earliest, &shift.latest, &shift.until})
        *place = series.points[members[*place]].run;
      // It may have begun in a run between that cannot be compared.
      if (trend.kind == ShiftKind::step) shift.earliest = series.points[members[trend.earliest - 1] + 1].run;
      shift.message = describe(shift, series, history, trend.until - trend.began + 1);
      // What shows against the baseline mostly shows in the side's own figure too. And what the baseline did
      // as well is the machine's doing, and must not be laid at the door of that night's build.
      const auto is_told = [&](const HistorySeries& other) {
        return std::ranges::any_of(other.shifts, [&](const Shift& it) {
          return (&other != &series || it.basis != basis) && it.is_loss == shift.is_loss &&
                 it.earliest <= std::max(shift.latest, shift.until) &&
                 shift.earliest <= std::max(it.latest, it.until);
        });
      };
      const bool baseline_tells = basis == Basis::own && baseline != nullptr && is_told(*baseline);
      if (!is_told(series) && !baseline_tells) series.shifts.push_back(std::move(shift));
    }
  }
}

// Behind a URL, and in a run of version 0.1, a model is known only by its path. It is taken to be what the
// nearest earlier run, or else the first, knew to be there.
void guess_model_files(std::vector<RunSummary>& runs) {
  std::map<std::string, std::string> known;
  for (const auto& run : runs) {
    for (const auto& setup : run.setups) {
      if (!setup.model_file.empty()) known.try_emplace(setup.model_path, setup.model_file);
    }
  }
  for (auto& run : runs) {
    for (auto& setup : run.setups) {
      std::string& latest = known.try_emplace(setup.model_path, setup.model_path).first->second;
      setup.model_file = latest = setup.model_file.empty() ? latest : setup.model_file;
    }
  }
}

// Each side is held against the last run that had it.
std::vector<Strings> changes_by_run(const std::vector<RunSummary>& runs) {
  std::vector<Strings> changes(runs.size());
  std::map<std::pair<std::string, std::string>, const Setup*> latest;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    bool has_new_model = false;
    for (const auto& setup : runs[i].setups) {
      const Setup*& before = latest[{setup.model, setup.role}];
      has_new_model |= i > 0 && std::none_of(runs[i - 1].setups.begin(), runs[i - 1].setups.end(),
                                             [&](const Setup& it) { return it.model == setup.model; });
      for (const auto& it : before == nullptr ? Strings() : setup_changes(*before, setup))
        add_once(changes[i], it == "model" ? it : fmt::format("{} of {}", it, setup.side));
      before = &setup;
    }
    if (has_new_model && !runs[i - 1].setups.empty()) add_once(changes[i], "model");
    for (auto& it : i == 0 ? Strings() : machine_changes(runs[i - 1], runs[i]))
      changes[i].push_back(std::move(it));
  }
  return changes;
}

std::vector<Row> rows_of(const std::vector<RunSummary>& runs) {
  std::map<std::string, std::size_t> cells;  // in the order that they first came
  std::map<std::tuple<std::string, std::size_t, std::string>, Row> rows;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    for (const auto& figure : runs[i].figures) {
      const Setup& setup = runs[i].setups.at(figure.setup);
      const bool is_baseline = setup.role == k_baseline_role;
      const std::size_t cell =
          cells
              .try_emplace(fmt::format("{} {} {}", figure.workload, name_of(figure.metric), figure.unit),
                           cells.size())
              .first->second;
      Row& row = rows[{setup.model, cell, is_baseline ? "" : setup.role}];
      if (row.setups.empty())
        row.series = {setup.model, "", is_baseline, figure.workload, figure.metric, figure.unit};
      row.series.side = setup.side;
      row.series.points.push_back({i, figure.value, figure.delta_pct, figure.verdict});
      row.setups.push_back(
          {&runs[i], &setup, is_baseline ? nullptr : find_setup(runs[i], setup.model, k_baseline_role)});
    }
  }
  return mapped(rows, [](const auto& it) { return it.second; });
}

}  // namespace

History trace_history(std::vector<RunSummary> runs) {
  std::ranges::stable_sort(runs,
                           [](const RunSummary& a, const RunSummary& b) { return a.created < b.created; });
  guess_model_files(runs);
  History history{.runs = std::move(runs)};
  history.changes = changes_by_run(history.runs);
  for (Row& row : rows_of(history.runs)) {
    number_setups(row);
    add_shifts(row, history, Basis::baseline);
    add_shifts(row, history, Basis::own);
    const auto& points = row.series.points;
    row.series.comparable = static_cast<std::size_t>(std::ranges::count_if(
        points, [&](const HistoryPoint& it) { return it.setup == points.back().setup; }));
    history.series.push_back(std::move(row.series));
  }
  return history;
}

std::string short_time(const std::string& created) {
  return replace_all(created.substr(0, 16), "T", " ");
}

}  // namespace bracket
