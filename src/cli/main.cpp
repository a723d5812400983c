#include "base/os/self.hpp"
#include "checks/all_checks.hpp"
#include "cli/cli.hpp"

int main(int argc, char** argv) {
#ifdef BRACKET_STATIC
  bracket::use_only_built_in_lookups();
#endif
  return bracket::run_cli(bracket::all_checks(), {argv + 1, argv + argc});
}
