// The tokens that the user's model gets for a chat, and how it takes them.
#include "checks/fuzz/clients.hpp"

namespace bracket::fuzz {
namespace {

Json tokens_of(Visit& visit, const std::string& prompt) {
  const Json tokens = member(
      visit.post("/tokenize", {{"content", prompt}, {"add_special", true}, {"with_pieces", true}}).json(),
      "tokens");
  return tokens.is_array() ? tokens : Json::array();
}

Strings pieces_of(const Json& tokens) {
  return mapped(tokens, [](const Json& it) {
    return member(it, "piece").is_string() ? string_at(it, "piece") : to_text(member(it, "piece"));
  });
}

void expect_round_trip(Visit& visit, const std::string& text) {
  const Json tokens = member(visit.post("/tokenize", {{"content", text}}).json(), "tokens");
  const Answer back = visit.post("/detokenize", {{"tokens", tokens}});
  // Some tokenizers put a blank ahead of every text.
  if (back.is_ok) visit.expect_equal(law_name(Law::round_trip), text, trim(back.content));
}

// The chat route adds BOS and reads special tokens by itself, so /tokenize cannot vouch for it.
void expect_chat_count(Visit& visit) {
  Json chat = greedy_chat("Hi", 1);
  chat["cache_prompt"] = false;
  const std::size_t tokens = tokens_of(visit, string_at(visit.ask("/apply-template", chat), "prompt")).size();
  if (tokens < 2) return;
  if (const Answer answer = visit.post(k_chat_path, std::move(chat)); answer.is_ok && answer.prompt_tokens)
    visit.expect_equal(law_name(Law::chat_tokens), counted(static_cast<int>(tokens), "token"),
                       counted(*answer.prompt_tokens, "token"));
}

// The server adds BOS to a text, and to nothing that begins with a token.
void expect_prompt_counts(Visit& visit) {
  const std::string prompt = "Hi";
  const Json tokens = tokens_of(visit, prompt);
  if (tokens.empty()) return;
  const Json ids = mapped(tokens, [](const Json& it) { return member(it, "id"); });
  Json mixed = ids;
  mixed.push_back("");
  for (const auto& [form, sent] : Menu<Json>{{"text", prompt}, {"tokens", ids}, {"tokens and text", mixed}}) {
    const Answer answer = visit.post(
        "/completion", {{"prompt", sent}, {"n_predict", 1}, {"temperature", 0}, {"cache_prompt", false}});
    if (answer.is_ok && answer.prompt_tokens)
      visit.note(law_name(Law::prompt_tokens), answer.prompt_tokens == std::ssize(ids),
                 counted(std::ssize(ids), "token"),
                 fmt::format("{}, given as {}", *answer.prompt_tokens, form));
  }
}

void play_tokens(Visit& visit, const Json& chat) {
  const std::string prompt = string_at(visit.ask("/apply-template", chat), "prompt");
  const Json tokens = tokens_of(visit, prompt);
  if (prompt.empty() || tokens.size() < 2) return;
  const Strings pieces = pieces_of(tokens);
  visit.note(law_name(Law::one_bos), tokens[0] != tokens[1], pieces[0], pieces[0] + pieces[1]);
  visit.note_value(Law::same_tokens, join(pieces, "|"));
  if (const std::string text = string_at(chat.at("messages").back(), "content"); !text.empty())
    expect_round_trip(visit, text);
}

struct Exchange {
  const char* question;
  const char* reply;
};

constexpr std::array<Exchange, 5> k_exchanges = {
    {{"What is the capital of France?", "The capital of France is Paris."},
     {"Hello!", "Hello! How can I help you today?"},
     {"How many days has a week?", "A week has seven days."},
     {"Is ice cold?", "Yes, ice is cold."},
     {"Thank you for your help.", "You're welcome!"}}};

// Up to the reply's first word. In formats such as gpt-oss's, the model writes a header ahead of that.
std::string prompt_for(Visit& visit, const Exchange& exchange) {
  Json chat = {{"messages", Json::array({chat_message("user", exchange.question)})},
               {"chat_template_kwargs", {{"enable_thinking", false}}}};
  const std::string prompt = string_at(visit.ask("/apply-template", chat), "prompt");
  chat["messages"].push_back(chat_message("assistant", exchange.reply));
  chat["messages"].push_back(chat_message("user", "Go on."));
  const std::string later = string_at(visit.ask("/apply-template", chat), "prompt");
  const std::string whole = later.substr(0, later.rfind(exchange.reply));
  // Blanks are the prompt's to bring.
  return whole.starts_with(prompt) && trim(whole) != trim(prompt) ? whole : prompt;
}

// Nothing unless the server keeps to the reply.
std::optional<double> log_probability(Visit& visit, const std::string& prompt, const std::string& reply) {
  const Json tokens = member(visit.ask("/tokenize", {{"content", reply}}), "tokens");
  const Answer answer = visit.post("/completion", {{"prompt", prompt},
                                                   {"grammar", "root ::= " + to_text(reply)},
                                                   {"n_predict", 4 * tokens.size()},
                                                   {"n_probs", 1},
                                                   {"temperature", 0},
                                                   {"seed", 1}});
  double sum = 0;
  std::string said;
  const Json document = answer.json();
  for (const Json& it : member(document, "completion_probabilities")) {
    constexpr double k_lowest = -40;
    if (said != reply) sum += std::max(number_at(it, "logprob").value_or(k_lowest), k_lowest);
    said += string_at(it, "token");
  }
  return said == reply ? std::optional(sum) : std::nullopt;
}

void play_replies(Visit& visit) {
  std::vector<double> scores;
  Strings pieces;
  for (const Exchange& it : k_exchanges) {
    const std::string prompt = prompt_for(visit, it);
    const auto score = prompt.empty() ? std::nullopt : log_probability(visit, prompt, it.reply);
    if (!score) return;
    scores.push_back(*score);
    if (pieces.empty()) pieces = pieces_of(tokens_of(visit, prompt));
  }
  visit.note_scores(join(pieces, "|"), std::move(scores));
}

}  // namespace

Trial chat_tokens_trial(Draw& draw) {
  if (const std::string route = draw.one_of("route", {"none", "chat", "raw"}, Odds::rare); route != "none")
    return {{}, route == "chat" ? expect_chat_count : expect_prompt_counts};
  return {{}, [chat = draw_chat(draw)](Visit& visit) { play_tokens(visit, chat); }};
}

Trial natural_replies_trial(Draw& /*draw*/) {
  return {{}, play_replies};
}

}  // namespace bracket::fuzz
