#include "data/store/migration.hpp"

#include <regex>

#include "base/masking.hpp"
#include "data/store/shared_fields.hpp"
#include "llama/command_line/secrets.hpp"
#include "llama/command_line/shown.hpp"
#include "llama/server/log.hpp"

namespace bracket {
namespace {

// Up to 0.3, only a sentence told why a server had gone down. These are the words of those versions.
Cause cause_in(const std::string& detail) {
  static const std::regex k_exit(
      R"((?:ran out of ([^,]+), and )?(?:exited with code (\d{1,3})|was killed by signal (\d{1,3}) \(SIG[^)]*\))(: )?)");
  Cause cause{.port_was_taken = lacks_port(detail) || contains(detail, "already answers at"),
              .stopped_answering = detail.starts_with("stopped answering")};
  std::smatch found;
  if (!std::regex_search(detail, found, k_exit, std::regex_constants::match_continuous)) {
    cause.lacked_memory = lacking_memory(detail, detail);
    return cause;
  }
  cause.lacked_memory = found[1];
  cause.exit = found[2].matched ? Exit{.code = std::stoi(found[2])} : Exit{.signal = std::stoi(found[3])};
  if (found[4].matched) cause.log_line = found.suffix();
  return cause;
}

ProblemKind problem_kind_in(const std::string& problem) {
  if (contains(problem, "does not reach the model")) return ProblemKind::part_dropped;
  if (problem.starts_with("the code at the")) return ProblemKind::lost_code;
  return problem.starts_with("the reply has hardly a word") ? ProblemKind::wordless : ProblemKind::other;
}

}  // namespace

void migrate_record(Json& record) {
  const std::string type = string_at(record, "type");
  if (is_one_of(type, {"launch_end", "crash"}) && !record.contains("cause"))
    record["cause"] = encode(cause_in(string_at(record, "detail")));
  if (type == "observation" && !record.contains("problem_kind"))
    record["problem_kind"] = name_of(problem_kind_in(string_at(record, "problem")));
}

// Up to 0.3, a workload did not name its check.
std::string check_of_workload(const Json& workload) {
  if (workload.contains("check")) return string_at(workload, "check");
  if (workload.contains("session_name")) return "session";
  if (workload.contains("texts")) return "embeddings";
  if (!member(workload, "load").is_null()) return "load";
  return string_at(workload, "task").empty() ? "speed" : "spec";
}

// Up to 0.3, every variable's value was stored, and a report of such a run may be published.
void migrate_run(Run& run) {
  if (!is_one_of(run.manifest.version, {"0.1.0", "0.2.0", "0.3.0"})) return;
  const auto mask = [](std::string& command) {
    note_secrets_in(command);
    command = masked(command);
  };
  for (ServerInfo& it : run.manifest.servers) mask(it.command);
  for (Launch& it : run.launches) mask(it.command);
}

}  // namespace bracket
