#include "checks/checks.hpp"

#include "checks/speed.hpp"

namespace bracket {

void run_checks(Turn& turn) {
  for (const Check check : turn.plan().checks) {
    switch (check) {
      case Check::speed:
        run_speed(turn);
        break;
    }
  }
}

}  // namespace bracket
