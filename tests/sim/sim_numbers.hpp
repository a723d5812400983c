#pragma once

#include <httplib.h>

#include <mutex>

#include "base/json.hpp"
#include "sim_settings.hpp"

// The endpoints for tokens, probabilities, vectors and scores, with known errors.
class Numbers {
 public:
  explicit Numbers(const Settings& settings) : m_settings(settings) {}

  void serve(httplib::Server& server);
  // The reply of /completion to a request with forced tokens.
  bracket::Json scored(const bracket::Json& request);
  // A real server has one cache for both routes.
  void note_chat(const std::string& prompt);

 private:
  std::vector<int> tokenize(const std::string& text);
  bracket::Json embedded(const bracket::Json& request) const;

  const Settings& m_settings;
  std::mutex m_mutex;
  std::map<int, std::string> m_pieces;
  std::vector<int> m_last_scored;
  std::string m_later_chat;
};
