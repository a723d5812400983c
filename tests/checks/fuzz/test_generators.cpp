#include "checks/fuzz/fuzz.hpp"
#include "checks/fuzz/schemas.hpp"
#include "llama/requests/schema.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::fuzz;

TEST_CASE("every generated case has a name that gives it back, and that a shell and --case take as it is") {
  for (const CaseFamily& family : k_families) {
    Chooser chooser(7, family.name);
    for (int i = 0; i < 150; ++i) {
      Draw draw(chooser);
      family.build(draw);
      const Breach breach{"stream.content", {{family.name, draw.features()}}};
      INFO(breach.name());
      CHECK(breach_named(breach.name()).value_or(Breach()).chain == breach.chain);
      CHECK(breach.name().find_first_of(" ,:*?[]'\"$") == std::string::npos);
    }
  }
}

TEST_CASE("a name holds the cases that must come first, and one that no search gives is refused") {
  const Breach breach{"alive", {{"fields", {{"field1", "n@2"}}}, {"state", {}}}};
  CHECK(breach.name() == "state/alive/plain/after/fields/field1=n@2");
  CHECK(breach_named(breach.name()).value_or(Breach()).chain == breach.chain);
  for (const char* name :
       {"", "reply/*", "reply/said", "replies/said/plain", "reply/unsaid/plain", "reply/said/calls=nine",
        "reply/said/argument=cjk", "reply/said/calls", "state/alive/plain/after/reply/plain"})
    CHECK_MESSAGE(!breach_named(name), name);
}

TEST_CASE("each successor of a released case is a name that can be run") {
  for (const Successor& it : successors()) CHECK_MESSAGE(breach_named(it.name), it.name);
}

TEST_CASE("a generated schema fits its one value, and not the other") {
  Chooser chooser(7, "schema");
  int broken = 0;
  for (int i = 0; i < 600; ++i) {
    Draw draw(chooser);
    const SchemaSample sample = draw_schema(draw);
    INFO(features_text(draw.features()));
    // Our validator reads a pattern byte by byte.
    if (draw.features().contains("matches") && draw.features().at("matches") == "non-ascii") continue;
    CHECK(schema_violation(to_text(sample.schema), to_text(sample.fits)) == "");
    if (!sample.breaks || contains(features_text(draw.features()), "strict=implied")) continue;
    ++broken;
    CHECK(schema_violation(to_text(sample.schema), to_text(*sample.breaks)) != "");
  }
  CHECK(broken > 350);
}

TEST_CASE("a short search meets every value of a feature") {
  Chooser chooser(7, "any");
  const Strings values = split("a b c d e f g h", ' ');
  Strings met;
  for (std::size_t i = 0; i < values.size(); ++i)
    add_once(met, Draw(chooser).one_of("key", values, Odds::always));
  CHECK(met.size() == values.size());
}

TEST_CASE("one conversation is written for each API") {
  const Json chat = literal(R"({"max_tokens": 3, "stop": ["x"], "messages": [
    {"role": "system", "content": "S"}, {"role": "user", "content": "U"},
    {"role": "assistant", "content": null, "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": "{}"}}]},
    {"role": "tool", "content": "R", "tool_call_id": "1"}]})");
  const Json anthropic = in_api(Api::messages, chat).body;
  CHECK(anthropic.at("system") == "S");
  CHECK(anthropic.at("stop_sequences") == chat.at("stop"));
  CHECK(anthropic.at("messages") == literal(R"([{"role": "user", "content": "U"},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "f", "input": {}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "R"}]}])"));
  const Json responses = in_api(Api::responses, chat).body;
  CHECK(responses.at("instructions") == "S");
  CHECK(responses.at("max_output_tokens") == 3);
  CHECK(responses.at("input").back() ==
        literal(R"({"type": "function_call_output", "call_id": "1", "output": "R"})"));
  CHECK(in_api(Api::completion, chat).body.at("n_predict") == 3);
}
