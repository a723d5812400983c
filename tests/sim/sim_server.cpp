// A stand-in for llama-server with known rates and faults. It reports exactly the rates that it is given, so
// tests of it do not depend on how busy the machine is.
#include <fmt/format.h>
#include <httplib.h>
#include <unistd.h>

#include <bit>
#include <csignal>
#include <fstream>
#include <map>
#include <set>

#include "base/json.hpp"
#include "base/text.hpp"
#include "sim_calls.hpp"
#include "sim_numbers.hpp"
#include "sim_settings.hpp"
#include "sim_speech.hpp"

namespace {

using bracket::Json;
using bracket::to_text;

// Preflight and warm-up ask for no more, so a longer reply is a timed one.
constexpr int k_untimed_reply = 16;

void journal(const Settings& settings, const Json& entry) {
  if (!settings.text("--sim-journal").empty())
    std::ofstream(settings.text("--sim-journal"), std::ios::app) << to_text(entry) + "\n";
}

std::string prompt_of(const Json& request) {
  std::string prompt;
  for (const auto& message : bracket::member(request, "messages"))
    prompt += bracket::string_at(message, "role") + ":" + bracket::string_at(message, "content") +
              (message.contains("tool_calls") ? "call\n" : "\n");
  return prompt + "assistant:";
}

struct Answer {
  std::string fault;
  int prompt_tokens = 0;
  int evaluated = 0;
  int generated = 0;
  double prefill_s = 0;
  double step_s = 0;
  int drafted = 0;
  int accepted = 0;
  std::string log;
  std::string last_words;
  std::vector<std::string> words;
  int thoughts = 0;                  // so many of the words are reasoning
  std::vector<double> batch_ends_s;  // for progress events, where they are asked for
};

constexpr int k_batch = 512;

std::string progress_event(const Answer& answer, std::size_t batch) {
  const int processed = std::min(static_cast<int>(batch + 1) * k_batch, answer.evaluated);
  const int cached = answer.prompt_tokens - answer.evaluated;
  const Json progress = {{"total", answer.prompt_tokens},
                         {"cache", cached},
                         {"processed", cached + processed},
                         {"time_ms", std::lround(1000 * answer.batch_ends_s[batch])}};
  return "data: " + to_text({{"choices", Json::array()}, {"prompt_progress", progress}}) + "\n\n";
}

std::string event(const Json& delta, const Json& finish = nullptr) {
  return "data: " +
         to_text({{"choices", Json::array({{{"finish_reason", finish}, {"index", 0}, {"delta", delta}}})}}) +
         "\n\n";
}

std::string closing_events(const Answer& answer) {
  Json timings = {{"prompt_n", answer.evaluated},
                  {"prompt_ms", 1000 * answer.prefill_s},
                  {"predicted_n", answer.generated},
                  {"predicted_ms", 1000 * answer.step_s * (answer.generated - 1)}};
  if (answer.fault == "drafts") timings.update({{"draft_n", 10}, {"draft_n_accepted", 5}});
  if (answer.drafted > 0 && answer.log != "only")
    timings.update({{"draft_n", answer.drafted}, {"draft_n_accepted", answer.accepted}});
  const Json last = {
      {"choices", Json::array()}, {"usage", {{"prompt_tokens", answer.prompt_tokens}}}, {"timings", timings}};
  return event(Json::object(), "length") + "data: " + to_text(last) + "\n\n" +
         (answer.fault == "no-done" ? "" : "data: [DONE]\n\n");
}

// False when the stream is over.
bool strike(const Answer& answer, httplib::DataSink& sink) {
  const std::string& fault = answer.fault;
  const auto put = [&](const std::string& text) { return sink.write(text.data(), text.size()); };
  if (fault == "die") {
    fmt::print(stderr, "{}\n", answer.last_words);
    std::abort();
  }
  while (fault == "hang" && put(": still here\n\n")) sleep_s(0.05);
  while (fault == "endless" && put(event({{"content", "more"}}))) {
  }
  if (fault == "huge") put("data: " + std::string(5U << 20U, 'x'));
  if (fault == "error")
    put(R"(data: {"error":{"code":500,"message":"Simulated \u001b[31m<b>failure</b>"}})"
        "\n\n");
  return !bracket::is_one_of(fault, {"hang", "endless", "huge", "error", "early"});
}

void log_timings(const Answer& answer) {
  if (answer.log == "none") return;
  fmt::print(stderr,
             "prompt eval time = {:10.2f} ms / {:5} tokens\n       eval time = {:10.2f} ms / {:5} tokens\n",
             1000 * answer.prefill_s, answer.evaluated, 1000 * answer.step_s * (answer.generated - 1),
             answer.generated);
  if (answer.drafted == 0) return;
  if (answer.log == "late") sleep_s(0.02);
  fmt::print(stderr, "draft acceptance rate = 0.5 ({:5} {} / {:5} generated)\n",
             answer.accepted - (answer.log == "wrong" ? 1 : 0), answer.log == "garbled" ? "kept" : "accepted",
             answer.drafted);
}

void stream(const Answer& answer, httplib::DataSink& sink) {
  const auto put = [&](const std::string& text) { return sink.write(text.data(), text.size()); };
  const auto start = std::chrono::steady_clock::now();
  const double slack_s = answer.fault == "queue" ? 0.5 : 0;
  for (std::size_t batch = 0; batch < answer.batch_ends_s.size(); ++batch) {
    std::this_thread::sleep_until(start + std::chrono::duration<double>(answer.batch_ends_s[batch]));
    if (!put(progress_event(answer, batch))) return;
  }
  for (int token = 0; token < answer.generated; ++token) {
    std::this_thread::sleep_until(
        start + std::chrono::duration<double>(slack_s + answer.prefill_s + token * answer.step_s));
    if (token == 0) put(event({{"role", "assistant"}, {"content", nullptr}}));
    const std::string& word = answer.words[static_cast<std::size_t>(token)];
    const char* field = token < answer.thoughts ? "reasoning_content" : "content";
    if (!put(event({{field, word}})) || (token == 2 && !strike(answer, sink))) return;
  }
  static std::mutex logging;  // a real server logs from one thread
  const std::scoped_lock lock(logging);
  put(closing_events(answer));
  log_timings(answer);
}

class Simulator {
 public:
  explicit Simulator(Settings settings) : m_settings(std::move(settings)) {}

  void serve(httplib::Server& server) {
    using Request = const httplib::Request&;
    using Response = httplib::Response&;
    const auto reply = [](Response response, const Json& body) {
      response.set_content(to_text(body), "application/json");
    };
    server.set_pre_routing_handler([this, reply](Request request, Response response) {
      const std::string& key = m_settings.text("--api-key");
      if (key.empty() || request.path == "/health" ||
          request.get_header_value("Authorization") == "Bearer " + key)
        return httplib::Server::HandlerResponse::Unhandled;
      response.status = 401;
      reply(response,
            {{"error", {{"message", "Invalid API Key " + request.get_header_value("Authorization")}}}});
      return httplib::Server::HandlerResponse::Handled;
    });
    server.Get("/health", [=, this](Request, Response response) {
      response.status = m_settings.text("--sim-fault") == "never-ready" ? 503 : 200;
    });
    server.Get("/v1/models", [=, this](Request, Response response) {
      reply(response, {{"data", Json::array({{{"id", m_settings.text("-m")}}})}});
    });
    server.Get("/props", [=, this](Request, Response response) {
      reply(response, {{"default_generation_settings", {{"n_ctx", std::stoi(m_settings.text("-c"))}}},
                       {"total_slots", static_cast<int>(m_settings.number("-np"))},
                       {"chat_template", m_settings.text("--sim-template")},
                       {"modalities", {{"vision", m_settings.text("--sim-vision") == "yes"}}},
                       {"build_info", "simulated"}});
    });
    server.Post("/apply-template", [=](Request request, Response response) {
      reply(response, {{"prompt", prompt_of(Json::parse(request.body))}});
    });
    m_numbers.serve(server);
    server.Post("/hooks/.*", [this](Request request, Response) {
      journal(m_settings, {{"event", "webhook"},
                           {"a", request.get_param_value("a")},
                           {"shown", request.get_header_value("X-Message")},
                           {"body", Json::parse(request.body)}});
    });
    // The other APIs get a chat's reply, which takes the same time.
    server.Post("/v1/(chat/completions|completions|messages|responses)", [this, reply](Request request,
                                                                                       Response response) {
      const Json body = Json::parse(request.body);
      if (!m_settings.text("--pooling").empty()) {
        response.status = 500;
        return reply(response, {{"error", {{"message", "no logits"}}}});
      }
      if (body.contains("n_probs")) {
        const Json choice = {
            {"logprobs", {{"content", m_numbers.scored(body).at("completion_probabilities")}}}};
        return response.set_content("data: " + to_text({{"choices", Json::array({choice})}}) + "\n\n",
                                    "text/event-stream");
      }
      // The built-in coding session needs the prompt cache, which the other replies have.
      if (body.contains("tools") && body.contains("seed") &&
          !bracket::contains(request.body, "You are a coding agent")) {
        const CallFault fault{m_settings.text("--sim-fault"), m_settings.text("--sim-case"),
                              m_settings.number("--sim-rate")};
        const int limit = body.value("max_tokens", 0);
        const int thoughts = std::min(thoughts_for(body), limit);
        const std::string answer = answer_tool_request(body, fault, thoughts > 0, thoughts == limit);
        // A call is taken to be 40 tokens long.
        sleep_s(static_cast<double>(tokens_of(request.body).size()) / 2 / m_settings.number("--sim-prefill") +
                std::min(thoughts + 40, limit) / m_settings.number("--sim-decode"));
        return response.set_content(answer, "text/plain");
      }
      if (tokens_of(prompt_of(body)).size() > std::stoul(m_settings.text("-c")) && !body.contains("seed")) {
        response.status = 400;
        return reply(response, {{"error", {{"message", "too long"}}}});
      }
      const Answer answer = answer_to(body);
      if (!body.value("stream", false)) {
        sleep_s(answer.prefill_s + answer.generated * answer.step_s);
        const auto seam = answer.words.begin() + answer.thoughts;
        Json choice = {{"finish_reason", "length"},
                       {"message", {{"content", bracket::join({seam, answer.words.end()}, "")}}}};
        if (answer.thoughts > 0)
          choice["message"]["reasoning_content"] = bracket::join({answer.words.begin(), seam}, "");
        return reply(response, {{"choices", Json::array({choice})},
                                {"usage", {{"completion_tokens", answer.generated}}}});
      }
      response.set_chunked_content_provider("text/event-stream",
                                            [answer](std::size_t, httplib::DataSink& sink) {
                                              stream(answer, sink);
                                              sink.done();
                                              return true;
                                            });
    });
  }

 private:
  int thoughts_for(const Json& request) const {
    const bool stops = m_settings.text("--sim-stops-thinking") != "never" &&
                       bracket::member(request, "thinking_budget_tokens") == 0;
    return stops ? 0 : std::stoi(m_settings.text("--sim-thinks"));
  }

  void think_first(Answer& answer, const Json& request, const std::string& prompt, int limit) const {
    answer.thoughts = std::min(thoughts_for(request), limit);
    // It thinks of a question's subject, but leaves any codes for the answer.
    const bool has_codes = bracket::contains(prompt, "door code");
    const auto thoughts =
        speak(has_codes ? std::to_string(prompt.size()) : prompt, {"", answer.thoughts, true, 0, ""});
    answer.words.insert(answer.words.begin(), thoughts.begin(), thoughts.end());
    answer.words.resize(std::min(answer.words.size(), static_cast<std::size_t>(limit)));
  }

  void read_prompt(Answer& answer, bool tells_progress) const {
    for (int done = 0; done < answer.evaluated; done += k_batch) {
      const double slowness = done >= 4 * k_batch ? m_settings.number("--sim-deep") : 1;
      answer.prefill_s += m_settings.number("--sim-batch") + slowness *
                                                                 std::min(k_batch, answer.evaluated - done) /
                                                                 m_settings.number("--sim-prefill");
      if (tells_progress) answer.batch_ends_s.push_back(answer.prefill_s);
    }
  }

  Answer answer_to(const Json& request) {
    const std::scoped_lock lock(m_mutex);
    const std::string prompt = prompt_of(request);
    const auto tokens = tokens_of(prompt);
    Answer answer{.prompt_tokens = static_cast<int>(tokens.size()),
                  .generated = bracket::count_at(request, "max_tokens").value_or(3)};
    const int limit = answer.generated;
    answer.words = speak(prompt, {m_settings.text("--sim-text"), limit, request.contains("ignore_eos"),
                                  answer.prompt_tokens, m_last_prompt});
    think_first(answer, request, prompt, limit);
    answer.generated = static_cast<int>(answer.words.size());
    const bool timed = limit > k_untimed_reply && request.contains("seed");
    if (timed && ++m_timed % std::stoi(m_settings.text("--sim-every")) == 0)
      answer.fault = m_settings.text("--sim-fault");
    journal(m_settings, {{"event", "request"},
                         {"pid", getpid()},
                         {"timed", timed},
                         {"start", prompt.substr(0, 60)},
                         {"tokens", tokens.size()},
                         {"cache_prompt", bracket::member(request, "cache_prompt")},
                         {"max_tokens", limit},
                         {"top_k", bracket::member(request, "top_k")}});

    const auto cached = tokens_of(m_last_prompt);
    const auto shared =
        std::mismatch(tokens.begin(), tokens.end(), cached.begin(), cached.end()).first - tokens.begin();
    const bool reuses =
        request.value("cache_prompt", m_settings.text("--sim-cache") == "on") && answer.fault != "forgets";
    if (answer.fault == "truncate") answer.prompt_tokens /= 2;
    answer.evaluated = answer.fault == "cache"
                           ? 4
                           : std::max(answer.prompt_tokens - static_cast<int>(reuses ? shared : 0), 1);
    if (answer.fault == "short") answer.generated /= 2;
    read_prompt(answer, request.value("return_progress", false));
    if (m_warm_sizes.insert(std::bit_width(tokens.size())).second)
      answer.prefill_s += m_settings.number("--sim-cold");
    answer.step_s =
        1 / (m_settings.text("--sim-decodes").empty() ? m_settings.number("--sim-decode")
                                                      : std::stod(m_settings.for_launch("--sim-decodes")));
    const int accept = std::stoi(m_settings.text("--sim-accept"));
    const int steps = accept > 0 ? (answer.generated - 1) / (accept + 1) : 0;
    answer.accepted = steps * accept;
    answer.drafted = steps * (accept + 1);
    answer.last_words = m_settings.text("--sim-last-words");
    if (m_settings.launch == 1 && m_last_prompt.empty()) sleep_s(m_settings.number("--sim-first-reply"));
    answer.log = m_settings.text("--sim-log");
    m_leaked.emplace_back(static_cast<std::size_t>(m_settings.number("--sim-leak")) << 20U, 'x');
    m_last_prompt = prompt;
    m_numbers.note_chat(prompt);
    return answer;
  }

  Settings m_settings;
  std::mutex m_mutex;
  std::string m_last_prompt;
  Numbers m_numbers{m_settings};
  std::vector<std::string> m_leaked;
  std::set<std::size_t> m_warm_sizes;
  int m_timed = 0;
};

int serve(const std::vector<std::string>& words) {
  Settings settings;
  fmt::print(stderr, "started with: {}\n", bracket::join(words, " "));
  for (std::size_t i = 0; i < words.size(); i += 2) {
    if (words[i] == "--version") return 0;
    if (words[i] == "--embeddings" && ++i == words.size()) break;
    if (!settings.flags.contains(words[i]) || i + 1 == words.size()) {
      fmt::print(stderr, "error: invalid argument: {}\nexiting\n", words[i]);
      return 1;
    }
    settings.flags[words[i]] = words[i + 1];
  }
  std::ifstream earlier(settings.text("--sim-journal"));
  for (std::string line; std::getline(earlier, line);)
    settings.launch += bracket::contains(line, "\"launch\"") ? 1 : 0;
  if (!settings.text("--sim-layers").empty())
    fmt::print(stderr, "load_tensors: offloaded {}/33 layers to GPU\n", settings.for_launch("--sim-layers"));
  if (!settings.text("--sim-contexts").empty()) settings.flags["-c"] = settings.for_launch("--sim-contexts");
  if (!settings.text("--sim-says").empty()) fmt::print(stderr, "{}\n", settings.text("--sim-says"));
  sleep_s(std::stod(settings.for_launch("--sim-load")));
  if (settings.text("--sim-fault") == "deaf") std::signal(SIGTERM, SIG_IGN);

  const std::string& key = settings.text("--ssl-key-file");
  const auto server = key.empty() ? std::make_unique<httplib::Server>()
                                  : std::make_unique<httplib::SSLServer>(
                                        settings.text("--ssl-cert-file").c_str(), key.c_str());
  Simulator simulator(settings);
  simulator.serve(*server);
  server->set_tcp_nodelay(true);
  int port = std::stoi(settings.text("--port"));
  if (port == 0)
    port = server->bind_to_any_port(settings.text("--host"));
  else if (!server->bind_to_port(settings.text("--host"), port))
    return 1;
  journal(settings,
          {{"event", "launch"}, {"pid", getpid()}, {"group", getpgrp()}, {"port", port}, {"args", words}});
  return server->listen_after_bind() ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return serve({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
