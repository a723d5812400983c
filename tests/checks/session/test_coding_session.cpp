#include "base/json.hpp"
#include "checks/session/coding_session.hpp"
#include "llama/requests/request_fields.hpp"
#include "llama/requests/schema.hpp"
#include "support/first_tries.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("the coding session has an edit, a side request and sound calls, at every size") {
  for (const int bytes : {k_least_coding_session_bytes, 7'000, 20'000, k_whole_coding_session_bytes}) {
    const RecordedSession session = coding_session(bytes);
    const auto kinds = mapped(session.turns, &RecordedTurn::kind);
    for (const TurnKind kind : {TurnKind::edit, TurnKind::aside, TurnKind::recorded})
      CHECK(std::ranges::count(kinds, kind) == 1);
    const std::string last = session.body(kinds.size() - 1);
    CHECK(std::ssize(last) > bytes * 7 / 10);
    CHECK(std::ssize(last) < bytes + 2000);
    const Json chat = Json::parse(last);
    const auto tools = offered_tools(chat);
    if (bytes == k_whole_coding_session_bytes)
      CHECK(std::pair(tools.size(), kinds.size()) == std::pair<std::size_t, std::size_t>(20, 33));
    for (const Json& message : chat.at("messages")) {
      for (const Json& call : member(message, "tool_calls")) {
        const Tool* tool = find_or_null(
            tools, [&](const Tool& it) { return it.name == string_at(call.at("function"), "name"); });
        REQUIRE(tool != nullptr);
        CHECK(schema_violation(tool->schema, call.at("function").at("arguments")).empty());
      }
    }
  }
}

TEST_CASE("an agent's wait has regressed if many turns take far longer, and not for a lost cache") {
  const auto pass = [](const std::vector<double>& waits_ms, int cached) {
    Json turns = Json::array();
    for (const double it : waits_ms)
      turns.push_back({{"number", turns.size() + 1},
                       {"ending", "cut"},
                       {"first_token_ms", it},
                       {"prompt_tokens", 1000},
                       {"cached_tokens", cached}});
    return StatedTries{{"coding/errors",
                        Outcome::pass,
                        {{"session", "coding"}, {"built_in_bytes", 5000}, {"turns", turns}}}};
  };
  const auto change = [&](const std::vector<double>& waits_ms, int cached = 900) {
    return FirstTries("agent", pass({300, 300, 300, 300}, 900), pass(waits_ms, cached)).change("coding/wait");
  };
  CHECK(change({300, 300, 900, 900}) == Change::regressed);
  CHECK(change({300, 2000, 400, 500}) == Change::both_pass);
  CHECK(change({900, 900, 900, 900}, 0) == Change::both_pass);
}
