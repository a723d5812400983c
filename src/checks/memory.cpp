#include "checks/memory.hpp"

#include <fmt/core.h>

#include "checks/filler.hpp"
#include "server/host.hpp"
#include "util/interrupt.hpp"

namespace bracket {
namespace {

constexpr int k_prompt_tokens = 1024;

std::optional<double> rise(std::optional<double> before, std::optional<double> after) {
  return before && after ? std::optional(*after - *before) : std::nullopt;
}

void watch_growth(Turn& turn, Arm& arm, int prompts) {
  const double start = turn.clock();
  const Filler filler(turn, arm);
  const int tokens = filler.fitting(k_prompt_tokens, 0.2);
  Growth growth{arm.launch};
  Footprint before;
  // One prompt more, since the first only brings the buffers to their size.
  for (int number = 0; number <= prompts && arm.is_up(); ++number) {
    turn.show(fmt::format("{}: memory, prompt {}", arm.side->label, number));
    const ChatRequest request{.messages = {{"user", filler.text(fmt::format("growth {}", number), tokens)}},
                              .max_tokens = 4,
                              .cache_prompt = std::nullopt};
    const bool is_answered = send(arm, request, tokens, turn.plan().limits).ok();
    if (number == 0) before = read_footprint(arm.server->family());
    growth.prompts += number > 0 && is_answered ? 1 : 0;
  }
  if (!arm.is_up() || interrupted()) return;
  const Footprint after = read_footprint(arm.server->family());
  growth.ram_mib = rise(before.ram_mib, after.ram_mib);
  growth.vram_mib = rise(before.vram_mib, after.vram_mib);
  growth.cost_s = turn.clock() - start;
  turn.folder.append(growth);
}

}  // namespace

void run_memory(Turn& turn) {
  const int prompts = turn.checks().memory.growth_prompts;
  for (Arm& arm : turn.arms) {
    const bool is_done =
        !records_of(turn.run(), turn.run().growths, arm.side->label, turn.model.label).empty();
    if (prompts > 0 && arm.is_up() && arm.side->is_local() && !is_done) watch_growth(turn, arm, prompts);
  }
}

}  // namespace bracket
