#include "checks/memory/run.hpp"

#include <fmt/core.h>

#include "check/filler.hpp"
#include "server/host.hpp"
#include "util/interrupt.hpp"

namespace bracket {
namespace {

constexpr int k_prompt_tokens = 1024;

std::optional<double> rise(std::optional<double> before, std::optional<double> after) {
  return before && after ? std::optional(*after - *before) : std::nullopt;
}

void watch_growth(CheckContext& context, Arm& arm, int prompts) {
  const double start = context.clock();
  const Filler filler(context, arm);
  const int tokens = filler.fitting(k_prompt_tokens, 0.2);
  Growth growth{arm.launch};
  Footprint before;
  // One prompt more, since the first only brings the buffers to their size.
  for (int number = 0; number <= prompts && arm.is_up(); ++number) {
    context.show(fmt::format("{}: memory, prompt {}", arm.side->label, number));
    const ChatRequest request{.messages = {{"user", filler.text(fmt::format("growth {}", number), tokens)}},
                              .max_tokens = 4,
                              .cache_prompt = std::nullopt};
    const bool is_answered = send(arm, request, tokens, context.plan().limits).ok();
    if (number == 0) before = read_footprint(arm.server->family());
    growth.prompts += number > 0 && is_answered ? 1 : 0;
  }
  if (!arm.is_up() || interrupted()) return;
  const Footprint after = read_footprint(arm.server->family());
  growth.ram_mib = rise(before.ram_mib, after.ram_mib);
  growth.vram_mib = rise(before.vram_mib, after.vram_mib);
  growth.cost_s = context.clock() - start;
  context.folder.append(growth);
}

}  // namespace

void run_memory(CheckContext& context) {
  const int prompts = context.checks().memory.growth_prompts;
  for (Arm& arm : context.arms) {
    const bool is_done =
        !records_of(context.run(), context.run().growths, arm.side->label, context.model.label).empty();
    if (prompts > 0 && arm.is_up() && arm.side->is_local() && !is_done) watch_growth(context, arm, prompts);
  }
}

}  // namespace bracket
