#include <unistd.h>

#include <csignal>

#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

// A real sshd of our own on loopback. What it runs is out of the tool's reach, as on
// another machine.
struct Remote {
  Workspace workspace;
  std::optional<Process> daemon;
  std::string ssh;

  Remote() {
    const std::string path = variable(workspace.env, "PATH") + ":/usr/sbin";
    const auto program = [&](const char* name) {
      const auto found = find_on_path(name, path);
      REQUIRE_MESSAGE(found.has_value(), "install openssh-server and openssh-client");
      return found.value_or("").string();
    };
    const std::string key = workspace.path("key");
    REQUIRE(output_of({{program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key}}, 60));
    if (geteuid() == 0) fs::create_directories("/run/sshd");
    std::string port;
    {
      const RunningSim placeholder(workspace, {});
      port = split(placeholder.address, ':')[1];
    }
    fs::remove(workspace.path("journal"));
    write_file(
        workspace.path("sshd_config"),
        fmt::format("ListenAddress 127.0.0.1:{1}\nHostKey {0}\nAuthorizedKeysFile {0}.pub\nStrictModes no\n"
                    "PidFile none\nUsePAM {2}\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n",
                    key, port, geteuid() == 0 ? "yes" : "no"));
    daemon.emplace(Invocation{{program("sshd"), "-D", "-e", "-f", workspace.path("sshd_config")}},
                   workspace.path("sshd.log"), Words());
    REQUIRE(eventually(
        [&] { return contains(read_file(workspace.path("sshd.log"), 4096).value_or(""), "listening"); }));
    ssh = fmt::format(
        "ssh -F none -p {} -i {} -o BatchMode=yes -o StrictHostKeyChecking=no -o "
        "UserKnownHostsFile=/dev/null 127.0.0.1",
        port, key);
  }

  // The server notes its id, so that the stop command ends nothing else.
  std::string side(const std::string& flags = "") const {
    return fmt::format("{} 'echo $$ > {}; exec {} --port ${{PORT}}'", ssh, workspace.path("pid-${PORT}"),
                       workspace.sim(flags));
  }
  std::string stop() const { return fmt::format("{} 'kill $(cat {})'", ssh, workspace.path("pid-${PORT}")); }

  bool all_gone() const {
    const auto launches = workspace.journal("launch");
    return !launches.empty() &&
           std::ranges::none_of(launches, [](const Json& it) { return is_alive(it.at("pid")); });
  }
};

}  // namespace

TEST_CASE_FIXTURE(Remote, "servers behind ssh are compared and stopped") {
  const ToolRun outcome = workspace.run(
      workspace.compare(side(), replace_all(side("--sim-decode 1000"), "-F none", "-F none -tt")) +
      Words{"--old-stop", stop(), "--brackets", "1", "--", "-ot", "a|b c"});
  CHECK_MESSAGE(outcome.code == 1, outcome.out);
  CHECK(outcome.arms() == "old new old");
  CHECK(outcome.cell("decode").at("verdict") == "slower");
  CHECK_HAS(to_text(workspace.journal("launch").at(0)), "\"a|b c\"");
  CHECK(eventually([&] { return all_gone(); }));
}

TEST_CASE_FIXTURE(Remote, "a real build behind ssh is made to log its device") {
  const std::string command = fmt::format("{} {} {}/bin/llama-server -c 512 -ub 1 -fa off --port ${{PORT}}",
                                          replace_all(ssh, "-F none", "-F none -tt"),
                                          join(assignments(lavapipe()), " "), real_build(9222));
  REQUIRE(workspace.run({"model", "moe", "moe.gguf"}).code == 0);
  const ToolRun outcome = workspace.run({"doctor", command, "-m", workspace.path("moe.gguf")});
  CHECK_MESSAGE(contains(outcome.out, "runs on Vulkan0"), outcome.out, outcome.err);
}

TEST_CASE_FIXTURE(Remote, "the stop command runs even when the tool is killed") {
  const pid_t tool = workspace.start({"check", "--server", side("--sim-fault hang"), "--server-stop", stop(),
                                      "-m", "m.gguf", "--checks", "speed", "-p", "200"});
  REQUIRE(eventually([&] {
    return !workspace.journal("request").empty() && workspace.journal("request").back().at("timed") == true;
  }));
  CHECK_FALSE(all_gone());
  kill(tool, SIGKILL);
  workspace.finish(tool);
  CHECK(eventually([&] { return all_gone(); }));
}

TEST_CASE_FIXTURE(Remote, "a stop command that does nothing ends the run") {
  const ToolRun outcome =
      workspace.run(workspace.compare(side(), workspace.sim()) + Words{"--old-stop", "true"});
  CHECK(outcome.code == 4);
  CHECK_HAS(outcome.findings("not_stopped"), "Stop it yourself");
  CHECK(workspace.journal("launch").size() == 1);
}

TEST_CASE("a server that already answers at a wrapped side's url is neither measured nor stopped") {
  const Workspace workspace;
  const RunningSim running(workspace, {});
  const ToolRun outcome =
      workspace.run({"doctor", workspace.sim(), "-m", "m.gguf", "--server-url", "http://" + running.address,
                     "--server-stop", "touch stopped", "-o", "json"});
  CHECK_HAS(outcome.findings("launch_failed"), "already answers");
  CHECK(workspace.journal("request").empty());
  CHECK_FALSE(is_file(workspace.path("stopped")));
}
