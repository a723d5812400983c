#include "llama/requests/schema.hpp"

#include <nlohmann/json.hpp>

// nlohmann_json would ask whether these two can become JSON while their iterators are still incomplete, which
// is an error for clang with libstdc++ 16.
namespace valijson::adapters {
class NlohmannJsonArray;
class NlohmannJsonObject;
}  // namespace valijson::adapters
template <>
struct nlohmann::adl_serializer<valijson::adapters::NlohmannJsonArray> {};
template <>
struct nlohmann::adl_serializer<valijson::adapters::NlohmannJsonObject> {};

#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "base/error.hpp"
#include "base/text.hpp"

namespace bracket {
namespace {

using Value = nlohmann::json;

// Follows every way in which a schema applies another to the same value. The validator would follow a
// circle of them until the stack is gone.
void refuse_circles(const Value& root, const Value& schema, int depth, int& steps) {
  if (!schema.is_object()) return;
  if (depth > 50 || ++steps > 1'000'000) throw std::invalid_argument("its $ref goes round in a circle");
  for (const auto& [key, part] : schema.items()) {
    if (key == "$ref" && part.is_string() && part.get<std::string>().starts_with('#')) {
      refuse_circles(root, root.at(Value::json_pointer(part.get<std::string>().substr(1))), depth + 1, steps);
    } else if (is_one_of(key, {"not", "if", "then", "else"})) {
      refuse_circles(root, part, depth + 1, steps);
    } else if (is_one_of(key, {"anyOf", "allOf", "oneOf", "dependencies"})) {
      for (const auto& option : part) refuse_circles(root, option, depth + 1, steps);
    }
  }
}

void check_references(const Value& root, const Value& node, int& steps) {
  refuse_circles(root, node, 0, steps);
  if (!node.is_structured()) return;
  for (const auto& child : node) check_references(root, child, steps);
}

}  // namespace

std::string undeclared_key(const std::string& schema, const std::string& value) {
  const auto rules = Value::parse(schema);
  for (const char* opens : {"additionalProperties", "patternProperties", "anyOf", "allOf", "oneOf", "$ref"}) {
    if (rules.contains(opens) || !rules.contains("properties")) return "";
  }
  const auto object = Value::parse(value);
  for (const auto& item : object.items()) {
    if (!rules["properties"].contains(item.key())) return item.key();
  }
  return "";
}

std::string schema_violation(const std::string& schema, const std::string& value) {
  using Adapter = valijson::adapters::NlohmannJsonAdapter;
  const auto schema_json = nlohmann::json::parse(schema);
  const auto value_json = nlohmann::json::parse(value);
  int steps = 0;
  check_references(schema_json, schema_json, steps);
  valijson::Schema rules;
  valijson::SchemaParser().populateSchema(Adapter(schema_json), rules);
  valijson::ValidationResults results;
  if (valijson::Validator().validate(rules, Adapter(value_json), &results)) return "";
  valijson::ValidationResults::Error error;
  results.popError(error);
  return replace_all(join(error.context, ""), "<root>", "arguments") + ": " + error.description;
}

}  // namespace bracket
