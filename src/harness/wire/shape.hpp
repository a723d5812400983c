#pragma once

#include <map>
#include <set>
#include <string>

#include "base/json_fwd.hpp"
#include "base/text.hpp"

namespace bracket {

// All that a client can see of a reply, less the values that differ every time.
struct ReplyShape {
  int status = 0;
  std::string error_type;
  std::string error_text;
  Strings events;                             // their kinds in order, with repeats folded
  std::map<std::string, std::string> fields;  // the types by path, like "null|string"
  std::map<std::string, std::string> values;  // those that clients branch on, such as finish_reason
  int prompt_tokens = 0;
  std::string text;       // what the model wrote, on which some of the above depends
  Strings stream_faults;  // the rules of its API that the stream breaks, such as "empty-choices"
};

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
