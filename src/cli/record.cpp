#include "base/os/interrupt.hpp"
#include "base/os/terminal.hpp"
#include "cli/commands.hpp"
#include "flows/recorder/proxy.hpp"
#include "plan/options.hpp"

namespace bracket {
namespace {

Endpoint endpoint_of(const std::string& server, const Settings& settings) {
  if (!looks_like_url(server))
    throw InputError(
        "--server '{}' is not a URL; start the server, and give its address, like http://127.0.0.1:8080",
        server);
  return {.url = parse_url(server),
          .ca_file = settings[option::k_ca_file].path(),
          .insecure = settings[option::k_insecure].is_on()};
}

}  // namespace

int record_command(const std::string& server, const std::string& address, const std::string& file,
                   const Settings& settings) {
  const Endpoint upstream = endpoint_of(server, settings);
  Proxy proxy(address, upstream);
  if (proxy.url().port == upstream.url.port &&
      (is_loopback(upstream.url) || upstream.url.host == proxy.url().host))
    throw InputError("--listen '{}' is the server's own address; give another port", address);
  Recording recording(expand_home(file));
  catch_interrupts();
  const auto say = [](const std::string& text) { write_to(Standard::error, printable(text) + "\n"); };
  say(fmt::format("Point your client at {}. Its requests go on to {}, and into {}. Ctrl-C stops.",
                  to_string(proxy.url()), to_string(upstream.url), file));
  if (!is_loopback(proxy.url())) say("warning: whoever can reach that address can now reach the server");
  proxy.serve(recording);
  recording.flush();
  say(fmt::format(
      "Saved {}.{}", counted(recording.requests(), "request"),
      recording.requests() == 0
          ? ""
          : " To replay: llama-bracket compare --old OLD --new NEW -m MODEL --checks session --session " +
                shell_quote(file)));
  return recording.has_failed() ? k_exit_error : 0;
}

}  // namespace bracket
