#pragma once

#include <chrono>
#include <map>
#include <thread>

#include "base/text.hpp"

// The simulated server's flags, and what all its parts share.

struct Settings {
  std::map<std::string, std::string> flags = {
      {"--host", "127.0.0.1"},
      {"--port", "8080"},
      {"-m", "sim.gguf"},
      {"-c", "200000"},
      {"-np", "1"},
      {"--api-key", ""},
      {"--ssl-key-file", ""},
      {"--ssl-cert-file", ""},
      {"-t", ""},
      {"-ot", ""},
      {"-lv", ""},
      {"--sim-prefill", "200000"},  // tokens/s
      {"--sim-decode", "5000"},
      {"--sim-batch", "0"},               // seconds that each batch of 512 prompt tokens takes on top
      {"--sim-deep", "1"},                // how many times as long a prompt token takes past the first 2,048
      {"--sim-load", "0"},                // seconds to load, for each launch that the journal has seen
      {"--sim-says", ""},                 // a line for the log
      {"--sim-contexts", ""},             // a context for each launch, in place of -c
      {"--sim-template", ""},             // for /props
      {"--sim-vision", "no"},             // likewise
      {"--sim-cold", "0"},                // seconds that the first prompt of each power of two takes on top
      {"--sim-thinks", "0"},              // tokens of reasoning ahead of each natural reply
      {"--sim-stops-thinking", "never"},  // or: at a budget of 0
      {"--sim-decodes", ""},  // a rate for each launch that the journal has seen, in place of --sim-decode
      {"--sim-layers", ""},   // GPU layers to log, likewise
      {"--sim-fault", ""},    // strikes timed requests
      {"--sim-last-words", "sim.cpp:1: GGML_ASSERT(simulated) failed"},
      {"--sim-first-reply", "0"},  // seconds that the second launch's takes, as while a router loads
      {"--sim-every", "1"},        // and of those, every so many
      {"--sim-case", ""},          // see CallFault
      {"--sim-rate", "1"},
      {"--spec-type", ""},
      {"--sim-accept", "0"},         // drafts accepted in a step, of one more that are drafted
      {"--sim-log", ""},             // late, wrong, garbled, only (the reply has no counts), none
      {"--sim-text", ""},            // see speak()
      {"--sim-cache", "on"},         // when a request does not say
      {"--sim-leak", "0"},           // MiB a request
      {"--sim-scoring", "grammar"},  // these five are ScoringSettings; a loss for each launch, as above
      {"--sim-loss", "0"},
      {"--sim-loss-from", "0"},
      {"--sim-scatter", "0"},
      {"--sim-rounding", "0"},
      {"--sim-tokens", ""},   // recut: it cuts one word in another way. other: it has another vocabulary
      {"--pooling", ""},      // rank, or see embed_words(); with any, it does not chat
      {"--sim-journal", ""},  // a file that gets a line for each launch and request
  };
  std::size_t launch = 0;

  const std::string& text(const std::string& flag) const { return flags.at(flag); }
  double number(const std::string& flag) const { return std::stod(text(flag)); }
  std::string for_launch(const std::string& flag) const {
    const auto values = bracket::split(text(flag), ',');
    return values[std::min(launch, values.size() - 1)];
  }
};

// A word, or any other mark, is a token.
inline std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  for (std::size_t i = 0; i < text.size();) {
    std::size_t end = i;
    while (end < text.size() && std::isalpha(static_cast<unsigned char>(text[end])) != 0) ++end;
    end = std::max(end, i + 1);
    if (text[i] != ' ') tokens.push_back(text.substr(i, end - i));
    i = end;
  }
  return tokens;
}

inline void sleep_s(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}
