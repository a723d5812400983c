#include "checks/recall/recall.hpp"
#include "llama/requests/prose.hpp"
#include "llama/requests/repetition.hpp"
#include "llama/requests/text_flaws.hpp"

namespace bracket {

std::string judge_text(const Reply& reply, bool may_think) {
  const std::string text = reply.reasoning + reply.content;
  if (!reply.ok()) return shorten(reply.error, 160);
  if (trim(text).empty()) return "the reply ends at once";
  if (is_wordless(text)) return fmt::format("{}: \"{}\"", k_wordless, shorten(text, 40));
  if (is_looping(text) || is_stuck(text)) return fmt::format("the reply loops: \"{}\"", shorten(text, 40));
  if (is_gibberish(text)) return fmt::format("the reply is gibberish: \"{}\"", shorten(text, 40));
  return is_still_reasoning(reply) && !may_think ? "thinking used up the budget, and there is no content"
                                                 : "";
}

std::string judge_topic(const Reply& reply, int number) {
  const std::string text = reply.reasoning + reply.content;
  if (reply.ok() && is_on_topic(text, number)) return "";
  const std::string flaw = judge_text(reply);
  return flaw.empty() ? fmt::format("the reply is about something else: \"{}\"", shorten(text, 40)) : flaw;
}

std::string judge_recall(const Reply& reply, const Codes& codes, const std::vector<Codes>& foreign) {
  const std::string text = reply.reasoning + reply.content;
  for (const Codes& other : foreign) {
    if (other != codes && has(find_codes(text, other), 1)) return k_foreign_code;
  }
  const auto found = find_codes(text, codes);
  Strings lost;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i] == 0) lost.emplace_back(k_code_places.at(i));
  }
  if (lost.empty() && reply.ok()) return "";
  const std::string flaw = judge_text(reply);
  return flaw.empty() ? fmt::format("{} {} does not come back", k_lost_code, join(lost, " and the ")) : flaw;
}

std::string judge_dictation(const Reply& reply, const Codes& codes, const std::vector<Codes>& foreign) {
  std::string problem = judge_recall(reply, codes, foreign);
  if (problem.empty() || problem == k_foreign_code || !reply.ok()) return problem;
  return fmt::format("a grammar dictated {}, and the stream has \"{}\"", listed(codes),
                     shorten(reply.reasoning + reply.content, 60));
}

}  // namespace bracket
