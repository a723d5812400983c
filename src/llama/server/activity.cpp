#include "llama/server/activity.hpp"

#include "base/os/interrupt.hpp"
#include "llama/client/http.hpp"
#include "llama/server/host.hpp"

namespace bracket {
namespace {

bool has_logged_within(const Server& server, double seconds) {
  std::error_code error;
  const auto written = fs::last_write_time(server.log(), error);
  return !error && fs::file_time_type::clock::now() - written < std::chrono::duration<double>(seconds);
}

// It counts the tokens of each request. Empty when the server does not answer.
std::string slots_of(const Endpoint& endpoint, double limit_s) {
  const std::string query = endpoint.model.empty() ? "" : "?model=" + url_encoded(endpoint.model);
  const Fetched slots = fetch(endpoint, {"/slots" + query, "", {limit_s, limit_s}}, 16U << 20U);
  return slots.ok() ? slots.body : "";
}

}  // namespace

Activity watch_activity(const Server& server, double recent_s) {
  constexpr double k_least_cores = 0.1;
  if (has_logged_within(server, recent_s)) return Activity::progress;
  const double watch_s = std::clamp(recent_s / 10, 0.3, 3.0);
  const auto family = server.family();
  const std::string slots = slots_of(server.endpoint(), watch_s);
  const double cpu_s = usage_of(family).cpu_s;
  pause_for(watch_s);
  const bool is_busy = usage_of(family).cpu_s - cpu_s > k_least_cores * watch_s;
  const std::string later = slots.empty() ? "" : slots_of(server.endpoint(), watch_s);
  return !later.empty() && later != slots ? Activity::progress : is_busy ? Activity::busy : Activity::none;
}

}  // namespace bracket
