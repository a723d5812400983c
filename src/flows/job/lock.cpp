#include "flows/job/lock.hpp"

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/os/interrupt.hpp"
#include "base/units.hpp"

namespace bracket {
namespace {

bool uses_this_machine(const Plan& plan) {
  return std::ranges::any_of(plan.sides, [](const Side& side) {
    return side.url ? is_loopback(*side.url) : side.command.wrapping != Wrapping::ssh;
  });
}

}  // namespace

Fd take_lock(const Plan& plan, const JobOptions& job, const std::function<void(const std::string&)>& say) {
  if (!job.locks || (job.lock.empty() && job.before.empty() && !uses_this_machine(plan))) return {};
  const std::string path =
      job.lock.empty() ? (folder_for_machine_locks() / "llama-bracket.lock").string() : job.lock;
  Fd file = open_file(path, Open::public_lock);
  if (!file)
    throw InputError("the lock '{}' cannot be opened: {}; give another with --lock, or --no-lock", path,
                     last_error());
  if (try_lock(file, Lock::exclusive)) return file;
  const std::string holder = lock_holder(file);
  const std::string who =
      fmt::format("another run{} holds the lock {}", holder.empty() ? "" : " (process " + holder + ")", path);
  const double limit_s = job.lock_wait_s.value_or(plan.budget_s);
  if (limit_s > 0)
    say(fmt::format("{}; waiting up to {} (--lock-wait), since two runs would slow each other", who,
                    format_seconds(limit_s)));
  for (const double deadline = now_s() + limit_s; now_s() < deadline && !interrupted();) {
    pause_for(0.1);
    if (try_lock(file, Lock::exclusive)) return file;
  }
  throw RunError(who +
                 ", so nothing was launched. Run again later, raise --lock-wait, or for another GPU give "
                 "another --lock FILE");
}

}  // namespace bracket
