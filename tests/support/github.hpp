#pragma once

#include "support/toy_repo.hpp"

namespace bracket::test {

// tests/sim/github.py, whose releases are simulated servers.
struct GitHub : ToyRepo {
  GitHub() { serve(); }

  void serve() {
    fs::remove(path("github.url"));
    write_file(path("github.json"), "{}");
    const Words words = {find_on_path("python3", variable(env, "PATH")).value(),
                         BRACKET_SOURCE "/tests/sim/github.py", path("github.json")};
    server.emplace(Invocation{words, env}, path("github.err"), Strings());
    REQUIRE(eventually([&] { return read_file(path("github.url"), 100).value_or("").ends_with('\n'); }));
    env["GITHUB_API_URL"] = trim(read("github.url"));
    env["no_proxy"] = "127.0.0.1";
    env.erase("GITHUB_TOKEN");
  }

  static std::string script(const std::string& flags) {
    return fmt::format("exec {} {} \"$@\"", shell_quote(BRACKET_SIM), flags);
  }
  void publish(int number, const std::string& flags = "") {
    settings["releases"][std::to_string(number)] = script(flags);
  }

  void store_settings() const { write_file(path("github.json"), to_text(settings)); }
  ToolRun ask(const Words& words) const {
    store_settings();
    return run(words);
  }

  // The requests so far that hold this text.
  long requests(const std::string& part) const {
    return std::ranges::count_if(split(read_file(path("github.log"), 1U << 20U).value_or(""), '\n'),
                                 [&](const std::string& it) { return !it.empty() && contains(it, part); });
  }
  long downloads() const { return requests("/storage/"); }

  Json settings = Json::object();
  std::optional<Process> server;
};

}  // namespace bracket::test
