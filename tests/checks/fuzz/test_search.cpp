#include "checks/fuzz/search.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::fuzz;

namespace {

bool has_feature(const Recipe& recipe, const std::string& key, const Strings& values = {}) {
  return recipe.features.contains(key) && (values.empty() || has(values, recipe.features.at(key)));
}

// Two servers that break one law where these say so. Each case takes 10 ms.
struct Pretence {
  using Fault = std::function<bool(const Recipe& recipe)>;
  Fault on_old = [](const Recipe& /*recipe*/) { return false; };
  Fault on_new = on_old;
  Fault is_refused = [](const Recipe& /*recipe*/) { return false; };  // on new
  std::string law = "said.content";
  std::vector<Breach> known;
  Chain since_start;
  double now_s = 0;

  SearchResult run(std::uint64_t seed = 5) {
    const auto play = [&](const Chain& chain) {
      SeenOnBoth seen;
      for (const Recipe& it : chain) {
        now_s += 0.01;
        seen = {{{law, !on_old(it)}, {"accepted"}}, {{law, !on_new(it)}, {"accepted", !is_refused(it)}}};
        since_start.push_back(it);
      }
      return std::optional(seen);
    };
    return search({{family_named("reply")}, {}, seed, 3, 30, known},
                  {play, [&] { since_start.clear(); }, [&] { return now_s; }});
  }

  Strings found(std::uint64_t seed = 5) { return mapped(run(seed).found, &Breach::name); }
};

bool splits_characters(const Recipe& recipe) {
  return has_feature(recipe, "byte-by-byte") && has_feature(recipe, "text", {"cjk", "emoji", "mixed"});
}

}  // namespace

TEST_CASE("a fault gets one name, whatever the seed and the case that met it") {
  for (std::uint64_t seed = 1; seed <= 5; ++seed)
    CHECK(Pretence{.on_new = splits_characters}.found(seed) ==
          Strings{"reply/said.content/byte-by-byte=yes+text=cjk"});
}

TEST_CASE("only what holds on old and breaks on new is found") {
  CHECK(Pretence().found().empty());
  CHECK(Pretence{splits_characters, splits_characters}.found().empty());
  CHECK(Pretence{splits_characters, Pretence().on_old}.found().empty());
  CHECK(Pretence().run().counts.at(0).cases >= 280);
}

TEST_CASE("two causes are two findings, and an accepted one is passed over") {
  const auto either = [](const Recipe& it) {
    return splits_characters(it) || has_feature(it, "api", {"messages"});
  };
  CHECK(Pretence{.on_new = either}.found().size() == 2);
  CHECK(Pretence{.on_new = either, .known = {{"said.content", {{"reply", {{"api", "messages"}}}}}}}.found() ==
        Strings{"reply/said.content/byte-by-byte=yes+text=cjk"});
}

TEST_CASE("a fault that needs an earlier request is named with just that one") {
  Pretence servers;
  servers.on_new = [&](const Recipe& it) {
    return has_feature(it, "byte-by-byte") && !servers.since_start.empty() &&
           has_feature(servers.since_start.back(), "api", {"responses"});
  };
  CHECK(has(servers.found(), "reply/said.content/byte-by-byte=yes/after/reply/api=responses"));
}

TEST_CASE("what is only told is a fault if its plainest form is one") {
  const auto is_plainest = [](const Recipe& it) { return it.features == Features{{"api", "messages"}}; };
  const auto has_more = [&](const Recipe& it) {
    return has_feature(it, "api", {"messages"}) && !is_plainest(it);
  };
  CHECK(has(Pretence{.on_new = is_plainest, .is_refused = has_more}.found(),
            "reply/said.content/api=messages"));
}

TEST_CASE("faults that do not come back are counted for each side") {
  Random luck(3);
  const auto now_and_then = [&](const Recipe& /*recipe*/) { return luck.below(30) == 0; };
  const SearchResult worse = Pretence{.on_new = now_and_then}.run();
  CHECK(worse.flukes_on_new >= 5);
  CHECK(worse.flukes_on_old == 0);
  CHECK(worse.first_fluke == "said.content");
  CHECK(Pretence{now_and_then, Pretence().on_old}.run().flukes_on_old >= 5);
}

TEST_CASE("a law is worse only on the same basis, and a value where it differs") {
  CHECK(worse_laws({{"effect", true, "", "", "a"}}, {{"effect", false, "", "", "a"}}) == Strings{"effect"});
  CHECK(worse_laws({{"effect", true, "", "", "a"}}, {{"effect", false, "", "", "b"}}).empty());
  CHECK(worse_laws({}, {{"no-error", false}}).empty());
  CHECK(worse_laws({{"framing"}}, {{"framing.error-line", false}}) == Strings{"framing.error-line"});
  CHECK(worse_laws({{"same-prompt", true, "", "a"}, {"alive"}},
                   {{"same-prompt", true, "", "b"}, {"alive", false}}) == Strings{"alive", "same-prompt"});
}

TEST_CASE(
    "other tokens fail a side only if a model that can chat finds every natural reply far less likely") {
  const auto is_worse_with = [](const char* tokens, std::vector<double> before, std::vector<double> after) {
    return !worse_laws({{"natural", true, "", "a|b", "", std::move(before)}},
                       {{"natural", true, "", tokens, "", std::move(after)}})
                .empty();
  };
  CHECK(is_worse_with("a|a|b", {-3, -5}, {-5, -9}));
  CHECK(!is_worse_with("a|b", {-3, -5}, {-5, -9}));
  CHECK(!is_worse_with("a|a|b", {-3, -5}, {-2, -19}));
  CHECK(!is_worse_with("a|a|b", {-3, -5}, {-4, -6}));
  CHECK(!is_worse_with("a|a|b", {-43, -45}, {-53, -59}));
}
