#include "harness/timed_sample.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

Validity judged(Expectation asked, int prompt_tokens, int prompt_n, int predicted_n) {
  Sample sample{.sent_tokens = asked.depth + asked.prompt};
  asked.template_tokens = 19;
  asked.context = 65536;
  judge_sample(sample, {.prompt_tokens = prompt_tokens, .timings = Timings{prompt_n, 627, predicted_n, 1000}},
               asked);
  return sample.validity;
}

}  // namespace

TEST_CASE("only a reply that did all the work is valid") {
  const Expectation plain{24663, 256, 0};
  CHECK(judged(plain, 24663, 24663, 256) == Validity::valid);
  CHECK(judged(plain, 24663, 24644, 256) == Validity::valid);
  CHECK(judged(plain, 24663, 4, 256) == Validity::cached);
  CHECK(judged(plain, 24663, 24500, 256) == Validity::cached);
  CHECK(judged(plain, 3005, 3005, 256) == Validity::truncated);
  CHECK(judged(plain, 24663, 24663, 255) == Validity::cut_short);
  CHECK(judged({65500, 256, 0}, 65500, 65500, 256) == Validity::truncated);

  const Expectation deep{1024, 256, 32768};
  CHECK(judged(deep, 33792, 1028, 256) == Validity::valid);
  CHECK(judged(deep, 33792, 33792, 256) == Validity::depth_missed);
  CHECK(judged(deep, 33792, 1, 256) == Validity::cached);
}

TEST_CASE("the captured cache hits and silent truncations are caught") {
  const auto judge_capture = [](const std::string& name, int sent) {
    ReplyReader reader(false, 8);
    reader.feed(200, data_file("captures/" + name), 0);
    const Reply reply = reader.finish({.status = 200});
    Sample sample{.sent_tokens = sent > 0 ? sent : reply.prompt_tokens.value()};
    judge_sample(sample, reply, {.prompt = sample.sent_tokens, .generated = 2, .template_tokens = 19});
    return sample.validity;
  };
  for (const auto& build : captured_builds())
    CHECK(judge_capture(build + "/cache-hit.json", 0) == Validity::cached);
  CHECK(judge_capture("b5649/overflow.json", 5053) == Validity::truncated);
  CHECK(judge_capture("ik-8337e4c/overflow.json", 5053) == Validity::truncated);
}

TEST_CASE("a long default system prompt may come from the cache, and a task may not") {
  const auto judge_task = [](int evaluated) {
    Sample sample{.workload = {.is_natural = true}, .sent_tokens = 300};
    judge_sample(sample, {.prompt_tokens = 300, .timings = Timings{evaluated, 50, 64, 1000}},
                 {.prompt = 300, .generated = 64, .template_tokens = 250});
    return sample.validity;
  };
  CHECK(judge_task(55) == Validity::valid);
  CHECK(judge_task(20) == Validity::cached);
}
