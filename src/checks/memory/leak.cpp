// The same few requests go round and round. No cache can grow on those, so what keeps growing is a leak.
#include "base/json.hpp"
#include "checks/memory/memory.hpp"
#include "harness/costs.hpp"
#include "harness/exchange.hpp"
#include "harness/health/watch.hpp"
#include "llama/media/media.hpp"

namespace bracket {
namespace {

constexpr int k_rounds = 3;
constexpr int k_kinds = 7;  // of request, beside a picture
constexpr int k_warm_up_passes = 2;
constexpr int k_usual_passes = 4;  // in a round
constexpr int k_longest_soak_passes = 100;
constexpr int k_leak_reply = 4;

// One pass, with a request of each kind that has code of its own in the server. A request that names its slot
// puts nothing into the cache of --cache-ram.
std::vector<HttpRequest> everyday_requests(const Arm& arm) {
  Json requests = Json::parse(R"([
    ["/v1/chat/completions", {}],
    ["/v1/chat/completions", {"stream": true, "logprobs": true, "top_logprobs": 3}],
    ["/v1/chat/completions", {"stream": true, "tools": [{"type": "function", "function": {"name": "save",
        "description": "Saves a note.", "parameters": {"type": "object", "properties": {"note": {"type": "string"}}}}}]}],
    ["/v1/messages", {"stream": true}],
    ["/completion", {"prompt": "A town:", "json_schema": {"type": "array", "items": {"type": "integer"}}}],
    ["/v1/completions", {"prompt": "A colour:", "temperature": 0.8, "stop": ["\n"], "cache_prompt": false}],
    ["/tokenize", {"content": "Name a colour."}]])");
  if (has(arm.props.media.value_or(Strings()), "images") && arm.is_tiny)
    requests.push_back({k_chat_path, {{"messages", {{{"role", "user"}, {"content", {picture_part({})}}}}}}});
  return mapped(requests, [&](const Json& it) {
    Json body = parse_json(arm.endpoint().extra_body).value_or(Json::object());
    body.update({{"max_tokens", k_leak_reply}, {"temperature", 0}, {"seed", 1}, {"id_slot", 0}});
    if (!it[1].contains("prompt") && !it[1].contains("content"))
      body["messages"] = {
          {{"role", "user"}, {"content", fmt::format("Name {} colours.", to_text(it).size())}}};
    body.update(it[1]);
    const double limit_s = prefill_limit_s(arm, 500) + arm.limits.silence_s;
    return HttpRequest{it[0], body_for(arm, body), {limit_s, limit_s}};
  });
}

double pass_cost_s(const Pace& pace) {
  return k_kinds * (pace.prefill(40) + pace.decode(k_leak_reply, 0));
}

Facts watch_for_leak(Arm& arm, int passes) {
  const auto all = everyday_requests(arm);
  // What a build does not take at all is the `api` check's to tell.
  const auto requests = filtered(all, [&](const HttpRequest& it) {
    const Fetched first = arm.is_up() ? Client{arm}.fetch_at_once({it})[0] : Fetched();
    if (has_broken(first.result) && arm.is_up()) excuse_last_error(arm);
    return first.ok();
  });
  const auto footprint_after = [&](int times) {
    for (std::size_t i = 0; i < static_cast<std::size_t>(times) * requests.size() && arm.is_up(); ++i)
      Client{arm}.fetch_at_once({requests[i % requests.size()]});
    return read_footprint(arm.server->family());
  };
  Footprint before = footprint_after(k_warm_up_passes - 1);
  Growth least{passes * static_cast<int>(all.size()), HUGE_VAL, HUGE_VAL};
  for (int round = 0; round < k_rounds; ++round) {
    const Footprint after = footprint_after(passes);
    least.ram_mib = std::min(least.ram_mib, rise(before.ram_mib, after.ram_mib));
    least.vram_mib = std::min(least.vram_mib, rise(before.vram_mib, after.vram_mib));
    before = after;
  }
  if (!least.ram_mib || requests.empty()) return {not_testable("its memory could not be watched")};
  Sent sent{requests.back().path, {requests.back().body, ""}};
  for (const HttpRequest& it : std::span(requests).first(requests.size() - 1))
    sent.earlier.push_back({it.path, it.body});
  return {.values = least, .sent = sent};
}

// With a rise in the peak, it need only tell a leak from a larger buffer. A soak takes no longer than the run
// has.
int soak_passes(const RunView& view) {
  if (const Tries first = tries_named(view.tries(view.baseline(), k_memory), "soak"); !first.empty())
    return std::max(first[0]->get<Growth>().prompts / k_kinds, 1);
  const double pass_s = std::max(pass_cost_s(pace_of(view.run, view.baseline(), view.model)), 0.01);
  const double most = view.settings<MemorySettings>().soaks ? k_longest_soak_passes : k_usual_passes;
  const double time_s = std::min(spare_time_s(view), std::max(elapsed_s(view.run) / 2, 10.0));
  return static_cast<int>(std::min((time_s / pass_s - k_warm_up_passes) / k_rounds, most));
}

bool has_higher_peak(const RunView& view, const std::string& side) {
  const Footprint before = peak_of(view, view.baseline());
  const Footprint after = peak_of(view, side);
  const auto is_higher = [](std::optional<double> was, std::optional<double> now) {
    return was && now && *now > *was && differ_notably(*was, *now);
  };
  return is_higher(before.ram_mib, after.ram_mib) || is_higher(before.vram_mib, after.vram_mib);
}

bool can_watch(const RunView& view) {
  return view.compares() && !view.check_plan().embeds && !view.check_plan().routes && !view.plan().ranks &&
         std::ranges::all_of(view.plan().sides, &Side::is_local);
}

}  // namespace

bool wants_soak(const RunView& view, const std::string& side) {
  const Strings sides = side == view.baseline() ? view.plan().judged_sides() : Strings{side};
  const bool is_called_for =
      view.settings<MemorySettings>().soaks ||
      std::ranges::any_of(sides, [&](const std::string& it) { return has_higher_peak(view, it); });
  return can_watch(view) && is_called_for && !view.plan().is_quick &&
         is_chosen(view.check_plan().cases, k_memory, "soak") &&
         tries_named(view.tries(side, k_memory), "soak").empty() && soak_passes(view) > 0;
}

Cases leak_cases(const Known& known) {
  Cases cases = {{.name = "leak", .suits_stand_in = true, .is_optional = true},
                 {.name = "soak", .is_optional = true}};
  if (known.arm == nullptr || !can_watch(*known.view)) return cases;
  const int passes = known.arm->is_tiny ? k_usual_passes : k_usual_passes / 2;
  cases[0].run = [passes](Attempt& it) { return watch_for_leak(it.arm, passes); };
  cases[0].cost_s = known.arm->is_tiny ? 0 : (k_warm_up_passes + k_rounds * passes) * pass_cost_s(known.pace);
  if (known.retrying != nullptr)
    cases[1].run = [](Attempt& it) { return watch_for_leak(it.arm, k_usual_passes); };
  else if (is_late_launch(known) && wants_soak(*known.view, known.arm->label()))
    cases[1].run = [passes = soak_passes(*known.view)](Attempt& it) {
      return watch_for_leak(it.arm, passes);
    };
  return cases;
}

Rulings rule_leak(const Comparison& comparison, const CasePair& pair) {
  // An allocator's own rounding stays below these.
  constexpr double k_least_mib_a_request = 0.0625;
  constexpr double k_least_mib_a_round = 1;
  if (pair.before[0]->has_failed() || pair.after[0]->has_failed()) return works_or_fails(comparison, pair);
  const auto& before = pair.before[0]->get<Growth>();
  const auto& after = pair.after[0]->get<Growth>();
  Ruling ruling{.change = Change::both_pass, .harm = Harm::memory};
  for (const auto& [name, kind] : {std::pair("RAM", &Growth::ram_mib), {"VRAM", &Growth::vram_mib}}) {
    const auto leak_of = [&, own = kind](const Growth& it) {
      const double mib = (it.*own).value_or(0);
      return mib >= std::max(k_least_mib_a_round, k_least_mib_a_request * it.prompts) ? mib / it.prompts : 0;
    };
    const Change change = leak_of(after) > 3 * leak_of(before)
                              ? Change::regressed
                              : comparison.change_of(leak_of(before) == 0, leak_of(after) == 0);
    if (!is_graver(change, ruling.change)) continue;
    ruling.change = change;
    ruling.cause = fmt::format("{} leaks: {:.2g} MiB with each request", name, leak_of(after));
    ruling.detail = fmt::format(
        "its {} grows by {:.2g} MiB with each request, against {:.2g} on {}, although the same few are "
        "repeated",
        name, leak_of(after), leak_of(before), comparison.baseline());
    ruling.failure = failure_of(
        comparison.run, *pair.after[0],
        {Outcome::differs, fmt::format("the server's {}, when these requests are sent again and again", name),
         fmt::format("{:.2g} MiB more with each, as on {}", leak_of(before), comparison.baseline()),
         fmt::format("{:.2g} MiB more with each", leak_of(after))});
  }
  return {ruling};
}

}  // namespace bracket
