#pragma once

#include <optional>
#include <string>
#include <vector>

// A raw request of a scenario file; docs/api.md describes the files.
namespace bracket {

struct ScenarioNode;

// These stand in a body for what only the run can know.
constexpr const char* k_say_slot = "{say}";
constexpr const char* k_too_long_slot = "{too_long}";
constexpr const char* k_lead_byte_slot = "\"{lead_byte}\"";
constexpr const char* k_end_token_slot = "{end_token}";
constexpr const char* k_full_context_slot = "\"{full_context}\"";

struct ApiExpectation {
  bool refused = false;
  std::optional<std::string> is;  // of the content
  std::string starts;
  std::string contains;
  std::optional<bool> reasons;
  std::optional<int> most_tokens;
  std::string reads;  // a JSON pointer to a part of the body that must reach the model
  std::optional<int> tokens;
  std::string lacks;
  std::string values;  // a JSON object of pointers into the reply, and what must stand there
  // JSON merge patches. The request is also sent with one applied, and the two texts are compared.
  std::string same_with;
  std::string differs_with;
  std::optional<bool> cached;  // whether most of the prompt must come from the cache
  bool is_vetoed = false;      // the speech breaks the request's schema, so it must not come through
};

// What the scripted model is to reply.
struct Speech {
  std::string content;
  std::string reasoning;
  bool call = false;  // the control call
};

struct ApiRequest {
  std::string name;
  std::string path;
  std::string body;  // empty for a GET
  bool streamed_too = false;
  ApiExpectation expect;
  std::optional<Speech> say;
  bool is_users = false;
  bool is_optional = false;    // many builds or models lack it, so only its loss counts
  bool informational = false;  // a difference is `changed`, and never a regression
  bool is_scripted = false;    // it goes to the scripted model, as one with a speech must
  bool breaks_format = false;  // of a model whose answers have an opening, as gpt-oss's do
  bool needs_weights = false;  // a stand-in for the user's model will not do
  bool sends_key = true;
  std::string matters_to;         // the few clients that a change touches, which makes it informational
  std::string meaning;            // of a failure, for the report
  std::vector<ApiRequest> after;  // these are sent first, and not judged
};

// The body with a JSON merge patch applied.
std::string patched(const std::string& body, const std::string& patch);

// The body less the part at this JSON pointer, or nothing if it has no such part.
std::optional<std::string> without_part(const std::string& body, const std::string& pointer);

// The requests of a scenario file. Throws InputError.
std::vector<ApiRequest> read_requests(const ScenarioNode& top);

}  // namespace bracket
