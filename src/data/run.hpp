#pragma once

#include <deque>

#include "data/finding.hpp"
#include "data/health.hpp"
#include "data/model_index.hpp"
#include "data/records.hpp"

namespace bracket {

// A run so far, in memory. The scheduler and the verdict see nothing else.
struct Run {
  std::string folder;
  Manifest manifest;
  std::vector<Schedule> schedules;
  std::vector<Bracket> brackets;
  std::vector<Launch> launches;
  std::vector<Finding> findings;
  std::vector<Crash> crashes;
  std::vector<Resumption> resumptions;
  std::optional<RunEnd> end;
  bool lacks_retries = false;  // its checks repeated a failing case within their arms instead
  // What the checks recorded: a list of each type, and for each a function that drops the records of a range
  // of launches. They are deques, since a vector would copy large records as it grows.
  ByType lists;
  std::vector<void (*)(Run&, int, int, bool)> droppers;
  // For each type of item. Whoever takes items out of a list must clear them.
  mutable std::map<std::type_index, ModelIndex> indexes;

  // The items of one of these lists that are about this model.
  template <class Items, class ModelOf>
  auto about(std::string_view model, const Items& items, ModelOf model_of) const {
    return indexes[typeid(typename Items::value_type)].find(items, model, model_of);
  }

  template <class Record>
  const std::deque<Record>& all() const {
    return lists.get<std::deque<Record>>();
  }

  bool is_finished() const { return end && end->cut_short_by.empty(); }
  const Plan& plan() const { return manifest.plan; }
  const Launch& launch(int id) const { return launches[static_cast<std::size_t>(id)]; }
  bool has_launch(int id) const { return id >= 0 && id < std::ssize(launches); }
};

// Each gives false, and adds nothing, for a record that speaks of a launch that the run does not have.
bool add_record(Run& run, Schedule schedule);
bool add_record(Run& run, Bracket bracket);
bool add_record(Run& run, ServerInfo info);
bool add_record(Run& run, Launch launch);
bool add_record(Run& run, LaunchEnd end);
bool add_record(Run& run, Finding finding);
bool add_record(Run& run, Crash crash);
bool add_record(Run& run, Resumption resumption);
bool add_record(Run& run, RunEnd end);

// A case that is finished stands, whatever became of its launch. A timed figure needs its whole bracket.
template <class Record>
void drop_records(Run& run, int first_launch, int last_launch, bool keeps_cases) {
  if (keeps_cases && requires { Record::k_is_about_cases; }) return;
  std::erase_if(run.lists.edit<std::deque<Record>>(),
                [&](const Record& it) { return it.launch >= first_launch && it.launch <= last_launch; });
}

// A check's record, which needs a member `launch`.
template <class Record>
bool add_record(Run& run, Record record) {
  if (!run.has_launch(record.launch)) return false;
  Launch& launch = run.launches[static_cast<std::size_t>(record.launch)];
  if constexpr (requires { record.cost_s; }) launch.work_s += record.cost_s;
  if constexpr (requires { record.workload; }) launch.is_timed = true;
  add_once(run.droppers, &drop_records<Record>);
  run.lists.edit<std::deque<Record>>().push_back(std::move(record));
  return true;
}

// Those that were made with this model, in order.
template <class Record>
std::vector<const Record*> records_of(const Run& run, std::string_view model) {
  return run.about(model, run.all<Record>(),
                   [&](const Record& it) -> const std::string& { return run.launch(it.launch).model; });
}

// Those that this side made with it.
template <class Record>
std::vector<const Record*> records_of(const Run& run, std::string_view side, std::string_view model) {
  auto records = records_of<Record>(run, model);
  std::erase_if(records, [&](const Record* it) { return run.launch(it->launch).side != side; });
  return records;
}

// The side's tries of one check's cases, but for retries.
Tries first_tries(const Run& run, std::string_view side, std::string_view model, std::string_view check);

// These give null when there is none.
template <class Record>
const Record* first_record(const Run& run, std::string_view side, std::string_view model) {
  const auto records = records_of<Record>(run, side, model);
  return records.empty() ? nullptr : records.front();
}
const ServerInfo* find_server_info(const Run& run, std::string_view side, std::string_view model);
const Schedule* find_schedule(const Run& run, std::string_view model);  // the one in force
const Bracket* last_bracket(const Run& run, std::string_view model);
// The first launch in which this side failed with this model.
const Launch* first_failure(const Run& run, std::string_view side, std::string_view model);

std::vector<const Schedule*> schedules_of(const Run& run, std::string_view model);
std::vector<const Crash*> crashes_of(const Run& run, std::string_view side, std::string_view model);

// Whether the side has been seen to serve, and whether it failed before it ever did.
bool has_served(const Run& run, std::string_view side, std::string_view model);
bool never_started(const Run& run, std::string_view side, std::string_view model);

// Failing on a tiny model counts only in a run that loads no other model, since then nothing else
// shows whether the side starts. Where interleaving was our own idea, a lack of room is no side's failure.
inline bool counts_for_side(const Plan& plan, const Launch& launch) {
  if (launch.is_interleaved && !plan.interleave && launch.end && launch.end->ending == Ending::crowded_out)
    return false;
  if (launch.purpose == Purpose::cure) return false;
  return !is_tiny(launch.purpose) || !plan.checks(launch.model).loads_model();
}

// Whether the model's sides are up together, from the start or by now.
bool interleaves(const Run& run, std::string_view model);

// Whether the side drafted tokens, which makes forced-length decode say little about real use.
bool drafts(const Run& run, const std::string& side, const std::string& model);

// What is scheduled on this model, or was at first; and of that, one check's.
std::vector<Workload> scheduled_workloads(const Run& run, std::string_view model);
std::vector<Workload> workloads_of(const Run& run, std::string_view model, std::string_view check);

// In the order that they ran.
std::vector<const Launch*> launches_of(const Run& run, std::string_view model);
std::vector<const Launch*> launches_of(const Run& run, std::string_view model, Purpose purpose);

// How often the run had been resumed when this launch began.
int resumes_before(const Run& run, int launch);

// When the last launch ended.
double elapsed_s(const Run& run);

}  // namespace bracket
