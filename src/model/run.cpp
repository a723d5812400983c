#include "model/run.hpp"

#include <fmt/core.h>
#include <algorithm>
#include "util/text.hpp"
namespace bracket {
namespace {

void abandon_unfinished_work(Run& run, const Resumption& resumption) {
  const auto drop = [&](auto&... lists) {
    (std::erase_if(lists, [&](const auto& it) { return it.launch >= resumption.launches_kept; }), ...);
  };
  drop(run.samples, run.trials, run.derivations, run.greedy_texts, run.observations, run.cache_turns,
       run.growths, run.load_passes);
  for (auto& launch : run.launches) {
    if (launch.id < resumption.launches_kept) continue;
    launch.purpose = Purpose::abandoned;
    launch.end = LaunchEnd{launch.id, Ending::interrupted};  // at time 0, so it takes nothing from the budget
  }
  run.brackets.resize(static_cast<std::size_t>(resumption.brackets_kept));
  std::erase_if(run.findings, [](const Finding& it) { return it.code == k_after_failed; });
  run.end.reset();
}

struct Adder {
  Run& run;

  bool is_launch(int id) const { return id >= 0 && static_cast<std::size_t>(id) < run.launches.size(); }
  template <class Items, class Item>
  static bool push(Items& items, Item& item) {
    items.push_back(std::move(item));
    return true;
  }

  bool operator()(Schedule& schedule) const { return push(run.schedules, schedule); }
  bool operator()(Bracket& bracket) const { return push(run.brackets, bracket); }
  bool operator()(Finding& finding) const { return push(run.findings, finding); }
  bool operator()(Launch& launch) const {
    return static_cast<std::size_t>(launch.id) == run.launches.size() && push(run.launches, launch);
  }
  bool operator()(Sample& sample) const { return is_launch(sample.launch) && push(run.samples, sample); }
  bool operator()(GreedyText& text) const { return is_launch(text.launch) && push(run.greedy_texts, text); }
  bool operator()(Observation& it) const { return is_launch(it.launch) && push(run.observations, it); }
  bool operator()(CacheTurn& turn) const { return is_launch(turn.launch) && push(run.cache_turns, turn); }
  bool operator()(Growth& growth) const { return is_launch(growth.launch) && push(run.growths, growth); }
  bool operator()(Trial& trial) const { return is_launch(trial.launch) && push(run.trials, trial); }
  bool operator()(Derivation& derivation) const {
    return is_launch(derivation.launch) && push(run.derivations, derivation);
  }
  bool is_in_pass(int launch) const {
    return !run.load_passes.empty() && run.load_passes.back().launch == launch;
  }
  bool operator()(LoadPass& pass) const { return is_launch(pass.launch) && push(run.load_passes, pass); }
  bool operator()(LoadRequest& it) const {
    return is_in_pass(it.launch) && push(run.load_passes.back().requests, it);
  }
  bool operator()(LoadPassEnd& end) const {
    if (is_in_pass(end.launch)) run.load_passes.back().end = end;
    return is_in_pass(end.launch);
  }
  bool operator()(LaunchEnd& end) const {
    if (is_launch(end.launch)) run.launches[static_cast<std::size_t>(end.launch)].end = end;
    return is_launch(end.launch);
  }
  bool operator()(Resumption& it) const {
    if (it.brackets_kept < 0 || it.brackets_kept > std::ssize(run.brackets)) return false;
    abandon_unfinished_work(run, it);
    return push(run.resumptions, it);
  }
  bool operator()(RunEnd& end) const {
    run.end = end;
    return true;
  }
};

template <class Iterator, class Test>
auto* find_or_null(Iterator first, Iterator last, Test test) {
  const auto found = std::find_if(first, last, test);
  return found == last ? nullptr : &*found;
}

}  // namespace

std::string hardware_name(const Host& host) {
  return fmt::format("{}, {}, {:.0f} GiB{}{}", host.cpu, counted(host.cores, "core"), host.memory_mib / 1024,
                     host.gpus.empty() ? "" : "; ", join(host.gpus, "; "));
}

bool add_record(Run& run, Record record) {
  return std::visit(Adder{run}, record);
}

const ServerInfo* find_server_info(const Run& run, std::string_view side, std::string_view model) {
  const auto& services = run.manifest.servers;
  return find_or_null(services.begin(), services.end(),
                      [&](const ServerInfo& it) { return it.side == side && it.model == model; });
}

const Schedule* find_schedule(const Run& run, std::string_view model) {
  return find_or_null(run.schedules.begin(), run.schedules.end(),
                      [&](const Schedule& it) { return it.model == model; });
}

const Bracket* last_bracket(const Run& run, std::string_view model) {
  return find_or_null(run.brackets.rbegin(), run.brackets.rend(),
                      [&](const Bracket& it) { return it.model == model; });
}

const Derivation* find_derivation(const Run& run, std::string_view side, std::string_view model) {
  return find_or_null(run.derivations.begin(), run.derivations.end(), [&](const Derivation& it) {
    return run.launch(it.launch).side == side && run.launch(it.launch).model == model;
  });
}

const GreedyText* find_greedy_text(const Run& run, std::string_view side, std::string_view model) {
  return find_or_null(run.greedy_texts.begin(), run.greedy_texts.end(), [&](const GreedyText& it) {
    return run.launch(it.launch).side == side && run.launch(it.launch).model == model;
  });
}

const Launch* first_failure(const Run& run, std::string_view side, std::string_view model) {
  return find_or_null(run.launches.begin(), run.launches.end(), [&](const Launch& it) {
    return it.failed() && it.side == side && it.model == model && counts_for_side(run.plan(), it);
  });
}

bool has_served(const Run& run, std::string_view side, std::string_view model) {
  return find_server_info(run, side, model) != nullptr;
}

bool never_started(const Run& run, std::string_view side, std::string_view model) {
  return !has_served(run, side, model) && first_failure(run, side, model) != nullptr;
}

std::vector<const Observation*> recall_tries(const Run& run, std::string_view side, std::string_view model,
                                             std::string_view name) {
  auto tries = records_of(run, run.observations, side, model);
  std::erase_if(tries, [&](const Observation* it) { return it->check != Check::recall || it->name != name; });
  return tries;
}

bool sides_disagree(const Run& run, std::string_view model, std::string_view name) {
  const auto first = [&](const Side& side) {
    const auto tries = recall_tries(run, side.label, model, name);
    return tries.empty() ? CaseOutcome::not_testable : tries[0]->outcome;
  };
  const auto& sides = run.plan().sides;
  return first(sides[0]) == CaseOutcome::works &&
         std::ranges::any_of(sides, [&](const Side& side) { return first(side) == CaseOutcome::fails; });
}

std::vector<const Launch*> launches_of(const Run& run, std::string_view model, Purpose purpose) {
  std::vector<const Launch*> launches;
  for (const auto& launch : run.launches) {
    if (launch.purpose == purpose && launch.model == model) launches.push_back(&launch);
  }
  return launches;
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
