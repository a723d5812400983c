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
  // Finds out how this server can be made to.
  Scorer(Arm& arm, const TokenText& text, bool drafts);

  // Nothing when the server would read a long prefix again for every token.
  std::vector<Prediction> score(const Passage& passage);
  // The same, with the prefix read in small batches.
  std::vector<Prediction> score_as_control(const Passage& passage);

  const std::string& path() const { return m_path; }
  // The last passage's first request, or the one that failed.
  const SavedExchange& exchange() const { return m_exchange; }

 private:
  enum class Forcing { grammar, bias };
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
  std::vector<int> m_opening;  // BOS, where this side would send one
  std::string m_path = "/completion";
  Forcing m_forcing = Forcing::grammar;
  std::size_t m_listed = 1;  // n_probs
  bool m_steps = false;      // one token a request
  bool m_counts_rest_twice = false;
  bool m_forgets = false;
  std::optional<int> m_slot;
  std::optional<Passage> m_last;
  SavedExchange m_exchange;
};

// Has the baseline's arm cut the texts, and fits the long prefix to the contexts and the time.
QualityTexts settle_texts(const CheckContext& context, Arm& arm);

// Where this side would cut them in another way; empty when nowhere. Throws for another vocabulary.
std::string find_other_tokens(const CheckContext& context, Arm& arm, const QualityTexts& texts);

// The text of some tokens, on one line.
std::string excerpt(const TokenText& text, int from, int to);

}  // namespace bracket
