#include <csignal>
#include <set>

#include "base/os/interrupt.hpp"
#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct Loaded : Workspace {
  Words load(const std::string& side, const std::string& flags) const {
    fs::remove_all(path("run"));
    return Words{"load", "--server", side, "-o", "json", "--out", "run"} + split(flags, ' ');
  }
  // Starts the fast simulated server, and gives its URL.
  std::string serve(const std::string& flags) {
    server.reset();
    return "http://" +
           server.emplace(*this, flags.empty() ? Words() : split(flags, ' '), BRACKET_FAST_SIM).address;
  }
  pid_t server_pid() const { return journal("launch").back().at("pid"); }
  bool has_sent(std::size_t count) const {
    return eventually([&] { return records("load_request").size() >= count; });
  }

  std::optional<RunningSim> server;
};

Json level_of(const ToolRun& result, std::size_t index = 0) {
  return result.json().at("load").at(index);
}

}  // namespace

TEST_CASE_FIXTURE(Loaded, "load counts tokens as the server does, and no prompt is sent twice") {
  const auto result = run(load(serve("--per-chunk 4 --step-ms 2"),
                               "--concurrency 1,3 --requests 20 -p 100 -n 40 --goodput latency=1h"));
  CHECK(result.code == 0);
  const Json level = level_of(result, 1);
  CHECK(level.at("concurrency") == 3);
  CHECK(level.at("rate").is_null());
  CHECK(level.at("completed") == 20);
  CHECK(level.at("mean_tokens") == 40);
  CHECK(level.at("mean_prompt_tokens") == 100);
  CHECK(level.at("tokens_per_s").get<double>() * level.at("seconds").get<double>() == doctest::Approx(800));
  CHECK(level.at("ttft_ms").at("p90").is_number());
  CHECK(level.at("ttft_ms").at("p99").is_null());
  CHECK(level.at("goodput_pct") == 100);
  std::set<std::string> openings;
  for (const auto& request : journal("request")) {
    openings.insert(string_at(request, "prompt").substr(0, 30));
    CHECK(request.at("body").at("cache_prompt") == false);
  }
  CHECK(openings.size() == 40);
  CHECK(run({"report", "run", "-o", "json"}).out == result.out);
}

TEST_CASE_FIXTURE(Loaded, "lengths are drawn from their ranges, behind a shared prefix") {
  CHECK(run(load(serve(""), "--concurrency 2 --requests 64 -p 100-300 -n 20-30 --shared-prefix 200")).code ==
        0);
  std::set<int> prompts;
  std::set<int> replies;
  std::set<std::string> prefixes;
  for (const auto& request : journal("request")) {
    prompts.insert(request.at("tokens").get<int>());
    replies.insert(request.at("body").at("max_tokens").get<int>());
    prefixes.insert(string_at(request.at("body").at("messages")[0], "content"));
  }
  CHECK(prompts.size() == 32);
  CHECK((*prompts.begin() >= 300 && *prompts.rbegin() <= 500));
  CHECK((replies.size() > 5 && *replies.begin() >= 20 && *replies.rbegin() <= 30));
  CHECK(prefixes.size() == 1);
}

TEST_CASE_FIXTURE(Loaded, "a replay sends the user's requests, each behind a number of its own") {
  write_file(
      path("requests.jsonl"),
      R"({"messages": [{"role": "user", "content": "One"}], "max_tokens": 21, "top_k": 3, "stream": false}
{"prompt": "Two", "max_tokens": 23})");
  const auto result = run(load(serve(""), "--concurrency 1 --requests 4 --replay requests.jsonl"));
  CHECK(level_of(result).at("mean_tokens") == 22);
  const auto sent = journal("request");
  CHECK(sent.at(0).at("body").at("top_k") == 3);
  CHECK(string_at(sent.at(1), "prompt").ends_with("\nTwo"));
  CHECK(sent.at(0).at("prompt") != sent.at(2).at("prompt"));
}

TEST_CASE_FIXTURE(Loaded, "what another kind of server does not tell is unavailable") {
  const auto openai =
      run(load(serve("--speaks openai --step-ms 3") + "/v1", "--concurrency 2 --requests 6 -n 20"));
  CHECK(openai.code == 0);
  CHECK(level_of(openai).at("mean_tokens") == 20);
  CHECK(level_of(openai).at("queue_ms").at("p50").is_null());
  CHECK_HAS(openai.findings("unavailable"), "queue and prefill time");

  const auto bare = run(load(serve("--speaks bare"), "--concurrency 2 --requests 6 -n 20"));
  CHECK(bare.code == 0);
  CHECK(level_of(bare).at("tokens_per_s").is_null());
  CHECK(level_of(bare).at("tpot_ms").at("p50").is_null());
  CHECK(level_of(bare).at("ttft_ms").at("p50").is_number());
}

TEST_CASE_FIXTURE(Loaded, "faults under load are counted by kind") {
  const std::map<std::string, std::string> kinds = {
      {"503", "http_503"}, {"429", "http_429"},      {"500", "http_5xx"}, {"kv", "context_full"},
      {"cut", "cut"},      {"garbage", "malformed"}, {"cache", "cached"}, {"short", "cut_short"}};
  for (const auto& it : kinds) {
    CAPTURE(it.first);
    const auto result =
        run(load(serve("--every 4 --fault " + it.first), "--concurrency 2 --requests 12 -n 20"));
    CHECK(result.code == 1);
    CHECK(level_of(result).at("completed") == 9);
    CHECK(level_of(result)[is_one_of(it.first, {"cache", "short"}) ? "exclusions" : "failures"] ==
          Json{{it.second, 3}});
  }
}

TEST_CASE_FIXTURE(Loaded, "a server that is killed or stopped ends the load, however long it was to last") {
  for (const int number : {SIGKILL, SIGSTOP}) {
    const pid_t tool =
        start(load(serve("--step-ms 10"), "--concurrency 4,8 --duration 1h -n 30 --timeout 3s"));
    REQUIRE(has_sent(4));
    kill(server_pid(), number);
    const auto result = finish(tool);
    CHECK(result.code == 1);
    CHECK(level_of(result).at("failures").contains(number == SIGKILL ? "refused" : "timeout"));
    CHECK_HAS(result.findings("server_died"), number == SIGKILL ? "stopped answering" : "went quiet");
  }
}

TEST_CASE_FIXTURE(Loaded, "in an open loop latency counts from when a request was due") {
  for (const bool stalls_server : {true, false}) {
    const pid_t tool = start(load(serve(""), "--rate 20 --duration 1h -n 20"));
    REQUIRE(has_sent(1));
    const pid_t stalled = stalls_server ? server_pid() : tool;
    kill(stalled, SIGSTOP);
    pause_for(1.5);
    const std::size_t before = records("load_request").size();
    kill(stalled, SIGCONT);
    REQUIRE(has_sent(before + 40));
    kill(tool, SIGINT);
    const auto result = finish(tool);
    CHECK(result.code == 3);
    const auto requests = records("load_request");
    CHECK(std::ranges::count_if(requests, [](const Json& it) { return it.at("first_token_ms") > 500; }) >=
          10);
    if (!stalls_server) CHECK_HAS(result.findings("generator_behind"), "ms late");
  }
}

TEST_CASE_FIXTURE(Loaded, "a stall shows in streams that are read in sweeps") {
  const pid_t tool = start(load(serve("--step-ms 2"), "--concurrency 16 --duration 1h -n 300"));
  REQUIRE(has_sent(16));
  const auto has_stalled = [&] {
    const auto requests = records("load_request");
    return std::ranges::any_of(requests, [](const Json& it) { return it.at("stall_ms") > 900; });
  };
  // The stop may fall between two requests.
  for (int tries = 0; tries < 10 && !has_stalled(); ++tries) {
    const std::size_t before = records("load_request").size();
    kill(server_pid(), SIGSTOP);
    pause_for(1);
    kill(server_pid(), SIGCONT);
    REQUIRE(has_sent(before + 32));
  }
  kill(tool, SIGINT);
  finish(tool);
  CHECK(has_stalled());
}

TEST_CASE_FIXTURE(Loaded, "an overloaded level gives up on time, and says how many were left") {
  const auto result = run(load(serve("--slots 1 --step-ms 20"), "--rate 50 --duration 1s --drain 1s -n 20"));
  CHECK(result.code == 1);
  const Json level = level_of(result);
  CHECK(level.at("completed").get<int>() + level.at("failures").at("unfinished").get<int>() == 50);
  CHECK(level.at("keeps_up") == false);
}

TEST_CASE_FIXTURE(Loaded, "1,000 streams at once all complete, and more than the file limit are refused") {
  const std::string url = serve("--gather 1000");
  prefix = after_shell("ulimit -Sn 256");
  const auto result = run(load(url, "--concurrency 1000 --requests 1000 -p 32 -n 20"));
  CHECK(result.code == 0);
  CHECK(level_of(result).at("completed") == 1000);

  prefix = after_shell("ulimit -n 256");
  const auto refused = run(load(url, "--concurrency 1000"));
  CHECK(refused.code == 2);
  CHECK_HAS(refused.err, "ulimit -n");
}

TEST_CASE_FIXTURE(Loaded, "load reaches a server over TLS, with its key") {
  REQUIRE(std::system(
              fmt::format(
                  "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost "
                  "-addext subjectAltName=IP:127.0.0.1 -keyout {} -out {} 2>/dev/null",
                  path("key"), path("cert"))
                  .c_str()) == 0);
  const RunningSim sim(
      *this, {"--ssl-key-file", path("key"), "--ssl-cert-file", path("cert"), "--api-key", "sk-load-secret"});
  const auto result =
      run(load("https://" + sim.address,
               "--concurrency 3 --requests 6 -p 20k -n 20 --ca-file cert --api-key sk-load-secret"));
  CHECK(result.code == 0);
  CHECK(level_of(result).at("completed") == 6);
  CHECK_FALSE(contains(stored(), "sk-load-secret"));
}

TEST_CASE_FIXTURE(Loaded, "compare brackets the load, and requests that fail only on new are a regression") {
  const auto result = run({"compare",
                           "--old",
                           BRACKET_FAST_SIM,
                           "--new",
                           BRACKET_FAST_SIM,
                           "--new-args",
                           "--fault 503 --every 2",
                           "-m",
                           model(),
                           "--checks",
                           "load",
                           "--concurrency",
                           "4",
                           "--requests",
                           "24",
                           "-n",
                           "20",
                           "--brackets",
                           "1",
                           "-o",
                           "json"});
  CHECK(result.code == 1);
  CHECK(result.arms() == "old new old");
  CHECK(result.test_case("load", "c4 pp512+tg20").at("change") == "regressed");
  CHECK(result.cell("throughput").at("gated") == true);
  CHECK(result.cell("latency").at("old_arms").size() == 2);
}

TEST_CASE_FIXTURE(Loaded, "real builds: load has exact lengths, and reuses only the shared prefix") {
  for (const int build : {5649, 6441, 7880, 8646, 9222}) {
    CAPTURE(build);
    const auto result = run(load(
        real_build(build),
        "-m model.gguf --concurrency 4 --requests 8 -p 100 -n 24 --shared-prefix 200 -- -t 1 -c 2048 -np 2"));
    CHECK_MESSAGE(result.code == 0, result.out);
    const Json level = level_of(result);
    CHECK(level.at("completed") == 8);
    CHECK(level.at("mean_tokens") == 24);
    CHECK(level.at("mean_prompt_tokens") == 300);
    CHECK(level.at("mean_cached_tokens") > 150);
    CHECK(level.at("queue_ms").at("p50").is_number());
  }
}

TEST_CASE_FIXTURE(Loaded, "real build: a full KV cache fails streams inside a 200") {
  const auto result =
      run(load(real_build(9222), "-m model.gguf --concurrency 4 --requests 4 -p 64 -n 900 -- -t 1 -c 1024"));
  CHECK(result.code == 1);
  CHECK(level_of(result).at("failures").at("context_full") >= 1);
  CHECK_HAS(result.findings("request_failed"), "raise the server's -c");
}
