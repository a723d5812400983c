#include <set>

#include "base/error.hpp"
#include "llama/requests/prompt.hpp"
#include "llama/requests/prose.hpp"
#include "support/fixtures.hpp"
#include "support/property.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

// A template of 12 tokens, a token a word, and a token a byte outside ASCII.
int count_tokens(const std::string& text) {
  return 12 + static_cast<int>(std::ranges::count_if(
                  text, [](unsigned char byte) { return byte == ' ' || byte == '\n' || byte > 0x7F; }));
}

}  // namespace

TEST_CASE("a prompt comes within 1% of its length and never goes over") {
  check_property(
      [] {
        const int tokens = *rc::gen::inRange(32, 5000);
        const auto corpus = *rc::gen::element<std::string>(
            "", "short text", "東京😀",
            std::string(900, 'x') + " a b c d e f g h i j k l m n o p q r s t u v w x y z");
        PromptText text({*rc::gen::arbitrary<std::uint64_t>(), "id"}, corpus);
        const SizedPrompt prompt =
            size_prompt(text, tokens, *rc::gen::inRange<std::size_t>(0, 30000), count_tokens);
        RC_ASSERT(prompt.tokens == count_tokens(prompt.text));
        RC_ASSERT(prompt.tokens <= tokens);
        RC_ASSERT(prompt.tokens >= tokens * 0.99);
        RC_ASSERT(is_utf8(prompt.text));
      },
      100);
}

TEST_CASE("a long prompt is sized in a few calls") {
  PromptText text({1, "id"}, "");
  int calls = 0;
  const SizedPrompt prompt = size_prompt(text, 200'000, 800'000, [&](const std::string& it) {
    ++calls;
    return count_tokens(it);
  });
  CHECK(prompt.tokens >= 199'800);
  CHECK(calls <= 4);
}

TEST_CASE("a size that the template leaves no room for is an error") {
  PromptText text({1, "id"}, "");
  CHECK_THROWS_AS(size_prompt(text, 32, 100, [](const std::string& it) { return 500 + count_tokens(it); }),
                  RunError);
  CHECK_THROWS_AS(size_prompt(text, 1000, 100, [](const std::string& /*text*/) { return 3; }), RunError);
}

TEST_CASE("prompts repeat with their name and differ from the first word") {
  CHECK(PromptText({7, "a", 1}, "").with_body(500) == PromptText({7, "a", 1}, "").with_body(500));
  CHECK(PromptText({7, "a", 1}, "").with_body(500) != PromptText({8, "a", 1}, "").with_body(500));
  std::set<std::string> first_words;
  for (std::size_t i = 0; i < opener_count(); ++i)
    first_words.insert(split(PromptText({7, "a", i}, "same corpus").with_body(50), ' ')[0]);
  CHECK(first_words.size() == opener_count());
}
