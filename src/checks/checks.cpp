#include "checks/checks.hpp"

#include "checks/api/api.hpp"
#include "checks/cache.hpp"
#include "checks/calls/tools.hpp"
#include "checks/load/load.hpp"
#include "checks/memory.hpp"
#include "checks/recall/recall.hpp"
#include "checks/spec/spec.hpp"
#include "checks/speed/speed.hpp"
#include "record/order.hpp"

namespace bracket {

void run_checks(Turn& turn) {
  const bool has_cases = !has_tools_pass(turn.plan()) || turn.bracket.number == k_tools_pass;
  for (const Check check : turn.checks().list) {
    switch (check) {
      case Check::parser:
        break;  // it has launches of its own
      case Check::tools:
        if (has_cases) run_tools(turn);
        break;
      case Check::speed:
        run_speed(turn);
        break;
      case Check::spec:
        run_spec(turn);
        break;
      case Check::load:
        run_load(turn);
        break;
      case Check::cache:
        if (has_cases) run_cache(turn);
        break;
      case Check::recall:
        if (has_cases) run_recall(turn);
        break;
      case Check::memory:
        if (has_cases) run_memory(turn);
        break;
      case Check::api:
        if (has_cases) run_api(turn);
        break;
    }
  }
}

}  // namespace bracket
