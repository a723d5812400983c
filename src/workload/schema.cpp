#include "workload/schema.hpp"

#define VALIJSON_USE_EXCEPTIONS 1

#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "util/text.hpp"

namespace bracket {

std::string schema_violation(const std::string& schema, const std::string& value) {
  using Adapter = valijson::adapters::NlohmannJsonAdapter;
  const auto schema_json = nlohmann::json::parse(schema);
  const auto value_json = nlohmann::json::parse(value);
  valijson::Schema rules;
  valijson::SchemaParser().populateSchema(Adapter(schema_json), rules);
  valijson::ValidationResults results;
  if (valijson::Validator().validate(rules, Adapter(value_json), &results)) return "";
  valijson::ValidationResults::Error error;
  results.popError(error);
  return replace_all(join(error.context, ""), "<root>", "arguments") + ": " + error.description;
}

}  // namespace bracket
