#include "checks/api/wire.hpp"
#include "util/json.hpp"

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
  return content;
}

}  // namespace

std::string judge_wire(const WireReply& reply, const ApiExpectation& expect) {
  const ReplyShape& shape = reply.shape;
  if (expect.refused) return reply.is_refusal ? "" : "it is answered, where it should be refused";
  if (reply.is_refusal)
    return fmt::format("{}: {}",
                       shape.status == 200 ? "an error inside a 200" : fmt::format("HTTP {}", shape.status),
                       shorten(shape.error_text, 160));
  if (reply.is_malformed) return "the reply is not JSON";
  if (expect.most_tokens && reply.tokens > expect.most_tokens)
    return fmt::format("it has {} tokens, over the limit of {}", reply.tokens.value_or(0),
                       *expect.most_tokens);
  const bool reasons = !trim(reply.reasoning).empty() ||
                       (trim(reply.content).starts_with("<think>") && !contains(reply.content, "</think>"));
  if (expect.reasons && reasons != *expect.reasons)
    return reasons ? "it still reasons" : "it does not reason";
  if (!contains(reply.reasoning + reply.content, expect.contains))
    return fmt::format("its text {} lacks {}", in_quotes(reply.content), in_quotes(expect.contains));
  // A reply that the limit cut short need only be on its way.
  const std::string_view start = without_fence(reply.content).substr(0, expect.starts.size());
  if (!expect.starts.starts_with(start))
    return fmt::format("the format is not enforced: it begins {}", in_quotes(reply.content));
  return expect.is ? difference("content", reply.content, *expect.is) : "";
}

std::string judge_speech(const WireReply& reply, const Speech& speech, const std::string& arguments) {
  if (speech.call) {
    const auto received = parse_json(reply.arguments);
    return received && received == parse_json(arguments)
               ? ""
               : fmt::format("its call has the arguments {}, not {}", in_quotes(reply.arguments), arguments);
  }
  const std::string content = difference("content", reply.content, speech.content);
  return !content.empty() || speech.reasoning.empty()
             ? content
             : difference("reasoning", reply.reasoning, speech.reasoning);
}

std::string judge_reading(const WireReply& reply, const WireReply& control, const std::string& pointer) {
  if (control.is_refusal) return "without " + pointer + ", " + judge_wire(control, {});
  if (!reply.prompt_tokens || !control.prompt_tokens) return "the reply does not count the prompt's tokens";
  return reply.prompt_tokens != control.prompt_tokens
             ? ""
             : fmt::format("{} {}: the prompt has {} tokens with it and without", pointer, k_part_is_dropped,
                           *reply.prompt_tokens);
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
