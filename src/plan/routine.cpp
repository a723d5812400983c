#include "plan/routine.hpp"

#include <fmt/core.h>

#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

Webhook parse_webhook(const Given& given) {
  const std::string text(trim(given.text()));
  const auto path_at = std::min(text.find_first_of("/?#", text.find("//") + 2), text.size());
  if (!looks_like_url(text) || printable(text) != text || contains(text, " ") ||
      contains(text.substr(0, path_at), "@"))
    throw InputError(given.source +
                     " is not a plain http(s):// URL; for anything else, use --hook with curl");
  const std::string path = text.substr(path_at, text.find('#') - path_at);
  return {parse_url(text.substr(0, path_at)), path.starts_with('/') ? path : "/" + path};
}

std::string text_of(const Given& given) {
  return given ? given.text() : "";
}

// An unset variable in a script must not come to mean the present folder.
std::string path_of(const Given& given) {
  if (given && trim(given.text()).empty())
    throw InputError(given.source + " is empty; give a path, or remove it");
  return given ? absolute_path(given.text()) : "";
}

}  // namespace

Routine make_routine(const Settings& settings, const Environment& outer) {
  Routine routine{.out = text_of(settings.out),
                  .results = path_of(settings.results),
                  .is_quiet = settings.quiet.is_on(),
                  .skips_unchanged = settings.skip_unchanged.is_on(),
                  .keeps_seed = static_cast<bool>(settings.seed),
                  .before = text_of(settings.before),
                  .after = text_of(settings.after),
                  .hook = text_of(settings.hook),
                  .lock = settings.lock ? path_of(settings.lock) : variable(outer, k_lock_variable)};
  routine.locks = !settings.no_lock.is_on() && routine.lock != k_no_lock;
  if (const Given& keep = settings.keep) routine.keep = parse_count(keep.source, keep.text(), 1, 1'000'000);
  routine.prunes_named = settings.keep && settings.keep.source == "--keep" && settings.out;
  if (const Given& wait = settings.lock_wait) routine.lock_wait_s = parse_seconds(wait.source, wait.text());
  if (settings.webhook) routine.webhook = parse_webhook(settings.webhook);
  return routine;
}

}  // namespace bracket
