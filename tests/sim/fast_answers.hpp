#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

// What the fast simulated server says. A word is a token.

namespace fast {

struct Flags {
  std::map<std::string, std::string> values = {
      {"--host", "127.0.0.1"}, {"--port", "8080"},
      {"-m", "sim.gguf"},      {"--ttft-ms", "1"},  // from when a request has its slot
      {"--step-ms", "0.2"},    {"--slots", "1000000"},
      {"--gather", "1"},      // no timed request is answered until so many are open
      {"--per-chunk", "1"},   // tokens
      {"--speaks", "llama"},  // or openai, which refuses our extras; or bare, which also counts nothing
      {"--fault", ""},        // 503, 429, 500, kv, cut, garbage, cache, short
      {"--every", "1"},       // of the timed requests
      {"--sim-journal", ""},  // gets a line for the launch and for each timed request
  };

  const std::string& text(const std::string& flag) const { return values.at(flag); }
  double number(const std::string& flag) const { return std::stod(text(flag)); }
};

// A streamed reply.
struct Speech {
  bool is_timed = false;  // preflight and warm-up ask for few tokens
  int tokens = 0;
  std::string opening;  // the headers
  std::string closing;
};

struct Answer {
  std::string whole;
  std::optional<Speech> speech;  // in place of that
};

class Answerer {
 public:
  explicit Answerer(const Flags& flags) : m_flags(flags) {}

  Answer answer(std::string_view path, std::string_view body);

  // An event with this many tokens, as an HTTP chunk, in the size of llama-server's.
  const std::string& tokens(int count);

  void journal(const std::string& line) const;

 private:
  Answer complete(std::string_view body);

  const Flags& m_flags;
  std::map<int, std::string> m_chunks;
  long long m_tokens = 0;
  int m_timed = 0;
  double m_first_timed_s = 0;
};

}  // namespace fast
