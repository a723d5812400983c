#pragma once

#include <optional>
#include <string>
#include <vector>

// A raw request of a scenario file; docs/upgrade-checks.md describes the files.
namespace bracket {

struct ScenarioNode;

// These stand in a body for what only the run can know.
constexpr const char* k_say_slot = "{say}";
constexpr const char* k_too_long_slot = "{too_long}";
constexpr const char* k_lead_byte_slot = "\"{lead_byte}\"";

struct ApiExpectation {
  bool refused = false;
  std::optional<std::string> is;  // of the content
  std::string starts;
  std::string contains;
  std::optional<bool> reasons;
  std::optional<int> most_tokens;
  std::string reads;  // a JSON pointer to a part of the body that must reach the model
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
};

// The body less the part at this JSON pointer, or nothing if it has no such part.
std::optional<std::string> without_part(const std::string& body, const std::string& pointer);

// The requests of a scenario file. Throws InputError.
std::vector<ApiRequest> read_requests(const ScenarioNode& top);

}  // namespace bracket
