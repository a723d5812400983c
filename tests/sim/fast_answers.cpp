#include "fast_answers.hpp"

#include <fmt/format.h>

#include <fstream>

#include "base/clock.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace fast {
namespace {

using namespace bracket;

constexpr int k_untimed_reply = 16;

Answer plain(int status, const std::string& body) {
  return {fmt::format(
      "HTTP/1.1 {} X\r\nContent-Type: application/json\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{}",
      status, body.size(), body)};
}

Answer refusal(int status, const std::string& message) {
  return plain(status, to_text({{"error", {{"code", status}, {"message", message}}}}));
}

std::string chunk(const std::string& data) {
  return fmt::format("{:x}\r\ndata: {}\n\n\r\n", data.size() + 8, data);
}

std::string event(Json fields) {
  fields.update({{"created", 1798189383},
                 {"id", "chatcmpl-0123456789abcdefghijklmnopqrstuv"},
                 {"model", "sim.gguf"},
                 {"system_fingerprint", "b1-simulated"},
                 {"object", "chat.completion.chunk"}});
  return chunk(to_text(fields));
}

std::string choice(const Json& delta, const Json& finish = nullptr) {
  return event({{"choices", Json::array({{{"finish_reason", finish}, {"index", 0}, {"delta", delta}}})}});
}

std::string prompt_of(const Json& request) {
  std::string prompt = string_at(request, "prompt");
  for (const auto& message : member(request, "messages")) {
    prompt += string_at(message, "role") + ": " + string_at(message, "content") + " ";
    for (const auto& part : member(message, "content")) prompt += string_at(part, "text");
  }
  return prompt;
}

int count_words(std::string_view text) {
  return static_cast<int>(std::ranges::count(text, ' ')) + 1;
}

}  // namespace

void Answerer::journal(const std::string& line) const {
  if (!m_flags.text("--sim-journal").empty())
    std::ofstream(m_flags.text("--sim-journal"), std::ios::app) << line + "\n";
}

const std::string& Answerer::tokens(int count) {
  m_tokens += count;
  std::string& text = m_chunks[count];
  if (text.empty())
    text =
        choice({{"content", join(std::vector<std::string>(static_cast<std::size_t>(count), " river"), "")}});
  return text;
}

Answer Answerer::answer(std::string_view path, std::string_view body) {
  if (path.ends_with("/completions")) return complete(body);
  if (path.ends_with("/models"))
    return plain(200, to_text({{"object", "list"}, {"data", Json::array({{{"id", m_flags.text("-m")}}})}}));
  if (path == "/metrics")
    return plain(200, fmt::format("llamacpp:tokens_predicted_total {}\nfirst_timed_request_s {:.6f}\n",
                                  m_tokens, m_first_timed_s));
  if (m_flags.text("--speaks") != "llama") return refusal(404, "no such path");
  const Json request = parse_json(body).value_or(Json());
  if (path == "/health") return plain(200, "{}");
  if (path == "/props")
    return plain(200, R"({"default_generation_settings":{"n_ctx":200000},"total_slots":4})");
  if (path == "/apply-template") return plain(200, to_text({{"prompt", prompt_of(request)}}));
  if (path != "/tokenize") return refusal(404, "no such path");
  return plain(
      200,
      to_text({{"tokens",
                std::vector<int>(static_cast<std::size_t>(count_words(string_at(request, "content"))), 7)}}));
}

Answer Answerer::complete(std::string_view body) {
  const Json request = parse_json(body).value_or(Json());
  if (!request.is_object()) return refusal(400, "not JSON");
  const std::string& speaks = m_flags.text("--speaks");
  for (const char* key : {"cache_prompt", "ignore_eos", speaks == "bare" ? "stream_options" : "id_slot"}) {
    if (speaks != "llama" && request.contains(key)) return refusal(400, fmt::format("unknown field {}", key));
  }
  Speech speech{
      .tokens =
          count_at(request, "max_tokens").value_or(count_at(request, "max_completion_tokens").value_or(20)),
      .opening =
          "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\nTransfer-Encoding: "
          "chunked\r\n\r\n"};
  speech.is_timed = speech.tokens > k_untimed_reply;
  const std::string prompt = prompt_of(request);
  const int prompt_tokens = count_words(prompt);
  if (speech.is_timed && m_timed++ == 0) m_first_timed_s = now_s();
  if (speech.is_timed && !m_flags.text("--sim-journal").empty())
    journal(
        to_text({{"event", "request"}, {"prompt", prompt}, {"tokens", prompt_tokens}, {"body", request}}));
  const std::string fault =
      speech.is_timed && m_timed % std::stoi(m_flags.text("--every")) == 0 ? m_flags.text("--fault") : "";
  if (is_one_of(fault, {"503", "429", "500"}))
    return refusal(std::stoi(fault), "Simulated \x1b[31m<b>refusal</b>");
  if (fault == "garbage") return {"SSH-2.0-not-http\r\n\r\n"};
  if (fault == "short") speech.tokens /= 2;

  const Json usage = {{"prompt_tokens", prompt_tokens},
                      {"completion_tokens", speech.tokens},
                      {"total_tokens", prompt_tokens + speech.tokens}};
  if (!request.value("stream", false)) {
    return plain(200,
                 to_text({{"choices",
                           Json::array({{{"finish_reason", "length"}, {"message", {{"content", "river"}}}}})},
                          {"usage", usage}}));
  }
  Json last = {{"choices", Json::array()}, {"usage", usage}};
  if (speaks == "llama") {
    last["timings"] = {{"prompt_n", fault == "cache" ? 1 : prompt_tokens},
                       {"prompt_ms", m_flags.number("--ttft-ms")},
                       {"predicted_n", speech.tokens},
                       {"predicted_ms", m_flags.number("--step-ms") * (speech.tokens - 1)}};
  }
  speech.closing =
      fault == "kv"
          ? chunk(R"({"error":{"code":500,"message":"Context size has been exceeded."}})")
          : choice(Json::object(), "length") + (speaks == "bare" ? "" : event(last) + chunk("[DONE]"));
  speech.closing = fault == "cut" ? "" : speech.closing + "0\r\n\r\n";
  return {"", std::move(speech)};
}

}  // namespace fast
