#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE_FIXTURE(Workspace,
                  "real 8646 serves a model from an older build's download cache, and leaves it there") {
  // As much of Hugging Face's API as the move needs. The model itself cannot be downloaded.
  const std::string commit(40, 'a');
  const std::string sha256 = shell("sha256sum model.gguf").out.substr(0, 64);
  const Json lfs = {{"oid", sha256}, {"size", fs::file_size(model())}};
  fs::create_directories(path("hub/api/models/me/tiny/tree"));
  write_file(path("hub/api/models/me/tiny/refs"),
             to_text({{"branches", Json::array({{{"name", "main"}, {"targetCommit", commit}}})}}));
  write_file(path("hub/api/models/me/tiny/tree/" + commit),
             to_text(Json::array({{{"type", "file"}, {"path", "tiny.gguf"}, {"lfs", lfs}}})));
  const Process hub(
      {{"/usr/bin/env", "python3", "-u", "-m", "http.server", "0", "-b", "127.0.0.1", "-d", path("hub")},
       env},
      path("hub.log"), Words());
  REQUIRE(eventually([&] { return contains(read("hub.log"), "/) ..."); }));
  env["MODEL_ENDPOINT"] = split(split(read("hub.log"), '(')[1], ')')[0];

  env["LLAMA_CACHE"] = path("downloads");
  fs::create_directories(path("downloads"));
  fs::copy_file(model(), path("downloads/me_tiny_tiny.gguf"));
  write_file(path("downloads/manifest=me=tiny=latest.json"),
             to_text({{"ggufFile", {{"rfilename", "tiny.gguf"}, {"lfs", {{"sha256", sha256}}}}}}));
  const std::string before = shell("ls -lR downloads").out;

  const ToolRun outcome = run({"doctor", real_build(8646) + "/bin/llama-server -hf me/tiny -c 512"});
  CHECK_MESSAGE(outcome.code == 0, outcome.out, outcome.err);
  CHECK(shell("ls -lR downloads").out == before);
}
