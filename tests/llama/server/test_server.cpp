#include <csignal>

#include "base/os/interrupt.hpp"
#include "base/os/process.hpp"
#include "llama/server/failure.hpp"
#include "llama/server/gpu.hpp"
#include "llama/server/log.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("the line that matters is the first error and not the last") {
  for (const auto& build : captured_builds()) {
    CHECK(line_that_matters(data_file("captures/" + build + "/bad-model.log"))
              .starts_with("gguf_init_from_file: failed to open"));
    CHECK(line_that_matters(data_file("captures/" + build + "/bad-flag.log"))
              .ends_with(" argument: --no-such-flag"));
  }
  CHECK(line_that_matters("0.10.379.100 I slot: new prompt\n0.10.379.127 ") == "slot: new prompt");
  CHECK(line_that_matters("warning: failed to mlock\nggml.c:5: GGML_ASSERT(x) failed\nbye") ==
        "ggml.c:5: GGML_ASSERT(x) failed");
  CHECK(line_that_matters(
            "terminate called after throwing an instance of 'std::runtime_error'\n  what():  bad\n") ==
        "what():  bad");
  CHECK(line_that_matters(strip_colour(
            "\x1b[34m0.00.024.196\x1b[0m \x1b[31mE it broke\n\x1b[0m0.00.024.197 I bye")) == "it broke");
  CHECK(line_that_matters("loading\nstill loading\n") == "still loading");
  CHECK(line_that_matters("") == "");
  CHECK(cause_of_exit({.signal = SIGSEGV}, "srv: done request: POST /tokenize 200\n", "").log_line.empty());
  CHECK_HAS(line_that_matters("llama_model_load: error loading model: corrupted\nencountered an error while "
                              "trying to fit params"),
            "corrupted");
}

TEST_CASE("CPU features are read from the log where it has them") {
  CHECK(cpu_features(data_file("captures/b9222/bad-model.log")) == "LLAMAFILE OPENMP REPACK SSE3");
  CHECK(cpu_features(data_file("captures/ik-8337e4c/bad-model.log")) == "AVX AVX2 F16C FMA SSE3 SSSE3");
  CHECK(cpu_features(data_file("captures/b10470/bad-model.log")) == "");
}

TEST_CASE("nvidia-smi's missing values are not read as zero") {
  const auto gpus =
      parse_gpus("NVIDIA GeForce RTX 4090, 24564, 61, 2520\nNVIDIA GB10, [N/A], 40, [N/A]\nNo devices\n");
  REQUIRE(gpus.size() == 2);
  CHECK(gpus[0].clock_mhz == 2520);
  CHECK_FALSE(gpus[1].memory_mib.has_value());
  const auto processes = parse_gpu_processes("812, /bin/a,b --api-key k, 9400 MiB\n9, x, [N/A]\n");
  CHECK(describe(processes.at(0)) == "/bin/a,b (pid 812, 9400 MiB)");
  CHECK(describe(processes.at(1)) == "x (pid 9)");
}

TEST_CASE("a large file's hash is kept for the next run, until the file changes") {
  const TempFolder folder;
  const fs::path store = folder.path() / "cache/hashes";
  const fs::path library = folder.path() / "library";
  write_file(library, std::string(2U << 20U, 'a'));
  pause_for(3.1);
  const std::string hash = FileHashes(store).of(library);
  const std::string marked(hash.size(), 'f');
  write_file(store, replace_all(read_file(store, 1000).value(), hash, marked));
  CHECK(FileHashes(store).of(library) == marked);
  write_file(library, std::string(2U << 20U, 'b'));
  CHECK(FileHashes(store).of(library) == sha256(std::string(2U << 20U, 'b')));
}

TEST_CASE("a file's hash follows its content") {
  const TempFolder folder;
  FileHashes hashes;
  write_file(folder.path() / "f", "abc");
  CHECK(hashes.of(folder.path() / "f") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  write_file(folder.path() / "f", "abd");
  CHECK_FALSE(hashes.of(folder.path() / "f").starts_with("ba7816bf"));
}

TEST_CASE("a process tells how it ended and its log holds no secret") {
  const TempFolder folder;
  const auto run = [&](const std::string& script) {
    return describe(
        Process({{"/bin/sh", "-c", script}, current_environment()}, folder.path() / "log", {"sk-secret"})
            .wait(60)
            .value());
  };
  CHECK(run("printf 'a sk-secret sk-se'; sleep 0.1; printf 'cret sk-s' >&2; exit 3") == "exited with code 3");
  CHECK(read_file(folder.path() / "log", 100) == "a ********* ********* sk-s");
  CHECK(run("kill -SEGV $$") == "was killed by signal 11 (SIGSEGV)");
  CHECK(describe(Process({{"/no/such"}}, folder.path() / "log", {}).wait(60).value()) ==
        "could not be run: No such file or directory");
}

TEST_CASE("stopping a process ends what it started even outside its group") {
  const TempFolder folder;
  Process process({{"/bin/sh", "-c", "setsid sleep 600 & sleep 600 & wait"}, current_environment()},
                  folder.path() / "log", {});
  while (process.family().size() < 3) REQUIRE_FALSE(process.wait(0.01).has_value());
  process.wait(0.2);
  const auto family = process.family();
  process.stop();
  for (const pid_t pid : family) CHECK_FALSE(is_folder(fmt::format("/proc/{}", pid)));
}

TEST_CASE("an abort is the cause of a crash, also where it has run into another line") {
  CHECK(
      line_that_matters("0.01.200.218 I /src/llama.cpp/common/common.cpp:1489: failed to remove sequence 0\n"
                        "#6  0x0000564af49e2f8f in main ()\n[Inferior 1 (process 13993) detached]\n") ==
      "common.cpp:1489: failed to remove sequence 0");
}
