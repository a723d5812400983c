#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct Browsing : Workspace {
  ToolRun compare_with(const std::string& new_side, const Words& more = {}) const {
    return run(Words{"compare", "--old", real_build(8224), "--new", new_side, "-m", model(), "--case",
                     "api:web-*", "-o", "json"} +
               more);
  }
};

}  // namespace

TEST_CASE_FIXTURE(Browsing, "a web page that old serves, new must serve with its files") {
  detail(compare_with(real_build(8646)), "api", "web-page", "both_pass");
  CHECK_HAS(
      detail(compare_with(real_build(8646), {"--new-args", "--no-webui"}), "api", "web-page", "regressed"),
      "404");
  fs::create_directory(path("ui"));
  write_file(
      path("ui/index.html"),
      R"(<html><link href="./a.css?v=1"><a href="https://example.org/x.js"></a><script src='b.js'></script>)");
  write_file(path("ui/a.css"), "a {}");
  const Words own_page = {"--new-args", "--path " + path("ui")};
  CHECK_HAS(detail(compare_with(real_build(8646), own_page), "api", "web-page", "regressed"),
            "/b.js gives HTTP 404");
  write_file(path("ui/b.js"), "let b");
  detail(compare_with(real_build(8646), own_page), "api", "web-page", "both_pass");
  write_file(path("ui/index.html"), "<html></html>");
  CHECK_HAS(detail(compare_with(real_build(8646), own_page), "api", "web-page", "regressed"), "is empty");
  detail(compare_with(real_build(8646), {"--", "--no-webui"}), "api", "web-page", "not_testable");
}

TEST_CASE_FIXTURE(Browsing, "a lost CORS preflight is a regression") {
  detail(compare_with(real_build(9222), {"--", "--api-key", "secret-key-1"}), "api", "web-cors", "both_pass");
  CHECK_HAS(detail(compare_with(real_proxied("sound")), "api", "web-cors", "regressed"),
            "OPTIONS /v1/chat/completions");
  CHECK_HAS(detail(compare_with(real_proxied("preflight-only")), "api", "web-cors", "regressed"),
            "the reply to POST");
}
