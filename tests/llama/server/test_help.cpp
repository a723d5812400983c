#include "llama/server/help.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("defaults in --help are read without noise") {
  const std::string help =
      "-ub,   --ubatch-size N      physical batch (default: 512)\n"
      "--draft-p-min P             least probability\n"
      "                            (default: 0.80)\n"
      "--jinja, --no-jinja         templates (default: enabled)\n"
      "-fa,   --flash-attn [on|off]  attention ('on' or 'off', default: 'auto')\n"
      "                            (env: LLAMA_ARG_FLASH_ATTN)\n"
      "--port PORT                 port (default: 8080)\n";
  using Values = std::map<std::string, std::string>;
  CHECK(defaults_in(help, {}, {}) ==
        Values{
            {"--draft-p-min", "0.8"}, {"--flash-attn", "auto"}, {"--jinja", "on"}, {"--ubatch-size", "512"}});
  CHECK(defaults_in(help, {.args = {"-ub", "1", "--no-jinja"}}, {{"LLAMA_ARG_FLASH_ATTN", "on"}}) ==
        Values{{"--draft-p-min", "0.8"}});
}
