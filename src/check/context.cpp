
#include "check/context.hpp"

#include "util/interrupt.hpp"

namespace bracket {
namespace {

std::string file_safe(std::string name) {
  for (char& letter : name) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0) letter = '-';
  }
  return name;
}

}  // namespace

void CheckContext::record(std::any record) const {
  if (!interrupted()) folder.append(std::move(record));
}

std::vector<Batch> CheckContext::batches() const {
  return filtered(bracket.batches, [&](const Batch& it) { return it.workload.check == check; });
}

bool CheckContext::all_up() const {
  return !interrupted() && std::ranges::all_of(arms, &Arm::is_up);
}

void CheckContext::alternate(int round, const std::function<void(std::size_t)>& work) const {
  for (std::size_t i = 0; i < arms.size() && all_up(); ++i) work(round % 2 == 0 ? i : arms.size() - 1 - i);
}

std::string CheckContext::visit(const Arm& arm) const {
  return arm.side->url ? fmt::format("/{:x}.{}", run().manifest.salt, arm.launch) : "";
}

Reproduction CheckContext::keep_evidence(const Arm& arm, const std::string& name, const std::string& path,
                                         const std::string& request, const std::string& reply) const {
  const std::string stem =
      fmt::format("cases/{:04}-{}-{}-{}", run().all<Trial>().size() + run().all<Observation>().size(), check,
                  file_safe(name), file_safe(arm.label()));
  Reproduction evidence{stem + ".request.json", stem + ".reply.txt", to_string(arm.endpoint().url) + path,
                        !arm.endpoint().api_key.empty(),
                        arm.server->is_launched() ? arm.server->command() : ""};
  folder.add_text(evidence.request, request);
  folder.add_text(evidence.reply, reply);
  return evidence;
}

void CheckContext::revive(Arm& arm, const std::string& name) const {
  if (!arm.has_crashed() || !arm.server->is_launched()) return;
  folder.append(Finding{Severity::warning, FindingCode::server_died,
                        fmt::format("{} was started again after the {} case {}: it {}\nlog: {}", arm.label(),
                                    check, name, arm.detail, arm.server->log().string())});
  restart(arm);
}

}  // namespace bracket
