#include "config/job_options.hpp"

#include <fmt/core.h>

#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

Webhook parse_webhook(const OptionValue& given) {
  const std::string text(trim(given.text()));
  const auto path_at = std::min(text.find_first_of("/?#", text.find("//") + 2), text.size());
  if (!looks_like_url(text) || printable(text) != text || contains(text, " ") ||
      contains(text.substr(0, path_at), "@"))
    throw InputError(given.source +
                     " is not a plain http(s):// URL; for anything else, use --hook with curl");
  const std::string path = text.substr(path_at, text.find('#') - path_at);
  return {parse_url(text.substr(0, path_at)), path.starts_with('/') ? path : "/" + path};
}

std::string text_of(const OptionValue& given) {
  return given ? given.text() : "";
}

// An unset variable in a script must not come to mean the present folder.
std::string path_of(const OptionValue& given) {
  if (given && trim(given.text()).empty())
    throw InputError(given.source + " is empty; give a path, or remove it");
  return given ? absolute_path(given.text()) : "";
}

}  // namespace

JobOptions make_job_options(const Settings& settings, const Environment& outer) {
  JobOptions job{.out = text_of(settings.out),
                 .results = path_of(settings.results),
                 .is_quiet = settings.quiet.is_on(),
                 .skips_unchanged = settings.skip_unchanged.is_on(),
                 .keeps_seed = static_cast<bool>(settings.seed),
                 .before = text_of(settings.before),
                 .after = text_of(settings.after),
                 .hook = text_of(settings.hook),
                 .lock = settings.lock ? path_of(settings.lock) : variable(outer, k_lock_variable)};
  job.locks = !settings.no_lock.is_on() && job.lock != k_no_lock;
  if (const OptionValue& keep = settings.keep) job.keep = parse_count(keep.source, keep.text(), 1, 1'000'000);
  job.prunes_named = settings.keep && settings.keep.source == "--keep" && settings.out;
  if (const OptionValue& wait = settings.lock_wait) job.lock_wait_s = parse_seconds(wait.source, wait.text());
  if (settings.webhook) job.webhook = parse_webhook(settings.webhook);
  return job;
}

}  // namespace bracket
