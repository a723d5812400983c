#include "llama/server/server.hpp"

#include <set>

#include "base/masking.hpp"
#include "base/os/interrupt.hpp"
#include "base/pauses.hpp"
#include "base/units.hpp"
#include "llama/client/http.hpp"
#include "llama/client/reply.hpp"
#include "llama/command_line/output_files.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/server_words.hpp"
#include "llama/command_line/side.hpp"
#include "llama/command_line/wrapped.hpp"
#include "llama/server/invocation.hpp"
#include "llama/server/log.hpp"

namespace bracket {
namespace {

// Some builds cannot bind a port that another build has just left, so none is used twice if it can be helped.
int fresh_port() {
  static std::set<int> used;
  for (int attempt = 0;; ++attempt) {
    const int port = free_loopback_port();
    if (used.insert(port).second || attempt == 100) return port;
  }
}

// Whether a llama-server is running that has never heard of this port.
bool runs_without_port(const std::vector<Pid>& family, int port) {
  Strings commands;
  for (const Pid pid : family) {
    // A script of that name has been given the port, whether it passes that on or not.
    if (is_server_name(status_of(pid).name) && !is_interpreter(program_of(pid)))
      append(commands, words_of(pid));
  }
  return !commands.empty() && !contains(join(commands, " "), std::to_string(port));
}

// docker has a -v of its own, and takes variables as words.
bool sets_verbosity(const Command& command, const Environment& env) {
  const std::size_t start = command.wrapping == Wrapping::none ? 0 : server_flags_start(command);
  return has_flag({command.args.begin() + static_cast<std::ptrdiff_t>(start), command.args.end()},
                  {"-lv", "--verbosity", "--log-verbosity", "-v", "--verbose", "--log-verbose",
                   "--log-disable"}) ||
         env.contains("LLAMA_ARG_LOG_VERBOSITY") || env.contains("LLAMA_LOG_VERBOSITY") ||
         contains(join(command.args, " "), "LOG_VERBOSITY=");
}

}  // namespace

Server::Server(const Side& side, const std::string& model, const fs::path& log, const Security& security,
               bool is_terse)
    : m_endpoint{.api_key = side.api_key, .ca_file = security.ca_file, .insecure = security.insecure},
      m_is_wrapped(side.command.wrapping != Wrapping::none),
      m_is_remote(side.command.wrapping == Wrapping::ssh) {
  if (side.url) {
    m_endpoint.url = *side.url;
    m_endpoint.model = model;
    m_command = to_string(*side.url);
    return;
  }
  const Environment outer = current_environment();
  const Environment env = server_environment(side.command, invocation_of(side.command, outer).env);
  const int port = fresh_port();
  const bool may_log_more = !sets_verbosity(side.command, env);
  Command command = launch_command(side.command, model, std::to_string(port), outer);
  m_command = command_line(command);
  m_log = log;
  m_downloads = downloads_model(side.command, {});
  if (m_is_wrapped) {
    m_endpoint.url = parse_url(command.address);
    if (answers()) return;  // it would be measured, and then stopped, as if it were ours
  } else {
    m_endpoint.url = {
        .tls = has_flag(command.args, {"--ssl-key-file"}) || env.contains("LLAMA_ARG_SSL_KEY_FILE"),
        .host = "127.0.0.1",
        .port = port,
        .base_path =
            flag_value(command.args, {"--api-prefix"}).value_or(variable(env, "LLAMA_ARG_API_PREFIX"))};
    m_endpoint.insecure = true;  // its certificate is for its public name, and we know who it is
  }
  if (is_terse && may_log_more) add_last_flags(command, {"-lv", "4"});
  if (!m_is_wrapped && names_state_files(command.args)) move_state_files(command, m_scratch.emplace().path());
  Invocation invocation = invocation_of(command, outer);
  // Builds that know this variable log their layers and CPU features only at 4. To older ones -lv 4 means
  // debugging, which slows them, and they pass over the variable.
  if (!is_terse && may_log_more) invocation.env["LLAMA_ARG_LOG_VERBOSITY"] = "4";
  m_process.emplace(invocation, log, known_secrets());
}

int Server::ask_health() const {
  return fetch(m_endpoint, {"/health", "", {2, 2}}, 1U << 20U).result.status;
}

// `answer` is what /health has just given.
std::optional<std::string> Server::why_to_give_up(const std::string& answer, double waited_s,
                                                  double limit_s) const {
  constexpr std::string_view k_pass_flags_on =
      "a script must pass \"$@\" on to the server, after its own flags";
  const bool is_silent = m_health_status == 0;
  if (!is_launched() && m_health_status != 503) return fmt::format("is not serving: {}", answer);
  if (waited_s > limit_s && m_downloads)
    return fmt::format("was not ready after {}; if it was still downloading its model, raise --load-timeout",
                       format_seconds(limit_s));
  if (is_silent && waited_s > limit_s && m_is_wrapped)
    return fmt::format(
        "was not answering at {} after {} (--load-timeout); give the url where it does, and see that its "
        "--host lets us in",
        to_string(m_endpoint.url), format_seconds(limit_s));
  if (is_silent && waited_s > 5 && !m_is_wrapped && runs_without_port(family(), m_endpoint.url.port))
    return fmt::format("was not given our --port; {}", k_pass_flags_on);
  if (waited_s <= limit_s) return std::nullopt;
  return is_silent
             ? fmt::format("was not listening after {} (--load-timeout); {}", format_seconds(limit_s),
                           k_pass_flags_on)
             : fmt::format("was not ready after {} (--load-timeout): {}", format_seconds(limit_s), answer);
}

std::optional<ServerFailure> Server::wait_until_ready(double limit_s, bool needs_health) {
  if (is_launched() && !m_process)
    return ServerFailure{
        fmt::format("was not launched, since a server already answers at {}; stop that one, or use ${{PORT}}",
                    to_string(m_endpoint.url)),
        {.port_was_taken = true}};
  const double start = awake_s();
  while (!interrupted()) {
    // The fork accepts connections while it loads but does not answer them.
    // A proxy answers once it has loaded the model.
    const double answer_s = is_launched() ? 2 : limit_s;
    const Fetched health = fetch(m_endpoint, {"/health", "", {answer_s, answer_s}}, 1U << 20U);
    if (auto failure = death(0)) return failure;
    const int status = m_health_status = health.result.status;
    if (status != 0 && m_process && !std::exchange(m_has_served, true)) m_process->note_serving();
    if (health.ok() || status == 401 || status == 403)
      return std::nullopt;  // the next request explains a bad key
    const bool is_loading = status == 503 && contains(lower(health.body), "loading");
    if (!needs_health && !is_launched() && status != 0 && !is_loading) return std::nullopt;
    const std::string answer =
        status == 0 ? health.result.error
                    : fmt::format("/health says HTTP {}: {}", status, error_message(health.body));
    const double waited_s = awake_s() - start;
    if (const auto why = why_to_give_up(answer, waited_s, limit_s))
      return ServerFailure{*why, {.lacked_memory = lacking_memory(health.body, "")}};
    pause_for(std::clamp(waited_s / 20, 0.03, 0.1));
  }
  return ServerFailure{"was interrupted"};
}

std::optional<ServerFailure> Server::death(double limit_s, std::size_t offset) {
  const auto exit = m_process ? m_process->wait(limit_s) : std::nullopt;
  if (!exit) return std::nullopt;
  return failure_by(cause_of_exit(*exit, read_log(m_log, offset), read_log(m_log)));
}

std::optional<std::string> Server::stop() {
  constexpr double k_lingering_s = 10;
  if (!m_process) return std::nullopt;
  close_kept_connection();
  m_process->stop();
  // Even one that seems our own child may be behind a wrapper that we do not know.
  if (!std::exchange(m_has_served, false)) return std::nullopt;
  for (const double start = now_s(); answers(); pause_for(0.2)) {
    if (now_s() > start + k_lingering_s) return "still answers at " + to_string(m_endpoint.url);
  }
  // Through a tunnel, its silence proves nothing.
  if (m_process->ignored_stop() && m_is_remote) return "outlived its stop command";
  return std::nullopt;
}

std::vector<Pid> Server::family() const {
  return m_process ? m_process->family() : std::vector<Pid>();
}

std::size_t Server::log_size() const {
  std::error_code error;
  const std::size_t size = fs::file_size(m_log, error);
  return error ? 0 : size;
}

}  // namespace bracket
