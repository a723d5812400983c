#include "llama/requests/schema_cases.hpp"

#include "llama/requests/scenario_node.hpp"
#include "llama/requests/schema.hpp"

namespace bracket {
namespace {

constexpr const char* k_form_tool = "fill_form";
constexpr std::size_t k_most_schemas = 200;

ToolCase call_with(const Json& schema, const Json& value) {
  const Json definition = {
      {"type", "function"},
      {"function", {{"name", k_form_tool}, {"description", "Fills in a form."}, {"parameters", schema}}}};
  return {.tools = {{k_form_tool, to_text(schema), to_text(definition)}},
          .expected = {.role = "assistant", .calls = {{"call00001", k_form_tool, to_text(value)}}},
          .is_generated = true};
}

ApiRequest reply_with(const Json& schema, const Json& value) {
  const Json format = {{"type", "json_schema"},
                       {"json_schema", {{"name", "form"}, {"strict", true}, {"schema", schema}}}};
  return {.path = "/v1/chat/completions",
          .body = to_text({{"messages", Json::array({{{"role", "user"}, {"content", k_say_slot}}})},
                           {"temperature", 0},
                           {"max_tokens", 400},
                           {"response_format", format}}),
          .say = Speech{to_text(value)},
          .is_optional = true,
          .is_scripted = true};
}

void require_fit(const ScenarioNode& schema, const ScenarioNode& value, bool must_fit) {
  value.require(value.json.is_object(), "an object");
  std::string violation;
  try {
    violation = schema_violation(to_text(schema.json), to_text(value.json));
  } catch (const std::exception& error) {
    schema.refuse("it is not a JSON Schema that can be checked: {}", error.what());
  }
  if (must_fit && !violation.empty()) value.refuse("it does not fit the schema: {}", violation);
  if (!must_fit && violation.empty()) value.refuse("it fits the schema; move it to \"allows\", or change it");
}

}  // namespace

void add_schema_cases(const ScenarioNode& top, const std::string& check, Scenario& scenario) {
  const auto nodes = top["schemas"].items();
  top["schemas"].require(nodes.size() <= k_most_schemas, fmt::format("at most {} schemas", k_most_schemas));
  for (const ScenarioNode& node : nodes) {
    node.object({"name", "schema", "allows", "forbids"});
    const std::string stem = "schema-" + node["name"].text();
    node["name"].require(stem.size() > 7 && stem.size() <= 67, "a name of 1 to 60 characters");
    node["schema"].require(node["schema"].json.is_object(), "a JSON Schema object");
    node["allows"].require(!node["allows"].items().empty(),
                           "a list of one or more values that fit the schema");
    for (const bool is_allowed : {true, false}) {
      int number = 0;
      for (const ScenarioNode& value : node[is_allowed ? "allows" : "forbids"].items()) {
        require_fit(node["schema"], value, is_allowed);
        ToolCase& call = scenario.cases.emplace_back(call_with(node["schema"].json, value.json));
        call.name = stem + (is_allowed ? "" : "-forbids") + (++number == 1 ? "" : fmt::format("-{}", number));
        call.only = check;
        call.is_forbidden = !is_allowed;
        call.counterpart = is_allowed ? "" : stem;
        ApiRequest& request = scenario.requests.emplace_back(reply_with(node["schema"].json, value.json));
        request.name = "chat-" + call.name;
        request.expect.is_vetoed = !is_allowed;
      }
    }
  }
}

}  // namespace bracket
