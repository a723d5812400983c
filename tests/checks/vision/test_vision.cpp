#include "support/first_tries.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct Seen {
  std::vector<double> gains;
  bool is_right = false;
  int prompt_tokens = 100;
};

std::optional<Change> change_between(const Seen& before, const Seen& after) {
  const auto tried = [](const Seen& it) {
    return StatedTries{
        {"colour",
         Outcome::pass,
         {{"gains", it.gains}, {"is_right", it.is_right}, {"prompt_tokens", it.prompt_tokens}}}};
  };
  return FirstTries("vision", tried(before), tried(after)).change("colour");
}

}  // namespace

TEST_CASE("a trained model must go on preferring the true caption") {
  const Seen sound{{-1.7, 0.1, 0.7, 5.8}, true};
  CHECK(change_between(sound, {{-2.3, 0.7, 0.8, 5.6}, true}) == Change::both_pass);
  CHECK(change_between(sound, {{-1.7, 0.1, 0.7, 5.6}, false}) == Change::changed);
  CHECK(change_between(sound, {{0.1, -0.1, 0, 0.2}, true}) == Change::regressed);
  CHECK(change_between(sound, {{1.7, 0, -0.7, -5}, false}) == Change::regressed);
  CHECK(change_between(sound, {{0, 0, 0, 2}, false}) == Change::regressed);
  CHECK(change_between({{0, 1.6}, true}, {{-0.9, 1.2}, true}) == Change::both_pass);
  CHECK(change_between({{0, 0, 0, 0}}, sound) == Change::fixed);
  CHECK(change_between({{0, 0, 0, 0}}, {{0, 0, 0, 0}}) == Change::both_fail);
}

TEST_CASE("a model with no skill need only tell the pictures apart, and not the other way round") {
  const Seen chance{{2, -1, 3, 0.5}};
  CHECK(change_between(chance, {{-1, -2, 0.5, 1}}) == Change::both_pass);
  CHECK(change_between({{-6.7, 12.7, -7.5, 6.2}}, {{11.8, -9.7, 3.4, -4.4}}) == Change::both_pass);
  CHECK(change_between({{0.01, 0}}, {{0, 0}}) == Change::both_pass);
  CHECK(change_between(chance, {{0, 0.01, 0, 0}}) == Change::regressed);
  CHECK(change_between(chance, {{-2, 1, -3, -0.4}}) == Change::regressed);
}

TEST_CASE("without probabilities the answer decides, and other token counts are only told") {
  CHECK(change_between({{}, true}, {{}, false}) == Change::regressed);
  CHECK(change_between({{}, true}, {{}, true, 108}) == Change::both_pass);
  CHECK(change_between({{}, true}, {{}, true, 300}) == Change::changed);
}

TEST_CASE("a picture that both sides refuse is not tested, and one that only new refuses has regressed") {
  const StatedTries refused = {{"large", Outcome::differs, {{"status", 400}}}};
  CHECK(FirstTries("vision", refused, refused).change("large") == Change::not_testable);
  CHECK(FirstTries("vision", {{"large"}}, refused).change("large") == Change::regressed);
}
