#include <regex>

#include "report/first_screen.hpp"

namespace bracket {

void add_configs(const Run& run, Report& report) {
  static const std::regex k_address(R"( --host \S+ --port \d+)");
  static const std::regex k_variable(R"(^\w+=)");
  if (!report.is_roster() || report.sides.size() != 2 || report.ranks) return;
  const bool is_llama_swap = std::ranges::any_of(
      run.manifest.start_state.typed, [](const std::string& it) { return it.starts_with("--llama-swap"); });
  for (ModelResult& it : report.models) {
    const std::string& side = it.verdict == Verdict::pass ? it.side : report.sides[0].side;
    const ServerInfo* info = find_server_info(run, side, it.model);
    if (info == nullptr || !run.plan().checks(it.model).loads_model() ||
        run.plan().side(side, run.plan().model(it.model)).url)
      continue;
    const std::string command =
        std::regex_replace(info->command, k_address, is_llama_swap ? " --port $${PORT}" : "");
    // llama-swap starts a command with no shell.
    it.config =
        !is_llama_swap ? command : (std::regex_search(command, k_variable) ? "cmd: env " : "cmd: ") + command;
  }
}

}  // namespace bracket
