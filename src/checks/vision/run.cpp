#include "base/json.hpp"
#include "checks/vision/vision.hpp"
#include "harness/budget.hpp"
#include "harness/exchange.hpp"
#include "harness/health/watch.hpp"
#include "harness/reply_format.hpp"
#include "harness/wire/other_apis.hpp"
#include "harness/wire/reply.hpp"

namespace bracket {
namespace {

constexpr int k_answer_room = 16;
constexpr int k_scene_time_tokens = 3000;  // for a time limit; a server at work gets more

Json chat_about(const Arm& arm, Json messages) {
  Json chat = parse_json(arm.endpoint().extra_body).value_or(Json::object());
  chat.merge_patch({{"messages", std::move(messages)},
                    {"max_tokens", k_answer_room},
                    {"temperature", 0},
                    {"seed", 1},
                    {"chat_template_kwargs", {{"enable_thinking", false}}}});
  return chat;
}

struct Asked {
  Sent sent;
  Fetched fetched;
  WireReply reply;

  bool is_answered() const { return fetched.ok() && !reply.is_refusal; }
  Facts failure(const std::string& about) const {
    return {problem_of(fmt::format("a request with {} gets {}", about,
                                   fetched.ok() ? reply.shape.error_text : failure_text(fetched))),
            Sight{.status = fetched.result.status}, sent};
  }
};

Asked ask(Arm& arm, const std::string& path, Json body) {
  const std::string text = body_for(arm, std::move(body));
  Fetched fetched = Client{arm}.fetch(path, text, prefill_limit_s(arm, k_scene_time_tokens));
  WireReply reply = read_wire(fetched.result.status, fetched.body);
  return {{path, {text, fetched.body}}, std::move(fetched), std::move(reply)};
}

// Makes the model write a caption, and reads how likely it found each word.
class CaptionScorer {
 public:
  CaptionScorer(const CheckContext& /*context*/, Arm& arm) : m_arm(arm) {}

  bool names_tokens() const { return m_names_tokens; }

  // Why a caption's request has failed, if the picture is to blame.
  std::optional<Asked> take_failure() { return std::exchange(m_failure, {}); }

  // Empty when the server does not say.
  std::vector<double> score(Json chat, const std::string& caption, Sent& sent) {
    chat.update({{"logprobs", true},
                 {"top_logprobs", 1},
                 {"max_tokens", 4 * caption.size()},
                 {"grammar", behind_opening(answer_opening(m_arm), "root ::= " + rule_for(caption))}});
    const Asked asked = ask(m_arm, k_chat_path, chat);
    // Builds before b7329 cannot name tokens in a grammar.
    if (asked.fetched.result.status == 400 && std::exchange(m_names_tokens, false))
      return score(std::move(chat), caption, sent);
    if (!asked.is_answered() && works_without_pictures(chat)) m_failure = asked;
    sent = asked.sent;
    return by_word(parse_json(asked.fetched.body).value_or(Json()), caption);
  }

 private:
  // If not, it is our grammar that the server does not like.
  bool works_without_pictures(Json chat) const {
    if (!m_arm.is_up()) return false;
    chat["messages"] = {{{"role", "user"}, {"content", "Describe a picture."}}};
    const bool works = Client{m_arm, Phase::sizing, Excused::everything}
                           .post(k_chat_path, chat, prefill_limit_s(m_arm, k_scene_time_tokens))
                           .ok();
    if (!works) excuse_last_error(m_arm);
    return works;
  }

  // Left to spell it, the model might cut the caption into other tokens each time.
  std::string rule_for(const std::string& caption) const {
    if (!m_names_tokens) return to_text(caption);
    return join(mapped(Client{m_arm, Phase::sizing}.tokenize(caption, false),
                       [](int it) { return fmt::format("<[{}]>", it); }),
                " ");
  }

  static std::vector<double> by_word(const Json& reply, const std::string& caption) {
    constexpr double k_lowest = -40;
    const Json& choices = member(reply, "choices");
    std::string text;
    std::vector<std::pair<std::size_t, double>> ends;
    for (const Json& it : choices.is_array() && !choices.empty()
                              ? member(member(choices[0], "logprobs"), "content")
                              : Json()) {
      text += string_at(it, "token");
      ends.emplace_back(text.size(), std::max(number_at(it, "logprob").value_or(k_lowest), k_lowest));
    }
    const std::size_t start = text.rfind(caption);
    std::vector<double> words(start == std::string::npos ? 0 : split(caption, ' ').size());
    for (const auto& [end, logprob] : ends) {
      if (start == std::string::npos || end <= start) continue;
      words[static_cast<std::size_t>(std::ranges::count(caption.substr(0, end - start), ' '))] += logprob;
      if (end >= start + caption.size()) break;
    }
    return words;
  }

  Arm& m_arm;
  bool m_names_tokens = true;
  std::optional<Asked> m_failure;
};

bool has_word(const std::string& text, const std::string& word) {
  std::string words = lower(text);
  std::ranges::replace_if(
      words, [](unsigned char it) { return std::isalnum(it) == 0; }, ' ');
  return has(split(words, ' '), word);
}

// The caption's request finds the picture in the cache. The control has the same text, and must not.
Facts look_at(Attempt& attempt, const Scene& scene) {
  Arm& arm = attempt.arm;
  const Json chat = chat_about(arm, scene.messages(false));
  const Asked free = ask(arm, k_chat_path, chat);
  if (!free.is_answered()) return free.failure(scene.about);
  Sight sight{free.reply.prompt_tokens.value_or(0), 0, shorten(trim(free.reply.content), 80),
              has_word(free.reply.content, scene.answer)};
  Sent own;
  Sent control;
  try {
    auto& scorer = attempt.shared<CaptionScorer>();
    sight.gains = scorer.score(chat, scene.caption, own);
    const auto others = scorer.score(chat_about(arm, scene.messages(true)), scene.caption, control);
    if (const auto failed = scorer.take_failure()) return failed->failure(scene.about + " and a grammar");
    // A model that spells the caption by chance gives figures of chance.
    const bool is_steady = scorer.names_tokens() || sight.is_right;
    sight.gains.resize(is_steady ? std::min(sight.gains.size(), others.size()) : 0);
    for (std::size_t i = 0; i < sight.gains.size(); ++i) sight.gains[i] -= others[i];
  } catch (const ApiError&) {
    sight.gains.clear();
  }
  control.other_requests = {free.sent.exchange.request, own.exchange.request};
  return {.values = sight, .sent = sight.is_right && !sight.gains.empty() ? control : free.sent};
}

// Nothing when the server's template gives no place for the picture.
std::optional<Request> as_completion(Arm& arm, const Json& chat) {
  const Fetched fetched =
      Client{arm, Phase::sizing, Excused::everything}.post("/apply-template", chat, quick_call_limit_s(arm));
  const std::string prompt = string_at(parse_json(fetched.body).value_or(Json()), "prompt");
  if (!contains(prompt, "<__")) return std::nullopt;
  const std::string url = chat["messages"][0]["content"][0]["image_url"]["url"];
  return Request{
      "/completion",
      {{"prompt", {{"prompt_string", prompt}, {"multimodal_data", {url.substr(url.find(',') + 1)}}}},
       {"n_predict", k_answer_room},
       {"temperature", 0}}};
}

// These APIs give no probabilities, so the picture must show in the prompt's length.
Facts look_through(Attempt& attempt, Api api) {
  Arm& arm = attempt.arm;
  const Scene& scene = scenes().front();
  Json chat = chat_about(arm, scene.messages(false));
  const auto request = api == Api::completion ? as_completion(arm, chat) : in_api(api, chat);
  if (!request) return {not_testable("the server does not say where a picture goes in its prompt")};
  const std::string about = "a picture through " + request->path;
  const Asked asked = ask(arm, request->path, request->body);
  if (!asked.is_answered()) return asked.failure(about);
  chat["messages"][0]["content"].erase(0);
  const auto without = ask(arm, k_chat_path, chat).reply.prompt_tokens;
  const int tokens = asked.reply.prompt_tokens.value_or(0);
  constexpr int k_template_slack = 3;
  const bool is_dropped = without && asked.reply.prompt_tokens && tokens <= *without + k_template_slack;
  return {
      problem_of(is_dropped ? fmt::format("{} is dropped: the prompt has {} tokens, and {} without it", about,
                                          tokens, *without)
                            : ""),
      Sight{tokens, 0, shorten(trim(asked.reply.content), 80), has_word(asked.reply.content, scene.answer)},
      asked.sent};
}

// By the baseline's first scene, so that all sides get the same ones.
double scene_cost_s(const Known& known, const Scene& scene) {
  return std::max(known.view ? scene.pictures * first_scene_s(*known.view) : 0,
                  known.pace.prefill(2 * scene.pictures * scene.tokens) + known.pace.decode(24, 0));
}

}  // namespace

bool takes(const RunView& view, const std::string& side, const std::string& medium) {
  const ServerInfo* info = view.server(side);
  return info != nullptr && has(info->media.value_or(Strings()), medium);
}

double first_scene_s(const RunView& view) {
  const Tries first = tries_named(view.tries(view.baseline(), k_vision), scenes().front().name);
  return first.empty() ? 0 : first[0]->cost_s;
}

Cases vision_cases(const Known& known) {
  // A side that has lost the medium is reported as that.
  const auto is_offered = [&](const std::string& medium) {
    return !known.view || (takes(*known.view, known.view->baseline(), medium) &&
                           (known.arm == nullptr || takes(*known.view, known.arm->label(), medium)));
  };
  Cases cases;
  for (const Scene& it : scenes()) {
    if (!is_offered(it.medium)) continue;
    cases.push_back(
        {it.name, [&it](Attempt& attempt) { return look_at(attempt, it); }, scene_cost_s(known, it)});
    if (cases.size() == 1) cases[0].core_tries = 1;
    if (it.name != "one-pixel") continue;
    for (const Api api : {Api::messages, Api::responses, Api::completion})
      cases.push_back({.name = "through-" + name_of(api),
                       .run = [api](Attempt& attempt) { return look_through(attempt, api); },
                       .cost_s = scene_cost_s(known, it) / 2,
                       .is_optional = true});
  }
  if (!known.view || known.retrying != nullptr || known.view->plan().budget_is_limit ||
      !known.plan.cases.patterns.empty())
    return cases;
  // On a CPU, a picture can take a minute.
  double left_s = side_share_s(known.view->plan(), known.plan.given ? 0.5 : 0.2);
  const Known as_on_baseline{known.plan, known.view, known.view->server(known.view->baseline())->pace};
  for (Case& it : cases) {
    const Scene* scene = scene_named(it.name);
    left_s -= scene != nullptr ? scene_cost_s(as_on_baseline, *scene) : first_scene_s(*known.view) / 2;
    if (left_s >= 0 || it.core_tries > 0) continue;
    it.cost_s = 0;
    it.run = [](Attempt& /*attempt*/) { return Facts{not_testable("the encoder is slow; raise --budget")}; };
  }
  return cases;
}

}  // namespace bracket
