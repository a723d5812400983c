// The search on real servers, and the cases that come of it.
#include <deque>

#include "base/os/interrupt.hpp"
#include "base/turns.hpp"
#include "checks/fuzz/fuzz.hpp"
#include "checks/fuzz/leaks.hpp"
#include "checks/fuzz/speech.hpp"
#include "harness/case_patterns.hpp"
#include "harness/context.hpp"

namespace bracket::fuzz {
namespace {

// A tiny model answers in milliseconds. What seems to hang in the search gets longer as a case.
constexpr double k_search_patience_s = 2;
constexpr double k_case_patience_s = 5;

// For the user's model, on which alone a GPU's kernels and the real tokenizer are at work.
constexpr std::array k_sample = {
    "model-tokens/one-bos/plain",
    "model-tokens/chat-tokens/route=chat",
    "model-tokens/prompt-tokens/route=raw",
    "model-tokens/round-trip/text=mixed",
    "model-tokens/same-tokens/plain",
    "model-replies/natural/plain",
    "model-tokens/same-tokens/earlier-reply=text+system=text+text=lines",
    "model-tokens/same-tokens/calls=one+text=code",
    "model-state/same-answer/edit=new-ending+step1=other-prompt+tokens=296",
    "model-state/same-answer/edit=new-middle+step1=beside-another+step2=hang-up-decoding+tokens=129"};

Trial trial_of(const Recipe& recipe) {
  Draw draw(recipe.features);
  return family_named(recipe.family)->build(draw);
}

ServedModel model_of(const Breach& breach) {
  return family_named(breach.chain.back().family)->model;
}

std::vector<Breach> breaches_among(const Strings& patterns) {
  std::vector<Breach> breaches;
  for (const auto& it : patterns) {
    if (const auto breach = breach_named(it.starts_with("fuzz:") ? it.substr(5) : it))
      breaches.push_back(*breach);
  }
  return breaches;
}

// On each tiny model, the families that are searched share this by their `share`.
double search_time_s(const CheckContext& context) {
  constexpr double k_usual_s = 17;
  constexpr double k_usual_budget_s = 1200;
  const Plan& plan = context.plan();
  const double budget_s = plan.budget_s / static_cast<double>(plan.models.size() * (plan.sides.size() - 1));
  if (plan.budget_is_limit && context.check_plan().list.size() == 1) return 0.4 * budget_s;
  return std::min(budget_s / 20, k_usual_s * std::max(budget_s / k_usual_budget_s, 1.0));
}

// The baseline and one candidate, both on the same tiny model.
class Pair {
 public:
  Pair(const TinyServer& baseline, const TinyServer& candidate) : m_servers{baseline, candidate} {}

  std::vector<std::vector<Script>> scripts_for(const Chain& chain) {
    const std::size_t side = m_servers[0].player == nullptr || m_servers[0].player->derives_best() ? 0 : 1;
    Visit visit = visit_to(side);
    auto scripts =
        mapped(chain, [&](const Recipe& it) { return m_book.scripts_for(trial_of(it).speeches, visit); });
    revive(side);
    return scripts;
  }

  std::optional<SeenOnBoth> play(const Chain& chain) {
    const auto scripts = scripts_for(chain);
    if (!is_up()) return std::nullopt;
    std::array visits = {visit_to(0), visit_to(1)};
    const auto on_both = [](const std::function<void(std::size_t)>& work) {
      take_turns({[&] { work(0); }, [&] { work(1); }});
    };
    std::array<double, 2> rises_mib{};
    on_both([&](std::size_t side) {
      const double before_mib = resident_mib(arm(side));
      play_chain(visits.at(side), chain, scripts);
      rises_mib.at(side) = resident_mib(arm(side)) - before_mib;
    });
    if (is_up() && may_leak(rises_mib[1] - std::max(rises_mib[0], 0.0)))
      on_both([&](std::size_t side) { look_for_leak(visits.at(side)); });
    SeenOnBoth seen{visits[0].finish(), visits[1].finish()};
    on_both([&](std::size_t side) { revive(side); });
    return is_up() ? std::optional(std::move(seen)) : std::nullopt;
  }

  void renew() { context(1).restart(arm(1)); }

 private:
  CheckContext& context(std::size_t side) const { return *m_servers.at(side).context; }
  Arm& arm(std::size_t side) const { return context(side).arms.front(); }
  bool is_up() const { return context(0).all_up() && context(1).all_up(); }

  Visit visit_to(std::size_t side) {
    arm(side).case_log_offset = log_size(arm(side));
    return {arm(side), m_facts.at(side), m_servers.at(side).player, k_search_patience_s};
  }

  // No crash is recorded here. One that counts comes back in the case that the search makes of it.
  void revive(std::size_t side) const {
    if (arm(side).has_crashed() && !interrupted()) context(side).restart(arm(side));
  }

  std::array<TinyServer, 2> m_servers;
  std::array<ServerFacts, 2> m_facts{{{context(0), arm(0)}, {context(1), arm(1)}}};
  ScriptBook m_book;
};

const FoundCase* found_case(const RunView& view, const std::string& name) {
  const auto all = records_of<FoundCase>(view.run, view.model);
  const auto found = std::ranges::find(all, name, &FoundCase::name);
  return found == all.end() ? nullptr : *found;
}

void record_case(const TinyServer& server, Pair& pair, const Breach& breach) {
  const CheckContext& context = *server.context;
  if (found_case(context.view(), breach.name()) == nullptr)
    context.record(FoundCase{context.arms.front().launch, breach.name(), pair.scripts_for(breach.chain)});
}

SearchPlan plan_search(const CheckContext& context, ServedModel model, double most_s) {
  SearchPlan plan{
      .seed = context.plan().seed, .known = breaches_among(context.plan().accepted), .most_s = most_s};
  double all_shares = 0;
  plan.first_cases = mapped(breaches_among(mapped(successors(), &Successor::name)),
                            [](const Breach& it) { return it.chain.back(); });
  for (const CaseFamily& it : k_families) {
    if (it.share == 0 || !is_chosen(context.check_plan().cases, k_fuzz, search_name(it))) continue;
    if (it.medium != nullptr && !has(context.arms.front().props.media.value_or(Strings()), it.medium))
      continue;
    all_shares += it.share;
    plan.seconds += it.model == model ? it.share : 0;
    if (it.model == model) plan.families.push_back(&it);
  }
  plan.seconds = std::min(plan.seconds * search_time_s(context) / std::max(all_shares, 0.1), 0.7 * most_s);
  plan.shrinking_s = std::min(std::max(plan.seconds, 10.0), most_s - plan.seconds);
  return plan;
}

Facts run_breach(Attempt& attempt, const Breach& breach) {
  Arm& arm = attempt.arm;
  const bool is_users = model_of(breach) == ServedModel::users;
  if (!arm.server->is_launched() || is_users == arm.is_tiny)
    return {not_testable("it needs every side launched here")};
  const FoundCase* found = found_case(attempt.context.view(), breach.name());
  Visit visit(arm, attempt.shared<ServerFacts>(), attempt.player,
              is_users ? prefill_limit_s(arm, 2000) : std::min(k_case_patience_s, arm.limits.silence_s));
  // No other case or try has left this one's text in a cache.
  visit.facts.visits = Random(static_cast<std::uint64_t>(attempt.context.try_number()), breach.name()).next();
  // A difference that is too near to rounding shows neither way, and another text may be clearer.
  Seen seen;
  for (int left = is_users ? 1 : 4; left > 0 && observed(seen, breach.law) == nullptr && arm.is_up();
       --left) {
    visit.forget_requests();
    play_chain(visit, breach.chain, found != nullptr ? found->scripts : std::vector<std::vector<Script>>());
    if (law_named(breach.law) == Law::no_leak) look_for_leak(visit);
    seen = visit.finish();
  }
  // A server that is down, answers with an error or garbles the reply has broken the laws that rest on that.
  const Observed* shown = observed(seen, breach.law);
  if (shown == nullptr)
    shown = find_or_null(seen, [](const Observed& it) {
      return !it.holds && (law_named(it.law) == Law::no_error || law_named(it.law) == Law::said);
    });
  if (arm.has_crashed()) shown = observed(seen, law_name(Law::alive));
  if (shown == nullptr) return {not_testable("the server's replies do not show it")};
  Facts facts{.values = *shown, .sent = visit.evidence(*shown)};
  facts.sent->is_always_kept = compares_values(law_named(breach.law).value()) || !shown->scores.empty();
  if (!shown->holds) facts.problem = {Outcome::differs, "the reply", shown->expected, shown->received};
  return facts;
}

// The report must tell of a case that the user has named, if it cannot be tested.
Case case_of(const Breach& breach, const Pace& pace, bool is_named) {
  const ServedModel model = model_of(breach);
  const CaseFamily& family = *family_named(breach.chain.back().family);
  return {.name = breach.name(),
          .run = [breach](Attempt& it) { return run_breach(it, breach); },
          .cost_s = pace.prefill(family.reads) + pace.decode(family.writes, 0),
          .is_scripted = model == ServedModel::scripted,
          .suits_stand_in = model == ServedModel::stand_in,
          .is_optional = !is_named};
}

}  // namespace

std::optional<Breach> breach_named(const std::string& name) {
  auto breach = parse_breach(name);
  const bool is_sound =
      breach && law_named(breach->law) && std::ranges::all_of(breach->chain, [&](const Recipe& it) {
        const CaseFamily* family = family_named(it.family);
        const CaseFamily* last = family_named(breach->chain.back().family);
        return family != nullptr && last != nullptr && family->model == last->model && normal_form(it) == it;
      });
  return is_sound && breach->name() == name ? breach : std::nullopt;
}

Successors successors() {
  return {{"api", "chat-said-text", "reply/stream.content/text=mixed"},
          {"api", "messages-said-text", "reply/stream.content/api=messages+text=mixed"},
          {"api", "responses-said-text", "reply/stream.content/api=responses+text=mixed"},
          {"api", "chat-said-stop-list", "reply/stream.content/stop=earlier-of-two"},
          {"api", "chat-said-stop-string", "reply/stream.content/stop=after-near-miss+stop-as-string=yes"},
          {"api", "messages-said-stop", "reply/stream.content/api=messages+stop=hit"},
          {"api", "messages-said-limit", "reply/limit.ending/api=messages+limit-percent=50"},
          {"api", "responses-said-limit", "reply/limit.tokens/api=responses+limit-percent=50"},
          {"api", "chat-said-raw-reasoning", "reply/stream.content/reasoning=plain+with=raw-reasoning"}};
}

std::string search_name(const CaseFamily& family) {
  return fmt::format("{}/*", family.name);
}

void play_chain(Visit& visit, const Chain& chain, const std::vector<std::vector<Script>>& scripts) {
  for (std::size_t i = 0; i < chain.size(); ++i) {
    visit.begin(i < scripts.size() ? scripts[i] : std::vector<Script>());
    trial_of(chain[i]).play(visit);
  }
}

void search_on(const std::vector<TinyServer>& servers, double most_s) {
  const CheckContext& first = *servers.front().context;
  const ServedModel model = servers.front().player != nullptr ? ServedModel::scripted : ServedModel::stand_in;
  if (first.arms.front().label() != first.view().baseline()) return;
  Pair alone(servers.front(), servers.back());
  // An accepted case is run too, so that the report tells when it is fixed.
  for (const Strings* patterns : {&first.check_plan().cases.patterns, &first.plan().accepted}) {
    for (const Breach& it : breaches_among(*patterns)) {
      if (model_of(it) == model) record_case(servers.front(), alone, it);
    }
  }
  for (const TinyServer& candidate : std::span(servers).subspan(1)) {
    const CheckContext& context = *candidate.context;
    const SearchPlan plan = plan_search(context, model, most_s / static_cast<double>(servers.size() - 1));
    const Arm& arm = context.arms.front();
    const bool is_done = std::ranges::any_of(
        context.view().records<Searched>(arm.label()),
        [&](const Searched* it) { return family_named(it->counts.front().family)->model == model; });
    if (plan.families.empty() || is_done) continue;
    context.tell(k_fuzz, arm.label() + ": sending generated requests");
    Pair pair(servers.front(), candidate);
    const SearchResult result =
        search(plan, {[&](const Chain& it) { return pair.play(it); }, [&] { pair.renew(); }, context.clock});
    for (const Breach& it : result.found) record_case(candidate, pair, it);
    context.record(
        Searched{arm.launch, result.counts, result.flukes_on_old, result.flukes_on_new, result.first_fluke});
  }
}

Cases fuzz_cases(const Known& known) {
  Cases cases;
  for (const CaseFamily& it : k_families) {
    if (it.share > 0)
      cases.push_back({.name = search_name(it),
                       .is_scripted = it.model == ServedModel::scripted,
                       .suits_stand_in = it.model == ServedModel::stand_in});
  }
  Strings names(k_sample.begin(), k_sample.end());
  for (const Breach& it : breaches_among(known.plan.cases.patterns)) {
    // On a tiny model, it waits for the search to find its scripts.
    if (!known.view || model_of(it) == ServedModel::users) add_once(names, it.name());
  }
  for (const FoundCase* it : known.view ? records_of<FoundCase>(known.view->run, known.view->model)
                                        : std::vector<const FoundCase*>())
    add_once(names, it->name);
  const Strings named = mapped(breaches_among(known.plan.cases.patterns), &Breach::name);
  for (const Breach& it : breaches_among(names))
    cases.push_back(case_of(it, known.pace, has(named, it.name())));
  return cases;
}

}  // namespace bracket::fuzz
