#include "support/github.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct Downloading : GitHub {
  Downloading() {
    for (const int number : {7000, 7250, 9000, 9002}) publish(number);
  }

  ToolRun compare_with(const std::string& old_side, const std::string& new_side,
                       const Words& more = {}) const {
    return ask(
        Words{"compare", "--old", old_side, "--new", new_side, "-m", model(), "--case", "tools:unicode"} +
        more);
  }
  ToolRun upgrade_to(const std::string& new_side, const Words& more = {}) const {
    return compare_with(sim(), new_side, Words{"--backend", "cpu"} + more);
  }
  std::string refusal(const std::string& new_side, int code, const Words& more = {}) const {
    const ToolRun outcome = compare_with(sim(), new_side, more.empty() ? Words{"--backend", "cpu"} : more);
    CHECK_MESSAGE(outcome.code == code, outcome.out, outcome.err);
    return outcome.out + outcome.err;
  }
  std::string cached() const { return shell("find cache -name 'llama-server' -o -name '*.part'").out; }
};

}  // namespace

TEST_CASE_FIXTURE(Downloading, "a release of each layout serves, and then works offline") {
  const Words cpu = {"--backend", "cpu"};
  CHECK(compare_with("release:b7000", "release:7250", cpu).out.starts_with("PASS"));
  const ToolRun latest = compare_with("release:b7000", "release:latest", cpu);
  CHECK_HAS(split(latest.out, '\n')[0], "b9002");
  CHECK_FALSE(contains(latest.out, "compiled with other options"));
  CHECK(downloads() == 3);
  CHECK(requests("/repos/") == 3);
  server.reset();
  CHECK(compare_with("release:b7250", "release:b9002", cpu).code == 0);
  const ToolRun offline = upgrade_to("release:latest");
  CHECK(offline.code == 0);
  CHECK_HAS(offline.out, "release:latest is taken to be b9002");
  CHECK_HAS(refusal("release:b9000", 4), "check the network");
}

TEST_CASE_FIXTURE(Downloading, "a pass says how to switch, and the copy outlasts the cache") {
  const ToolRun outcome = upgrade_to("release:v1.0.0");
  CHECK_HAS(outcome.out, "compiled with other options");
  const Strings lines = split(outcome.out, '\n');
  const auto copy = std::ranges::find_if(lines, [](const std::string& it) { return contains(it, "cp -a"); });
  REQUIRE(copy != lines.end());
  CHECK(trim(copy[1]) == "$HOME/llama.cpp-b7000/llama-server");
  CHECK(shell(fmt::format("mkdir -p ~ && {} && rm -r cache && test -x {}", copy[0], copy[1])).code == 0);
  CHECK_HAS(upgrade_to("release:b7000", {"--new-env", "LD_LIBRARY_PATH=/old"}).out,
            "env LD_LIBRARY_PATH=$HOME/llama.cpp-b7000:/old ");
  CHECK_HAS(compare_with("release:b9000", "release:b7000", {"--backend", "cpu"}).out, "a step back");
}

TEST_CASE_FIXTURE(Downloading, "the nightly run measures again only when there is a new release") {
  const Words nightly = {"run",       "nightly", "--old", "release:b9000", "--new",  "release:latest",
                         "--backend", "cpu",     "-m",    model(),         "--case", "tools:unicode",
                         "-o",        "json"};
  for (const int number : {9000, 9002, 9005}) {
    fs::create_directories(path(std::to_string(number)));
    fs::copy_file(BRACKET_SIM, path(fmt::format("{}/llama-server", number)));
  }
  for (const int number : {9000, 9002})
    settings["releases"][std::to_string(number)] = path(std::to_string(number));
  CHECK(ask(nightly).json().at("skipped") == false);
  CHECK(ask(nightly).json().at("skipped") == true);
  settings["releases"]["9005"] = path("9005");
  CHECK(ask(nightly).json().at("skipped") == false);
}

TEST_CASE_FIXTURE(Downloading,
                  "the archive is for the other side's backend, and never falls back to the CPU's") {
  const auto on_device = [&](const std::string& device) {
    write_script(
        path(device + "/llama-server"),
        fmt::format(
            "case $* in *--list-devices*) printf 'Available devices:\\n  {}: A card\\n'; exit;; esac\n{}",
            device, script("")));
    return path(device);
  };
  CHECK_HAS(compare_with(on_device("Vulkan0"), "release:b9000").out,
            "llama-b9000-bin-ubuntu-vulkan-x64.tar.gz");
  CHECK_HAS(compare_with(on_device("BLAS"), "release:b9000").out, "llama-b9000-bin-ubuntu-x64.tar.gz");
  const ToolRun lacking = compare_with(on_device("CUDA0"), "release:b9002");
  CHECK(lacking.code == 2);
  CHECK_HAS(lacking.err, "no cuda archive for ubuntu x64. It has cpu, vulkan");
  CHECK_HAS(refusal("release:b9001", 2), "there is no release b9001");
  CHECK_HAS(refusal("release:master", 2), "names no release");
  CHECK_HAS(refusal("b9000", 2), "write release:b9000");
  CHECK(downloads() == 2);
  settings["only_cpu"] = {9002};
  CHECK_HAS(compare_with(on_device("Vulkan0"), "release:latest").out,
            "release:latest is b9000, since the newer ones");
}

TEST_CASE_FIXTURE(Downloading, "CUDA's runtime is fetched once, and lies beside each server") {
  settings["backends"] = {"", "cuda-13.3-", "cuda-12.8-"};
  const ToolRun outcome = compare_with("release:b9000", "release:b9002", {"--backend", "cuda"});
  CHECK_HAS(outcome.out, "llama-b9002-bin-ubuntu-cuda-12.8-x64.tar.gz");
  CHECK(requests("/storage/b9000/cudart") + requests("/storage/b9002/cudart") == 1);
  CHECK(shell("rm -r cache/*/builds/cudart*; cat cache/*/builds/b*/build/bin/libcudart.so.12").out ==
        "runtimeruntime");
  CHECK_HAS(compare_with(sim(), "release:b9002", {"--backend", "CUDA13"}).out, "cuda-13.3");
}

TEST_CASE_FIXTURE(Downloading, "a download that is cut goes on, in this run or in the next") {
  settings["fault"] = "login-page";
  CHECK_HAS(refusal("release:b7250", 4), "something of another size");
  settings["fault"] = "trickle";
  CHECK_HAS(refusal("release:b7250", 4), "the connection was cut");
  settings["fault"] = "cut";
  CHECK(upgrade_to("release:b7250").code == 0);
  CHECK(upgrade_to("release:b9000").code == 0);
  CHECK(requests("/storage/b9000") == 3);
  for (const auto& [tag, later] : {std::pair("release:b9002", ""), {"release:b7000", "no-ranges"}}) {
    settings["fault"] = "dies";
    CHECK_HAS(refusal(tag, 4), "HTTP 503. Another try goes on");
    settings["fault"] = later;
    const ToolRun outcome = upgrade_to(tag);
    CHECK(outcome.code == 0);
    CHECK_HAS(outcome.err, "are here already");
  }
  CHECK_FALSE(contains(cached(), ".part"));
}

TEST_CASE_FIXTURE(Downloading, "a wrong digest, a huge archive and a full disk leave nothing behind") {
  settings["fault"] = "digest";
  CHECK_HAS(refusal("release:b9000", 4), "does not match its SHA-256 digest");
  settings["fault"] = "huge";
  const long before = downloads();
  CHECK_HAS(refusal("release:b9000", 4), "over the limit of 4 GiB");
  CHECK(downloads() == before);
  settings["fault"] = "no-digest";
  prefix = after_shell("trap '' XFSZ; ulimit -f 4");
  CHECK_HAS(refusal("release:b9000", 4), "make room there");
  CHECK(cached() == "");
  prefix.clear();
  CHECK_HAS(upgrade_to("release:b9000").out, "it has no digest");
}

TEST_CASE_FIXTURE(Downloading, "the token goes to the API alone, and the rate limit is explained") {
  env["GITHUB_TOKEN"] = "token-of-mine";
  settings["releases"]["9000"] = "env >> " + path("variables") + "\n" + script("");
  CHECK(upgrade_to("release:b9000").code == 0);
  CHECK(requests("token-of-mine") == 1);
  CHECK(requests("tags/b9000 Bearer token-of-mine") == 1);
  CHECK(shell("grep -r token-of-mine results cache variables").code == 1);
  env["GITHUB_TOKEN"] = "expired-token";
  CHECK_HAS(refusal("release:b9002", 4), "does not take your GITHUB_TOKEN");
  env.erase("GITHUB_TOKEN");
  settings["requests_left"] = 0;
  CHECK_HAS(refusal("release:b9002", 4), "rate limit is used up; try again in 3");
}

TEST_CASE_FIXTURE(Downloading, "a proxy gets every request for a release, and nothing else asks for one") {
  CHECK(compare_with(sim(), sim(), {"--backend", "cpu"}).code == 0);
  CHECK_HAS(upgrade_to("release:latest", {"--dry-run"}).out, "would be the archive for cpu");
  CHECK(requests("") == 0);
  env["http_proxy"] = replace_all(env["GITHUB_API_URL"], "//", "//me:p%40ss@");
  env["no_proxy"] = "example.invalid";
  CHECK(upgrade_to("release:b9000").code == 0);
  CHECK(requests("") == 3);
  CHECK(requests("Basic bWU6cEBzcw==") == 3);
}

TEST_CASE_FIXTURE(Downloading, "a download over HTTPS needs a trusted certificate, also through a proxy") {
  REQUIRE(shell("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost "
                "-addext subjectAltName=DNS:localhost -keyout key -out cert && cat key cert > github.pem")
              .code == 0);
  serve();
  env["no_proxy"] = "127.0.0.1,localhost";
  CHECK_HAS(refusal("release:b9000", 4), "TLS failed");
  env["SSL_CERT_FILE"] = path("cert");
  CHECK(upgrade_to("release:b9000").code == 0);
  env["no_proxy"] = "127.0.0.1";
  env["https_proxy"] = env["GITHUB_API_URL"];
  CHECK(upgrade_to("release:b9002").code == 0);
  CHECK(requests("CONNECT localhost") == 1);
}

TEST_CASE_FIXTURE(Downloading, "releases share the limit of the build cache") {
  env["LLAMA_BRACKET_BUILD_CACHE"] = "0.001M";
  CHECK(compare_with("release:b7000", "release:b9000", {"--backend", "cpu"}).code == 0);
  CHECK(upgrade_to("release:b9002").code == 0);
  CHECK(shell("ls -d cache/*/builds/*/ | cut -d/ -f4 | cut -d- -f1").out == "b9002\n");
}
