#include "base/lists.hpp"
#include "llama/client/api.hpp"
#include "support/fixtures.hpp"
#include "support/property.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

// Piece i arrives at second i.
Reply read_pieces(const Words& pieces, int status = 200, bool streamed = true) {
  ReplyReader reader(streamed, 100);
  HttpResult result{.status = status};
  for (const auto& piece : pieces) {
    const ReadResult intake = reader.feed(status, piece, result.seconds++);
    if (intake == ReadResult::too_large) result.transport = Transport::too_large;
    if (intake == ReadResult::too_large || intake == ReadResult::enough) break;
  }
  return reader.finish(result);
}

std::string capture(const std::string& build, const std::string& name) {
  return data_file("captures/" + build + "/" + name);
}

std::string delta(const std::string& fields) {
  return R"(data: {"choices":[{"delta":{)" + fields + "}}]}\n\n";
}

const char* const k_finish = "data: {\"choices\":[{\"finish_reason\":\"stop\",\"delta\":{}}]}\n\n";

}  // namespace

TEST_CASE("every build's stream gives the same reply as its plain response") {
  for (const auto& build : captured_builds()) {
    CAPTURE(build);
    const Reply streamed = read_pieces({capture(build, "chat-stream.sse")});
    REQUIRE(streamed.error == "");
    CHECK(streamed.prompt_tokens == 93);
    CHECK(streamed.timings->prompt_n == 74);
    CHECK(streamed.timings->predicted_n == 8);
    CHECK(streamed.content.starts_with(" accoun"));
    const Reply plain = read_pieces({capture(build, "chat.json")}, 200, false);
    CHECK(plain.ok());
    CHECK(plain.finish_reason == streamed.finish_reason);
    CHECK(plain.prompt_tokens == streamed.prompt_tokens);
    CHECK(read_pieces({capture(build, "spec-stream.sse")}).timings->draft_n > 0);
  }
}

TEST_CASE("a stream reads the same wherever it is cut and whatever its line ends") {
  check_property(
      [] {
        const std::string original = capture(*rc::gen::elementOf(captured_builds()), "chat-stream.sse");
        const std::string noisy = replace_all(original, "\n\n", "\n\n:\n\n: ping\nid: 7\n\n");
        const std::string body = replace_all(noisy, "\n", *rc::gen::element<std::string>("\n", "\r\n", "\r"));
        Words pieces;
        for (std::size_t at = 0; at < body.size(); at += pieces.back().size())
          pieces.push_back(body.substr(at, *rc::gen::inRange<std::size_t>(1, 400)));
        const Reply reply = read_pieces(pieces);
        RC_ASSERT(reply.ok());
        RC_ASSERT(reply.content == read_pieces({original}).content);
        RC_ASSERT(reply.timings->predicted_ms == read_pieces({original}).timings->predicted_ms);
      },
      60);
}

TEST_CASE("a stream that stops anywhere before DONE is never whole") {
  const std::string body = capture("b9222", "chat-stream.sse");
  const std::size_t done = body.find("[DONE]") + 6;
  for (std::size_t size = 0; size < done; size += size + 40 < done ? 37 : 1)
    CHECK_FALSE(read_pieces({body.substr(0, size)}).ok());
  CHECK(read_pieces({body.substr(0, done)}).ok());
  CHECK_HAS(read_pieces({body.substr(0, done - 12)}).error, "no [DONE]");
}

TEST_CASE("the first token is the first content or reasoning") {
  const Reply reply = read_pieces({":\n\n", delta(R"("role":"assistant","content":null)"),
                                   delta(R"("content":"")"), delta(R"("reasoning_content":"hm")"),
                                   delta(R"("content":"yes")"), k_finish, "data: [DONE]\n\n"});
  CHECK(reply.ok());
  CHECK(reply.first_token_s == 3);
  CHECK(reply.last_token_s == 4);
  CHECK(reply.reasoning == "hm");
  CHECK(reply.content == "yes");
}

TEST_CASE("errors are found in every form") {
  for (const char* build : {"b7880", "b8646", "b9222", "b10470"}) {
    CHECK(read_pieces({capture(build, "midstream-error.sse")}).error ==
          "error inside a 200: Context size has been exceeded.");
    CHECK_HAS(read_pieces({capture(build, "overflow-stream.sse")}, 400).error,
              "HTTP 400: request (5053 tokens) exceeds");
  }
  CHECK_HAS(read_pieces({capture("b6441", "overflow-stream.sse")}).error,
            "inside a 200: the request exceeds");
  CHECK_HAS(read_pieces({capture("b9222", "overflow.json")}).error, "inside a 200: request (5053");
  CHECK(read_pieces({"<html>Bad Gateway</html>"}, 502).error == "HTTP 502: <html>Bad Gateway</html>");
  CHECK_HAS(read_pieces({"data: [1]\n\n", k_finish, "data: [DONE]\n\n"}).error, "not a JSON object");
}

TEST_CASE("absurd replies are refused at a stated limit") {
  CHECK(read_pieces({"data: ", std::string(k_largest_event, 'x')}).error ==
        "one event is over the limit of 4 MiB");
  CHECK(read_pieces(Words(17, ":" + std::string(1U << 20U, 'x') + "\n")).error ==
        "the reply is over the limit of 16 MiB");
  CHECK_HAS(read_pieces(Words(2000, delta(R"("content":"a")"))).error, "limit of 1400 events");
  CHECK_FALSE(read_pieces({"data: " + std::string(100'000, '[') + std::string(100'000, ']') + "\n\n"}).ok());
}

TEST_CASE("every build's props give the context and the samplers") {
  for (const auto& build : captured_builds()) {
    const Props props = parse_props(capture(build, "props.json"));
    CHECK(props.context == 4096);
    CHECK(props.eos_token == "</s>");
    CHECK(props.settings.at("temperature") == "0.8");
    CHECK_FALSE(props.settings.contains("seed"));
  }
}

TEST_CASE("an event that is like the last gives the same reply as one that is parsed") {
  check_property([] {
    const auto fields = *rc::gen::container<Words>(rc::gen::element<std::string>(
        R"("content":"a")", R"("content":" b c")", R"("content":"")", R"("content":"\n")", R"("content":"é")",
        R"("content":"a","reasoning_content":"x")", R"("reasoning_content":"a")",
        R"("reasoning_content":"y")", R"("content":"a\"}")", R"("content":"a"b")"));
    Words alike = mapped(fields, delta);
    Words unlike;
    for (const auto& it : alike)
      unlike.push_back(replace_all(it, "{\"choices", fmt::format(R"({{"id":{},"choices)", unlike.size())));
    alike.emplace_back(k_finish);
    unlike.emplace_back(k_finish);
    const Reply fast = read_pieces(alike);
    const Reply parsed = read_pieces(unlike);
    RC_ASSERT(fast.content == parsed.content);
    RC_ASSERT(fast.reasoning == parsed.reasoning);
    RC_ASSERT(fast.token_events == parsed.token_events);
    RC_ASSERT(contains(fast.error, "not a JSON object") == contains(parsed.error, "not a JSON object"));
  });
}
