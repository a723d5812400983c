#include <set>

#include "checks/api/api.hpp"
#include "checks/api/means.hpp"
#include "checks/api/shapes.hpp"

namespace bracket {
namespace {

using Seen = std::vector<const Observation*>;

Seen seen_on(const Assessment& assessment, const std::string& side) {
  return filtered(assessment.records<Observation>(side),
                  [](const Observation* it) { return it->check == k_api; });
}

const Observation* find(const Seen& seen, const std::string& name, Variant variant) {
  const auto* found =
      find_or_null(seen, [&](const Observation* it) { return it->name == name && it->variant == variant; });
  return found == nullptr ? nullptr : *found;
}

struct Ruling {
  Change change = Change::not_testable;
  std::string detail;
  const Observation* witness = nullptr;
  bool is_notable = false;

  int gravity() const {
    constexpr std::array k_rising = {Change::not_testable, Change::both_pass, Change::pass,
                                     Change::both_fail,    Change::changed,   Change::fixed,
                                     Change::fail,         Change::regressed};
    return static_cast<int>(std::ranges::find(k_rising, change) - k_rising.begin());
  }
};

// With nothing to compare with, a clear refusal may be the server's good right, and a dropped part the
// template's.
Ruling rule_alone(const Observation& seen) {
  const int status = seen.shape ? seen.shape->status : 0;
  if (seen.outcome == CaseOutcome::works) return {Change::pass};
  const bool is_refused =
      (status >= 400 && status < 500) || status == 501 || seen.problem_kind == ProblemKind::part_dropped;
  return {seen.outcome == CaseOutcome::not_testable || is_refused ? Change::not_testable : Change::fail,
          seen.problem, &seen};
}

// Whether two failures count as the same, so that their replies are not compared. A 200 or a 500 depends on
// what the model happened to write. A 400 depends on the request alone, so a change in its wording is news.
bool fail_alike(int old_status, int new_status) {
  const auto follows_text = [](int status) { return status == 200 || status == 500; };
  return old_status == new_status ? new_status != 400 : follows_text(old_status) && follows_text(new_status);
}

bool lacks_route(const Observation& seen) {
  return seen.shape && (seen.shape->status == 404 || seen.shape->status == 501);
}

std::string last_step(const std::string& part) {
  return part.substr(part.rfind('.') + 1);
}

// Whether the client that sent this request may count on this field or event.
bool is_owed(const Observation& seen, const std::string& part) {
  // Of a request of the user's own, we cannot know which fields the client reads.
  if (seen.is_users) return !is_incidental(part) || is_promised(part);
  // A stream must report usage only when `include_usage` asks for it.
  return part == "chunk.usage" ? seen.name == "chat-usage" : is_promised(part);
}

// Where the texts differ this may be the model's doing, but the user should see it of a request of their own.
std::string other_ending(const Observation& before, const Observation& after) {
  if (!after.is_users || before.ran_to_limit == after.ran_to_limit || before.tokens == after.tokens)
    return "";
  const auto ending = [](const Observation& it) {
    return counted(it.tokens, "token") + (it.ran_to_limit ? ", up to its limit" : ", and its own end");
  };
  return fmt::format("the reply had {}; now it has {}", ending(before), ending(after));
}

class Comparer {
 public:
  Comparer(const Assessment& assessment, const std::string& side) : m_assessment(assessment), m_side(side) {}

  Ruling rule(const Observation& before, const Observation& after) {
    if (!before.shape || !after.shape)
      return {Change::not_testable, after.shape ? before.problem : after.problem};
    if (after.is_unconstrained && before.shape->status >= 400 && !lacks_route(before))
      return {Change::regressed,
              fmt::format("it was refused with HTTP {}, and is now answered without its grammar or schema",
                          before.shape->status),
              &after};
    if (before.outcome != after.outcome)
      return after.outcome == CaseOutcome::fails ? Ruling{Change::regressed, after.problem, &after}
                                                 : Ruling{Change::fixed, "before, " + before.problem};
    const bool works = after.outcome == CaseOutcome::works;
    // Only in a stream do clients look for an error behind a 200.
    if (works && before.shape->status >= 400 && after.shape->status == 200 &&
        after.variant == Variant::unstreamed)
      return {Change::regressed,
              fmt::format("it was refused with HTTP {}, and now with an error inside a 200",
                          before.shape->status),
              &after};
    if (!works && after.is_optional && lacks_route(before) && lacks_route(after))
      return {Change::not_testable, "neither side has this route"};
    Ruling same = works ? Ruling{Change::both_pass} : Ruling{Change::both_fail, after.problem, &after};
    if (!works && (after.is_optional || fail_alike(before.shape->status, after.shape->status))) return same;
    Strings news;
    bool is_notable = false;
    for (const auto& change : compare_shapes(*before.shape, *after.shape)) {
      const bool is_broken_promise = change.is_loss && !after.informational && is_owed(after, change.part);
      // A change of shape shows in many replies, so a loss is told once for each API, and other news once.
      const std::string name = api_of(after.name) + "/" + change.part;
      const std::string key = is_broken_promise ? name : last_step(change.part);
      if (!change.part.empty() && (!works || !m_told.emplace(key, is_broken_promise).second)) continue;
      is_notable |= change.part.empty() || change.is_loss;
      if (is_broken_promise)
        add_loss(name, change, after);
      else
        news.push_back(change.what);
    }
    if (const std::string ending = other_ending(before, after); !ending.empty()) {
      news.push_back(ending);
      is_notable = true;
    }
    if (news.empty()) return same;
    // "The status was 400 and is 200" would read like a fix.
    if (!works && after.shape->status == 200) news.push_back("it still fails: " + after.problem);
    return {Change::changed, join(news, "; "), nullptr, is_notable};
  }

 private:
  // A case of its own, so that accepting one loss accepts no other.
  void add_loss(const std::string& name, const ShapeChange& change, const Observation& after) const {
    CaseResult result = m_assessment.new_case(m_side, name, Change::regressed, change.what);
    result.source = after.name;
    result.harm = Harm::field;
    result.failure =
        failure_of(m_assessment.run, after, fmt::format("{} as on {}", change.part, m_assessment.baseline()),
                   change.what);
    m_assessment.add(std::move(result));
  }

  const Assessment& m_assessment;
  const std::string& m_side;
  std::set<std::pair<std::string, bool>> m_told;
};

// Its result then says nothing of what it is meant to test. A crash still counts.
bool lacks_means(const Observation& seen, const Seen& old_seen, const Seen& new_seen) {
  const auto fails = [](const Seen& all, const std::string& name) {
    const Observation* found = find(all, name, Variant::unstreamed);
    return found != nullptr && found->outcome == CaseOutcome::fails;
  };
  // A model that does not think needs no switch.
  if (seen.rests_on == k_thinking_switch_case && !fails(old_seen, seen.name)) return false;
  return fails(old_seen, seen.rests_on) || fails(new_seen, seen.rests_on);
}

void assess_side(const Assessment& assessment, const std::string& side) {
  const bool compares = assessment.compares();
  const Seen old_seen = seen_on(assessment, assessment.baseline());
  const Seen new_seen = seen_on(assessment, side);
  if (old_seen.empty() || new_seen.empty()) return;
  Comparer comparer(assessment, side);
  for (const Observation* first : new_seen) {
    if (first->variant != Variant::unstreamed) continue;
    const bool is_void = lacks_means(*first, old_seen, new_seen);
    Ruling worst{Change::not_testable, is_void ? fmt::format("it rests on {}, which fails", first->rests_on)
                                               : "the baseline was not asked"};
    for (const Variant variant : {Variant::unstreamed, Variant::streamed}) {
      const Observation* before = find(old_seen, first->name, variant);
      const Observation* after = find(new_seen, first->name, variant);
      if (before == nullptr || after == nullptr || is_void) continue;
      Ruling ruling = compares ? comparer.rule(*before, *after) : rule_alone(*after);
      if (variant == Variant::streamed && !ruling.detail.empty())
        ruling.detail = "streamed: " + ruling.detail;
      ruling.is_notable = worst.is_notable |= ruling.is_notable;
      const bool is_graver = variant == Variant::unstreamed || ruling.gravity() > worst.gravity();
      if (is_graver) std::swap(worst, ruling);
      // A change of shape is told only once, so it must not be dropped.
      if (has(std::array{Change::changed, Change::regressed}, ruling.change) &&
          !ruling.detail.ends_with(worst.detail) && !worst.detail.ends_with(ruling.detail))
        worst.detail += "; " + ruling.detail;
    }
    if (first->informational && worst.change == Change::regressed) {
      worst = {Change::changed, worst.detail, worst.witness, true};
      assessment.add_reason(side, Effect::caveat, "api case {} has changed: {}", first->name, worst.detail);
    }
    CaseResult result = assessment.new_case(side, first->name, worst.change, worst.detail);
    result.is_notable = worst.is_notable;
    result.is_optional = first->is_optional && !first->is_users;
    result.harm = first->name == "chat-plain" ? Harm::answer : Harm::request;
    if (first->is_users && worst.change == Change::both_fail) {
      assessment.warn(FindingCode::request_failed, "your request {} fails on both sides: {}", first->name,
                      worst.detail);
      assessment.add_reason(side, Effect::caveat, "your request {} fails on both sides", first->name);
    }
    if (worst.witness != nullptr && worst.change != Change::not_testable)
      result.failure =
          failure_of(assessment.run, *worst.witness,
                     worst.change == Change::regressed ? "a reply that works, as on " + assessment.baseline()
                                                       : "a reply that works",
                     worst.detail);
    if (result.change != Change::fail || !(first->is_optional || first->informational)) {
      assessment.add(std::move(result));
      continue;
    }
    result.summary = result.detail += " (informational)";
    assessment.add(std::move(result), "");
  }
}

}  // namespace

void assess_api(const Assessment& assessment) {
  for (const auto& side : assessment.judged_sides()) assess_side(assessment, side);
}

}  // namespace bracket
