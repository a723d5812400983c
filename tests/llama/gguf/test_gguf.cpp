#include "llama/gguf/header.hpp"
#include "llama/gguf/small_models.hpp"
#include "support/fixtures.hpp"
#include "support/property.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct Header {
  TempFolder folder;
  fs::path path = folder.path() / "m-00001-of-00003.gguf";
  std::string bytes = make_random_model({{"word"}}).substr(0, 12'000);
  std::size_t end = bytes.find("token_embd.weight") - 8;

  std::string outcome(std::string_view content) const {
    write_file(path, content);
    return refusal([&] { read_model_header(path); });
  }
};

}  // namespace

TEST_CASE_FIXTURE(Header, "a header gives its template and markers from any file of a split model") {
  REQUIRE(outcome(bytes.substr(0, end)) == "accepted");
  const ModelHeader header = read_model_header(folder.path() / "m-00002-of-00003.gguf");
  CHECK_HAS(header.chat_template, "<|im_start|>");
  REQUIRE(header.end_tokens.size() == 2);
  CHECK(header.special_tokens.at(header.end_tokens[0]).text == "</s>");
  CHECK(header.special_tokens.at(header.end_tokens[1]).text == "<|im_end|>");
  CHECK(header.special_tokens.at(header.bos_token).text == "<s>");
  CHECK(header.special_tokens.size() == 4);
}

TEST_CASE_FIXTURE(Header, "a header that is cut or lies about a size is refused") {
  for (std::size_t size = 4; size < end; size += 97)
    CHECK_HAS(outcome(bytes.substr(0, size)), "truncated or corrupt");
  CHECK_HAS(outcome("version https://git-lfs"), "is not a GGUF file");
  for (const std::size_t at : {std::size_t{16}, std::size_t{24}, bytes.find("tokenizer.ggml.tokens") + 29}) {
    CHECK_HAS(outcome(std::string(bytes).replace(at, 8, 8, '\x7F')), "is over the limit");
  }
}

TEST_CASE_FIXTURE(Header, "a damaged header is read or refused and nothing worse") {
  check_property([&] {
    std::string damaged = bytes;
    for (int i = *rc::gen::inRange(1, 6); i > 0; --i)
      damaged[*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, end))] = *rc::gen::arbitrary<char>();
    const std::string result = outcome(damaged);
    RC_ASSERT(result == "accepted" || contains(result, "GGUF"));
  });
}
