#include <set>

#include "check/timed_sample.hpp"
#include "support/fixtures.hpp"
#include "support/property.hpp"
#include "util/error.hpp"
#include "workload/prompt.hpp"
#include "workload/prose.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

// A template of 12 tokens, a token a word, and a token a byte outside ASCII.
int count_tokens(const std::string& text) {
  return 12 + static_cast<int>(std::ranges::count_if(
                  text, [](unsigned char byte) { return byte == ' ' || byte == '\n' || byte > 0x7F; }));
}

Validity judged(const Workload& workload, int prompt_tokens, int prompt_n, int predicted_n) {
  Sample sample{.workload = workload, .sent_tokens = workload.depth + workload.prompt};
  judge_sample(sample, {.prompt_tokens = prompt_tokens, .timings = Timings{prompt_n, 627, predicted_n, 1000}},
               {.template_tokens = 19, .context = 65536});
  return sample.validity;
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

TEST_CASE("only a reply that did all the work is valid") {
  const Workload plain{24663, 256, 0};
  CHECK(judged(plain, 24663, 24663, 256) == Validity::valid);
  CHECK(judged(plain, 24663, 24644, 256) == Validity::valid);
  CHECK(judged(plain, 24663, 4, 256) == Validity::cached);
  CHECK(judged(plain, 24663, 24500, 256) == Validity::cached);
  CHECK(judged(plain, 3005, 3005, 256) == Validity::truncated);
  CHECK(judged(plain, 24663, 24663, 255) == Validity::cut_short);
  CHECK(judged({65500, 256, 0}, 65500, 65500, 256) == Validity::truncated);

  const Workload deep{1024, 256, 32768};
  CHECK(judged(deep, 33792, 1028, 256) == Validity::valid);
  CHECK(judged(deep, 33792, 33792, 256) == Validity::depth_missed);
  CHECK(judged(deep, 33792, 1, 256) == Validity::cached);
}

TEST_CASE("the captured cache hits and silent truncations are caught") {
  const auto judge_capture = [](const std::string& name, int sent) {
    ReplyReader reader(false, 8);
    reader.feed(200, data_file("captures/" + name), 0);
    const Reply reply = reader.finish({.status = 200});
    Sample sample{.workload = {sent, 2, 0}, .sent_tokens = sent > 0 ? sent : reply.prompt_tokens.value()};
    sample.workload.prompt = sample.sent_tokens;
    judge_sample(sample, reply, {.template_tokens = 19});
    return sample.validity;
  };
  for (const auto& build : captured_builds())
    CHECK(judge_capture(build + "/cache-hit.json", 0) == Validity::cached);
  CHECK(judge_capture("b5649/overflow.json", 5053) == Validity::truncated);
  CHECK(judge_capture("ik-8337e4c/overflow.json", 5053) == Validity::truncated);
}
