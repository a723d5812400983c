#include "support/github.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

const std::string k_unicode_slip = "--sim-fault slip --sim-case unicode";

struct Prebuilt : GitHub {
  ToolRun search(int good, int bad, const Words& more) const {
    return ask(Words{"bisect", "--good", fmt::format("release:b{}", good), "--bad",
                     fmt::format("release:b{}", bad), "-m", model(), "-o", "json"} +
               more);
  }
  // Runs the command that the report of a regression prints.
  ToolRun follow_up(const ToolRun& comparison) const {
    REQUIRE_MESSAGE(comparison.code == 1, comparison.out, comparison.err);
    Words words = split(string_at(comparison.json(), "bisect"), ' ');
    words.erase(words.begin());
    return ask(words + Words{"-o", "json"});
  }
};

Json culprit_between(const ToolRun& outcome, const std::string& last_good, const std::string& first_bad) {
  REQUIRE_MESSAGE(outcome.code == 0, outcome.out, outcome.err);
  Json culprit = outcome.json().at("culprits").at(0);
  CHECK(culprit.at("last_good") == last_good);
  CHECK(culprit.at("first_bad") == first_bad);
  return culprit;
}

}  // namespace

TEST_CASE_FIXTURE(Prebuilt,
                  "a search among releases steps over missing tags and archives, and ends with a link") {
  for (int number = 7200; number <= 7300; ++number) {
    if (number % 4 != 2) publish(number, number >= 7250 ? k_unicode_slip : "");
  }
  settings.update({{"only_cpu", {7249, 7275}}, {"fault", "digest"}, {"faulty", {7225}}});
  const Words options = {"--backend", "vulkan", "--case", "tools:unicode"};
  const ToolRun outcome = search(7202, 7300, options);
  CHECK_HAS(outcome.err, "b7202 has no archive, so b7201 stands in");
  const std::string link = "https://github.com/ggml-org/llama.cpp/compare/b7248...b7251";
  CHECK(culprit_between(outcome, "b7248", "b7251").at("link") == link);
  CHECK(requests("/storage/") == requests("vulkan-x64") / 2);
  const std::string folder = string_at(outcome.json(), "folder");
  CHECK_HAS(run({"report", folder}).out, link);
  const std::string issue = run({"report", folder, "-o", "issue"}).out;
  CHECK_HAS(issue, link);
  CHECK_HAS(issue, "llama-b7251-bin-ubuntu-vulkan-x64.tar.gz");
  CHECK_HAS(search(7300, 7200, options).err, "is not older than the bad one");
}

TEST_CASE_FIXTURE(Prebuilt, "releases that are few and far between are all found, in a few requests") {
  for (int number = 8000; number <= 8400; ++number) {
    publish(number, number >= 8123 ? k_unicode_slip : "");
    if (!has(std::array{8000, 8031, 8122, 8124, 8305, 8400}, number)) settings["only_cpu"].push_back(number);
  }
  publish(5000);
  culprit_between(search(5000, 8400, {"--backend", "vulkan", "--case", "tools:unicode"}), "b8122", "b8124");
  CHECK(requests("/repos/") <= 30);
}

TEST_CASE_FIXTURE(Prebuilt, "a fault that comes from a side's own flags is told as that") {
  for (const int number : {9000, 9001}) publish(number);
  const ToolRun outcome =
      follow_up(ask({"compare", "--old", "release:b9000", "--new", "release:b9001 " + k_unicode_slip,
                     "--backend", "cpu", "-m", model(), "--case", "tools:unicode", "-o", "json"}));
  CHECK_HAS(outcome.reason(), "the cause may be in those: " + k_unicode_slip);
}

TEST_CASE_FIXTURE(Prebuilt, "a search that meets the rate limit resumes, and asks for nothing twice") {
  for (int number = 9000; number <= 9032; ++number) publish(number, number >= 9011 ? k_unicode_slip : "");
  settings["requests_left"] = 4;
  const ToolRun stopped = search(9000, 9032, {"--backend", "cpu", "--case", "tools:unicode"});
  CHECK(stopped.code == 4);
  CHECK_HAS(stopped.reason(), "rate limit");
  settings["requests_left"] = 60;
  culprit_between(ask({"resume", string_at(stopped.json(), "folder"), "-o", "json"}), "b9010", "b9011");
  CHECK(downloads() == 7);
  CHECK(requests("/repos/") == 8);
}

TEST_CASE_FIXTURE(Prebuilt, "with a clone, a search goes on from the two releases to the commit") {
  const Strings hashes = commits({"", "", "", "", k_unicode_slip, k_unicode_slip, k_unicode_slip});
  for (const std::size_t place : {0, 1, 5, 6}) git(fmt::format("tag b{} {}", 9000 + place, hashes[place]));
  for (const int place : {0, 1, 5, 6}) publish(9000 + place, place >= 4 ? k_unicode_slip : "");
  const Words options = {"--backend", "cpu", "--case", "tools:unicode", "--repo", "toy"};
  CHECK_HAS(string_at(culprit_between(search(9000, 9006, options), hashes[3], hashes[4]), "link"),
            "b9001...b9005");
  const ToolRun unbuilt = search(9000, 9006, options + Words{"--build-command", "false"});
  culprit_between(unbuilt, "b9001", "b9005");
  CHECK_HAS(run({"report", string_at(unbuilt.json(), "folder")}).out, "does not build");

  // Releases that are one commit apart need no build.
  const long built = builds();
  for (const std::size_t place : {3, 4}) git(fmt::format("tag b{} {}", 9000 + place, hashes[place]));
  publish(9003);
  publish(9004, k_unicode_slip);
  culprit_between(search(9003, 9004, options), hashes[3], hashes[4]);
  CHECK(builds() == built);
}

TEST_CASE_FIXTURE(Prebuilt, "one search finds the culprit of every regression, and gets each build once") {
  for (int number = 9000; number <= 9016; ++number)
    publish(number, std::string(number >= 9005 ? "--sim-fault slip" : "") +
                        (number >= 9012 ? " --sim-decode 3500" : ""));
  const ToolRun outcome =
      follow_up(ask({"compare", "--old", "release:b9000", "--new", "release:latest", "--backend", "vulkan",
                     "-m", model(), "--case", "tools:unicode,tools:string-true,speed:*", "-p", "64", "-n",
                     "24", "--brackets", "2", "-o", "json"}));
  REQUIRE_MESSAGE(outcome.code == 0, outcome.out, outcome.err);
  std::map<std::string, Strings> blamed;
  const Json report = outcome.json();
  for (const Json& culprit : report.at("culprits")) {
    for (const Json& it : culprit.at("faults")) blamed[culprit.at("first_bad")].push_back(it.at("check"));
  }
  CHECK(blamed == std::map<std::string, Strings>{{"b9005", {"tools", "tools"}}, {"b9012", {"speed"}}});
  CHECK(shell("grep /storage/ github.log | sort | uniq -d").out == "");
  const std::string folder = string_at(outcome.json(), "folder");
  CHECK_HAS(run({"report", folder, "-o", "issue", "--case", "speed:*"}).out, "b9011...b9012");
  CHECK_HAS(run({"report", folder, "-o", "issue", "--case", "tools:unicode"}).out, "b9004...b9005");
}

TEST_CASE_FIXTURE(Prebuilt, "containers are searched by the tags of their image") {
  for (const int number : {9000, 9013, 9026, 9040, 9055, 9070}) publish(number);
  write_script(path("bin/docker"), fmt::format(R"(case $1 in
  pull) echo "$2" >> {0}; exit;;
  image) grep -qx "$3" {0}; exit;;
  stop) kill $(cat "{0}-$2"); exit;;
  run) echo $$ > "{0}-$4";;
  *) exit;;
esac
for word; do case $word in --help) exit;; 127.0.0.1:*:8080) port=$(echo "$word" | cut -d: -f2);; *:server-cuda-b*) build=${{word##*-b}};; esac; done
[ "$build" -lt 9040 ] || fault='{1}'
exec {2} $fault --port "$port")",
                                               path("pulled"), k_unicode_slip, shell_quote(BRACKET_SIM)));
  env["PATH"] = path("bin") + ":" + env["PATH"];
  const std::string series =
      replace_all(env["GITHUB_API_URL"], "http://", "") + "/ggml-org/llama.cpp:server-cuda";
  const ToolRun outcome = follow_up(
      ask({"compare", "--old",
           fmt::format("docker run --rm --name a${{PORT}} -p 127.0.0.1:${{PORT}}:8080 {}-b9000", series),
           "--old-stop", "docker stop a${PORT}", "--new",
           fmt::format("docker run --rm --name a${{PORT}} -p 127.0.0.1:${{PORT}}:8080 {}-b9070", series),
           "--new-stop", "docker stop a${PORT}", "-m", model(), "--case", "tools:unicode", "-o", "json"}));
  CHECK_HAS(string_at(culprit_between(outcome, "b9026", "b9040"), "link"), "b9026...b9040");
  CHECK(shell("sort pulled | uniq -d").out == "");
  CHECK_HAS(read("pulled"), series + "-b9040");
}

TEST_CASE_FIXTURE(Prebuilt, "real builds serve as releases, and two packages are searched by their numbers") {
  for (const int number : {6999, 8224, 8646}) {
    // What the package has from other packages stays where it is.
    const std::string folder = path(std::to_string(number));
    REQUIRE(shell(fmt::format("mkdir {1} && cp {0}/bin/llama-server {1}/server && cp -a "
                              "{0}/lib/lib[lgm][lgt][am][mld]*.so* {1} && cp -a {0}/bin/libggml*.so {1}; rm "
                              "-f {1}/*vulkan*; true",
                              real_build(number), folder))
                .code == 0);
    write_script(folder + "/llama-server",
                 fmt::format("here=$(dirname \"$0\"); chmod +x "
                             "\"$here/server\"\nLD_LIBRARY_PATH=$here:{}/lib exec \"$here/server\" \"$@\"",
                             real_build(number)));
    settings["releases"][std::to_string(number)] = folder;
  }
  const Words test = {"-m", model(), "--case", "api:chat-json-object", "-o", "json", "--", "-t",
                      "1",  "-c",    "2048"};
  CHECK(ask(Words{"compare", "--old", "release:b6999", "--new", "release:b8646", "--backend", "cpu"} + test)
            .code == 1);
  const ToolRun packages = ask(Words{"compare", "--old", real_build(8224), "--new", real_build(8646)} + test);
  CHECK_HAS(string_at(packages.json(), "bisect"), "--good release:b8224 --bad release:b8646");
  culprit_between(follow_up(packages), "b8224", "b8646");
}
