#include <cmath>

#include "base/json.hpp"
#include "checks/all_checks.hpp"
#include "checks/load/pacer.hpp"
#include "checks/load/requests.hpp"
#include "checks/load/results.hpp"
#include "llama/client/response_parser.hpp"
#include "plan/options.hpp"
#include "plan/run_options.hpp"
#include "report/analyze.hpp"
#include "support/fixtures.hpp"
#include "support/property.hpp"
#include "support/simulation.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

// A closed loop whose requests each take `total_ms`.
LoadPass steady_pass(int streams, int rounds, double total_ms) {
  LoadPass pass{.workload = load_workload({.level = {streams}})};
  for (int i = 0; i < streams * rounds; ++i) {
    const int round = i / streams;
    pass.requests.push_back({.due_s = round * total_ms / 1000,
                             .first_token_ms = 100,
                             .last_token_ms = total_ms,
                             .total_ms = total_ms,
                             .stall_ms = 20,
                             .prompt_ms = 60,
                             .prompt_tokens = 50,
                             .cached_tokens = 0,
                             .tokens = 11});
  }
  return pass;
}

// One server that takes `service_s` for each request.
LoadPass queued_pass(double rate, double service_s) {
  LoadPass pass{.workload = load_workload({.level = {0, rate}}), .end = LoadPassEnd{.sending_s = 30}};
  double free_s = 0;
  for (int i = 0; i < 30 * rate; ++i) {
    free_s = std::max(free_s, i / rate) + service_s;
    pass.requests.push_back({.due_s = i / rate, .total_ms = 1000 * (free_s - i / rate)});
  }
  return pass;
}

Saturation saturation_of(const std::vector<LoadPass>& passes) {
  std::deque<LoadResult> results;
  std::vector<const LoadResult*> levels;
  levels.reserve(passes.size());
  for (const auto& pass : passes) levels.push_back(&results.emplace_back(sum_up_load({&pass}, {})));
  return find_saturation(levels);
}

Reply read_stream(std::string_view body, ReplyDetail wanted) {
  ReplyReader reader(true, 1000, wanted);
  double at_s = 0;
  for (const auto& line : split(body, '\n')) reader.feed(200, line + "\n", ++at_s);
  return reader.finish({.status = 200});
}

// Each arm's latency is 1% noisy, and the new side's is longer by `slowing`.
Report compare_load(std::uint64_t seed, double slowing, const LoadLevel& level) {
  Plan plan = simple_plan(1);
  all_checks().choose(plan.models[0].checks, {k_load});
  plan.models[0].checks.settings = {};
  plan.models[0].checks.settings.edit<LoadSettings>() = {
      .duration_s = 10, .prompts = {{50, 50}}, .generated = {11, 11}};
  if (level.is_open()) plan.models[0].checks.settings.edit<LoadSettings>().rates = {level.rate};
  if (!level.is_open())
    plan.models[0].checks.settings.edit<LoadSettings>().concurrency = {1, level.concurrency};
  Random random(seed);
  return analyze(all_checks(),
                 simulate({plan,
                           [&](const SimulatedRequest& request) {
                             const double noise =
                                 0.02 * (random.uniform() + random.uniform() + random.uniform() - 1.5);
                             return LogRates{0, noise - (request.is_new ? std::log1p(slowing) : 0)};
                           },
                           8}));
}

}  // namespace

TEST_CASE("a percentile needs a value beyond it") {
  const auto of_count = [](int count) {
    std::vector<double> values(static_cast<std::size_t>(count));
    std::generate(values.rbegin(), values.rend(), [value = 0]() mutable { return value++; });
    return percentiles_of(values);
  };
  CHECK_FALSE(of_count(1).p50);
  CHECK(of_count(2).p50 == 0.5);
  CHECK_FALSE(of_count(9).p90);
  CHECK(of_count(10).p90);
  CHECK_FALSE(of_count(99).p99);
  CHECK(of_count(101).p90 == 90);
  CHECK(of_count(101).p99 == 99);
}

TEST_CASE("a level's figures follow from its requests, and failures enter no percentile") {
  LoadPass pass = steady_pass(4, 5, 500);
  for (int i = 0; i < 30; ++i) pass.requests.push_back({.outcome = LoadOutcome::http_503, .total_ms = 1});
  const LoadResult result = sum_up_load({&pass}, {.ttft_ms = 100, .tpot_ms = 40});
  CHECK(result.requests_per_s == 8);
  CHECK(result.tokens_per_s == 88);
  CHECK(result.latency_ms.p50 == 500);
  CHECK(result.tpot_ms.p90 == 40);
  CHECK(result.queue_ms.p50 == 40);
  CHECK(result.failed == 30);
  CHECK(result.goodput_per_s == 8);
  CHECK(result.goodput_pct == 40);
  CHECK(sum_up_load({&pass}, {.stall_ms = 19}).goodput_per_s == 0);

  for (auto& request : pass.requests) request.tokens.reset();
  const LoadResult uncounted = sum_up_load({&pass}, {.tpot_ms = 40});
  CHECK_FALSE(uncounted.tokens_per_s);
  CHECK_FALSE(uncounted.goodput_per_s);
}

TEST_CASE("the level where more load stops helping") {
  const auto knee = saturation_of(
      {steady_pass(1, 9, 500), steady_pass(2, 9, 600), steady_pass(4, 9, 1150), steady_pass(8, 9, 2400)});
  CHECK(knee.level.value().concurrency == 2);
  CHECK_HAS(saturation_of({steady_pass(1, 9, 500), steady_pass(2, 9, 600)}).reason, "still helps at c2");
  CHECK_HAS(saturation_of({steady_pass(1, 1, 500), steady_pass(2, 1, 1000)}).reason, "cannot tell");
  CHECK(saturation_of({queued_pass(1, 0.3), queued_pass(3, 0.3), queued_pass(4, 0.3)}).level.value().rate ==
        3);
  CHECK_HAS(saturation_of({queued_pass(4, 0.3), queued_pass(8, 0.3)}).reason, "the lowest level");
}

TEST_CASE("a slight overload is not keeping up, and slow replies do not lower an open loop's rate") {
  const LoadPass slight = queued_pass(5, 0.21);
  CHECK(sum_up_load({&slight}, {}).keeps_up == false);
  LoadPass slow = queued_pass(5, 0.1);
  for (auto& request : slow.requests) request.total_ms = 20'000;
  CHECK(sum_up_load({&slow}, {}).requests_per_s == 5);
}

TEST_CASE("a half-empty last round, or one refusal, is no saturation") {
  LoadPass ragged = steady_pass(60, 2, 500);
  ragged.requests.resize(64);
  CHECK_HAS(saturation_of({steady_pass(32, 2, 500), ragged}).reason, "cannot tell");
  LoadPass unlucky = steady_pass(4, 9, 500);
  unlucky.requests[0].outcome = LoadOutcome::http_503;
  CHECK_HAS(saturation_of({steady_pass(1, 9, 500), unlucky}).reason, "still helps");
}

TEST_CASE("only like work is compared, and a limit of the user's is held to") {
  const auto with_new = [](const std::function<void(LoadRequest&)>& edit) {
    Plan plan = simple_plan(1);
    plan.brackets = 4;
    all_checks().choose(plan.models[0].checks, {k_load});
    plan.models[0].checks.settings = {};
    plan.models[0].checks.settings.edit<LoadSettings>() = {.concurrency = {1},
                                                           .duration_s = 10,
                                                           .prompts = {{50, 50}},
                                                           .generated = {11, 11},
                                                           .goodput = {.ttft_ms = 15}};
    Run run = simulate({plan, [](const SimulatedRequest& /*request*/) { return LogRates(); }});
    for (auto& pass : edit_records<LoadPass>(run)) {
      pass.is_exact = false;
      if (run.launch(pass.launch).side == "new")
        std::for_each(pass.requests.begin(), pass.requests.end(), edit);
    }
    return analyze(all_checks(), run);
  };
  CHECK(with_new([](LoadRequest& /*it*/) {}).verdict == Verdict::pass);
  CHECK(with_new([](LoadRequest& it) { it.tokens.reset(); }).verdict == Verdict::inconclusive);
  const Report shorter = with_new([](LoadRequest& it) {
    it.tokens = 6;
    it.last_token_ms = 115;
  });
  CHECK(shorter.verdict == Verdict::pass);
  CHECK(effect_of(shorter, Ground::unlike_work) == Effect::caveat);
  CHECK_FALSE(shorter.ranking.at(0).rank);
  const Report later = with_new([](LoadRequest& it) { it.first_token_ms = 20; });
  CHECK(later.verdict == Verdict::regression);
  CHECK_HAS(later.reason, "0.0% of requests were good");
}

TEST_CASE("a reply that says it failed has failed, and hidden reasoning is not timed") {
  const Reply whole{.finish_reason = "stop",
                    .completion_tokens = 100,
                    .first_token_s = 1,
                    .last_token_s = 2,
                    .longest_gap_s = 0.1,
                    .token_events = 20,
                    .total_s = 3};
  CHECK(judge_load({.reply = whole}, {}, 0, 0).request.last_token_ms == 2000);
  Reply other = whole;
  other.reasoning_tokens = 80;
  CHECK_FALSE(judge_load({.reply = other}, {}, 0, 0).request.last_token_ms);
  other.finish_reason = "abort";
  CHECK(judge_load({.reply = other}, {}, 0, 0).request.outcome == LoadOutcome::stream_error);
}

TEST_CASE("an open loop is due on time whatever the server does, and a closed one waits for it") {
  Pacer open({.level = {.rate = 4}, .duration_s = 1});
  std::vector<double> times;
  for (; open.due_s(); open.note_sent()) times.push_back(*open.due_s());
  CHECK(times == std::vector{0.0, 0.25, 0.5, 0.75});
  CHECK(open.span_s() == 1);

  Pacer closed({.level = {.concurrency = 2}, .requests = 3});
  closed.note_sent();
  closed.note_sent();
  CHECK_FALSE(closed.due_s());
  closed.note_free(7);
  closed.note_free(8);
  CHECK(closed.due_s() == 7);
  closed.note_sent();
  CHECK_FALSE(closed.due_s());
}

TEST_CASE("Poisson gaps have the rate's mean, and 1/e of them are longer") {
  Pacer pacer({.level = {.rate = 10}, .arrivals = Arrivals::poisson, .seed = 1});
  int longer = 0;
  for (int i = 0; i < 20'000; ++i) {
    const double before = *pacer.due_s();
    pacer.note_sent();
    longer += *pacer.due_s() - before > 0.1 ? 1 : 0;
  }
  CHECK(*pacer.due_s() == doctest::Approx(2000).epsilon(0.02));
  CHECK(longer == doctest::Approx(20'000 / std::exp(1)).epsilon(0.03));
}

TEST_CASE("reading only times and counts agrees with reading everything") {
  const auto agree = [](const std::string& body) {
    const auto seen = [&](ReplyDetail wanted) {
      const Reply it = read_stream(body, wanted);
      return std::tuple(it.first_token_s, it.last_token_s, it.longest_gap_s, it.finish_reason,
                        it.prompt_tokens, it.refused, it.timings.has_value());
    };
    return seen(ReplyDetail::everything) == seen(ReplyDetail::times_and_counts);
  };
  for (const auto& build : captured_builds())
    CHECK(agree(data_file("captures/" + build + "/chat-stream.sse")));
  CHECK(agree(data_file("captures/b9222/midstream-error.sse")));
  CHECK(is_plain_token(
      R"({"choices":[{"finish_reason":null,"delta":{"content":"\"usage\":{"}}],"usage":null})"));
  check_property([&] {
    Json event = {
        {"choices",
         Json::array(
             {{{"delta", {{"content", *rc::gen::element<std::string>("", "a", "\"error\":1", "\\")}}}}})}};
    if (*rc::gen::arbitrary<bool>()) event["choices"][0]["finish_reason"] = "stop";
    if (*rc::gen::arbitrary<bool>()) event["usage"] = {{"prompt_tokens", 3}};
    if (*rc::gen::inRange(0, 5) == 0) event["error"] = "failed";
    RC_ASSERT(agree("data: " + to_text(event) + "\n\ndata: [DONE]\n\n"));
  });
}

TEST_CASE("an HTTP body is the same however its bytes are split") {
  const Words responses = {
      "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\nA;x=y\r\n0123456789\r\n0\r\n\r\n",
      "HTTP/1.1 200 OK\r\ncontent-length: 13\r\n\r\nabc0123456789", "HTTP/1.0 200 OK\r\n\r\nabc0123456789"};
  for (const std::string_view response : responses) {
    for (std::size_t piece = 1; piece <= response.size(); ++piece) {
      std::string body;
      ResponseParser parser([&](std::string_view part) { body += part; });
      for (std::size_t at = 0; at < response.size(); at += piece) parser.feed(response.substr(at, piece));
      CHECK((body == "abc0123456789" && parser.status() == 200 && parser.ends_here()));
    }
  }
  ResponseParser cut([](std::string_view /*part*/) {});
  cut.feed(responses[0].substr(0, 55));
  CHECK_FALSE(cut.ends_here());
}

TEST_CASE("load goes through the brackets: a loss is found, and equal sides are not told apart") {
  for (const LoadLevel& level : {LoadLevel{4}, LoadLevel{0, 2}}) {
    std::map<Verdict, int> equal;
    int found = 0;
    for (std::uint64_t seed = 0; seed < 40; ++seed) {
      ++equal[compare_load(seed, 0, level).verdict];
      found += compare_load(seed, 0.1, level).verdict == Verdict::regression ? 1 : 0;
    }
    CHECK(equal[Verdict::regression] == 0);
    CHECK(equal[Verdict::pass] >= 30);
    CHECK(found >= 39);
  }
  CHECK_HAS(compare_load(1, 1, {0, 2}).reason, "% longer");
  CHECK_HAS(compare_load(1, -0.5, {0, 2}).reason, "latency at 2/s pp50+tg11 is ");
}

TEST_CASE("bad load settings name the fix") {
  using Typed = std::map<std::string_view, std::string>;
  const auto plan_for = [](const Typed& typed) {
    Settings settings;
    for (const Option& it : all_options(all_checks())) {
      if (typed.contains(it.key)) settings[it] = {{typed.at(it.key)}, "flag"};
    }
    return make_check_plan(all_checks(), settings, RunKind::comparison);
  };
  const auto refused = [&](const Typed& typed) { return refusal([&] { plan_for(typed); }); };
  CHECK_HAS(refused({{"concurrency", "20000"}}), "limit of 10000 streams");
  CHECK_HAS(refused({{"rate", "1e6"}}), "limit of 5000 requests a second");
  CHECK_HAS(refused({{"rate", "0"}}), "like 0.5,2,8");
  CHECK_HAS(refused({{"concurrency", "1"}, {"rate", "1"}}), "keep one");
  CHECK_HAS(refused({{"concurrency", "8"}, {"requests", "4"}}), "cannot fill 8 streams");
  CHECK_HAS(refused({{"goodput", "ttft=500"}}), "with its unit");
  const CheckPlan checks =
      plan_for({{"checks", "load"}, {"n-prompt", "256-1k"}, {"n-gen", "8-16"}, {"concurrency", "1-8*2"}});
  CHECK(checks.settings.get<LoadSettings>().prompts.at(0) == TokenRange{256, 1024});
  CHECK(checks.settings.get<LoadSettings>().concurrency == std::vector{1, 2, 4, 8});
  CHECK_FALSE(plan_for({}).includes(k_load));
}

TEST_CASE("a replay file is read as people save it, and a bad line is named") {
  const TempFolder folder;
  const auto read = [&](const std::string& text) {
    write_file(folder.path() / "file", text);
    return load_replay(folder.path() / "file");
  };
  const std::string chat = R"({"messages": [{"role": "user", "content": "Hi"}], "max_completion_tokens": 5})";
  const auto requests =
      read("\xEF\xBB\xBF" + chat + "\r\n\r\n" + R"({"url": "/v1/completions", "body": {"prompt": "a"}})");
  CHECK(requests.at(0).max_tokens == 5);
  CHECK(requests.at(1).path == "/v1/completions");
  CHECK(read("[" + chat + ",\n" + chat + "]").size() == 2);
  CHECK_HAS(refusal([&] { read(chat + "\n{oops"); }), "line 2 is not JSON");
  CHECK_HAS(refusal([&] { read(chat + "\n{\"text\": 1}"); }), "line 2 is not a request");
  CHECK_HAS(refusal([&] { read("\n"); }), "holds no request");
}
