#ifdef BRACKET_STATIC
#include <nss.h>
#endif

#include "checks/all_checks.hpp"
#include "cli/cli.hpp"

int main(int argc, char** argv) {
#ifdef BRACKET_STATIC
  // Any other source that nsswitch.conf names is a module for the system's own glibc, and may crash in ours.
  __nss_configure_lookup("hosts", "files dns");
  __nss_configure_lookup("passwd", "files");
#endif
  return bracket::run_cli(bracket::all_checks(), {argv + 1, argv + argc});
}
