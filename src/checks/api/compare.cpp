#include <set>

#include "checks/api/api.hpp"

namespace bracket {
namespace {

int status_of(const Try& made) {
  return made.get<ApiReply>().shape.status;
}

bool lacks_route(const Try& made) {
  return status_of(made) == 404 || status_of(made) == 501;
}

// Whether two failures count as the same, so that their replies are not compared. A 200 or a 500 depends on
// what the model happened to write. A 400 depends on the request alone, so a change in its wording is news.
bool fail_alike(int old_status, int new_status) {
  const auto follows_text = [](int status) { return status == 200 || status == 500; };
  return old_status == new_status ? new_status != 400 : follows_text(old_status) && follows_text(new_status);
}

// Whether the client that sent this request may count on this field or event.
bool is_owed(const Try& made, const std::string& part) {
  // Of a request of the user's own, we cannot know which fields the client reads.
  if (made.get<ApiReply>().is_users) return !is_incidental(part) || is_promised(part);
  // A stream must report usage only when `include_usage` asks for it.
  return part == "chunk.usage" ? made.name == "chat-usage" : is_promised(part);
}

// Where the texts differ this may be the model's doing, but the user should see it of a request of their own.
std::string other_ending(const ApiReply& before, const ApiReply& after) {
  if (!after.is_users || before.ran_to_limit == after.ran_to_limit || before.tokens == after.tokens)
    return "";
  const auto ending = [](const ApiReply& it) {
    return counted(it.tokens, "token") + (it.ran_to_limit ? ", up to its limit" : ", and its own end");
  };
  return fmt::format("the reply had {}; now it has {}", ending(before), ending(after));
}

// With nothing to compare with, a clear refusal may be the server's good right, and a dropped part the
// template's.
Ruling rule_alone(const Try& made) {
  const int status = status_of(made);
  const bool is_refused =
      (status >= 400 && status < 500) || status == 501 || made.problem.outcome == Outcome::part_dropped;
  return {!made.has_failed() ? Change::pass
          : is_refused       ? Change::not_testable
                             : Change::fail,
          made.problem.received};
}

// By whether each reply works, and by its status.
Ruling rule_outcomes(const Try& before, const Try& after) {
  const bool was_refused = status_of(before) >= 400;
  if (after.get<ApiReply>().is_unconstrained && was_refused && !lacks_route(before))
    return {Change::regressed,
            fmt::format("it was refused with HTTP {}, and is now answered without its grammar or schema",
                        status_of(before))};
  if (before.has_failed() && !after.has_failed())
    return {Change::fixed, "before, " + before.problem.received};
  if (before.has_failed() && after.is_optional && lacks_route(before) && lacks_route(after))
    return {Change::not_testable, "neither side has this route"};
  if (after.has_failed())
    return {before.has_failed() ? Change::both_fail : Change::regressed, after.problem.received};
  // Only in a stream do clients look for an error behind a 200.
  if (was_refused && status_of(after) == 200 && after.variant == Variant::unstreamed)
    return {Change::regressed, fmt::format("it was refused with HTTP {}, and now with an error inside a 200",
                                           status_of(before))};
  return {Change::both_pass};
}

// A change of shape shows in many replies, so a loss is told once for each API, and other news once.
struct ShapeNews {
  std::set<std::pair<std::string, bool>> told;
  Rulings losses;  // each is a case of its own, so that accepting one accepts no other
};

// For two replies that both work or both fail. Nothing when their shapes hold no news.
std::optional<Ruling> rule_shapes(const Comparison& comparison, const Try& before, const Try& after,
                                  ShapeNews& news) {
  const bool works = !after.has_failed();
  if (!works && (after.is_optional || fail_alike(status_of(before), status_of(after)))) return std::nullopt;
  Strings changes;
  bool is_notable = false;
  for (const auto& change : compare_shapes(before.get<ApiReply>().shape, after.get<ApiReply>().shape)) {
    const bool is_broken_promise = change.is_loss && !after.informational && is_owed(after, change.part);
    const std::string name = api_of(after.name) + "/" + change.part;
    const std::string key = is_broken_promise ? name : change.part.substr(change.part.rfind('.') + 1);
    if (!change.part.empty() && (!works || !news.told.emplace(key, is_broken_promise).second)) continue;
    is_notable |= change.part.empty() || change.is_loss;
    if (is_broken_promise)
      news.losses.push_back(
          {Change::regressed, change.what, Harm::field,
           comparison.failure_in(after, fmt::format("{} as on {}", change.part, comparison.baseline()),
                                 change.what),
           name});
    else
      changes.push_back(change.what);
  }
  if (const std::string ending = other_ending(before.get<ApiReply>(), after.get<ApiReply>());
      !ending.empty()) {
    changes.push_back(ending);
    is_notable = true;
  }
  if (changes.empty()) return std::nullopt;
  // "The status was 400 and is 200" would read like a fix.
  if (!works && status_of(after) == 200) changes.push_back("it still fails: " + after.problem.received);
  return Ruling{.change = Change::changed, .detail = join(changes, "; "), .is_notable = is_notable};
}

Ruling rule_reply(const Comparison& comparison, const Try& before, const Try& after, ShapeNews& news) {
  Ruling ruling = comparison.compares() ? rule_outcomes(before, after) : rule_alone(after);
  if (ruling.change == Change::both_pass || ruling.change == Change::both_fail)
    ruling = rule_shapes(comparison, before, after, news).value_or(ruling);
  if (after.variant == Variant::streamed && !ruling.detail.empty())
    ruling.detail = "streamed: " + ruling.detail;
  return ruling;
}

// The graver of the unstreamed and the streamed reply.
Ruling rule_replies(const Comparison& comparison, const CasePair& pair, ShapeNews& news) {
  Ruling worst;
  const Try* witness = nullptr;
  for (const Variant variant : {Variant::unstreamed, Variant::streamed}) {
    const auto before = std::ranges::find(pair.before, variant, &Try::variant);
    const auto after = std::ranges::find(pair.after, variant, &Try::variant);
    if (before == pair.before.end() || after == pair.after.end()) continue;
    Ruling other = rule_reply(comparison, **before, **after, news);
    other.is_notable = worst.is_notable |= other.is_notable;
    if (witness == nullptr || is_graver(other.change, worst.change)) {
      std::swap(worst, other);
      witness = *after;
    }
    // A change of shape is told only once, so it must not be dropped.
    if (has(std::array{Change::changed, Change::regressed}, other.change) &&
        !other.detail.ends_with(worst.detail) && !worst.detail.ends_with(other.detail))
      worst.detail += "; " + other.detail;
  }
  const bool is_lost = worst.change == Change::regressed && !pair.after[0]->informational;
  if (witness != nullptr && (is_blocking(worst.change) || worst.change == Change::both_fail))
    worst.failure = comparison.failure_in(
        *witness, is_lost ? "a reply that works, as on " + comparison.baseline() : "a reply that works",
        worst.detail);
  return worst;
}

// Its result then says nothing of what it is meant to test. A crash still counts.
bool lacks_means(const Comparison& comparison, const Try& made) {
  const auto fails = [](const Tries& all, const std::string& name) {
    const auto* first = find_or_null(all, [&](const Try* it) { return it->name == name; });
    return first != nullptr && (*first)->has_failed();
  };
  const std::string& means = made.get<ApiReply>().rests_on;
  // A model that does not think needs no switch.
  if (means.empty() || (means == k_thinking_switch_case && !fails(comparison.before, made.name)))
    return false;
  return fails(comparison.before, means) || fails(comparison.after, means);
}

Ruling rule_request(const Comparison& comparison, const CasePair& pair, ShapeNews& news) {
  const Try& first = *pair.after[0];
  if (lacks_means(comparison, first))
    return {Change::not_testable, fmt::format("it rests on {}, which fails", first.get<ApiReply>().rests_on)};
  Ruling ruling = rule_replies(comparison, pair, news);
  if (pair.name == "chat-plain") ruling.harm = Harm::answer;
  if (first.informational && ruling.change == Change::regressed) {
    ruling.change = Change::changed;
    ruling.is_notable = true;
    const std::string& clients = first.get<ApiReply>().matters_to;
    ruling.caveat = clients.empty()
                        ? fmt::format("api case {} has changed: {}", pair.name, ruling.detail)
                        : fmt::format("the API has changed for {}, and that matters only to them", clients);
  }
  if (first.get<ApiReply>().is_users && ruling.change == Change::both_fail)
    ruling.caveat = fmt::format("your request {} fails on both sides", pair.name);
  ruling.informational = ruling.change == Change::fail && (first.is_optional || first.informational);
  if (ruling.informational) ruling.detail += " (informational)";
  return ruling;
}

}  // namespace

Rulings compare_api(const Comparison& comparison) {
  ShapeNews news;
  return each_case(comparison, [&](const Comparison& /*same*/, const CasePair& pair) {
    if (is_web_case(*pair.after[0])) return rule_web(comparison, pair);
    Ruling own = rule_request(comparison, pair, news);
    Rulings rulings = std::exchange(news.losses, {});
    rulings.push_back(std::move(own));
    return rulings;
  });
}

void assess_api(const Assessment& assessment) {
  for (const auto& side : assessment.judged_sides()) {
    for (const Try* it : assessment.tries(side, k_api)) {
      if (!it->get<ApiReply>().is_users || it->variant != Variant::unstreamed) continue;
      const CaseResult* result = assessment.find_case(side, k_api, it->name);
      if (result != nullptr && result->change == Change::both_fail && !result->is_unconfirmed)
        assessment.warn(FindingCode::request_failed, "your request {} fails on both sides: {}", it->name,
                        result->detail);
    }
  }
}

}  // namespace bracket
