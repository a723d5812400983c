#pragma once

#include <map>

#include <string>
#include <vector>

#include "client/http.hpp"
#include "client/reply.hpp"
#include "util/error.hpp"
#include "workload/chat.hpp"

// llama-server's endpoints.
namespace bracket {

std::string request_body(const Endpoint& endpoint, const ChatRequest& request);
// A failure is part of the Reply.
Reply chat(const Endpoint& endpoint, const ChatRequest& request, const Timeouts& timeouts);

// Thrown by the functions below.
struct ApiError : RunError {
  ApiError(const std::string& message, Transport how, int http_status)
      : RunError(message), transport(how), status(http_status) {}
  Transport transport;
  int status;
};

struct Props {
  int context = 0;  // of one slot; 0 when the server does not say
  bool is_router = false;
  std::string model_path;
  std::string eos_token;
  std::string version;
  std::map<std::string, std::string> settings;  // those that can bear on a comparison
};

Props parse_props(std::string_view body);
Props get_props(const Endpoint& endpoint, double limit_s);
std::vector<std::string> list_models(const Endpoint& endpoint, double limit_s);

// The prompt that the server's chat template makes of the request.
std::string apply_template(const Endpoint& endpoint, const ChatRequest& request, double limit_s);
// Markers in the text become their own tokens. `as_prompt` adds BOS where the model wants it.
std::vector<int> tokenize(const Endpoint& endpoint, std::string text, bool as_prompt, double limit_s);

}  // namespace bracket
