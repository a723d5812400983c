#include "checks/all_checks.hpp"
#include "cli/cli.hpp"

int main(int argc, char** argv) {
  return bracket::run_cli(bracket::all_checks(), {argv + 1, argv + argc});
}
