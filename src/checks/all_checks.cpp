
#include "checks/all_checks.hpp"

namespace bracket {

// Declares and calls the `Check NAME_check()` of checks/NAME/check.cpp.
#define BRACKET_CHECK(name, order) \
  [] {                             \
    extern Check name##_check();   \
    Check check = name##_check();  \
    check.report_order = order;    \
    return check;                  \
  }()

// In the order that they run: what may leave a server busy or swollen comes after all that is timed. The
// number is the check's place in a report, where the gravest harm comes first.
const CheckList& all_checks() {
  static const CheckList k_checks({
      BRACKET_CHECK(parser, 10),
      BRACKET_CHECK(tools, 20),
      BRACKET_CHECK(speed, 70),
      BRACKET_CHECK(spec, 90),
      BRACKET_CHECK(load, 80),
      BRACKET_CHECK(session, 25),
      BRACKET_CHECK(embeddings, 47),
      BRACKET_CHECK(vision, 42),
      BRACKET_CHECK(cache, 50),
      BRACKET_CHECK(recall, 40),
      BRACKET_CHECK(quality, 45),
      BRACKET_CHECK(agent, 27),
      BRACKET_CHECK(overhead, 75),
      BRACKET_CHECK(memory, 60),
      BRACKET_CHECK(cancel, 55),
      BRACKET_CHECK(api, 30),
      BRACKET_CHECK(fuzz, 32),
      BRACKET_CHECK(router, 35),
  });
  return k_checks;
}

}  // namespace bracket
