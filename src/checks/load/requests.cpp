#include "checks/load/requests.hpp"

#include <numeric>

#include "base/json.hpp"
#include "base/os/interrupt.hpp"
#include "checks/load/sizer.hpp"
#include "harness/end_tokens.hpp"
#include "llama/client/request_body.hpp"

namespace bracket {
namespace {

constexpr std::string_view k_mark = "@llama-bracket-number@";
constexpr int k_fixed_patterns = 8;
constexpr int k_range_patterns = 32;
constexpr int k_opening_digits = 6;  // as PromptText writes them
constexpr int k_replay_digits = 9;
constexpr int k_opening_tokens = 16;  // two prompts may share their first word and some digits
constexpr int k_no_limit = 1 << 20;

// A URL is one process for good, and must see no prompt of an earlier arm or run.
std::string visit_of(const CheckContext& context, const Arm& arm) {
  return arm.server->is_launched() ? fmt::format("{}/load", context.bracket.number)
                                   : fmt::format("{:x}.{}/load", context.run().manifest.salt, arm.launch);
}

// The middles of equal parts of the range.
std::vector<int> prompt_sizes(const Workload& workload) {
  const long width = load_of(workload).level.most_prompt - load_of(workload).prompt + 1;
  const long count = width == 1 ? k_fixed_patterns : k_range_patterns;
  std::vector<int> sizes;
  sizes.reserve(static_cast<std::size_t>(count));
  for (long i = 0; i < count; ++i)
    sizes.push_back(load_of(workload).prompt + static_cast<int>(width * (2 * i + 1) / (2 * count)));
  return sizes;
}

void mark_first_text(Json& body) {
  const std::string opening = std::string(k_mark) + "\n";
  if (!member(body, "messages").is_array() || body["messages"].empty()) {
    body["prompt"] = opening + string_at(body, "prompt");
    return;
  }
  Json& content = body["messages"][0]["content"];
  if (content.is_array())
    content.insert(content.begin(), Json{{"type", "text"}, {"text", opening}});
  else
    content = opening + (content.is_string() ? content.get<std::string>() : "");
}

}  // namespace

RequestSource::Pattern RequestSource::cut_at_mark(std::string path, const std::string& body, int digits) {
  const auto at = digits > 0 ? body.find(k_mark) : body.size() - 1;
  const auto rest = digits > 0 ? at + k_mark.size() : at;
  return {std::move(path), body.substr(0, at), body.substr(rest, body.size() - 1 - rest), digits};
}

RequestSource::RequestSource(const CheckContext& context, Arm& arm, const Workload& workload)
    : m_generated{load_of(workload).generated, load_of(workload).level.most_generated} {
  const std::string visit = fmt::format("{}/{}", visit_of(context, arm), workload.name);
  const std::uint64_t seed = context.plan().seed;
  std::size_t opener = Random(seed, visit).below(1000);
  Sizer sizer(context, arm, {seed, visit + "/sample", opener++});
  m_is_exact = m_sends_seed = sizer.is_exact();
  ChatRequest request{.cache_prompt = load_of(workload).shared_prefix > 0, .ignore_eos = true};
  if (m_is_exact) request.banned_tokens = find_end_tokens(arm);

  // As an earlier turn, the prefix can be reused even by a recurrent model.
  if (load_of(workload).shared_prefix > 0) {
    request.messages.push_back(
        {"user", sizer.text({seed, visit + "/prefix", opener++}, {}, load_of(workload).shared_prefix)});
    request.messages.push_back({"assistant", "Go on."});
  }
  const std::vector<Message> before = request.messages;
  request.messages.push_back({"user"});
  for (const int size : prompt_sizes(workload)) {
    if (interrupted() && !m_patterns.empty()) break;
    const int total = load_of(workload).shared_prefix + size;
    std::string text =
        sizer.text({seed, fmt::format("{}/{}", visit, m_patterns.size()), opener++}, before, total);
    request.messages.back().content = std::move(text.replace(text.find(' ') + 1, k_opening_digits, k_mark));
    Json body = Json::parse(request_body(arm.endpoint(), request));
    body.erase("max_tokens");
    m_sends_seed &= !body.contains("seed");
    Pattern& pattern =
        m_patterns.emplace_back(cut_at_mark("/v1/chat/completions", to_text(body), k_opening_digits));
    const int frames = load_of(workload).shared_prefix > 0 ? 2 : 1;
    pattern.expected = {.least_prompt = m_is_exact           ? total - std::max(4, total / 50)
                                        : sizer.is_guessed() ? 0
                                                             : total * 3 / 4,
                        .most_cached = load_of(workload).shared_prefix +
                                       (m_is_exact ? 0 : load_of(workload).shared_prefix / 4) +
                                       frames * sizer.template_tokens() + k_opening_tokens};
  }
}

RequestSource::RequestSource(const CheckContext& context, Arm& arm, const Replay& replay)
    : m_generated(context.settings<LoadSettings>().generated), m_is_replay(true) {
  const Endpoint& endpoint = arm.endpoint();
  Json ours = Json::parse(request_body(endpoint, {}));
  ours.erase("max_tokens");
  Random random(context.plan().seed, visit_of(context, arm));
  for (const auto& line : replay) {
    Json body = Json::parse(line.body);
    body.merge_patch(ours);
    if (line.wants_cache)
      body["cache_prompt"] = true;
    else
      mark_first_text(body);
    // Older builds know only max_tokens, and would run on.
    if (endpoint.fields == RequestFields::llama && line.max_tokens) body["max_tokens"] = *line.max_tokens;
    if (!line.max_tokens) body.erase("max_tokens");
    Pattern& pattern = m_patterns.emplace_back(
        cut_at_mark(line.path, to_text(body), line.wants_cache ? 0 : k_replay_digits));
    pattern.own_limit = line.max_tokens;
    pattern.uses = random.below(1'000'000'000);
    // Tools may stand ahead of the number, so only a hit on the whole prompt is sure to be one.
    if (!line.wants_cache) pattern.expected.most_cached = -k_replay_digits / 2;
  }
}

void RequestSource::rewind(std::uint64_t draws) {
  m_draws = Random(draws);
  m_deck.resize(m_patterns.size());
  std::iota(m_deck.begin(), m_deck.end(), 0);
  m_dealt = 0;
}

NextRequest RequestSource::next(std::optional<int> most_tokens) {
  // Dealt like cards, so that even a short level sees the whole range.
  const std::size_t place = m_dealt++ % m_deck.size();
  if (!m_is_replay) std::swap(m_deck[place], m_deck[place + m_draws.below(m_deck.size() - place)]);
  Pattern& pattern = m_patterns[m_deck[place]];

  const std::size_t width = static_cast<std::size_t>(m_generated.most - m_generated.least) + 1;
  int tokens = m_generated.least + static_cast<int>(m_draws.below(width));
  if (most_tokens) tokens = std::min(tokens, *most_tokens);
  const std::uint64_t sampler_seed = m_draws.next() >> 33U;

  std::string body;
  body.reserve(pattern.head.size() + pattern.tail.size() + 64);
  body = pattern.head;
  // The lowest digit first, so that two requests part as early as they can.
  std::uint64_t number = pattern.uses++;
  for (int i = 0; i < pattern.digits; ++i, number /= 10) body += static_cast<char>('0' + number % 10);
  body += pattern.tail;
  if (!pattern.own_limit && tokens > 0) body += fmt::format(R"(,"max_tokens":{})", tokens);
  if (m_sends_seed) body += fmt::format(R"(,"seed":{})", sampler_seed);
  body += '}';

  NextRequest order{
      {pattern.path, std::move(body), pattern.own_limit.value_or(tokens > 0 ? tokens : k_no_limit)},
      pattern.expected};
  if (m_is_exact) order.expected.least_generated = tokens;
  return order;
}

}  // namespace bracket
