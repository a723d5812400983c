#include "checks/embeddings/requests.hpp"

#include <cstring>
#include "base/base64.hpp"

#include <cmath>
#include <cstring>

#include "base/json.hpp"

namespace bracket {
namespace {

// Seven digits are all that a float has, and more would only fill the records.
double finite_number(double value) {
  if (!std::isfinite(value)) throw RunError("its reply holds values that are not numbers");
  return std::stod(fmt::format("{:.7g}", value));
}

Vector numbers_in(const Json& list) {
  if (!list.is_array() || list.empty()) throw RunError("its reply has no list of numbers for a text");
  return mapped(list, [](const Json& it) { return finite_number(it.is_number() ? it.get<double>() : NAN); });
}

Vector numbers_in_base64(const Json& value) {
  if (!value.is_string()) throw RunError("it was asked for base64, and gives none");
  const std::string bytes = from_base64(value.get_ref<const std::string&>());
  std::vector<float> floats(bytes.size() / sizeof(float));
  if (floats.empty()) throw RunError("its base64 cannot be decoded");
  std::memcpy(floats.data(), bytes.data(), floats.size() * sizeof(float));
  return mapped(floats, finite_number);
}

Vector mean_of_rows(const Json& rows) {
  if (!rows.is_array() || rows.empty() || !rows[0].is_array()) return numbers_in(rows);
  Vector sum(rows[0].size());
  for (const Json& row : rows) {
    const Vector numbers = numbers_in(row);
    for (std::size_t i = 0; i < std::min(sum.size(), numbers.size()); ++i) sum[i] += numbers[i];
  }
  return mapped(sum, [&](double it) { return finite_number(it / static_cast<double>(rows.size())); });
}

Json body_of(EmbedderOutput output, const EmbeddingRequest& request) {
  if (output == EmbedderOutput::score) return {{"query", request.query}, {"documents", request.texts}};
  Json body = {{"input", request.texts.size() == 1 ? Json(request.texts[0]) : Json(request.texts)}};
  if (request.wants_base64) body["encoding_format"] = "base64";
  return body;
}

}  // namespace

std::string path_for(EmbedderOutput output) {
  return output == EmbedderOutput::score    ? "/v1/rerank"
         : output == EmbedderOutput::vector ? "/v1/embeddings"
                                            : "/embeddings";
}

std::vector<Vector> read_vectors(std::string_view body, EmbedderOutput output,
                                 const EmbeddingRequest& request) {
  const Json reply = parse_json(body).value_or(Json());
  const Json& items = output == EmbedderOutput::token_vectors
                          ? reply
                          : member(reply, output == EmbedderOutput::score ? "results" : "data");
  if (!items.is_array() || items.size() != request.texts.size())
    throw RunError(fmt::format("its reply has {} for {}",
                               counted(items.is_array() ? std::ssize(items) : 0, "result"),
                               counted(std::ssize(request.texts), "text")));
  std::vector<Vector> vectors(items.size());
  for (const Json& item : items) {
    const auto index = static_cast<std::size_t>(count_at(item, "index").value_or(-1));
    if (index >= vectors.size() || !vectors[index].empty())
      throw RunError("its results do not have one index for each text");
    const Json& value = member(item, "embedding");
    vectors[index] = output == EmbedderOutput::score
                         ? Vector{finite_number(number_at(item, "relevance_score").value_or(NAN))}
                     : output == EmbedderOutput::token_vectors ? mean_of_rows(value)
                     : request.wants_base64                    ? numbers_in_base64(value)
                                                               : numbers_in(value);
  }
  return vectors;
}

EmbeddingReply embed(const Client& client, EmbedderOutput output, const EmbeddingRequest& request) {
  const std::string body = body_for(client.arm, body_of(output, request));
  // Its bytes say how long it may take, since a model that cannot chat has no measured pace.
  const double limit_s = prefill_limit_s(client.arm, static_cast<int>(body.size()));
  Fetched fetched = client.fetch(path_for(output), body, limit_s);
  EmbeddingReply reply{.http = fetched.result};
  try {
    if (!fetched.ok()) throw RunError(failure_text(fetched));
    reply.vectors = read_vectors(fetched.body, output, request);
  } catch (const RunError& error) {
    reply.error = error.what();
  }
  reply.exchange = {body, std::move(fetched.body)};
  return reply;
}

}  // namespace bracket
