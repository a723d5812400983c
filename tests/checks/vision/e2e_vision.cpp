#include "llama/media/media.hpp"
#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct Seeing : Workspace {
  Seeing() {
    run({"model", "moe", "moe.gguf"});
    run({"model", "projector", "projector.gguf"});
  }

  ToolRun compare_on(const std::string& old_side, const std::string& new_side, const Words& options) const {
    fs::remove_all(path("run"));
    return run(Words{"compare", "--old", old_side, "--new", new_side, "-m", "moe.gguf", "--out", "run", "-o",
                     "json"} +
               options + Words{"--", "-t", "1", "--jinja", "-c", "4096", "--mmproj", path("projector.gguf")});
  }

  void write_scenario(const Json& part, bool is_refused = false) const {
    const Json message = {{"role", "user"}, {"content", Json::array({part})}};
    const Json expect = is_refused ? Json{{"refused", true}} : Json{{"reads", "/messages/0/content/0"}};
    fs::create_directories(path("mine"));
    write_file(path("mine/s.json"), to_text({{"requests",
                                              {{{"name", "mine"},
                                                {"expect", expect},
                                                {"body", {{"messages", {message}}, {"max_tokens", 4}}}}}}}));
  }
};

Json picture_at(const std::string& url) {
  return {{"type", "image_url"}, {"image_url", {{"url", url}}}};
}

}  // namespace

TEST_CASE_FIXTURE(Seeing,
                  "a build against itself sees every picture, hears the tone, and has its encoder timed") {
  const ToolRun outcome = compare_on(real_build(9222), real_build(9222),
                                     {"--checks", "vision", "--brackets", "1", "--margin", "90"});
  const Json report = outcome.json();
  CHECK(report.at("cases").size() == 16);
  for (const Json& it : report.at("cases")) CHECK_MESSAGE(it.at("change") == "both_pass", to_text(it));
  for (const Json& it : report.at("vision"))
    CHECK_MESSAGE((string_at(it, "case").starts_with("through") || it.at("caption_gain") != 0), to_text(it));
  CHECK(report.at("not_tested").empty());
  CHECK(outcome.cell("ttft").at("workload") == "image768x768");
  CHECK(outcome.cell("ttft").at("new") > 0);
}

TEST_CASE_FIXTURE(Seeing, "a picture of one pixel kills b8646") {
  const ToolRun outcome = compare_on(real_build(8224), real_build(8646),
                                     {"--case", "vision:one-pixel", "--case", "vision:digits"});
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "vision", "one-pixel", "regressed"), "GGML_ASSERT");
  detail(outcome, "vision", "digits", "both_pass");
}

TEST_CASE_FIXTURE(Seeing, "the search for generated pictures finds that too") {
  const ToolRun outcome = compare_on(real_build(8224), real_build(8646), {"--case", "fuzz:picture/*"});
  detail(outcome, "fuzz", "picture/alive/size=1x1", "regressed");
}

TEST_CASE_FIXTURE(
    Seeing, "a second picture that is replaced by the first, and one that an API drops, are regressions") {
  const ToolRun replaced = compare_on(real_proxied("sound"), real_proxied("first-picture-twice"),
                                      {"--case", "vision:second-of-two,vision:colour"});
  CHECK_HAS(detail(replaced, "vision", "second-of-two", "regressed"), "blind to the second picture");
  detail(replaced, "vision", "colour", "both_pass");
  const ToolRun swapped =
      compare_on(real_proxied("sound"), real_proxied("pictures-reversed"), {"--case", "vision:order"});
  CHECK_HAS(detail(swapped, "vision", "order", "regressed"), "mistakes the order");
  const ToolRun dropped = compare_on(real_proxied("sound"), real_proxied("messages-drop-pictures"),
                                     {"--case", "vision:through-*"});
  CHECK_HAS(detail(dropped, "vision", "through-messages", "regressed"), "is dropped");
  detail(dropped, "vision", "through-responses", "both_pass");
}

TEST_CASE_FIXTURE(Seeing, "a caption that fails is the build's fault only if the picture is the cause") {
  const auto against = [&](const char* fault) {
    return compare_on(real_proxied("sound"), real_proxied(fault), {"--case", "vision:colour"});
  };
  CHECK_HAS(detail(against("pictures-fail-with-grammars"), "vision", "colour", "regressed"),
            "and a grammar gets HTTP 500");
  CHECK_HAS(detail(against("grammars-fail"), "vision", "colour", "not_testable"), "no probabilities");
}

TEST_CASE_FIXTURE(Seeing, "pictures that both sides refuse are not timed") {
  const ToolRun outcome = compare_on(real_proxied("pictures-fail"), real_proxied("pictures-fail"),
                                     {"--case", "vision:colour,vision:image*"});
  detail(outcome, "vision", "colour", "both_fail");
  CHECK(outcome.json().at("speed").empty());
}

TEST_CASE("vision that is asked for needs a projector") {
  const ToolRun outcome = compare_sims("", "", "--checks vision");
  CHECK(outcome.code != 0);
  CHECK_HAS(to_text(outcome.json().at("not_tested")), "--mmproj");
}

TEST_CASE_FIXTURE(Workspace, "a quick look at a model for text does not miss pictures") {
  const ToolRun outcome = run({"run", "quick", "--old", sim(), "--new", sim(), "-m", model(), "-o", "json"});
  CHECK_FALSE(contains(to_text(outcome.json().at("not_tested")), "vision"));
}

TEST_CASE_FIXTURE(Seeing, "a scenario names a picture by its path") {
  write_scenario(picture_at("my cat.jpg"));
  write_file(path("mine/my cat.jpg"), picture_file({.format = PictureFormat::jpeg}));
  detail(compare_on(real_build(9222), real_build(9222), {"--scenarios", "mine", "--case", "api:mine"}), "api",
         "mine", "both_pass");
}

TEST_CASE_FIXTURE(Seeing, "a picture that cannot be read is refused before anything is launched") {
  const std::string whole = picture_file({.marks = "4072"});
  const auto error_for = [&](const Json& part) {
    write_scenario(part);
    write_file(path("mine/cut.png"), whole.substr(0, whole.size() / 2));
    const ToolRun outcome = compare_on(sim(), sim(), {"--scenarios", "mine"});
    CHECK(outcome.code == 2);
    return outcome.err;
  };
  CHECK_HAS(error_for(picture_at("none.png")), "mine/none.png' cannot be opened");
  CHECK_HAS(error_for(picture_at("cut.png")), "damaged or cut short");
  CHECK_HAS(error_for(picture_at("s.json")), "not a PNG");
  CHECK_HAS(error_for(picture_at("data:image/png;base64,!!")),
            "requests[0].body.messages[0].content[0].image_url.url: the picture is not in base64");
  CHECK_HAS(error_for({{"type", "image"}, {"source", {{"type", "base64"}, {"data", "aGk="}}}}), "not a PNG");
  CHECK_FALSE(fs::exists(path("run")));
  write_scenario(picture_at("data:image/png;base64,aGk="), true);
  CHECK(compare_on(sim(), sim(), {"--scenarios", "mine", "--dry-run"}).code == 0);
}
