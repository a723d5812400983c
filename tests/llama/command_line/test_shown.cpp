#include "llama/command_line/secrets.hpp"
#include "llama/command_line/shown.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("an everyday command is stored whole, so that it need not be typed again") {
  for (const std::string text :
       {"systemctl --user stop llama-server.service", "docker compose -f ~/llm/compose.yaml up -d",
        "cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_CUDA_ARCHITECTURES=86 "
        "-DGPU_TARGETS=gfx1100",
        "git cherry-pick -n 566059a26b0ce8faec4ea053605719d399c64cc5 && CC=clang-18 make -j$(nproc)"})
    CHECK(masked_shell(text) == text);
}

TEST_CASE("no part of a signed address is shown") {
  note_secrets_in("https://box/m.gguf?id=AKIA1&sig=x9Kq2 https://box/m.gguf?download=true");
  CHECK(masked("https://box/m.gguf?id=AKIA1&sig=x9Kq2") == "https://box/m.gguf?***");
  CHECK(masked("https://box/m.gguf?download=true") == "https://box/m.gguf?download=true");
}

TEST_CASE("what may be a token is left out of a stored command") {
  CHECK(masked_shell("curl https://hooks.example.com/T0A/x9Kq2") == "curl https://hooks.example.com/***");
  CHECK(masked_shell("git pull; notify 0123456789abcdef0123") == "git pull; notify ***");
  CHECK(masked_shell("cmake -DLLAMA_HF_TOKEN=a1b2c3d4e5f6") == "cmake ***");
}
