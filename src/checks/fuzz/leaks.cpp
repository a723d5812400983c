// A case that makes a server grow has filled a cache, or leaks. Only a leak goes on when it is repeated.
#include "checks/fuzz/leaks.hpp"

#include "base/os/machine.hpp"
#include "harness/exchange.hpp"

namespace bracket::fuzz {
namespace {

constexpr double k_least_leak_mib = 0.25;  // in one pass over a case

// A request that names its slot puts nothing into the cache of --cache-ram.
HttpRequest repeatable(const EarlierRequest& request) {
  constexpr double k_patience_s = 5;
  Json body = parse_json(request.body).value_or(Json());
  if (body.is_object()) body.update({{"id_slot", 0}, {"seed", 1}});
  const double limit_s = request.hang_up_s > 0 ? request.hang_up_s : k_patience_s;
  return {request.path, body.is_object() ? to_text(body) : request.body, {limit_s, limit_s}};
}

}  // namespace

double resident_mib(const Arm& arm) {
  return memory_mib_of(arm.server->family(), Memory::resident).value_or(0);
}

bool may_leak(double excess_mib) {
  return excess_mib >= k_least_leak_mib;
}

void look_for_leak(Visit& visit) {
  Arm& arm = visit.arm;
  const auto requests = mapped(visit.requests(), repeatable);
  const auto rise_over = [&](int passes) {
    const double before_mib = resident_mib(arm);
    for (std::size_t i = 0; i < static_cast<std::size_t>(passes) * requests.size() && arm.is_up(); ++i)
      Client{arm, Phase::test_case, Excused::everything}.fetch_at_once({requests[i % requests.size()]});
    return (resident_mib(arm) - before_mib) / passes;
  };
  if (requests.empty() || resident_mib(arm) == 0) return;
  // An allocator hands out freed memory first, and takes more in steps, so only long rounds are steady.
  double least_mib = HUGE_VAL;
  for (const int passes : {2, 4, 8, 16}) {
    if (may_leak(least_mib)) least_mib = std::min(least_mib, rise_over(passes));
  }
  if (notice_death(arm, 0, arm.case_log_offset)) return;
  visit.note(law_name(Law::no_leak), !may_leak(least_mib), "no growth when the requests are repeated",
             fmt::format("{:.2g} MiB more each time, 30 times over", least_mib));
}

}  // namespace bracket::fuzz
