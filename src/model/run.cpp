
#include "model/run.hpp"

#include "model/sample.hpp"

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
  constexpr std::array k_from_outside = {"(SIGKILL)", "(SIGTERM)", "(SIGINT)",         "(SIGHUP)",
                                         "code 0",    "code 129",  "code 130",         "code 137",
                                         "code 143",  "code 255",  "stopped answering"};
  return launch.group != run.launches.back().group ||
         std::ranges::none_of(k_from_outside,
                              [&](const char* it) { return contains(launch.end->detail, it); });
}

}  // namespace

bool add_record(Run& run, Schedule schedule) {
  return push(run.schedules, schedule);
}

bool add_record(Run& run, Bracket bracket) {
  return push(run.brackets, bracket);
}

bool add_record(Run& run, Launch launch) {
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

// The work that was under way counts no more.
bool add_record(Run& run, Resumption resumption) {
  if (resumption.brackets_kept < 0 || resumption.brackets_kept > std::ssize(run.brackets)) return false;
  for (const auto drop : run.droppers) drop(run, resumption.launches_kept);
  for (auto& launch : run.launches) {
    if (launch.id < resumption.launches_kept) continue;
    if (has_crashed_by_itself(run, launch))
      run.crashes.push_back({.launch = launch.id, .detail = launch.end->detail});
    launch.purpose = Purpose::abandoned;
    launch.is_timed = false;
    launch.end = LaunchEnd{launch.id, Ending::interrupted};  // at time 0, so it takes nothing from the budget
  }
  run.brackets.resize(static_cast<std::size_t>(resumption.brackets_kept));
  std::erase_if(run.findings, [](const Finding& it) { return it.code == FindingCode::after_failed; });
  run.end.reset();
  return push(run.resumptions, resumption);
}

bool add_record(Run& run, RunEnd end) {
  run.end = std::move(end);
  return true;
}

const ServerInfo* find_server_info(const Run& run, std::string_view side, std::string_view model) {
  return find_or_null(run.manifest.servers,
                      [&](const ServerInfo& it) { return it.side == side && it.model == model; });
}

const Schedule* find_schedule(const Run& run, std::string_view model) {
  return find_or_null(run.schedules, [&](const Schedule& it) { return it.model == model; });
}

const Bracket* last_bracket(const Run& run, std::string_view model) {
  const auto own = pointers_to(run.brackets, [&](const Bracket& it) { return it.model == model; });
  return own.empty() ? nullptr : own.back();
}

const Launch* first_failure(const Run& run, std::string_view side, std::string_view model) {
  return find_or_null(run.launches, [&](const Launch& it) {
    return it.failed() && it.side == side && it.model == model && counts_for_side(run.plan(), it);
  });
}

std::vector<const Crash*> crashes_of(const Run& run, std::string_view side, std::string_view model) {
  return pointers_to(run.crashes, [&](const Crash& it) {
    return run.launch(it.launch).side == side && run.launch(it.launch).model == model;
  });
}

bool drafts(const Run& run, const std::string& side, const std::string& model) {
  return std::ranges::any_of(run.all<Sample>(), [&](const Sample& it) {
    return it.drafts().drafted > 0 && run.launch(it.launch).side == side &&
           run.launch(it.launch).model == model;
  });
}

std::vector<Workload> workloads_of(const Run& run, std::string_view model, std::string_view check) {
  const Schedule* schedule = find_schedule(run, model);
  if (schedule == nullptr) return {};
  return filtered(mapped(schedule->batches, &Batch::workload),
                  [&](const Workload& it) { return it.check == check; });
}

std::vector<const Launch*> launches_of(const Run& run, std::string_view model, Purpose purpose) {
  return pointers_to(run.launches,
                     [&](const Launch& it) { return it.purpose == purpose && it.model == model; });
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
  for (const auto& launch : run.launches)
    latest = std::max(latest, launch.end ? launch.end->at_s : launch.ready_s);
  return latest;
}

}  // namespace bracket
