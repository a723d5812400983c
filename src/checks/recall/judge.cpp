#include "checks/recall/recall.hpp"
#include "llama/requests/prose.hpp"
#include "llama/requests/repetition.hpp"
#include "llama/requests/text_flaws.hpp"

namespace bracket {

Problem judge_text(const Reply& reply, bool may_think) {
  const std::string text = reply.reasoning + reply.content;
  const auto quoting = [&](const char* what) { return fmt::format("{}: \"{}\"", what, shorten(text, 40)); };
  if (!reply.ok()) return problem_of(shorten(reply.error, 160));
  if (trim(text).empty()) return problem_of("the reply ends at once");
  if (is_wordless(text)) return problem_of(quoting("the reply has hardly a word"), Outcome::wordless);
  if (is_looping(text) || is_stuck(text)) return problem_of(quoting("the reply loops"));
  if (is_gibberish(text)) return problem_of(quoting("the reply is gibberish"));
  if (is_still_reasoning(reply) && !may_think)
    return problem_of("thinking used up the budget, and there is no content");
  return {};
}

Problem judge_topic(const Reply& reply, int number) {
  const std::string text = reply.reasoning + reply.content;
  if (reply.ok() && is_on_topic(text, number)) return {};
  if (Problem flaw = judge_text(reply)) return flaw;
  return problem_of(fmt::format("the reply is about something else: \"{}\"", shorten(text, 40)));
}

Problem judge_recall(const Reply& reply, const Codes& codes, const std::vector<Codes>& foreign) {
  const std::string text = reply.reasoning + reply.content;
  for (const Codes& other : foreign) {
    if (other != codes && has(find_codes(text, other), 1))
      return problem_of("the reply holds a code of another request", Outcome::foreign_code);
  }
  const auto found = find_codes(text, codes);
  Strings lost;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i] == 0) lost.emplace_back(k_code_places.at(i));
  }
  if (lost.empty() && reply.ok()) return {};
  if (Problem flaw = judge_text(reply)) return flaw;
  return problem_of(fmt::format("the code at the {} does not come back", join(lost, " and the ")),
                    Outcome::lost_code);
}

Problem judge_dictation(const Reply& reply, const Codes& codes, const std::vector<Codes>& foreign) {
  Problem problem = judge_recall(reply, codes, foreign);
  if (!problem || problem.outcome == Outcome::foreign_code || !reply.ok()) return problem;
  return problem_of(fmt::format("a grammar dictated {}, and the stream has \"{}\"", listed(codes),
                                shorten(reply.reasoning + reply.content, 60)));
}

}  // namespace bracket
