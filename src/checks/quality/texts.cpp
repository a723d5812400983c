
#include <set>

#include "base/json.hpp"
#include "checks/quality/scorer.hpp"
#include "harness/costs.hpp"
#include "llama/requests/shipped.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_corpus_bytes = 192U << 10U;
constexpr int k_fewest_tokens = 128;
constexpr int k_longest_stretch = 1024;
constexpr int k_shortest_long_prefix = 256;
constexpr std::string_view k_replacement = "\uFFFD";

using Pieces = std::map<int, std::string>;
using NamedTexts = std::vector<std::pair<std::string, std::string>>;

// The long passages are the end of the last.
NamedTexts texts_to_score(const CheckContext& context) {
  const std::string& corpus = context.inputs.corpus;
  const auto wanted = static_cast<std::size_t>(context.settings<QualitySettings>().tokens.value_or(0));
  if (!corpus.empty())
    return {{"corpus", corpus.substr(0, utf8_floor(corpus, std::min(corpus.size(),
                                                                    std::max(k_corpus_bytes, 8 * wanted))))}};
  return mapped(Strings{"russian", "german", "code", "prose"}, [](const std::string& name) {
    return std::pair(name, std::string(shipped_texts().at(name)) + "\n");
  });
}

std::vector<int> tokens_of(Arm& arm, const std::string& text) {
  try {
    return Client{arm, Phase::sizing}.tokenize(text, false);
  } catch (const ApiError& error) {
    throw ScoringError(error.what(), !arm.is_up());
  }
}

// Not every build's /tokenize gives pieces, so the tokens are spelt out with a separator between them.
class Detokenizer {
 public:
  explicit Detokenizer(Arm& arm) : m_arm(arm), m_separator(tokens_of(arm, "@~@")) {
    const auto spelt = detokenize(m_separator);
    if (!spelt || spelt->empty())
      throw ScoringError("/detokenize does not answer as llama-server's does", false);
    m_spelt_separator = *spelt;
  }

  // A part of a character gets no piece. ik_llama.cpp fails the whole request for one, so it is found by
  // halving.
  void spell(std::span<const int> tokens, Pieces& pieces) const {
    std::vector<int> separated;
    for (const int token : tokens) {
      separated.push_back(token);
      append(separated, m_separator);
    }
    const std::string spelt = detokenize(separated).value_or("");
    const Strings parts = split(replace_all(spelt, m_spelt_separator, std::string(1, '\0')), '\0');
    if (parts.size() == tokens.size() + 1) {
      for (std::size_t i = 0; i < tokens.size(); ++i) pieces[tokens[i]] = parts[i];
    } else if (tokens.size() > 1) {
      spell(tokens.first(tokens.size() / 2), pieces);
      spell(tokens.subspan(tokens.size() / 2), pieces);
    }
  }

 private:
  std::optional<std::string> detokenize(const std::vector<int>& tokens) const {
    const Fetched fetched = Client{m_arm, Phase::sizing, Excused::everything}.post(
        "/detokenize", {{"tokens", tokens}}, quick_call_limit_s(m_arm, tokens.size()));
    if (fetched.result.transport != Transport::complete)
      throw ScoringError("/detokenize: " + failure_text(fetched), false);
    if (!fetched.ok()) return std::nullopt;
    return string_at(parse_json(fetched.body).value_or(Json()), "content");
  }

  Arm& m_arm;
  std::vector<int> m_separator;
  std::string m_spelt_separator;
};

// Forcing a part of a character, or a marker such as the end of a turn, can abort the server.
bool can_force(const std::string& piece) {
  const bool is_marker = piece.size() > 2 && ((piece.front() == '<' && piece.back() == '>') ||
                                              (piece.front() == '[' && piece.back() == ']'));
  return !is_marker && !contains(piece, k_replacement);
}

Pieces forceable_pieces(Arm& arm, const std::set<int>& tokens) {
  Pieces pieces;
  Detokenizer(arm).spell(std::vector(tokens.begin(), tokens.end()), pieces);
  std::erase_if(pieces, [](const auto& it) { return !can_force(it.second); });
  return pieces;
}

bool mostly_repeats(const std::vector<int>& tokens) {
  constexpr std::ptrdiff_t k_run = 24;
  std::set<std::vector<int>> runs;
  for (auto start = tokens.begin(); tokens.end() - start >= k_run; ++start)
    runs.emplace(start, start + k_run);
  return 4 * runs.size() < tokens.size();
}

void fit_long_prefix(QualityTexts& texts, const CheckContext& context, int tokens) {
  int room = tokens;
  int longest = is_asked_for(context.view()) ? 32768 : 4096;
  const double affordable_s = long_reading_allowance_s(context.view());
  for (const ServerInfo& info : context.run().manifest.servers) {
    if (info.model != context.model.label) continue;
    if (info.context > 0) room = std::min(room, info.context - 8);
    while (longest > 1024 && reading_s(info.pace, longest) > affordable_s) longest /= 2;
  }
  const int stretch = std::min(k_longest_stretch, room / 4);
  if (room - stretch < k_shortest_long_prefix) return;
  texts.long_stretch = stretch;
  texts.long_prefix = std::min(longest, room - stretch);
}

}  // namespace

// The pace may come from a short request, and attention slows a long prompt by more than that shows.
double reading_s(const Pace& pace, int tokens) {
  return std::max(pace.prefill(tokens), pace.prefill_s * tokens * (1 + tokens / 8192.0));
}

double long_reading_allowance_s(const RunView& view) {
  const Plan& plan = view.plan();
  const double share = view.check_plan().cases.patterns.empty() ? 0.05 : 0.1;
  return is_asked_for(view) ? share * plan.budget_s / static_cast<double>(plan.models.size()) : 8;
}

TokenText spelt_out(Arm& arm, std::vector<int> tokens) {
  Pieces pieces = forceable_pieces(arm, {tokens.begin(), tokens.end()});
  Strings spelt = mapped(tokens, [&](int token) { return pieces[token]; });
  return {"", std::move(tokens), std::move(spelt)};
}

QualityTexts settle_texts(const CheckContext& context, Arm& arm) {
  QualityTexts texts{arm.launch};
  std::set<int> distinct;
  int count = 0;
  for (const auto& [name, text] : texts_to_score(context)) {
    const auto& tokens = texts.texts.emplace_back(TokenText{name, tokens_of(arm, text)}).tokens;
    distinct.insert(tokens.begin(), tokens.end());
    count += static_cast<int>(tokens.size());
  }
  if (count < k_fewest_tokens)
    throw ScoringError(
        fmt::format("--corpus has only {}, and needs {}", counted(count, "token"), k_fewest_tokens), false);
  Pieces pieces = forceable_pieces(arm, distinct);
  for (TokenText& text : texts.texts)
    text.pieces = mapped(text.tokens, [&](int token) { return pieces[token]; });
  fit_long_prefix(texts, context, count);
  texts.repeats = mostly_repeats(texts.texts.back().tokens);
  if (plan_scoring(texts, context.settings<QualitySettings>(), 0).passages.empty())
    throw ScoringError("the model spells the text in parts of characters, which cannot be scored", false);
  return texts;
}

std::string find_other_tokens(const CheckContext& context, Arm& arm, const QualityTexts& texts) {
  const NamedTexts sources = texts_to_score(context);
  std::string first_place;
  Pieces expected;
  int highest = 0;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const TokenText& text = texts.texts.at(i);
    const auto own = tokens_of(arm, sources[i].second);
    for (const int token : own) highest = std::max(highest, token);
    for (std::size_t place = 0; place < text.tokens.size(); ++place) {
      if (!text.pieces[place].empty()) expected[text.tokens[place]] = text.pieces[place];
    }
    if (own == text.tokens || !first_place.empty()) continue;
    const auto place = static_cast<int>(std::ranges::mismatch(text.tokens, own).in1 - text.tokens.begin());
    first_place = fmt::format("in {}, at \"{}\"", text.name, excerpt(text, place - 3, place + 4));
  }
  if (first_place.empty()) return "";
  // A smaller vocabulary must not be asked for tokens that it lacks.
  const std::size_t distinct = expected.size();
  expected.erase(expected.upper_bound(highest), expected.end());
  const auto tokens = mapped(expected, [](const auto& it) { return it.first; });
  if (10 * expected.size() < 9 * distinct ||
      forceable_pieces(arm, {tokens.begin(), tokens.end()}) != expected)
    throw ScoringError("its model has another vocabulary, so the two cannot be compared token by token",
                       false);
  return first_place;
}

std::string excerpt(const TokenText& text, int from, int to) {
  std::string joined;
  for (int place = std::max(from, 0); place < std::min(to, static_cast<int>(text.pieces.size())); ++place) {
    const std::string& piece = text.pieces[static_cast<std::size_t>(place)];
    joined += !piece.empty() ? piece : joined.ends_with("...") ? "" : "...";
  }
  return replace_all(joined, "\n", "\\n");
}

}  // namespace bracket
