#include "sim_numbers.hpp"

#include <openssl/evp.h>

#include <cmath>
#include <numeric>

#include "base/lists.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace {

using bracket::Json;
using bracket::Random;

constexpr int k_other_tokens = 20;
constexpr int k_most_listed = 8;  // more would only slow the tests
constexpr std::size_t k_vector_size = 32;

struct ScoringSettings {
  // grammar: as llama.cpp since b7329. bias: as before it. fork: as ik_llama.cpp. drafts: only a reply's
  // first token has probabilities. stuck-bias: an old fork, whose probabilities include logit_bias.
  std::string style;
  double loss = 0;      // nats that each token of the text loses
  int loss_from = 0;    // at this depth
  double scatter = 0;   // each loses or gains up to so much more
  double rounding = 0;  // likewise, when its prefix has been read in several requests
};

double between_minus_one_and_one(Random& random) {
  return 2 * random.uniform() - 1;
}

// The others share what is left, each a little less than the one before.
Json entry_for(int token, double probability, int listed, bool counts_rest_twice) {
  constexpr double k_ratio = 0.97;
  std::vector<std::pair<double, int>> all = {{probability, token}};
  for (int other = 0; other < k_other_tokens; ++other)
    all.emplace_back((1 - probability) * (1 - k_ratio) * std::pow(k_ratio, other) /
                         (1 - std::pow(k_ratio, k_other_tokens)),
                     other);
  std::sort(all.rbegin(), all.rend());
  all.resize(static_cast<std::size_t>(std::min(listed, k_most_listed)));
  double sum = counts_rest_twice ? 2 : 1;
  for (const auto& [share, id] : all) sum -= counts_rest_twice ? share : 0;
  const auto logprob = [&](double share) { return std::log(std::max(share / sum, 1e-30)); };
  Json top = Json::array();
  for (const auto& [share, id] : all)
    top.push_back({{"id", id}, {"token", std::to_string(id)}, {"logprob", logprob(share)}});
  return {{"id", token}, {"logprob", logprob(probability)}, {"top_logprobs", top}};
}

int token_id(std::string_view piece) {
  return static_cast<int>(10'000 + Random(0, piece).below(90'000));
}

// The entries of completion_probabilities. Null for a grammar that it cannot parse.
Json score_forced(const Json& request, const ScoringSettings& settings) {
  std::vector<int> forced;
  for (const auto& word : bracket::split(bracket::string_at(request, "grammar"), ' ')) {
    if (word.starts_with("<[")) forced.push_back(std::stoi(word.substr(2)));
  }
  if (!forced.empty() && settings.style.ends_with("bias")) return nullptr;
  for (const auto& bias : request.at("logit_bias")) forced.push_back(bias.at(0));
  std::vector<int> text = request.at("prompt");
  if (forced.empty()) forced = {k_other_tokens};
  Json entries = Json::array();
  for (const int token : forced) {
    Random random(static_cast<std::uint64_t>(text.back()),
                  std::to_string(token) + " " + std::to_string(text.size()));
    double loss = 1.5 + random.uniform() + settings.scatter * between_minus_one_and_one(random);
    loss += request.at("cache_prompt") == true ? settings.rounding * between_minus_one_and_one(random) : 0;
    loss += std::ssize(text) >= settings.loss_from ? settings.loss : 0;
    entries.push_back(entry_for(token, settings.style == "stuck-bias" ? 1 : std::exp(-loss),
                                request.at("n_probs"), settings.style == "fork"));
    if (settings.style == "drafts" && entries.size() > 1)
      entries.back() = {{"id", token}, {"logprob", 0}, {"top_logprobs", Json::array()}};
    text.push_back(token);
  }
  return entries;
}

// `pooling` is mean, last, or rounded: the mean, with a small error.
std::vector<double> embed_words(const std::vector<std::string_view>& words, const std::string& pooling) {
  std::vector<double> vector(k_vector_size, 0.1);
  for (std::size_t i = pooling == "last" && words.size() > 2 ? words.size() - 2 : 0; i < words.size(); ++i) {
    Random random(0, words[i]);
    for (double& number : vector) number += between_minus_one_and_one(random);
  }
  const double norm = std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
  Random errors(words.size());
  for (double& number : vector)
    number = number / norm + (pooling == "rounded" ? 1e-3 * between_minus_one_and_one(errors) : 0);
  return vector;
}

std::string as_base64(const std::vector<double>& vector) {
  const std::vector<float> floats(vector.begin(), vector.end());
  std::string text(8 * floats.size(), '\0');
  text.resize(static_cast<std::size_t>(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                                                       reinterpret_cast<const unsigned char*>(floats.data()),
                                                       static_cast<int>(sizeof(float) * floats.size()))));
  return text;
}

void send_json(httplib::Response& response, const Json& body) {
  response.set_content(bracket::to_text(body), "application/json");
}

}  // namespace

void Numbers::serve(httplib::Server& server) {
  using Request = const httplib::Request&;
  using Response = httplib::Response&;
  server.Post("/tokenize", [this](Request request, Response response) {
    send_json(response, {{"tokens", tokenize(bracket::string_at(Json::parse(request.body), "content"))}});
  });
  server.Post("/detokenize", [this](Request request, Response response) {
    const std::scoped_lock lock(m_mutex);
    std::string content;
    for (const Json body = Json::parse(request.body); const int token : body.at("tokens"))
      content += m_pieces[token];
    send_json(response, {{"content", content}});
  });
  server.Post("/completion", [this](Request request, Response response) {
    const Json body = scored(Json::parse(request.body));
    response.status = body.at("completion_probabilities").is_null() ? 400 : 200;
    send_json(response, m_settings.text("--sim-scoring") == "fork" ? Json::object() : body);
  });
  server.Post("/v1/(embeddings|rerank)", [this](Request request, Response response) {
    const std::string& pooling = m_settings.text("--pooling");
    const bool reranks = request.path == "/v1/rerank";
    response.status = pooling.empty() || (reranks && pooling != "rank") ? 501 : 200;
    if (response.status == 200)
      send_json(response, {{reranks ? "results" : "data", embedded(Json::parse(request.body))}});
  });
}

std::vector<int> Numbers::tokenize(const std::string& text) {
  const std::scoped_lock lock(m_mutex);
  const std::string& style = m_settings.text("--sim-tokens");
  std::vector<int> tokens;
  for (const std::string_view piece : tokens_of(text)) {
    tokens.push_back(token_id(piece) + (style == "other" ? 1 : 0));
    m_pieces.try_emplace(tokens.back(), piece);
    if (style == "recut" && piece == "ferry") tokens.back() = token_id("Ferry");
  }
  return tokens;
}

void Numbers::note_chat(const std::string& prompt) {
  const std::scoped_lock lock(m_mutex);
  m_later_chat = prompt;
}

Json Numbers::scored(const Json& request) {
  const std::scoped_lock lock(m_mutex);
  if (!m_later_chat.empty()) m_last_scored = bracket::mapped(tokens_of(m_later_chat), token_id);
  m_later_chat.clear();
  const Json entries =
      score_forced(request, {m_settings.text("--sim-scoring"), std::stod(m_settings.for_launch("--sim-loss")),
                             std::stoi(m_settings.text("--sim-loss-from")),
                             m_settings.number("--sim-scatter"), m_settings.number("--sim-rounding")});
  const std::vector<int> prompt = request.at("prompt");
  const bool reuses = request.at("cache_prompt") == true && m_settings.text("--sim-fault") != "forgets";
  const auto read = std::max<std::ptrdiff_t>(
      reuses ? prompt.end() - std::ranges::mismatch(prompt, m_last_scored).in1 : std::ssize(prompt), 1);
  m_last_scored = prompt;
  for (const Json& entry : entries) m_last_scored.push_back(entry.at("id"));
  sleep_s(static_cast<double>(read - 1) / m_settings.number("--sim-prefill") +
          static_cast<double>(entries.size()) / m_settings.number("--sim-decode"));
  const bool has_drafted = m_settings.text("--sim-scoring") == "drafts" && entries.size() > 1;
  return {{"completion_probabilities", entries},
          {"timings", {{"prompt_n", read}, {"draft_n", has_drafted ? 3 : 0}}}};
}

// A reranker lists the best first.
Json Numbers::embedded(const Json& request) const {
  const std::string& pooling = m_settings.text("--pooling");
  const Json& input = request.at(request.contains("input") ? "input" : "documents");
  const std::string query_text = bracket::string_at(request, "query");
  const auto query = embed_words(tokens_of(query_text), pooling);
  std::vector<Json> results;
  std::size_t tokens = 0;
  for (const Json& text : input.is_array() ? input : Json::array({input})) {
    const auto words = tokens_of(text.get_ref<const std::string&>());
    const auto vector = embed_words(words, pooling);
    tokens += words.size();
    results.push_back(
        {{"index", results.size()},
         {"embedding", request.contains("encoding_format") ? Json(as_base64(vector)) : Json(vector)},
         {"relevance_score", 10 * std::inner_product(query.begin(), query.end(), vector.begin(), 0.0)}});
  }
  if (pooling == "rank")
    std::ranges::sort(results, std::greater(),
                      [](const Json& it) { return it.at("relevance_score").get<double>(); });
  sleep_s(static_cast<double>(tokens) / m_settings.number("--sim-prefill"));
  return results;
}
