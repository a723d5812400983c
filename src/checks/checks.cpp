#include "checks/checks.hpp"

#include "checks/calls/tools.hpp"
#include "checks/spec/spec.hpp"
#include "checks/speed/speed.hpp"
#include "record/order.hpp"

namespace bracket {

void run_checks(Turn& turn) {
  for (const Check check : turn.checks().list) {
    switch (check) {
      case Check::parser:
        break;  // it has launches of its own
      case Check::tools:
        if (!has_tools_pass(turn.plan()) || turn.bracket.number == k_tools_pass) run_tools(turn);
        break;
      case Check::speed:
        run_speed(turn);
        break;
      case Check::spec:
        run_spec(turn);
        break;
    }
  }
}

}  // namespace bracket
