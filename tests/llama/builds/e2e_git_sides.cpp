#include "support/toy_repo.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct GitSides : ToyRepo {
  ToolRun compare_refs(const std::string& old_side, const std::string& new_side,
                       const Words& more = {}) const {
    return run(Words{"compare", "--old", old_side, "--new", new_side, "--repo", "toy", "-o", "json"} +
               speed() + more);
  }
};

}  // namespace

TEST_CASE_FIXTURE(GitSides, "a tag and a branch are built once, and a dirty checkout is left as it was") {
  commit("");
  git("tag v1");
  commit("--sim-decode 4000");
  write_file(path("toy/flags-main"), "broken, and staged\n");
  git("add .");
  write_file(path("toy/flags-main"), "broken, and not staged\n");
  write_file(path("toy/flags-untracked"), "broken\n");
  const std::string before = state();

  const ToolRun first = compare_refs("git:v1", "git:main");
  CHECK(first.code == 1);
  CHECK(first.cell("decode").at("delta_pct").get<double>() == doctest::Approx(-20));
  CHECK_HAS(first.findings("command_adjusted"), "(commit-2), built with CMake's defaults");
  CHECK(builds() == 2);
  CHECK(compare_refs("git:main~1", "git:main --sim-decode 5000").code == 0);
  CHECK(builds() == 2);
  CHECK(state() == before);

  CHECK(compare_refs("git:v1", "git:v1", {"--cmake-args=-DOTHER=1"}).code == 0);
  CHECK(builds() == 3);
}

TEST_CASE_FIXTURE(GitSides, "a commit gets the CMake options of the user's own build, and says so") {
  commits({"", ""});
  REQUIRE(shell("cmake -S toy -B toy/build -DLLAMA_BUILD_WEBUI=ON '-DTOY_FLAGS=--sim-decode 2500'").code ==
          0);
  const ToolRun outcome =
      run(Words{"compare", "--old", "toy/build", "--new", "git:HEAD~1", "-o", "json"} + speed());
  CHECK(outcome.code == 0);
  CHECK(outcome.cell("decode").at("new").get<double>() == doctest::Approx(2500));
  CHECK_HAS(outcome.err, "with the CMake options of your build in " + path("toy/build"));
  CHECK_HAS(outcome.err, "-DTOY_FLAGS=--sim-decode 2500");
  CHECK_FALSE(contains(outcome.err, "WEBUI"));
  const std::string logs = shell("cat $(find . -name '*.log')").out;
  for (const char* name : {"BUILD_UI", "BUILD_WEBUI", "USE_PREBUILT_UI", "USE_PREBUILT_WEBUI"})
    CHECK_HAS(logs, fmt::format("-DLLAMA_{}=OFF", name));
}

TEST_CASE_FIXTURE(GitSides, "a build that fails gives its first error and its log") {
  commits({"", "broken"});
  const ToolRun cmake = compare_refs("git:HEAD~1", "git:HEAD");
  CHECK(cmake.code == 4);
  CHECK_HAS(cmake.err, "a toy that does not build");

  const ToolRun compiler =
      compare_refs("git:HEAD~1", "git:HEAD",
                   {"--build-command",
                    fmt::format("echo 'int a = first; int b = second;' > a.cpp; {} -c a.cpp", BRACKET_CXX)});
  const std::string last_line = split(trim(compiler.err), '\n').back();
  CHECK_HAS(last_line, "a.cpp:1:9: error:");
  CHECK_FALSE(contains(last_line, "second"));
  const auto log = last_line.find("(log: ") + 6;
  CHECK_HAS(read_file(last_line.substr(log, last_line.size() - log - 1), 1U << 20U).value(), "second");
  CHECK_HAS(compare_refs("git:HEAD~1", "git:HEAD", {"--build-command", "true"}).err,
            "left no build/bin/llama-server");
}

TEST_CASE_FIXTURE(GitSides, "a pull request is fetched into the cache, with a warning that even -q prints") {
  commit("");
  REQUIRE(shell("git clone -q toy clone").code == 0);
  git("update-ref refs/pull/7/head " + commit("--sim-decode 4000"));
  const Words words = Words{"compare", "--old", "git:main", "--repo", "clone", "-q"} + speed();
  const std::string refs = shell("git -C clone for-each-ref; ls -R clone/.git").out;

  const ToolRun dry = run(words + Words{"--new", "git:pull/7", "--dry-run"});
  CHECK_HAS(dry.out, "Building it runs that code");
  CHECK(builds() == 0);
  const ToolRun outcome = run(words + Words{"--new", "git:pull/7"});
  CHECK(outcome.code == 1);
  CHECK_HAS(outcome.err, "Building it runs that code");
  CHECK(shell("git -C clone for-each-ref; ls -R clone/.git").out == refs);
  CHECK_HAS(run(words + Words{"--new", "git:pull/8"}).err, "pull/8 cannot be fetched");
}

TEST_CASE_FIXTURE(GitSides, "the cache keeps to its limit, but for the builds that are in use") {
  const Strings hashes = commits({"", "", ""});
  env["LLAMA_BRACKET_BUILD_CACHE"] = "1.5M";
  const Words large = {"--build-command", "cmake -B build && head -c 1000000 /dev/zero > build/large"};
  CHECK(compare_refs("git:" + hashes[0], "git:" + hashes[1], large).code == 0);
  CHECK(compare_refs("git:" + hashes[2], "git:" + hashes[2], large).code == 0);
  const auto kept = filtered(list_folder(path("cache/llama-bracket/builds")), is_folder);
  REQUIRE(kept.size() == 1);
  CHECK(base_name(kept[0]).starts_with(hashes[2].substr(0, 9)));
}

TEST_CASE_FIXTURE(GitSides, "the cache deletes nothing of the user's, and no build that a run was given") {
  const Strings hashes = commits({"", "", ""});
  REQUIRE(
      shell("mkdir -p disk/photos cache/llama-bracket && ln -s ../../disk cache/llama-bracket/builds").code ==
      0);
  CHECK(compare_refs("git:" + hashes[0], "git:" + hashes[1]).code == 0);
  const auto build_of = [&](const std::string& hash) {
    return std::string(trim(shell("ls -d disk/" + hash.substr(0, 9) + "-???????????? 2>&-").out));
  };
  const std::string given = build_of(hashes[0]);
  REQUIRE(shell(fmt::format("cp -a {0} {0}.good", given)).code == 0);
  env["LLAMA_BRACKET_BUILD_CACHE"] = "0.000001M";
  CHECK(compare_refs(given, "git:" + hashes[2]).code == 0);
  CHECK(build_of(hashes[1]) == "");
  for (const auto& kept : {given, given + ".good", std::string("disk/photos")}) CHECK(is_folder(path(kept)));
}

TEST_CASE_FIXTURE(GitSides, "a build is made again when its command's scripts change, and shows no key") {
  commits({"", ""});
  write_script(path("home/build.sh"),
               R"sh(echo "$1"; . "$(dirname "$0")/flags.sh"; cmake -B build >>~/build.log)sh");
  write_script(path("home/flags.sh"), "A=1");
  const Words options = {"--build-command", "sh $HOME/build.sh zq81Kx77Lm20PqRs"};
  std::string all;
  const auto builds_after = [&](const std::string& change) {
    shell(change);
    const ToolRun outcome = compare_refs("git:HEAD~1", "git:HEAD", options);
    all += outcome.out + outcome.err;
    return builds();
  };
  CHECK(builds_after(":") == 2);
  CHECK(builds_after(":") == 2);
  CHECK(builds_after("echo >>home/build.sh") == 4);
  CHECK(builds_after("echo A=2 >home/flags.sh") == 6);
  CHECK_FALSE(contains(all + shell("grep -r zq81 results cache").out, "zq81"));
}

TEST_CASE_FIXTURE(GitSides, "a disk that fills while linking is no fault of the commit") {
  commits({"", ""});
  const ToolRun outcome = compare_refs("git:HEAD~1", "git:HEAD",
                                       {"--build-command",
                                        "echo 'ld: final link failed: No space left on device'; echo "
                                        "'collect2: error: ld returned 1'; false"});
  CHECK(outcome.code == 4);
  CHECK_HAS(outcome.err, "the disk is full");
}

TEST_CASE_FIXTURE(GitSides, "a ref or a clone that will not do is refused before anything is built") {
  commit("");
  for (const auto& [outcome, message] :
       {std::pair(compare_refs("git:main", "git:mian"), "'mian' is no commit, tag or branch"),
        {compare_refs("git:main", "git:"), "names no commit"},
        {run(Words{"check", "--server", "git:main"} + Words{"-m", model()}), "add --repo"},
        {run({"check", "--server", "git:main", "-m", model(), "--repo", "cache"}), "is not a git clone"}}) {
    CHECK(outcome.code == 2);
    CHECK_HAS(outcome.err, message);
  }
  CHECK(builds() == 0);
}
