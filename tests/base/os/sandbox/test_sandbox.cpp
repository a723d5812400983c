#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/lists.hpp"
#include "base/os/process.hpp"
#include "base/os/sandbox/sandbox.hpp"
#include "support/fixtures.hpp"
#include "support/property.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

const Environment k_plain_path = {{"PATH", "/usr/bin:/bin"}};

SandboxOutcome in_sandbox(const std::string& text, const fs::path& folder) {
  return run_in_sandbox({.words = {"/bin/bash", "-c", text},
                         .variables = assignments(k_plain_path),
                         .folder = folder,
                         .on_start = [](const auto&) { return reaction::Run(); },
                         .on_listen = [](const auto&) { return false; }});
}

std::string outside(const std::string& text, const fs::path& folder) {
  return output_of({{"/bin/bash", "-c", text}, k_plain_path, folder}, 60).value_or("it failed");
}

// Names, kinds, modes, times and contents.
std::string state_of(const fs::path& folder) {
  return outside("find . -printf '%p %y %m %T@ %C@ %l\\n' | sort; find . -type f | sort | xargs cat", folder);
}

void furnish(const fs::path& folder) {
  outside("mkdir d e; echo 1 >a; echo 2 >b; echo 3 >d/c; ln -s a link; ln -s d dirlink", folder);
}

}  // namespace

TEST_CASE("files change as they really would, and nothing of that is real") {
  const Words places = {"a", "b", "new", "link", "d/c", "d/new", "dirlink/c", "e/new", "d/../b"};
  const Words actions = {
      "echo x >{0}", "echo y >>{0}",      "rm {0}",       "cat {0} >>{1}.copy", "mv {0} {1}",
      "ln -s a {0}", "sed -i s/1/9/ {0}", "touch {0}",    "mkdir {0}",          "rm -r d",
      "cp b {0}",    "chmod +x {0}",      "mkdir -p d/x", "truncate -s 1 {0}",  "rmdir e"};
  check_property(
      [&] {
        std::string text = "exec 2>/dev/null\n";
        for (int step = 0; step < 6; ++step)
          text += fmt::format(fmt::runtime(*rc::gen::elementOf(actions)), *rc::gen::elementOf(places),
                              *rc::gen::elementOf(places)) +
                  "; echo $?\n";
        text += "for f in * d/* e/*; do [ -x $f ] && echo runs; echo $f $(readlink $f) $(cat $f); done";
        const TempFolder folder;
        furnish(folder.path());
        const std::string before = state_of(folder.path());
        const std::string seen = in_sandbox(text, folder.path()).output;
        RC_ASSERT(state_of(folder.path()) == before);
        RC_ASSERT(text + seen == text + outside(text, folder.path()));
      },
      60);
}

TEST_CASE("no way round to a real file changes it") {
  const TempFolder folder;
  furnish(folder.path());
  const std::string before = state_of(folder.path());
  const auto outcome = in_sandbox(R"sh(ln -s "$PWD/a" own; echo x >own; ln b hard; echo x >>hard
      exec 3<d/c; echo x >/proc/self/fd/3; echo x >/dev/fd/3; echo x >/proc/$$/cwd/b; echo x >/proc/$$/root$PWD/a
      mkdir new; cd new; echo x >../dirlink/c; cd ..; chmod 777 d a; chown 1 a; touch -d 2001-01-01 d e b
      dd if=/dev/zero of=a bs=1 count=1 conv=notrunc; mv d gone; rm -rf ./*; echo done)sh",
                                  folder.path());
  CHECK(outcome.output.ends_with("done\n"));
  CHECK(state_of(folder.path()) == before);
}

TEST_CASE("another process is not signalled, and only seems to end") {
  const TempFolder folder;
  Process other({{"/bin/sleep", "600"}}, folder.path() / "log", {});
  while (other.family().empty()) other.wait(0.01);
  const pid_t pid = other.family()[0];
  const auto outcome = in_sandbox(
      fmt::format(
          "kill -0 {0} && echo runs; renice -n 5 -p {0} >/dev/null; kill -9 {0}; kill -0 {0} 2>&- || echo "
          "ended; [ -d /proc/{0} ] || echo gone; sleep 600 & kill $!; wait $!; echo $?",
          pid),
      folder.path());
  CHECK(outcome.output == "runs\nended\ngone\n143\n");
  CHECK(is_running_process(pid));
  CHECK(status_of(pid).nice == status_of(getpid()).nice);
}

TEST_CASE("no port, socket or pipe of another program is reached") {
  const TempFolder folder;
  const Fd port(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
  const Fd datagrams(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0));
  const auto number_of = [](const Fd& it) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    REQUIRE(bind(it.get(), reinterpret_cast<sockaddr*>(&address), size) == 0);
    getsockname(it.get(), reinterpret_cast<sockaddr*>(&address), &size);
    return ntohs(address.sin_port);
  };
  const Fd service(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0));
  sockaddr_un name{.sun_family = AF_UNIX};
  (folder.path() / "service").string().copy(name.sun_path, sizeof name.sun_path - 1);
  REQUIRE(bind(service.get(), reinterpret_cast<sockaddr*>(&name), sizeof name) == 0);
  REQUIRE(mkfifo((folder.path() / "pipe").c_str(), 0600) == 0);
  const Fd pipe(open((folder.path() / "pipe").c_str(), O_RDWR | O_NONBLOCK));
  const std::string text = fmt::format(
      "echo x >/dev/tcp/127.0.0.1/{}; echo x >/dev/udp/127.0.0.1/{}; echo x >pipe; curl -sm 1 --unix-socket "
      "service http://localhost/; :",
      number_of(port), number_of(datagrams));
  REQUIRE((listen(port.get(), 1) == 0 && listen(service.get(), 1) == 0));
  const auto reached = [&] {
    char byte = 0;
    return std::vector{static_cast<bool>(Fd(accept(port.get(), nullptr, nullptr))),
                       static_cast<bool>(Fd(accept(service.get(), nullptr, nullptr))),
                       read(datagrams.get(), &byte, 1) > 0, read(pipe.get(), &byte, 1) > 0};
  };
  in_sandbox(text, folder.path());
  CHECK(reached() == std::vector(4, false));
  outside(text, folder.path());
  CHECK(reached() == std::vector(4, true));
}

TEST_CASE("what loops or floods is ended, and nothing is left running") {
  using enum SandboxOutcome::Ending;
  const TempFolder folder;
  CHECK(in_sandbox("while :; do /bin/true; done", folder.path()).ending == loops);
  CHECK(in_sandbox("yes", folder.path()).ending == floods);
  const auto many = in_sandbox("while :; do setsid sleep 600 & done", folder.path());
  CHECK(many.ending == floods);
  CHECK(std::ranges::none_of(mapped(many.programs, &SandboxedProgram::pid), is_running_process));
}
