#include "checks/checks.hpp"

#include "checks/calls/tools.hpp"
#include "checks/speed/speed.hpp"

namespace bracket {

void run_checks(Turn& turn) {
  for (const Check check : turn.plan().checks) {
    switch (check) {
      case Check::parser:
        break;  // it has launches of its own
      case Check::tools:
        run_tools(turn);
        break;
      case Check::speed:
        run_speed(turn);
        break;
    }
  }
}

}  // namespace bracket
