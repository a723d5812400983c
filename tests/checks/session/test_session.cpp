#include "base/error.hpp"
#include "base/json.hpp"
#include "checks/session/session.hpp"
#include "llama/requests/request_fields.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

RecordedSession session_of(const std::string& bytes) {
  const TempFolder folder;
  write_file(folder.path() / "s", bytes);
  return read_session(folder.path() / "s");
}

std::string refusal_of(const std::string& bytes) {
  try {
    session_of(bytes);
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

// "route body tokens" for each turn.
Words turns_in(const std::string& bytes) {
  const RecordedSession session = session_of(bytes);
  Words turns;
  for (std::size_t i = 0; i < session.turns.size(); ++i)
    turns.push_back(
        fmt::format("{} {} {}", session.turns[i].route, session.body(i), session.turns[i].reply_tokens));
  return turns;
}

constexpr const char* k_own_recording = R"({"llama_bracket_session":1}
{"request":28,"path":"/v1/completions","body":{"prompt":"a}\""}}
{"request":90,"path":"/v1/messages","body":{"messages":[]}}
{"reply":90,"status":200,"tokens":5}
{"reply":28,"status":200,"tokens":7}
)";

}  // namespace

TEST_CASE("a recording is read however it was saved, and wherever it was cut off") {
  const Words expected = {R"(/v1/completions {"prompt":"a}\""} 7)", R"(/v1/messages {"messages":[]} 5)"};
  const std::string text = k_own_recording;
  std::string utf16 = "\xFF\xFE";
  for (const char letter : text) utf16 += {letter, '\0'};
  for (const std::string& saved :
       {text, "\xEF\xBB\xBF" + replace_all(text, "\n", "\r\n"), utf16, replace_all(text, ",", ",\n  "),
        "\xEF\xBB\xBF" + text + std::string(5U << 20U, ' ')})
    CHECK(turns_in(saved) == expected);
  for (std::size_t size = text.find("{\"request\":90"); size < text.size(); ++size)
    CHECK(session_of(text.substr(0, size)).body(0) == R"({"prompt":"a}\""})");
  CHECK_HAS(session_of(text + R"({"request":200,"pa)").notes.at(0), "breaks off at line 6");
}

TEST_CASE("a HAR file gives its completions in the order that they were sent") {
  const auto entry = [](const char* time, const char* method, const char* url, const Json& post) {
    return Json{{"startedDateTime", time},
                {"request", {{"method", method}, {"url", url}, {"postData", post}}},
                {"response", {{"content", {{"text", R"({"usage": {"completion_tokens": 9}})"}}}}}};
  };
  const Json entries = {
      entry("02", "POST", "http://h/upstream/m/v1/chat/completions?a=b", {{"text", R"({"messages":[2]})"}}),
      entry("03", "GET", "http://h/props", nullptr),
      entry("04", "POST", "http://h/v1/chat/completions", nullptr),
      entry("01", "POST", "http://h/completion", {{"text", R"({"prompt":"1"})"}})};
  const std::string har = to_text(
      {{"log", {{"version", "1.2"}, {"pages", Json::array({{{"id", "p"}}})}, {"entries", entries}}}}, 2);
  CHECK(turns_in(har) ==
        Words{R"(/completion {"prompt":"1"} 9)", R"(/v1/chat/completions {"messages":[2]} 9)"});
  CHECK_HAS(session_of(har).notes.at(0), "1 request is left out");
}

TEST_CASE("llama-swap's captures are read as a list, as lines and as a folder") {
  // {"prompt":"a"}, {"usage":{"output_tokens":4}} and {"prompt":"bb"}
  const std::string first = R"({"id": 9, "req_path": "/v1/completions", "req_body": "eyJwcm9tcHQiOiJhIn0=",
                                "resp_body": "eyJ1c2FnZSI6eyJvdXRwdXRfdG9rZW5zIjo0fX0="})";
  const std::string second =
      R"({"id": 10, "req_path": "/infill", "req_body": "eyJwcm9tcHQiOiJiYiJ9", "resp_body": null})";
  const Words expected = {R"(/v1/completions {"prompt":"a"} 4)", R"(/infill {"prompt":"bb"} 0)"};
  CHECK(turns_in("[" + second + "," + first + "]") == expected);
  CHECK(turns_in(second + first) == expected);
  const TempFolder folder;
  write_file(folder.path() / "9.json", first);
  write_file(folder.path() / "10.json", second);
  CHECK(read_session(folder.path()).body(0) == R"({"prompt":"a"})");
}

TEST_CASE("a file that is no session is refused with its line, and is not quoted") {
  CHECK_HAS(refusal_of(""), "holds no request");
  CHECK_HAS(refusal_of("{\"prompt\": \"a\"}\nprivate words"), "is not JSON in UTF-8, at line 2");
  const std::string refusal = refusal_of("{\"prompt\": \"a\"}\n\n{\"prompt\": private}");
  CHECK_HAS(refusal, "the entry at line 3 is not valid JSON");
  CHECK_FALSE(contains(refusal, "private"));
  CHECK_HAS(refusal_of(R"({"llama_bracket_session":2})"), "later version");
}

TEST_CASE("a session is cut at its limit of turns, and says so") {
  std::string text;
  for (int i = 0; i < 10'003; ++i) text += "{\"prompt\": \"a\"}\n";
  const RecordedSession session = session_of(text);
  CHECK(session.turns.size() == 10'000);
  CHECK_HAS(session.notes.at(0), "3 requests are left out");
}

TEST_CASE("a side that writes more or less is not slower or faster for that") {
  const auto pass = [](int tokens, double step_ms, TurnEnding last = TurnEnding::text) {
    SessionPass made;
    for (int number = 1; number <= 3; ++number)
      made.turns.push_back({.number = number,
                            .reply_tokens = tokens,
                            .first_token_ms = 100,
                            .total_ms = 100 + (tokens - 1) * step_ms});
    if (last == TurnEnding::error) made.turns.back() = {.number = 3, .ending = last, .total_ms = 1};
    return made;
  };
  const auto total_ms = [&](const SessionPass& it) {
    return times_at_like_lengths(it, pass(11, 10), 3).value_or(PassTimes()).total_ms;
  };
  for (const SessionPass& alike :
       {pass(11, 10), pass(40, 10), pass(2, 10), pass(1, 10), pass(11, 10, TurnEnding::error)})
    CHECK(total_ms(alike) == doctest::Approx(600));
  CHECK(total_ms(pass(3, 20)) == doctest::Approx(900));
}

TEST_CASE("words go ahead of the first text, and a limit into the field that the route reads") {
  const auto changed = [](const char* body, const char* route) {
    Json json = Json::parse(body);
    put_ahead(json, "X ");
    set_reply_limit(json, route, 5);
    return to_text(json);
  };
  CHECK(changed(R"({"messages":[{"content":"b"}],"system":[{"text":"a"}],"max_tokens":9})", "/v1/messages") ==
        R"({"messages":[{"content":"b"}],"system":[{"text":"X a"}],"max_tokens":5})");
  CHECK(changed(R"({"input":[{"content":[{"text":"a"}]}]})", "/v1/responses") ==
        R"({"input":[{"content":[{"text":"X a"}]}],"max_output_tokens":5})");
  CHECK(changed(R"({"prompt":"a","n_predict":-1})", "/completion") == R"({"prompt":"X a","n_predict":5})");
}
