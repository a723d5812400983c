
#include "data/run.hpp"

#include "data/order.hpp"
#include "data/sample.hpp"

namespace bracket {
namespace {

template <class Item>
bool push(std::vector<Item>& items, Item& item) {
  items.push_back(std::move(item));
  return true;
}

// Whatever ended the run may have taken the last server with it, but not by an assertion or a fault.
bool has_crashed_by_itself(const Run& run, const Launch& launch) {
  if (!launch.end || launch.end->ending != Ending::died) return false;
  const Cause& cause = launch.end->cause;
  const bool may_be_from_outside =
      cause.stopped_answering || (cause.exit && was_ended_from_outside(*cause.exit));
  return launch.group != run.launches.back().group || !may_be_from_outside;
}

void abandon(Run& run, int first_launch, int last_launch, bool keeps_cases = false) {
  for (const auto drop : run.droppers) drop(run, first_launch, last_launch, keeps_cases);
  for (auto& launch : run.launches) {
    if (launch.id < first_launch || launch.id > last_launch) continue;
    if (has_crashed_by_itself(run, launch))
      run.crashes.push_back({.launch = launch.id, .detail = launch.end->detail, .cause = launch.end->cause});
    launch.purpose = Purpose::abandoned;
    launch.is_timed = false;
    launch.end = LaunchEnd{launch.id, Ending::interrupted};  // at time 0, so it takes nothing from the budget
  }
  run.indexes.clear();
}

void abandon_brackets(Run& run, const std::string& model, int first_number) {
  for (const Launch* arm : launches_of(run, model)) {
    if (arm->begun_as == Purpose::arm && arm->bracket >= first_number) abandon(run, arm->id, arm->id);
  }
  std::erase_if(run.brackets,
                [&](const Bracket& it) { return it.model == model && it.number >= first_number; });
  run.indexes.clear();
}

}  // namespace

// One that begins where an earlier one did replaces it, with all that was measured by it.
bool add_record(Run& run, Schedule schedule) {
  const Schedule* earlier = find_schedule(run, schedule.model);
  if (earlier != nullptr && earlier->first_bracket == schedule.first_bracket) {
    run.schedules.erase(run.schedules.begin() + (earlier - run.schedules.data()));
    abandon_brackets(run, schedule.model, schedule.first_bracket);
  }
  return push(run.schedules, schedule);
}

// The manifest may have it already.
bool add_record(Run& run, ServerInfo info) {
  return has_served(run, info.side, info.model) || push(run.manifest.servers, info);
}

// One that has begun already begins afresh.
bool add_record(Run& run, Bracket bracket) {
  if (const Bracket* last = last_bracket(run, bracket.model);
      last != nullptr && last->number == bracket.number)
    abandon_brackets(run, bracket.model, bracket.number);
  return push(run.brackets, bracket);
}

bool add_record(Run& run, Launch launch) {
  const Bracket* bracket = launch.purpose == Purpose::arm ? last_bracket(run, launch.model) : nullptr;
  launch.begun_as = launch.purpose;
  launch.is_interleaved = bracket != nullptr && is_interleaved(run.plan(), *bracket);
  return launch.id == std::ssize(run.launches) && push(run.launches, launch);
}

bool add_record(Run& run, LaunchEnd end) {
  if (!run.has_launch(end.launch)) return false;
  Launch& launch = run.launches[static_cast<std::size_t>(end.launch)];
  launch.end = std::move(end);
  return true;
}

bool add_record(Run& run, Finding finding) {
  return push(run.findings, finding);
}

bool add_record(Run& run, Crash crash) {
  return run.has_launch(crash.launch) && push(run.crashes, crash);
}

// The launches that were under way count no more.
bool add_record(Run& run, Resumption resumption) {
  if (resumption.brackets_kept < 0 || resumption.brackets_kept > std::ssize(run.brackets)) return false;
  run.brackets.resize(static_cast<std::size_t>(resumption.brackets_kept));
  abandon(run, resumption.launches_kept, static_cast<int>(run.launches.size()), resumption.keeps_cases);
  std::erase_if(run.findings, [](const Finding& it) { return it.code == FindingCode::after_failed; });
  run.end.reset();
  return push(run.resumptions, resumption);
}

bool add_record(Run& run, RunEnd end) {
  run.end = std::move(end);
  return true;
}

Tries first_tries(const Run& run, std::string_view side, std::string_view model, std::string_view check) {
  Tries tries = records_of<Try>(run, model);
  std::erase_if(tries, [&](const Try* it) {
    return it->is_retry || it->check != check || run.launch(it->launch).side != side;
  });
  return tries;
}

const ServerInfo* find_server_info(const Run& run, std::string_view side, std::string_view model) {
  for (const ServerInfo* it : run.about(model, run.manifest.servers, &ServerInfo::model)) {
    if (it->side == side) return it;
  }
  return nullptr;
}

std::vector<const Schedule*> schedules_of(const Run& run, std::string_view model) {
  return run.about(model, run.schedules, &Schedule::model);
}

const Schedule* find_schedule(const Run& run, std::string_view model) {
  const auto own = schedules_of(run, model);
  return own.empty() ? nullptr : own.back();
}

const Bracket* last_bracket(const Run& run, std::string_view model) {
  const auto own = run.about(model, run.brackets, &Bracket::model);
  return own.empty() ? nullptr : own.back();
}

const Launch* first_failure(const Run& run, std::string_view side, std::string_view model) {
  for (const Launch* it : launches_of(run, model)) {
    if (it->failed() && it->side == side && counts_for_side(run.plan(), *it)) return it;
  }
  return nullptr;
}

std::vector<const Crash*> crashes_of(const Run& run, std::string_view side, std::string_view model) {
  return pointers_to(run.crashes, [&](const Crash& it) {
    return run.launch(it.launch).side == side && run.launch(it.launch).model == model;
  });
}

bool interleaves(const Run& run, std::string_view model) {
  const Schedule* schedule = find_schedule(run, model);
  return run.plan().interleave || (schedule != nullptr && schedule->interleaves);
}

bool drafts(const Run& run, const std::string& side, const std::string& model) {
  return std::ranges::any_of(records_of<Sample>(run, side, model),
                             [](const Sample* it) { return it->drafts().drafted > 0; });
}

std::vector<Workload> scheduled_workloads(const Run& run, std::string_view model) {
  const auto schedules = schedules_of(run, model);
  if (schedules.empty()) return {};
  std::vector<Workload> workloads;
  for (const Schedule* schedule : {schedules.front(), schedules.back()}) {
    for (const Batch& batch : schedule->batches) add_once(workloads, batch.workload);
  }
  return workloads;
}

std::vector<Workload> workloads_of(const Run& run, std::string_view model, std::string_view check) {
  return filtered(scheduled_workloads(run, model), [&](const Workload& it) { return it.check == check; });
}

std::vector<const Launch*> launches_of(const Run& run, std::string_view model) {
  return run.about(model, run.launches, &Launch::model);
}

std::vector<const Launch*> launches_of(const Run& run, std::string_view model, Purpose purpose) {
  auto launches = launches_of(run, model);
  std::erase_if(launches, [&](const Launch* it) { return it->purpose != purpose; });
  return launches;
}

bool has_served(const Run& run, std::string_view side, std::string_view model) {
  return find_server_info(run, side, model) != nullptr;
}

bool never_started(const Run& run, std::string_view side, std::string_view model) {
  return !has_served(run, side, model) && first_failure(run, side, model) != nullptr;
}

int resumes_before(const Run& run, int launch) {
  return static_cast<int>(
      std::ranges::count_if(run.resumptions, [&](const Resumption& it) { return it.next_launch <= launch; }));
}

double elapsed_s(const Run& run) {
  double latest = 0;
  for (std::size_t i = run.launches.size(); i > 0; --i) {
    const Launch& it = run.launches[i - 1];
    latest = std::max(latest, it.end ? it.end->at_s : it.ready_s);
    // A restart ends before the launch that it carries on, and so may the second of a group.
    if (it.purpose != Purpose::restart && it.purpose != Purpose::abandoned && it.group == it.id) break;
  }
  return latest;
}

}  // namespace bracket
