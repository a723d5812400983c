
#include "harness/context.hpp"

#include "base/os/interrupt.hpp"
#include "harness/case_patterns.hpp"
#include "harness/health/crashes.hpp"

namespace bracket {

void CheckContext::record(std::any record) const {
  if (interrupted()) return;
  if (retrying != nullptr)
    folder.codec().add(retrying->records, std::move(record));
  else
    folder.append(std::move(record));
}

bool CheckContext::baseline_thinks() const {
  const ServerInfo* info = find_server_info(run(), plan().baseline().label, model.label);
  return info != nullptr && info->thinks;
}

bool CheckContext::wants(const std::string& name) const {
  if (retrying == nullptr)
    return is_chosen(model.checks.cases, check, name) && !has(mapped(arms, &Arm::given_up_check), check);
  return has(retrying->lead_in, CaseId{check, name}) ||
         std::ranges::any_of(retrying->suspects, [&](const CaseResult& it) {
           return (it.source.empty() ? it.name : it.source) == name;
         });
}

void CheckContext::begin_case(Arm& arm, const std::string& name) const {
  arm.check = check;
  arm.case_name = name;
  arm.case_log_offset = log_size(arm);
  add_once(arm.health.cases, CaseId{check, name});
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

Reproduction CheckContext::keep_evidence(Arm& arm, const std::string& name, const std::string& path,
                                         const SavedExchange& exchange, const Strings& company) const {
  return bracket::keep_evidence(folder, arm, check + "-" + name, path, exchange, company);
}

void CheckContext::revive(Arm& arm, const std::string& name) const {
  if (!arm.has_crashed() || !arm.server->is_launched() || interrupted()) return;
  Crash crash{arm.launch, check, name, arm.detail, arm.ending == Ending::hung, false, arm.cause};
  crash.ends_check = has_crashed_enough(run(), crash);
  if (crash.ends_check) arm.given_up_check = check;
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
