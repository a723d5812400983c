#include "workload/api_request.hpp"

#include "workload/scenario_node.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_most_requests = 1000;

ApiExpectation read_expectation(const ScenarioNode& node) {
  if (!node) return {};
  node.object({"refused", "is", "starts", "contains", "reasons", "most_tokens", "reads"});
  ApiExpectation expect{node["refused"].flag().value_or(false),
                        node["is"] ? std::optional(node["is"].text()) : std::nullopt,
                        node["starts"].text_or_empty(),
                        node["contains"].text_or_empty(),
                        node["reasons"].flag(),
                        count_at(node.json, "most_tokens"),
                        node["reads"].text_or_empty()};
  node["most_tokens"].require(!node["most_tokens"] || expect.most_tokens, "a whole number");
  return expect;
}

ApiRequest read_request(const ScenarioNode& node) {
  node.object({"name", "path", "body", "streamed_too", "expect", "say"});
  const ScenarioNode body = node["body"];
  ApiRequest request{node["name"].text(), node["path"] ? node["path"].text() : "/v1/chat/completions",
                     body.json.is_object() ? to_text(body.json) : body.text_or_empty(),
                     node["streamed_too"].flag().value_or(false), read_expectation(node["expect"])};
  node["name"].require(!request.name.empty() && request.name.size() <= 100, "a name of 1 to 100 characters");
  node["path"].require(request.path.starts_with('/') && printable(request.path) == request.path &&
                           !contains(request.path, " "),
                       "a path like /v1/chat/completions");
  body.require(body.json.is_object() || (node["path"] && !request.streamed_too), "the request's JSON object");
  if (const ScenarioNode reads = node["expect"]["reads"]) {
    reads.require(!request.expect.reads.empty() && without_part(request.body, request.expect.reads),
                  "the path of a part of the body, like /messages/0/content/1");
  }
  if (const ScenarioNode say = node["say"]) {
    say.object({"content", "reasoning", "call"});
    request.say = {say["content"].text_or_empty(), say["reasoning"].text_or_empty(),
                   say["call"].flag().value_or(false)};
    body.require(contains(request.body, k_say_slot), "a body whose one user message is \"{say}\"");
  }
  return request;
}

}  // namespace

std::optional<std::string> without_part(const std::string& body, const std::string& pointer) {
  try {
    return to_text(Json::parse(body).patch(Json::array({{{"op", "remove"}, {"path", pointer}}})));
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::vector<ApiRequest> read_requests(const ScenarioNode& top) {
  const auto nodes = top["requests"].items();
  top["requests"].require(nodes.size() <= k_most_requests,
                          fmt::format("at most {} requests", k_most_requests));
  return mapped(nodes, [&](const auto& node) { return read_request(node); });
}

}  // namespace bracket
