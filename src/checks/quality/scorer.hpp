#pragma once

#include "checks/quality/passages.hpp"
#include "checks/quality/records.hpp"
#include "harness/context.hpp"
#include "harness/exchange.hpp"

namespace bracket {

// A side cannot score, or no longer.
struct ScoringError : RunError {
  ScoringError(const std::string& reason, bool broke) : RunError(reason), is_fault(broke) {}
  bool is_fault;
};

// Makes one server follow a text, and reads what it expected at each token. All throw ScoringError.
class Scorer {
 public:
  // Finds out how this server can be made to, unless the arm knows already.
  Scorer(Arm& arm, const TokenText& text, bool drafts);

  // Nothing when the server would read a long prefix again for every token.
  std::vector<Prediction> score(const Passage& passage);
  // The same, with the prefix read in small batches.
  std::vector<Prediction> score_as_control(const Passage& passage);
  // The server's cache has most of the prefix.
  std::vector<Prediction> score_behind_cache(const Passage& passage);
  // With fewer of the likeliest tokens, since it is a long one.
  std::vector<Prediction> score_briefly(const Passage& passage);
  bool forces_whole_replies() const { return !m_steps; }

  const std::string& path() const { return m_method.path; }
  // The last passage's first request, or the one that failed.
  const SavedExchange& exchange() const { return m_exchange; }

 private:
  enum class Forcing { grammar, bias };
  struct Method {
    std::vector<int> opening;  // BOS, where this side would send one
    std::string path = "/completion";
    Forcing forcing = Forcing::grammar;
    bool counts_rest_twice = false;
    bool is_known = false;
  };
  struct Request {
    std::vector<int> prompt;
    std::vector<int> forced;  // left free, a server may write part of a character, and then fail
    bool continues = false;   // the request before it, from the cache
  };
  struct Answer {
    std::string refusal;
    std::vector<Prediction> predictions;  // as far as it kept to the forced tokens
    int tokens_read = 0;
    bool was_drafted = false;
  };

  Answer ask(const Request& request, bool is_probe = false);
  std::vector<Prediction> follow(const Passage& passage, bool continues);
  std::vector<int> prompt_for(int prefix_start, int place) const;
  int token_at(int place) const { return m_text.tokens.at(static_cast<std::size_t>(place)); }
  Passage opening_passage() const;
  void look_for_nan(std::vector<int> prompt);
  void find_forcing(const Passage& probe);
  void check_probabilities(const Passage& probe);

  Arm& m_arm;
  const TokenText& m_text;
  Method m_method;
  std::size_t m_listed = 1;  // n_probs
  bool m_steps = false;      // one token a request
  bool m_forgets = false;
  std::optional<int> m_slot;
  std::optional<Passage> m_last;
  SavedExchange m_exchange;
};

inline bool side_drafts(const RunView& view, const Arm& arm) {
  const ServerInfo* info = view.server(arm.label());
  return arm.has_drafted || info->asks_for_drafts || info->drafts;
}

// As against being one of the default checks.
inline bool is_asked_for(const RunView& view) {
  return view.check_plan().given || !view.check_plan().cases.patterns.empty();
}

double reading_s(const Pace& pace, int tokens);
// What a side may spend on reading one long prefix.
double long_reading_allowance_s(const RunView& view);

// The tokens with their pieces.
TokenText spelt_out(Arm& arm, std::vector<int> tokens);

// Has the baseline's arm cut the texts, and fits the long prefix to the contexts and the time.
QualityTexts settle_texts(const CheckContext& context, Arm& arm);

// Where this side would cut them in another way; empty when nowhere. Throws for another vocabulary.
std::string find_other_tokens(const CheckContext& context, Arm& arm, const QualityTexts& texts);

// The text of some tokens, on one line.
std::string excerpt(const TokenText& text, int from, int to);

}  // namespace bracket
