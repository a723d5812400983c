#include "sim_numbers.hpp"

#include <openssl/evp.h>

#include <cmath>
#include <numeric>

#include "util/random.hpp"
#include "util/text.hpp"

namespace {

using bracket::Json;
using bracket::Random;

constexpr int k_other_tokens = 20;
constexpr int k_most_listed = 8;  // more would only slow the tests
constexpr std::size_t k_vector_size = 32;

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

}  // namespace

int token_id(std::string_view piece) {
  return static_cast<int>(10'000 + Random(0, piece).below(90'000));
}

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
