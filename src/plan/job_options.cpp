#include "plan/job_options.hpp"

#include "base/error.hpp"
#include "llama/builds/assets.hpp"
#include "plan/options.hpp"

namespace bracket {
namespace {

Webhook parse_webhook(const OptionValue& given) {
  const std::string text(trim(given.text()));
  const auto path_at = std::min(text.find_first_of("/?#", text.find("//") + 2), text.size());
  if (!looks_like_url(text) || printable(text) != text || contains(text, " ") ||
      contains(text.substr(0, path_at), "@"))
    throw InputError(given.source +
                     " is not a plain http(s):// URL; for anything else, use --hook with curl");
  const auto [origin, path] = split_url(text);
  return {origin, path};
}

std::string text_of(const OptionValue& given) {
  return given ? given.text() : "";
}

// An unset variable in a script must not come to mean the present folder.
std::string path_of(const OptionValue& given) {
  if (given && trim(given.text()).empty())
    throw InputError(given.source + " is empty; give a path, or remove it");
  return given.path();
}

}  // namespace

JobOptions make_job_options(const Settings& settings, const Environment& outer) {
  JobOptions job{.out = text_of(settings[option::k_out]),
                 .results = path_of(settings[option::k_results]),
                 .is_quiet = settings[option::k_quiet].is_on(),
                 .skips_unchanged = settings[option::k_skip_unchanged].is_on(),
                 .keeps_seed = static_cast<bool>(settings[option::k_seed]),
                 .before = text_of(settings[option::k_before]),
                 .after = text_of(settings[option::k_after]),
                 .hook = text_of(settings[option::k_hook]),
                 .lock = settings[option::k_lock] ? path_of(settings[option::k_lock])
                                                  : variable(outer, k_lock_variable)};
  job.locks = !settings[option::k_no_lock].is_on() && job.lock != k_lock_off;
  job.keep = settings[option::k_keep].count(1, 1'000'000);
  job.prunes_named =
      settings[option::k_keep] && settings[option::k_keep].source == "--keep" && settings[option::k_out];
  job.lock_wait_s = settings[option::k_lock_wait].seconds();
  if (settings[option::k_webhook]) job.webhook = parse_webhook(settings[option::k_webhook]);
  refuse_together(settings[option::k_cmake_args], settings[option::k_build_command]);
  job.source = {.repo = path_of(settings[option::k_repo]),
                .build_command = text_of(settings[option::k_build_command])};
  if (settings[option::k_backend])
    job.source.backend = parse_backend(settings[option::k_backend].text()).text();
  for (const auto& text : settings[option::k_cmake_args].values)
    append(job.source.cmake_args, split_words(text, outer));
  return job;
}

}  // namespace bracket
