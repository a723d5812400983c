#pragma once

#include <optional>
#include <string>

#include "base/os/process.hpp"
#include "llama/client/endpoint.hpp"
#include "llama/command_line/command.hpp"
#include "llama/server/failure.hpp"

namespace bracket {

struct Security {
  std::string ca_file;
  bool insecure = false;
};

// A side in service: a process that we launched on a fresh port, or a URL that we only talk to.
class Server {
 public:
  // `is_terse` says that its build logs how the model was loaded only with -lv 4.
  Server(const Side& side, const std::string& model, const fs::path& log, const Security& security,
         bool is_terse = false);

  // Waits for /health while watching the process. Gives the reason when it does not become ready.
  // With `needs_health` off, a URL that has no /health will do.
  std::optional<ServerFailure> wait_until_ready(double limit_s, bool needs_health = true);

  // How it died, with the log line that matters, or nothing while it lives. A broken connection can be
  // seen a moment before the exit, so it waits up to `limit_s` for that. Log lines before `offset` are old
  // news.
  std::optional<ServerFailure> death(double limit_s, std::size_t offset = 0);

  // Gives the reason when the server may still be running.
  std::optional<std::string> stop();

  // The status of /health now, or 0. Any thread may ask.
  int ask_health() const;
  // Of the last look at /health; 0 when nothing answered.
  int health_status() const { return m_health_status; }
  bool is_launched() const { return !m_log.empty(); }
  std::vector<Pid> family() const;
  const std::optional<Process>& process() const { return m_process; }
  std::size_t log_size() const;
  const fs::path& log() const { return m_log; }
  // The command, but for the log level that we may add and the files that we move; or the URL.
  const std::string& command() const { return m_command; }
  Endpoint& endpoint() { return m_endpoint; }
  const Endpoint& endpoint() const { return m_endpoint; }

 private:
  bool answers() const { return ask_health() != 0; }
  std::optional<std::string> why_to_give_up(const std::string& answer, double waited_s, double limit_s) const;

  Endpoint m_endpoint;
  std::string m_command;
  fs::path m_log;
  bool m_is_wrapped = false;
  bool m_is_remote = false;
  bool m_downloads = false;
  bool m_has_served = false;
  int m_health_status = 0;
  std::optional<TempFolder> m_scratch;
  std::optional<Process> m_process;  // none for a URL, or when the address was taken
};

}  // namespace bracket
