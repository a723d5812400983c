#include "checks/recall/recall.hpp"
#include "workload/repetition.hpp"

namespace bracket {
namespace {

// Any few lines of English hold one of these.
bool is_gibberish(std::string_view text) {
  constexpr std::size_t k_few_lines = 200;
  const std::string spaced = " " + lower(replace_all(text, "\n", " "));
  constexpr std::array<const char*, 8> k_common = {" the ", " a ",  " of ", " and ",
                                                   " is ",  " to ", " in ", " it "};
  const bool has_words =
      std::ranges::any_of(k_common, [&](const char* word) { return contains(spaced, word); });
  return replace_all(text, "\uFFFD", "").size() + 6 < text.size() ||
         (text.size() > k_few_lines && !has_words);
}

}  // namespace

std::string judge_text(const Reply& reply) {
  const std::string text = reply.reasoning + reply.content;
  if (!reply.ok()) return shorten(reply.error, 160);
  if (trim(text).empty()) return "the reply ends at once";
  if (is_looping(text)) return fmt::format("the reply loops: \"{}\"", shorten(text, 40));
  if (is_gibberish(text)) return fmt::format("the reply is gibberish: \"{}\"", shorten(text, 40));
  return is_still_reasoning(reply) ? "thinking used up the budget, and there is no content" : "";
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
  return flaw.empty() ? fmt::format("the code at the {} does not come back", join(lost, " and the ")) : flaw;
}

}  // namespace bracket
