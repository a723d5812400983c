// The least that a cpp-httplib client can do: a thread a stream, and every byte thrown away.
// Usage: bare-reader PORT STREAMS REQUESTS PROMPT_WORDS TOKENS. Prints the median time to the first byte, in
// ms.

#include <fmt/format.h>
#include <httplib.h>

#include <atomic>
#include <thread>

#include "base/clock.hpp"
#include "stats/statistics.hpp"

namespace {

// Negative for a request that failed.
double first_byte_ms(int port, const std::string& body) {
  httplib::Client client("127.0.0.1", port);
  client.set_tcp_nodelay(true);
  client.set_read_timeout(600);
  httplib::Request request;
  request.method = "POST";
  request.path = "/v1/chat/completions";
  request.set_header("Content-Type", "application/json");
  request.body = body;
  double first_s = 0;
  request.content_receiver = [&](const char* /*data*/, std::size_t /*size*/, std::uint64_t /*offset*/,
                                 std::uint64_t /*total*/) {
    if (first_s == 0) first_s = bracket::now_s();
    return true;
  };
  const double start_s = bracket::now_s();
  const auto result = client.send(request);
  return result && result->status == 200 ? 1000 * (first_s - start_s) : -1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 6) return 2;
  const auto number = [&](int place) { return std::atoi(argv[place]); };
  std::string prompt;
  for (int i = 0; i < number(4); ++i) prompt += " river";
  const std::string body = fmt::format(
      R"({{"messages":[{{"role":"user","content":"{}"}}],"max_tokens":{},"stream":true,"ignore_eos":true,"cache_prompt":false}})",
      prompt, number(5));
  std::vector<double> times(static_cast<std::size_t>(number(3)));
  std::atomic<std::size_t> next = 0;
  std::vector<std::thread> threads(static_cast<std::size_t>(number(2)));
  for (auto& thread : threads) {
    thread = std::thread([&] {
      for (std::size_t i = next++; i < times.size(); i = next++) times[i] = first_byte_ms(number(1), body);
    });
  }
  for (auto& thread : threads) thread.join();
  std::printf("%.4f\n", bracket::median(times));
  return *std::ranges::min_element(times) < 0 ? 1 : 0;
}
