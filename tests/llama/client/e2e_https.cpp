#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE_FIXTURE(Workspace, "HTTPS is verified") {
  REQUIRE(output_of({{"/bin/sh", "-c",
                      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem "
                      "-out cert.pem -days 2 -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"},
                     env,
                     path("")},
                    60));
  const RunningSim server(*this, {"--ssl-key-file", path("key.pem"), "--ssl-cert-file", path("cert.pem")});
  const Words doctor = {"doctor", "https://" + server.address};
  env["TMPDIR"] = path("");
  const ToolRun untrusted = run(doctor);
  CHECK(untrusted.code == 1);
  CHECK_HAS(untrusted.out, "--ca-file");
  CHECK(run(doctor + Words{"--ca-file", "cert.pem"}).code == 0);
  CHECK(run(doctor + Words{"--insecure"}).code == 0);
}
