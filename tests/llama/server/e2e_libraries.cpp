#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

// Builds that are laid out like llama.cpp's: a stub that needs libllama.so, and then runs the simulated
// server.
struct StubBuilds : Workspace {
  void make(const std::string& name, const std::string& runpath, int version) const {
    fs::create_directories(path(name + "/bin"));
    write_file(path("lib.cpp"), fmt::format("int version() {{ return {}; }}", version));
    write_file(path("main.cpp"),
               "#include <unistd.h>\n#include <sys/wait.h>\nint version();\n"
               "int main(int, char** argv) { if (fork() == 0) execv(\"" BRACKET_SIM
               "\", argv); wait(nullptr); return version(); }");
    const std::string script = fmt::format(
        "{0} -shared -fPIC lib.cpp -o {1}/bin/libllama.so && {0} main.cpp -L{1}/bin -lllama -Wl,-rpath,{2} "
        "-o {1}/bin/llama-server",
        BRACKET_CXX, name, shell_quote(runpath));
    REQUIRE(output_of({{"/bin/sh", "-c", script}, env, path("")}, 120));
  }

  ToolRun doctor(const std::string& side) const {
    fs::remove_all(path("run"));
    return run({"doctor", side, "-o", "json", "--out", "run"});
  }

  std::string id_of(const std::string& side) const {
    return doctor(side).json().at("sides")[0].at("build").at("id");
  }
};

}  // namespace

TEST_CASE_FIXTURE(StubBuilds, "a build is known by its libraries and not by its stub or its place") {
  make("a", "$ORIGIN", 1);
  make("b", "$ORIGIN", 2);
  fs::copy(path("a"), path("copy"), fs::copy_options::recursive);
  CHECK(doctor("a").findings("library_path") == "");
  CHECK(id_of("a") != id_of("b"));
  CHECK(id_of("a") == id_of("copy"));
  fs::remove_all(path("run"));
  CHECK_HAS(run(compare("a", "copy") + Words{"--brackets", "1"}).findings("same_build"), "the same code");
}

TEST_CASE_FIXTURE(StubBuilds, "a copy that still points at the original is flagged and runs its own code") {
  make("new", path("new/bin") + ":", 1);
  fs::copy(path("new"), path("old"), fs::copy_options::recursive);
  make("new", path("new/bin") + ":", 2);
  const std::string as_folder = doctor("old").findings("library_path");
  CHECK_HAS(as_folder, "by itself it takes libllama.so from another build's folder");
  CHECK(doctor("new").findings("library_path") == "");  // as every CMake build has it
  write_file(path("libz.so.1"), "");
  CHECK_HAS(doctor("new").findings("library_path"), "has an empty entry");
  fs::remove(path("libz.so.1"));
  CHECK(id_of("old") != id_of("new"));

  CHECK_HAS(doctor("old/bin/llama-server -t 1").findings("library_path"), "that build's code is what runs");
  CHECK(id_of("old/bin/llama-server -t 1") == id_of("new"));
}

TEST_CASE_FIXTURE(StubBuilds, "a moved build works with a warning and a missing library fails") {
  make("moved", "/gone/build/bin", 1);
  const ToolRun moved = doctor("moved");
  CHECK(moved.code == 0);
  CHECK_HAS(moved.findings("library_path"), "by itself it cannot find libllama.so");
  CHECK_HAS(moved.findings("library_path"), "names /gone/build/bin, which does not exist");

  fs::remove(path("moved/bin/libllama.so"));
  const ToolRun missing = doctor("moved");
  CHECK(missing.code == 1);
  CHECK_HAS(missing.findings("library_path"), "the loader cannot find libllama.so");
  CHECK_HAS(missing.findings("launch_failed"), "exited with code 127");
}
