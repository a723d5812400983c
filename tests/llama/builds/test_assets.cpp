#include "llama/builds/assets.hpp"
#include "llama/builds/backend.hpp"
#include "llama/builds/images.hpp"
#include "llama/client/web_get.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("the archive is chosen by system, processor, backend and version") {
  Release release{9400};
  for (const char* it :
       {"ubuntu-x64.zip", "ubuntu-x64.tar.gz", "ubuntu-arm64.tar.gz", "ubuntu-vulkan-arm64.tar.gz",
        "ubuntu-rocm-7.14-x64.tar.gz", "ubuntu-rocm-7.2-x64.tar.gz", "ubuntu-sycl-fp16-x64.tar.gz",
        "macos-arm64.tar.gz", "win-cpu-x64.zip", "win-cuda-13.3-x64.zip", "win-cuda-cu12.4-x64.zip",
        "win-hip-radeon-x64.zip"})
    release.assets.push_back({std::string("llama-b9400-bin-") + it});
  release.assets.push_back({"cudart-llama-bin-win-cuda-13.3-x64.zip"});
  release.assets.push_back({"llama-b9400-xcframework.zip"});
  const auto chosen = [&](const char* backend, const Platform& platform) -> std::string {
    const auto assets = choose_assets(release, parse_backend(backend), platform);
    if (!assets) return "none";
    return replace_all(assets->server.name, "llama-b9400-bin-", "") +
           (assets->runtime ? " " + assets->runtime->name : "");
  };
  const Platform ubuntu{"ubuntu", "x64"};
  const Platform windows{"win", "x64"};
  CHECK(chosen("cpu", ubuntu) == "ubuntu-x64.tar.gz");
  CHECK(chosen("vulkan", ubuntu) == "none");
  CHECK(chosen("vulkan", {"ubuntu", "arm64"}) == "ubuntu-vulkan-arm64.tar.gz");
  CHECK(chosen("hip", ubuntu) == "ubuntu-rocm-7.2-x64.tar.gz");
  CHECK(chosen("rocm-7.14", ubuntu) == "ubuntu-rocm-7.14-x64.tar.gz");
  CHECK(chosen("rocm-7.1", ubuntu) == "none");
  CHECK(chosen("sycl", ubuntu) == "ubuntu-sycl-fp16-x64.tar.gz");
  CHECK(chosen("cuda", ubuntu) == "none");
  CHECK(chosen("cuda", windows) == "win-cuda-cu12.4-x64.zip");
  CHECK(chosen("CUDA13", windows) == "win-cuda-13.3-x64.zip cudart-llama-bin-win-cuda-13.3-x64.zip");
  CHECK(chosen("rocm", windows) == "win-hip-radeon-x64.zip");
  CHECK(backends_in(release, ubuntu) == Strings{"cpu", "rocm-7.2", "rocm-7.14", "sycl-fp16"});
  CHECK_THROWS_AS(parse_backend("12.4"), InputError);
}

TEST_CASE("a build's first GPU is read from its list of devices") {
  CHECK(
      first_gpu_in(
          "ggml_cuda_init: found 1 ROCm devices:\nAvailable devices:\n  BLAS: MKL\n  ROCm0: AMD (1 MiB)\n") ==
      "ROCm0");
  CHECK(first_gpu_in("cuda: failed to initialize\nAvailable devices:\n") == "");
}

TEST_CASE("an image's series and build are read from a container's command") {
  const auto read = [](const std::string& word) {
    const auto image = image_in({.program = "sudo",
                                 .args = {"docker", "container", "run", "-v", "/a/llama.cpp:/b", word},
                                 .wrapping = Wrapping::other});
    return image ? fmt::format("{} {} {}", join(image->engine, "+"), image->series, image->number) : "none";
  };
  CHECK(read("ghcr.io/ggml-org/llama.cpp:server-cuda13-b9222") ==
        "sudo+docker ghcr.io/ggml-org/llama.cpp:server-cuda13 9222");
  CHECK(read("ghcr.io/ggml-org/llama.cpp:server") == "sudo+docker ghcr.io/ggml-org/llama.cpp:server 0");
  CHECK(read("mine:latest") == "none");
}

TEST_CASE("proxies are read as curl reads them") {
  const auto proxy = [](const char* url, const Environment& env) {
    const auto found = proxy_for(parse_url(url), env);
    return found ? to_string(found->url) : "none";
  };
  CHECK(proxy("https://a.example", {{"HTTPS_PROXY", "p:3128"}, {"http_proxy", "q"}}) == "http://p:3128");
  CHECK(proxy("https://a.example", {{"http_proxy", "q"}}) == "none");
  CHECK(proxy("https://a.example", {{"all_proxy", "http://u:w@p:1/"}}) == "http://p:1");
  CHECK(proxy("https://a.example", {{"https_proxy", "p"}, {"NO_PROXY", "b, .example"}}) == "none");
  CHECK(proxy("https://a.example", {{"https_proxy", "p"}, {"no_proxy", "ample"}}) == "http://p:80");
  CHECK_THROWS_AS(proxy("https://a.example", {{"https_proxy", "socks5://p"}}), InputError);
}
