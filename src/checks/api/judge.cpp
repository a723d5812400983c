#include "checks/api/api.hpp"

#include <cmath>

#include "base/json.hpp"
#include "harness/wire/shape.hpp"
#include "llama/client/sse.hpp"
#include "llama/requests/request_fields.hpp"
#include "llama/requests/schema.hpp"

namespace bracket {
namespace {

std::string in_quotes(std::string_view text) {
  return "\"" + shorten(text, 80) + "\"";
}

std::string opening_tag(std::string_view content) {
  content = trim(content);
  return content.starts_with('<') ? std::string(content.substr(0, content.find('>') + 1)) : "";
}

std::string difference(std::string_view part, std::string_view received, std::string_view expected) {
  return trim(received) == trim(expected)
             ? ""
             : fmt::format("its {} is {}, not {}", part, in_quotes(received), in_quotes(expected));
}

// A server may allow a code fence around JSON.
std::string_view without_fence(std::string_view content) {
  content = trim(content);
  if (content.starts_with('`'))
    content.remove_prefix(std::min(content.find_first_not_of("`json \n"), content.size()));
  return trim(content.substr(0, content.find_last_not_of('`') + 1));
}

// With --reasoning-format none the thoughts stand ahead of the answer.
std::string_view behind_reasoning(std::string_view content) {
  for (const std::string_view closer : {"</think>", "<channel|>"}) {
    if (const auto at = content.rfind(closer); at != std::string_view::npos)
      return content.substr(at + closer.size());
  }
  return content;
}

std::string judge_counts(const WireReply& reply, const ApiExpectation& expect) {
  const int tokens = reply.tokens.value_or(0);
  if (expect.most_tokens && tokens > *expect.most_tokens)
    return fmt::format("it has {} tokens, over the limit of {}", tokens, *expect.most_tokens);
  if (expect.tokens && tokens != *expect.tokens)
    return fmt::format("it has {}, not {}", counted(tokens, "token"), *expect.tokens);
  if (!expect.cached) return "";
  if (!reply.cached_tokens || !reply.prompt_tokens) return "the reply does not count its cached tokens";
  if ((2 * *reply.cached_tokens > *reply.prompt_tokens) == *expect.cached) return "";
  return fmt::format("{} of its {} prompt tokens came from the cache, where {} should", *reply.cached_tokens,
                     *reply.prompt_tokens, *expect.cached ? "nearly all" : "none");
}

// The body, or each event of a stream.
std::vector<Json> documents_of(std::string_view body) {
  if (!is_event_stream(body)) return {parse_json(body).value_or(metrics_in(body))};
  std::vector<Json> events;
  const auto keep = [&](const SseEvent& it) { events.push_back(parse_json(it.data).value_or(Json())); };
  SseParser parser;
  parser.feed(body, keep);
  parser.finish(keep);
  return events;
}

// A server keeps its numbers as floats.
bool is_as_wanted(const Json& found, const Json& wanted) {
  if (wanted == "*")
    return found.is_string() ? !found.get<std::string>().empty() : !found.empty() && found != 0;
  if (wanted.is_string() && found.is_string() && wanted.get<std::string>().starts_with('*'))
    return found.get<std::string>().ends_with(wanted.get<std::string>().substr(1));
  if (!found.is_number() || !wanted.is_number()) return found == wanted;
  return std::abs(found.get<double>() - wanted.get<double>()) <= 1e-6 * std::abs(wanted.get<double>());
}

Problem not_enforced(const std::string& how) {
  return problem_of("the format is not enforced: " + how, Outcome::format_not_enforced);
}

Problem judge_by_schema(const WireReply& reply, const std::string& schema) {
  const std::string_view content = without_fence(behind_reasoning(reply.content));
  // Only a whole reply can be validated, and one that is cut short need only be on its way.
  if (reply.hit_limit() || !reply.has_ended())
    return content.empty() || contains("{[\"-0123456789tfn<", content.substr(0, 1))
               ? Problem()
               : not_enforced("it begins " + in_quotes(content));
  if (!parse_json(content)) return not_enforced(in_quotes(content) + " is not JSON");
  try {
    const std::string violation = schema_violation(schema, std::string(content));
    if (violation.empty()) return {};
    return not_enforced(fmt::format("{} breaks the schema ({})", in_quotes(content),
                                    shorten(replace_all(violation, "arguments", "reply"), 120)));
  } catch (const std::exception&) {
    return {};  // a schema that we cannot read says nothing against the reply
  }
}

}  // namespace

Problem judge_wire(const WireReply& reply, const ApiExpectation& expect) {
  const ReplyShape& shape = reply.shape;
  if (expect.refused) return problem_of(reply.is_refusal ? "" : "it is answered, where it should be refused");
  if (reply.is_refusal)
    return problem_of(fmt::format(
        "{}: {}", shape.status == 200 ? "an error inside a 200" : fmt::format("HTTP {}", shape.status),
        shorten(shape.error_text, 160)));
  if (reply.is_malformed) return problem_of("the reply is not JSON");
  if (std::string problem = judge_counts(reply, expect); !problem.empty()) return problem_of(problem);
  const bool reasons = !trim(reply.reasoning).empty() ||
                       (trim(reply.content).starts_with("<think>") && !contains(reply.content, "</think>"));
  if (expect.reasons && reasons != *expect.reasons)
    return problem_of(reasons ? "it still reasons" : "it does not reason");
  if (!contains(reply.reasoning + reply.content, expect.contains))
    return problem_of(
        fmt::format("its text {} lacks {}", in_quotes(reply.content), in_quotes(expect.contains)));
  if (!expect.lacks.empty() && contains(reply.reasoning + reply.content, expect.lacks))
    return problem_of(
        fmt::format("its text {} still has {}", in_quotes(reply.content), in_quotes(expect.lacks)));
  // A reply that the limit cut short need only be on its way.
  const std::string_view start =
      without_fence(behind_reasoning(reply.content)).substr(0, expect.starts.size());
  if (!expect.starts.starts_with(start) && !start.starts_with('<'))
    return not_enforced("it begins " + in_quotes(reply.content));
  return problem_of(expect.is ? difference("content", reply.content, *expect.is) : "");
}

std::string judge_speech(const WireReply& reply, const Speech& speech, const std::string& arguments) {
  if (speech.call) {
    if (reply.calls.empty()) return "it makes no call, and says " + in_quotes(reply.content);
    const auto received = parse_json(reply.arguments());
    return received && received == parse_json(arguments)
               ? ""
               : fmt::format("its call has the arguments {}, not {}", in_quotes(reply.arguments()),
                             arguments);
  }
  const bool is_json = parse_json(speech.content).has_value();
  const std::string content =
      difference("content", is_json ? without_fence(reply.content) : reply.content, speech.content);
  return !content.empty() || speech.reasoning.empty()
             ? content
             : difference("reasoning", reply.reasoning, speech.reasoning);
}

std::string judge_values(std::string_view body, const std::string& values) {
  if (values.empty()) return "";
  const auto documents = documents_of(body);
  const Json wanted = Json::parse(values);
  for (const auto& item : wanted.items()) {
    const Json::json_pointer pointer(item.key());
    Json found;
    for (const Json& it : documents) {
      if (it.contains(pointer) && !it.at(pointer).is_null()) found = it.at(pointer);
    }
    if (!is_as_wanted(found, item.value()))
      return fmt::format("{} is {}{}", item.key(), found.is_null() ? "missing" : shorten(to_text(found), 80),
                         item.value() == "*"      ? ""
                         : item.value().is_null() ? ", where there should be none"
                                                  : ", not " + shorten(to_text(item.value()), 80));
  }
  return "";
}

Problem judge_promises(const WireReply& reply, const std::string& request_body) {
  constexpr int k_rest_of_a_character = 3;
  const Json request = parse_json(request_body).value_or(Json());
  if (reply.is_refusal || !reply.has_ended()) return {};
  const Strings stops = stop_strings(request);
  for (const auto& stop : stops) {
    if (contains(reply.content, stop))
      return problem_of("its text goes on past the stop string " + in_quotes(stop));
  }
  const int limit = reply_limit(request).value_or(0);
  const bool is_counted = limit > 0 && reply.tokens && has_one_reply(request);
  if (is_counted && *reply.tokens - k_rest_of_a_character > limit)
    return problem_of(fmt::format("it has {} tokens, over the limit of {}", *reply.tokens, limit));
  const std::string schema = reply_schema(request);
  const bool must_go_on = member(request, "ignore_eos") == true && stops.empty() && schema.empty() &&
                          !request.contains("grammar") && !request.contains("tools");
  if (must_go_on && is_counted && !reply.hit_limit() && *reply.tokens < limit)
    return problem_of(
        fmt::format("ignore_eos has no effect: it ends after {} of {} tokens", *reply.tokens, limit));
  // /v1/responses calls a reply completed that its limit cut short.
  const bool may_be_cut = !stops.empty() || (is_counted && !reply.hit_limit() && *reply.tokens >= limit);
  return schema.empty() || may_be_cut || !reply.calls.empty() ? Problem() : judge_by_schema(reply, schema);
}

std::string control_body(const std::string& body, const ApiExpectation& expect) {
  if (!expect.reads.empty()) return without_part(body, expect.reads).value_or(body);
  const std::string patch = expect.same_with + expect.differs_with;
  return patch.empty() ? "" : patched(body, patch);
}

Problem judge_control(const WireReply& reply, const WireReply& control, const ApiExpectation& expect) {
  const std::string patch = expect.same_with + expect.differs_with;
  const std::string how = patch.empty()   ? "without " + expect.reads
                          : patch == "{}" ? "sent again"
                                          : "with " + shorten(patch, 100);
  if (control.is_refusal) return problem_of(how + ", " + judge_wire(control, {}).received);
  if (!patch.empty()) {
    const bool is_same = reply.shape.text == control.shape.text && reply.content == control.content;
    if (is_same == expect.differs_with.empty()) return {};
    const std::string seen =
        is_same ? fmt::format("{}, the text is {} all the same", how, in_quotes(reply.shape.text))
                : fmt::format("the text is {}, and should be the same as {}, which is {}",
                              in_quotes(reply.shape.text), patch == "{}" ? "the first time" : how,
                              in_quotes(control.shape.text));
    return problem_of("the setting has no effect: " + seen, Outcome::setting_without_effect);
  }
  if (!reply.prompt_tokens || !control.prompt_tokens)
    return problem_of("the reply does not count the prompt's tokens");
  if (reply.prompt_tokens != control.prompt_tokens) return {};
  return problem_of(fmt::format("{} does not reach the model: the prompt has {} tokens with it and without",
                                expect.reads, *reply.prompt_tokens),
                    Outcome::part_dropped);
}

std::string judge_stream(const WireReply& streamed, const WireReply& whole, bool is_text_known) {
  if (whole.is_refusal || streamed.is_refusal) return "";
  const bool differs = is_text_known ? trim(streamed.content) != trim(whole.content) ||
                                           trim(streamed.reasoning) != trim(whole.reasoning)
                                     : opening_tag(streamed.content) != opening_tag(whole.content) &&
                                           (opening_tag(whole.content).ends_with("think>") ||
                                            opening_tag(streamed.content).ends_with("think>"));
  return differs ? fmt::format("the stream has {}, and the unstreamed reply {}", in_quotes(streamed.content),
                               in_quotes(whole.content))
                 : "";
}

}  // namespace bracket
