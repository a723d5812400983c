#include "flows/job/notify.hpp"

#include "base/json.hpp"
#include "base/os/interrupt.hpp"
#include "flows/job/shell_commands.hpp"
#include "llama/client/http.hpp"
#include "report/formats.hpp"

namespace bracket {
namespace {

constexpr double k_hook_limit_s = 120;
constexpr double k_webhook_limit_s = 15;
constexpr int k_webhook_tries = 3;

// Chat services would read <!channel> and @everyone, even in a model's words, as calls.
std::string chat_line(const Notice& notice) {
  const std::string line =
      fmt::format("llama-bracket{}: {}{}: {}", notice.host.empty() ? "" : " on " + notice.host,
                  notice.verdict, notice.was_skipped ? " (unchanged)" : "",
                  shorten(printable(notice.chat_reason.empty() ? notice.reason : notice.chat_reason), 1000));
  return replace_all(replace_all(line, "<", "\u2039"), "@", "@\u200B");
}

// Slack shows `text` and Discord `content`. ntfy would show the body as it is, unless headers, which mean
// nothing to the others, tell it what to take out. Those need ntfy 2.10, so a host of that name gets plain
// text.
HttpRequest message_for(const Webhook& webhook, const Notice& notice) {
  const std::string line = chat_line(notice);
  const std::string body = to_text({{"verdict", notice.verdict},
                                    {"exit_code", notice.exit_code},
                                    {"reason", notice.reason},
                                    {"skipped", notice.was_skipped},
                                    {"folder", notice.folder},
                                    {"created", notice.created},
                                    {"host", notice.host},
                                    {"text", line},
                                    {"content", line}});
  HttpRequest request{webhook.path, body, {k_webhook_limit_s, k_webhook_limit_s}};
  if (contains(webhook.path, "tpl=") || contains(webhook.path, "template="))
    return request;  // the user's own
  request.headers = {{"X-Template", "yes"}, {"X-Message", "{{.text}}"}};
  if (contains(webhook.origin.host, "ntfy")) {
    request.body = line;
    request.headers = {{"Content-Type", "text/plain; charset=utf-8"}};
  }
  return request;
}

std::string post(const Webhook& webhook, const Notice& notice) {
  const HttpRequest request = message_for(webhook, notice);
  for (int tries = 1;; ++tries) {
    const HttpResult sent = fetch({webhook.origin}, request, 1U << 20U).result;
    if (sent.status / 100 == 2) return "";
    const bool may_pass = sent.transport == Transport::unreachable || sent.status >= 500;
    if (!may_pass || tries == k_webhook_tries)
      return sent.status == 0 ? sent.error : fmt::format("HTTP {}", sent.status);
    pause_for(tries);
  }
}

}  // namespace

Strings notify(const JobOptions& job, const Notice& notice) {
  Strings problems;
  if (!job.hook.empty()) {
    const ShellResult result =
        run_shell({.text = job.hook,
                   .limit_s = k_hook_limit_s,
                   .env = {{"LLAMA_BRACKET_VERDICT", notice.verdict},
                           {"LLAMA_BRACKET_EXIT", std::to_string(notice.exit_code)},
                           {"LLAMA_BRACKET_REASON", shorten(printable(notice.reason), 4000)},
                           {"LLAMA_BRACKET_RUN", notice.folder},
                           {"LLAMA_BRACKET_SKIPPED", notice.was_skipped ? "1" : "0"}},
                   .input = notice.json});
    if (!result.problem.empty()) problems.push_back("the hook " + result.problem);
  }
  if (const std::string problem = job.webhook ? post(*job.webhook, notice) : ""; !problem.empty())
    problems.push_back(fmt::format("the webhook at {} did not take the verdict: {}",
                                   to_string(job.webhook->origin), problem));
  return problems;
}

Notice notice_of(const Report& report, int code) {
  return {name_of(report.verdict), code,
          report.reason,           report.folder,
          report.created,          report.host.name,
          render_json(report),     report.was_skipped};
}

}  // namespace bracket
