
#include "harness/context.hpp"

#include "base/os/interrupt.hpp"

namespace bracket {
namespace {

// Its numbers are those of a task, a position or an address.
std::string kind_of(const Crash& crash) {
  std::string kind = crash.detail;
  std::erase_if(kind, [](unsigned char letter) { return std::isdigit(letter) != 0; });
  return kind;
}

bool runs_first_tries(const Launch& launch) {
  return has(std::array{Purpose::arm, Purpose::follow_up, Purpose::stand_in}, launch.purpose);
}

// Whether the same crash has come so often that the check should stop provoking it.
bool has_crashed_enough(const Run& run, const Crash& crash) {
  constexpr int k_most_crashes = 4;
  const Launch& launch = run.launch(crash.launch);
  const auto earlier =
      std::ranges::count_if(crashes_of(run, launch.side, launch.model), [&](const Crash* it) {
        return it->launch == crash.launch && it->check == crash.check && kind_of(*it) == kind_of(crash);
      });
  return runs_first_tries(launch) && earlier + 1 >= k_most_crashes;
}

}  // namespace

void CheckContext::record(std::any record) const {
  if (!interrupted()) folder.append(std::move(record));
}

bool CheckContext::baseline_thinks() const {
  const ServerInfo* info = find_server_info(run(), plan().baseline().label, model.label);
  return info != nullptr && info->thinks;
}

bool CheckContext::has_given_up() const {
  return retrying == nullptr && std::ranges::any_of(run().crashes, [&](const Crash& it) {
           const Launch& launch = run().launch(it.launch);
           return it.ends_check && it.check == check && runs_first_tries(launch) &&
                  launch.model == model.label && has(mapped(arms, &Arm::label), launch.side);
         });
}

void CheckContext::begin_case(Arm& arm, const std::string& name) const {
  arm.check = check;
  arm.case_name = name;
  arm.case_log_offset = log_size(arm);
  show(arm, name);
}

std::vector<Batch> CheckContext::batches() const {
  return filtered(bracket.batches, [&](const Batch& it) { return it.workload.check == check; });
}

bool CheckContext::all_up() const {
  return !interrupted() && std::ranges::all_of(arms, &Arm::is_up);
}

void CheckContext::alternate(int round, const std::function<void(std::size_t)>& work) const {
  for (std::size_t i = 0; i < arms.size() && all_up() && !is_out_of_time(); ++i)
    work(round % 2 == 0 ? i : arms.size() - 1 - i);
}

std::string CheckContext::visit(const Arm& arm) const {
  return arm.side->url ? fmt::format("/{:x}.{}", run().manifest.salt, arm.launch) : "";
}

Reproduction CheckContext::keep_evidence(Arm& arm, const std::string& name, const Sent& sent) const {
  return bracket::keep_evidence(folder, arm, check + "-" + name, sent);
}

void CheckContext::revive(Arm& arm, const std::string& name) const {
  if (!arm.has_crashed() || !arm.server->is_launched() || interrupted()) return;
  Crash crash{arm.launch, check, name, arm.detail, arm.ending == Ending::hung, false, arm.cause};
  crash.ends_check = has_crashed_enough(run(), crash);
  arm.is_spared |= retrying == nullptr;
  folder.append(std::move(crash));
  if (retrying == nullptr) {
    folder.append(Finding{Severity::warning, FindingCode::server_died,
                          fmt::format("{} was started again after the {} case {}: it {}\nlog: {}",
                                      arm.label(), check, name, arm.detail, arm.server->log().string())});
  }
  restart(arm);
}

}  // namespace bracket
