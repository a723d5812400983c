#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/records.hpp"

namespace bracket {

// A run so far, in memory. The scheduler and the analysis see nothing else.
struct Run {
  std::string folder;
  Manifest manifest;
  std::vector<Schedule> schedules;
  std::vector<Bracket> brackets;
  std::vector<Launch> launches;
  std::vector<Sample> samples;
  std::vector<Trial> trials;
  std::vector<Derivation> derivations;
  std::vector<GreedyText> greedy_texts;
  std::vector<Observation> observations;
  std::vector<CacheTurn> cache_turns;
  std::vector<Growth> growths;
  std::deque<LoadPass> load_passes;  // a vector would copy their requests as it grows
  std::vector<Finding> findings;
  std::vector<Resumption> resumptions;
  std::optional<RunEnd> end;

  bool is_finished() const { return end && end->cut_short_by.empty(); }

  const Plan& plan() const { return manifest.plan; }
  const Launch& launch(int id) const { return launches[static_cast<std::size_t>(id)]; }
};

// False, with nothing added, for a record that speaks of a launch that the run does not have.
bool add_record(Run& run, Record record);

// These give null when there is none.
const ServerInfo* find_server_info(const Run& run, std::string_view side, std::string_view model);
const Schedule* find_schedule(const Run& run, std::string_view model);
const Bracket* last_bracket(const Run& run, std::string_view model);
const Derivation* find_derivation(const Run& run, std::string_view side, std::string_view model);
const GreedyText* find_greedy_text(const Run& run, std::string_view side, std::string_view model);
// The first launch in which this side failed with this model.
const Launch* first_failure(const Run& run, std::string_view side, std::string_view model);
// Whether the side has been seen to serve, and whether it failed before it ever did.
bool has_served(const Run& run, std::string_view side, std::string_view model);
bool never_started(const Run& run, std::string_view side, std::string_view model);

// Failing on the scripted model counts only in a run that loads no other model, since then nothing else
// shows whether the side starts.
inline bool counts_for_side(const Plan& plan, const Launch& launch) {
  return !is_scripted(launch.purpose) || !plan.checks(launch.model).loads_model();
}

// Those of `records` that this side made with this model.
template <class Items, class Item = typename Items::value_type>
std::vector<const Item*> records_of(const Run& run, const Items& records, std::string_view side,
                                    std::string_view model) {
  std::vector<const Item*> found;
  for (const Item& record : records) {
    if (run.launch(record.launch).side == side && run.launch(record.launch).model == model)
      found.push_back(&record);
  }
  return found;
}

// The tries of a recall case, and how many are wanted: one, or several once a candidate has failed
// where the baseline did not.
constexpr std::size_t k_recall_tries = 4;
std::vector<const Observation*> recall_tries(const Run& run, std::string_view side, std::string_view model,
                                             std::string_view name);
bool sides_disagree(const Run& run, std::string_view model, std::string_view name);

// In the order that they ran.
std::vector<const Launch*> launches_of(const Run& run, std::string_view model, Purpose purpose);

// How many gaps lie before this launch.
int resumes_before(const Run& run, int launch);

// When the last launch ended.
double elapsed_s(const Run& run);

}  // namespace bracket
