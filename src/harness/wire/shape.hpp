#pragma once

#include <set>

#include "base/json_fwd.hpp"
#include "data/case_records.hpp"

namespace bracket {

// Gathers the fields, events and values of a reply's shape.
class ShapeBuilder {
 public:
  void add_document(const Json& json) { add_fields("", json); }
  void add_event(const Json& json);
  void add_event_kind(const std::string& kind);
  // Each metric is a field. False when the text is not in Prometheus's format.
  bool add_metrics(std::string_view text);
  void write_to(ReplyShape& shape) const;

 private:
  void add_fields(const std::string& path, const Json& json);
  void add_value(const std::string& path, const Json& json);

  Strings m_events;
  std::map<std::string, std::set<std::string>> m_types;
  std::map<std::string, std::set<std::string>> m_values;
  int m_prompt_tokens = 0;
};

// Null when there is none.
const Json& first_choice(const Json& reply);

// The figures of a text in Prometheus's format, by their names; null for any other text.
Json metrics_in(std::string_view text);

}  // namespace bracket
