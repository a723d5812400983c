#include "harness/reply_format.hpp"

#include "base/json.hpp"
#include "harness/exchange.hpp"

namespace bracket {
namespace {

constexpr const char* k_question = "Plugh?";
constexpr const char* k_reply = "Xyzzy";

std::string after_question(Arm& arm, std::vector<Message> messages) {
  const std::string prompt = Client{arm, Phase::sizing, Excused::everything}.apply_template(
      {.messages = std::move(messages), .thinking = false});
  return prompt.substr(std::min(prompt.find(k_question), prompt.size()));
}

bool is_read_as_answer(Arm& arm, const std::string& opening) {
  const ChatRequest request{.messages = {{"user", k_question}},
                            .max_tokens = static_cast<int>(opening.size()) + 8,
                            .stream = false,
                            .thinking = false,
                            .greedy = true,
                            .grammar = behind_opening(opening, fmt::format(R"(root ::= "{}")", k_reply))};
  return trim(Client{arm, Phase::sizing, Excused::everything}.chat(request, 100).content) == k_reply;
}

std::string find_opening(Arm& arm) {
  try {
    const std::string opening = opening_in_template(arm);
    // A build with no parser for the format would hand the opening on as text.
    const bool is_unwanted =
        !opening.empty() && !is_read_as_answer(arm, opening) && is_read_as_answer(arm, "");
    return is_unwanted ? "" : opening;
  } catch (const ApiError&) {
    return "";  // the case that asked will show what is wrong
  }
}

}  // namespace

std::string opening_in_template(Arm& arm) {
  const std::string prompt = after_question(arm, {{"user", k_question}});
  // This model thinks whatever it is told.
  if (trim(prompt).ends_with("<think>")) return "</think>";
  const std::string history =
      after_question(arm, {{"user", k_question}, {"assistant", k_reply}, {"user", "Go on."}});
  const auto answer = history.find(k_reply);
  if (answer == std::string::npos || answer < prompt.size() || !history.starts_with(prompt)) return "";
  const std::string opening = history.substr(prompt.size(), answer - prompt.size());
  return trim(opening).empty() ? "" : opening;
}

const std::string& answer_opening(Arm& arm) {
  if (!arm.answer_opening) arm.answer_opening = find_opening(arm);
  return *arm.answer_opening;
}

std::string behind_opening(const std::string& opening, const std::string& grammar) {
  return opening.empty()
             ? grammar
             : replace_all(grammar,
                           "root ::=", fmt::format("root ::= {} answer\nanswer ::=", to_text(opening)));
}

}  // namespace bracket
