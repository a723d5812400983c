#include "checks/cache/run.hpp"

#include <fmt/core.h>

#include "check/filler.hpp"
#include "util/interrupt.hpp"

namespace bracket {
namespace {

// Long enough that going back to a checkpoint, as a recurrent model must, is not all of it.
constexpr int k_opening_tokens = 1400;
constexpr int k_turn_tokens = 100;
constexpr int k_turns = 6;

void converse(CheckContext& context, Arm& arm) {
  const Filler filler(context, arm);
  const int opening = filler.fitting(k_opening_tokens, 0.35);
  const int addition = filler.fitting(k_turn_tokens, 0.03);
  // Whether the prompt is cached is the server's own setting, and the very thing to test.
  ChatRequest request{.messages = {{"user", filler.text("cache", opening) +
                                                "\n\nGo through the files that these notes name."}},
                      .max_tokens = 4,
                      .cache_prompt = std::nullopt,
                      .greedy = true};
  int known = 0;
  for (int number = 0; number <= k_turns && arm.is_up(); ++number) {
    context.show(fmt::format("{}: cache, turn {}", arm.side->label, number + 1));
    const double start = context.clock();
    CacheTurn record{.launch = arm.launch, .follows_another = number == k_turns, .known_tokens = known};
    if (record.follows_another) {
      send(arm, {.messages = {{"user", filler.text("aside", 2 * addition)}}, .cache_prompt = std::nullopt},
           2 * addition, context.plan().limits);
    }
    const Reply reply = send(arm, request, opening + number * addition, context.plan().limits);
    if (interrupted()) return;
    if (reply.ok() && reply.timings && reply.prompt_tokens) {
      record.reread_tokens = std::clamp(reply.timings->prompt_n - (*reply.prompt_tokens - known), 0, known);
      record.first_token_ms = 1000 * reply.first_token_s.value_or(reply.total_s);
      known = *reply.prompt_tokens;
    } else {
      record.problem = reply.ok() ? "the reply does not count its tokens" : reply.error;
    }
    record.cost_s = context.clock() - start;
    context.folder.append(record);
    if (!record.problem.empty()) return;
    request.messages.push_back({"assistant", fmt::format("I will read file {}.", number + 1)});
    request.messages.push_back(
        {"user", "It holds this:\n" + filler.text(fmt::format("file {}", number), addition)});
  }
}

}  // namespace

void run_cache(CheckContext& context) {
  for (Arm& arm : context.arms) {
    if (arm.is_up() &&
        records_of(context.run(), context.run().cache_turns, arm.side->label, context.model.label).empty())
      converse(context, arm);
  }
}

}  // namespace bracket
