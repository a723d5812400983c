#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct Replays : Workspace {
  void write_session(const Words& prompts, const Json& more = Json::object()) const {
    std::string text;
    for (const auto& prompt : prompts) {
      Json body = {{"messages", Json::array({{{"role", "user"}, {"content", prompt}}})},
                   {"stream", true},
                   {"max_tokens", 60}};
      body.update(more);
      text += to_text(body) + "\n";
    }
    write_file(path("talk.jsonl"), text);
  }

  ToolRun replay(const std::string& old_side, const std::string& new_side, const Words& more = {}) const {
    return run(Words{"compare", "--old", old_side, "--new", new_side, "-m", model(), "--checks", "session",
                     "--session", "talk.jsonl", "--brackets", "1", "-o", "json"} +
               more);
  }
};

}  // namespace

TEST_CASE_FIXTURE(Replays, "a turn that fails on new is named, and its text is kept only when asked") {
  write_session({"The heron sleeps.", "The otter swims.", "The heron wakes."});
  const ToolRun outcome = replay(proxied("sound"), proxied("error-quotes-prompt"), {"--out", "run"});
  CHECK(outcome.code == 1);
  CHECK_HAS(detail(outcome, "session", "talk.jsonl/errors", "regressed"), "turn 2: HTTP 500 (server_error)");
  for (const char* word : {"otter", "heron"})
    CHECK_FALSE(contains(outcome.out + outcome.err + stored(), word));
  CHECK(run({"report", "run", "-o", "json"}).out == outcome.out);

  const ToolRun quoting = replay(proxied("sound"), proxied("error-quotes-prompt"), {"--quote-session"});
  CHECK_HAS(detail(quoting, "session", "talk.jsonl/errors", "regressed"), "otter");
  CHECK_HAS(to_text(quoting.test_case("session", "talk.jsonl/errors")), "curl");
  const std::string issue = run({"report", string_at(quoting.json(), "folder"), "-o", "issue"}).out;
  CHECK_HAS(issue, "may hold text of mine");
  CHECK_FALSE(contains(issue, "\"messages\""));
}

TEST_CASE_FIXTURE(Replays, "calls that no longer parse or are no longer made are a regression") {
  const Json tool = Json::parse(R"({"type": "function", "function": {"name": "get_time", "parameters":
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}}})");
  write_session({"What time is it in Oslo? Give the tool the city's name alone."},
                {{"tools", Json::array({tool})}, {"stream", false}});
  CHECK_HAS(detail(replay(proxied("sound"), proxied("arguments-quotes-single")), "session",
                   "talk.jsonl/tool-calls", "regressed"),
            "not JSON");
  CHECK_HAS(detail(replay(proxied("sound"), proxied("calls-gone")), "session", "talk.jsonl/tool-calls",
                   "regressed"),
            "makes no call");
  CHECK_HAS(detail(replay(proxied("sound"), proxied("calls-finish-as-stop")), "session",
                   "talk.jsonl/tool-calls", "regressed"),
            "ends with 'stop'");
  const ToolRun same = replay(sim(), sim());
  detail(same, "session", "talk.jsonl/tool-calls", "both_pass");
  CHECK(same.json().at("sessions").at(1).at("sound_calls") == 1);
}

TEST_CASE_FIXTURE(Replays, "a side that writes ten times more slowly takes longer over the conversation") {
  write_session({"One.", "Two."}, {{"max_tokens", 20}});
  const ToolRun outcome = replay(sim("--sim-decode 500"), sim("--sim-decode 50"));
  CHECK(outcome.cell("conversation").at("delta_pct") > 100);
  CHECK(outcome.code != 0);
}

TEST_CASE_FIXTURE(
    Replays, "replies that are stuck, empty or full of gaps, and a prompt that is cut, are regressions") {
  write_session({join(Words(400, "heron"), " ")});
  for (const auto& [side, words] : {std::pair{sim("--sim-text loop"), "stuck"},
                                    {sim("--sim-text ends"), "empty"},
                                    {proxied("every-other-token-lost"), "far less text"},
                                    {proxied("prompt-cut"), "the prompt has"}})
    CHECK_HAS(detail(replay(sim(), side), "session", "talk.jsonl/replies", "regressed"), words);
}

TEST_CASE_FIXTURE(Replays, "a side that writes far less is not convicted by an estimate (long)") {
  write_session({"One.", "Two."});
  // The first token is slow on both, since a busy machine could double a wait of a few milliseconds.
  const ToolRun outcome =
      replay(sim("--sim-prefill 50 --sim-decode 300"),
             proxied("limit-capped-at-20", "--sim-prefill 50 --sim-decode 30"), {"--margin", "50"});
  CHECK(outcome.cell("conversation").at("delta_pct") > 100);
  CHECK(outcome.code == 3);
}

TEST_CASE_FIXTURE(Replays, "a session that old refuses whole does not pass, and neither does none") {
  write_session({"The otter swims."});
  const ToolRun outcome = replay(proxied("error-quotes-prompt"), proxied("error-quotes-prompt"));
  CHECK(outcome.code > 1);
  CHECK_HAS(detail(outcome, "session", "talk.jsonl/errors", "not_testable"), "every turn fails on old");
  const ToolRun none = run({"compare", "--old", sim(), "--new", sim(), "-m", model(), "--checks", "session"});
  CHECK(none.code == 2);
  CHECK_HAS(none.err, "add --session FILE");
}
