#include "workload/request_fields.hpp"

#include "util/json.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

// The server takes the first that is there.
constexpr std::array k_limit_keys = {"max_output_tokens", "n_predict", "max_completion_tokens", "max_tokens"};

}  // namespace

std::optional<int> reply_limit(const Json& request) {
  for (const char* key : k_limit_keys) {
    if (!member(request, key).is_null()) return count_at(request, key);
  }
  return std::nullopt;
}

bool has_one_reply(const Json& request) {
  return count_at(request, "n").value_or(1) == 1 && count_at(request, "n_cmpl").value_or(1) == 1 &&
         !member(request, "prompt").is_array();
}

Strings stop_strings(const Json& request) {
  Strings stops;
  for (const char* key : {"stop", "stop_sequences"}) {
    for (const Json& stop : member(request, key)) {
      if (stop.is_string() && stop != "") stops.push_back(stop.get<std::string>());
    }
  }
  return stops;
}

std::string reply_schema(const Json& request) {
  const Json& format = member(request, "response_format");
  for (const Json* schema :
       {&member(member(format, "json_schema"), "schema"), &member(format, "schema"),
        &member(request, "json_schema"), &member(member(member(request, "text"), "format"), "schema")}) {
    if (schema->is_object()) return to_text(*schema);
  }
  return string_at(format, "type") == "json_object" ? "{}" : "";
}

}  // namespace bracket
