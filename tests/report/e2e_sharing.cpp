#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

// Loads a report into frames of two widths, and writes down what a reader would meet.
constexpr std::string_view k_harness = R"(<!doctype html><body>
<iframe src="report.html" width="360" height="700"></iframe><iframe src="report.html" width="1300" height="700"></iframe>
<script>
onload = () => document.body.textContent = 'SEEN' + JSON.stringify([...document.querySelectorAll('iframe')].map(frame => {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const sticksOut = part => {
    const a = part.getBoundingClientRect(), b = part.ownerSVGElement.getBoundingClientRect();
    return a.left < b.left - 3 || a.right > b.right + 3 || a.top < b.top - 3 || a.bottom > b.bottom + 3;
  };
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    paper: frame.contentWindow.getComputedStyle(page.body).backgroundColor,
    foreign: all('script, img, link, iframe, [onerror], [src], [href]').length,
    fetched: frame.contentWindow.performance.getEntriesByType('resource').length,
    clipped: all('svg circle, svg text').filter(sticksOut).length,
    smallest: Math.min(...all('svg text').map(text => text.getBoundingClientRect().height)),
    dots: all('svg circle').length,
    text: page.body.innerText.replace(/[<>&]/g, '?'),
  };
})) + 'SEEN';
</script>)";

}  // namespace

TEST_CASE_FIXTURE(Workspace, "the HTML report in a browser: narrow and wide, light and dark") {
  if (!find_on_path("chromium", variable(env, "PATH"))) skip_without("chromium");
  const std::string name = "<img src=x onerror=alert(1)>.gguf";
  fs::rename(model(), path(name));
  run({"compare",
       "--old",
       sim("--sim-accept 1"),
       "--new",
       sim("--sim-accept 3 --sim-fault retype"),
       "-m",
       name,
       "--checks",
       "tools,speed,spec,load",
       "-p",
       "100,400",
       "-n",
       "24",
       "--spec-context",
       "0",
       "--concurrency",
       "1,2",
       "--requests",
       "10",
       "--brackets",
       "2",
       "--out",
       "runs/a"});
  write_file(path("harness.html"), k_harness);
  const auto look = [&](int scheme) {
    const auto browser =
        shell(fmt::format("HOME=$PWD chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage "
                          "--allow-file-access-from-files "
                          "--host-resolver-rules='MAP * ~NOTFOUND' --blink-settings=preferredColorScheme={} "
                          "--dump-dom harness.html",
                          scheme));
    const auto start = browser.out.find("SEEN[");
    REQUIRE_MESSAGE(start != std::string::npos, browser.err);
    Json frames = parse_json(browser.out.substr(start + 4, browser.out.rfind("SEEN") - start - 4)).value();
    for (const auto& frame : frames) {
      for (const char* fault : {"overflow", "foreign", "fetched", "clipped"})
        CHECK_MESSAGE(frame[fault] == 0, std::string(fault));
      CHECK(frame.at("smallest") >= 9);
      CHECK(frame.at("dots") > 10);
      CHECK_HAS(string_at(frame, "text"), "?img src=x onerror=alert(1)?.gguf");
    }
    return frames[0];
  };
  write_file(path("report.html"), run({"report", "runs/a", "-o", "html"}).out);
  const Json light = look(1);
  CHECK(light.at("paper") == "rgb(255, 255, 255)");
  for (const char* part : {"Change against old", "Every request", "Against prompt length",
                           "Against draft depth", "Against load", "Expected", "Received"})
    CHECK_HAS(string_at(light, "text"), part);
  write_file(path("report.html"), run({"history", "runs", "-o", "html"}).out);
  CHECK(look(0).at("paper") == "rgb(18, 21, 26)");

  write_file(path("junit.xml"), run({"report", "runs/a", "-o", "junit"}).out);
  CHECK(std::stoi(shell("xmllint --xpath 'count(//testcase/failure)' junit.xml").out) > 1);
}

TEST_CASE_FIXTURE(Workspace, "the package names its libraries, completes in bash, and runs by itself") {
  if (!find_on_path("dpkg-shlibdeps", variable(env, "PATH"))) skip_without("dpkg-dev");
  const auto packed = shell("cpack --config " + shell_quote(BRACKET_BUILD) +
                            "/CPackConfig.cmake -B . >&2 && dpkg-deb -x llama-bracket_*.deb root && dpkg-deb "
                            "-f llama-bracket_*.deb Depends");
  REQUIRE_MESSAGE(packed.code == 0, packed.err);
  for (const char* library : {"libcpp-httplib", "libssl", "libfmt", "libyaml-cpp", "libstdc++"})
    CHECK_HAS(packed.out, library);
  env["PATH"] = path("root/usr/bin:") + env["PATH"];
  CHECK(shell("llama-bracket --version").out == "llama-bracket " BRACKET_VERSION "\n");
  for (const char* probe : {"pre-upgrade", "tool-calls", "sweep", "nightly"})
    CHECK(shell(fmt::format("cd / && llama-bracket run {} --server {} -m {} --dry-run", probe,
                            shell_quote(BRACKET_SIM), model()))
              .code == 0);

  const auto complete = [&](const std::string& line) {
    return shell(
               "source root/usr/share/bash-completion/completions/llama-bracket; COMP_WORDS=(llama-bracket " +
               line + R"(); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
      _llama_bracket llama-bracket "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}")")
        .out;
  };
  CHECK(complete("re") == "report resume record\n");
  CHECK(complete("load --conc") == "--concurrency\n");
  CHECK(complete("load --arrivals ''") == "constant poisson\n");
  CHECK(complete("run ni") == "nightly\n");
  CHECK(complete("report -o j") == "json junit\n");
  CHECK(complete("compare --checks speed,lo") == "speed,load\n");
}
