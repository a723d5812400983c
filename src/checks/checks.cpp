#include "checks/checks.hpp"

#include "checks/api/run.hpp"
#include "checks/cache/run.hpp"
#include "checks/load/run.hpp"
#include "checks/memory/run.hpp"
#include "checks/recall/run.hpp"
#include "checks/spec/run.hpp"
#include "checks/speed/run.hpp"
#include "checks/tools/run.hpp"
#include "model/order.hpp"

namespace bracket {

void run_checks(CheckContext& context) {
  const bool has_cases = !has_cases_bracket(context.plan()) || context.bracket.number == k_cases_bracket;
  for (const Check check : context.checks().list) {
    switch (check) {
      case Check::parser:
        break;  // it has launches of its own
      case Check::tools:
        if (has_cases) run_tools(context);
        break;
      case Check::speed:
        run_speed(context);
        break;
      case Check::spec:
        run_spec(context);
        break;
      case Check::load:
        run_load(context);
        break;
      case Check::cache:
        if (has_cases) run_cache(context);
        break;
      case Check::recall:
        if (has_cases) run_recall(context);
        break;
      case Check::memory:
        if (has_cases) run_memory(context);
        break;
      case Check::api:
        if (has_cases) run_api(context);
        break;
    }
  }
}

}  // namespace bracket
