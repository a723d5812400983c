#include "llama/requests/api_request.hpp"

#include "llama/requests/scenario_node.hpp"
#include "llama/requests/scenario_pictures.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_most_requests = 1000;

// Empty when it is not given.
std::string object_text(const ScenarioNode& node) {
  node.require(!node || node.json.is_object(), "an object");
  return node ? to_text(node.json) : "";
}

ApiExpectation read_expectation(const ScenarioNode& node) {
  if (!node) return {};
  node.object({"refused", "is", "starts", "contains", "lacks", "reasons", "most_tokens", "tokens", "reads",
               "values", "same_with", "differs_with", "cached"});
  ApiExpectation expect{.refused = node["refused"].flag().value_or(false),
                        .is = node["is"] ? std::optional(node["is"].text()) : std::nullopt,
                        .starts = node["starts"].text_or_empty(),
                        .contains = node["contains"].text_or_empty(),
                        .reasons = node["reasons"].flag(),
                        .most_tokens = count_at(node.json, "most_tokens"),
                        .reads = node["reads"].text_or_empty(),
                        .tokens = count_at(node.json, "tokens"),
                        .lacks = node["lacks"].text_or_empty(),
                        .values = object_text(node["values"]),
                        .same_with = object_text(node["same_with"]),
                        .differs_with = object_text(node["differs_with"]),
                        .cached = node["cached"].flag()};
  node["most_tokens"].require(!node["most_tokens"] || expect.most_tokens, "a whole number");
  node["tokens"].require(!node["tokens"] || expect.tokens, "a whole number");
  for (const auto& item : node["values"].json.items()) {
    if (!item.key().starts_with('/') || contains(item.key(), "~"))
      node["values"].refuse("'{}' is not a path into the reply; write one like /choices/0/finish_reason",
                            shorten(item.key(), 40));
  }
  if (node["reads"].json.is_null() + expect.same_with.empty() + expect.differs_with.empty() < 2)
    node.refuse(
        "only one of reads, same_with and differs_with can be tested at once; make two requests of it");
  return expect;
}

// A request that goes ahead of another has that one's path, unless it names its own.
ApiRequest read_sent_part(const ScenarioNode& node, const std::string& path, const std::string& shared_body) {
  const ScenarioNode body = node["body"];
  // A request that is to be refused may well hold a bad picture.
  const bool has_pictures = node["expect"]["refused"].json != true && contains(to_text(body.json), "image");
  const std::string text = to_text(has_pictures ? with_pictures(body) : body.json);
  ApiRequest request{.path = node["path"] ? node["path"].text() : path,
                     .body = !body.json.is_object() ? body.text_or_empty()
                             : shared_body.empty()  ? text
                                                    : patched(shared_body, text)};
  node["path"].require(request.path.starts_with('/') && printable(request.path) == request.path &&
                           !contains(request.path, " "),
                       "a path like /v1/chat/completions");
  body.require(body.json.is_object() || (node["path"] && node["streamed_too"].json != true),
               "the request's JSON object");
  return request;
}

ApiRequest read_request(const ScenarioNode& node, const std::string& shared_body) {
  node.object({"name", "path", "body", "streamed_too", "expect", "say", "after", "optional", "informational",
               "scripted", "meaning", "breaks_format", "needs_weights", "matters_to"});
  const ScenarioNode body = node["body"];
  const std::string name = node["name"].text();
  node["name"].require(!name.empty() && name.size() <= 100, "a name of 1 to 100 characters");
  ApiRequest request = read_sent_part(node, "/v1/chat/completions", shared_body);
  request.name = name;
  request.meaning = node["meaning"].text_or_empty();
  request.streamed_too = node["streamed_too"].flag().value_or(false);
  request.expect = read_expectation(node["expect"]);
  request.is_optional = node["optional"].flag().value_or(false);
  request.matters_to = node["matters_to"].text_or_empty();
  request.informational = node["informational"].flag().value_or(!request.matters_to.empty());
  request.needs_weights = node["needs_weights"].flag().value_or(false);
  request.breaks_format = node["breaks_format"].flag().value_or(false);
  request.is_scripted = node["scripted"].flag().value_or(false) || node["say"];
  for (const ScenarioNode& earlier : node["after"].items())
    request.after.push_back(read_sent_part(earlier.object({"path", "body"}), request.path, shared_body));
  if (!request.expect.same_with.empty() || !request.expect.differs_with.empty())
    body.require(body.json.is_object(), "a JSON object, since a changed copy of it is to be sent too");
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

std::string patched(const std::string& body, const std::string& patch) {
  Json json = Json::parse(body);
  json.merge_patch(Json::parse(patch));
  return to_text(json);
}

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
  const std::string shared_body = object_text(top["shared_body"]);
  return mapped(nodes, [&](const auto& node) { return read_request(node, shared_body); });
}

}  // namespace bracket
