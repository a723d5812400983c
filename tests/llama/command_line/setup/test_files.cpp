// What systemd and compose make of a file.
#include "base/lists.hpp"
#include "llama/command_line/setup/compose_project.hpp"
#include "llama/command_line/setup/unit.hpp"
#include "llama/command_line/setup/variable_file.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct FileDesk {
  TempFolder folder;
  std::string root = folder.path();
  Environment env = {{"HOME", root}, {"PATH", root + "/bin"}};

  std::string save(const std::string& name, const std::string& text) const {
    fs::create_directories((folder.path() / name).parent_path());
    write_file(folder.path() / name, text);
    return root + "/" + name;
  }
  PastedCommand unit(const std::string& path) const {
    return read_unit(read_file(path, 9999).value(), path, env);
  }
  std::string service(const std::string& name) const {
    return replace_all(
        join(read_compose_project(compose_call_for(root + "/" + name, "", "docker"), env).words, " "), root,
        ".");
  }
  // False where scripts/test has not got it.
  bool install_compose() {
    const std::string builds = variable(current_environment(), "BRACKET_REAL_BUILDS");
    env["PATH"] += ":" + builds + "/compose/bin";
    return !builds.empty();
  }
};

}  // namespace

TEST_CASE_FIXTURE(FileDesk, "a unit has the drop-ins that systemd would find, in their order") {
  const std::string file =
      save(".local/share/systemd/user/llama-chat.service", "[Service]\nExecStart=/s $A $B $C\n");
  save(".local/share/systemd/user/llama-chat.service.d/override.conf",
       "[Service]\nEnvironment=A=hidden C=hidden\n");
  save(".config/systemd/user/llama-chat.service.d/override.conf", "[Service]\nEnvironment=A=edited\n");
  save(".config/systemd/user/llama-.service.d/10-all.conf", "[Service]\nEnvironment=A=early B=shared\n");
  CHECK(unit(file).words == Words{"/s", "edited", "shared"});
  CHECK(unit(save("draft/llama-chat.service", "[Service]\nExecStart=/s $A\n")).words == Words{"/s"});

  const std::string elsewhere = save("run/llama-chat.service.d/x.conf", "[Service]\nEnvironment=A=asked\n");
  write_script(folder.path() / "bin/systemctl",
               fmt::format(R"(printf '# {}\n[Service]\n\n# {}\n')", file, elsewhere));
  CHECK(unit(file).words == Words{"/s", "asked"});
}

TEST_CASE_FIXTURE(FileDesk, "a system unit and a user's have folders of their own") {
  const std::string text =
      "[Service]\nStateDirectory=x\nExecStart=/s %C %E %S %L %t ${STATE_DIRECTORY} \\x41\n";
  const PastedCommand system = unit(save("etc/systemd/system/l.service", text));
  CHECK(join(system.words, " ") == "/s /var/cache /etc /var/lib /var/log /run /var/lib/x A");
  CHECK(system.folder == "/");
  const PastedCommand own = unit(save("l.service", text));
  CHECK(own.words[1] == root + "/.cache");
  CHECK(own.words[3] == root + "/.local/state");
  CHECK(own.folder == root);
  write_script(folder.path() / "bin/systemctl", "echo 'systemd 252 (252.38)'");
  CHECK(unit(root + "/l.service").words[3] == root + "/.config");
  CHECK(unit(save("m.service", "[Service]\nUser=root\nWorkingDirectory=~\nExecStart=/s\n")).folder ==
        "/root");
  CHECK(unit(save("o.service", "[Service]\nEnvironment=A=p%40ss B=5%%0 C=1%/\nExecStart=/s\n")).env ==
        Environment{{"B", "5%0"}, {"C", "1%/"}});
  CHECK_HAS(refusal([&] { unit(save("n.service", "[Service]\nRootDirectory=/x\nExecStart=/s\n")); }),
            "only systemd can apply");
}

TEST_CASE_FIXTURE(FileDesk, "a file of variables is read by the rules of whoever owns it") {
  const std::string file =
      save("v", "A=\"4096\" # was \"8192\"\nB=a b # c\nexport C=1\nD='x\ny'\nE=\"$A\\n\\$\"\n");
  CHECK(read_variable_file(file, VariableSyntax::compose) ==
        Environment{{"A", "4096"}, {"B", "a b"}, {"C", "1"}, {"D", "x\ny"}, {"E", "4096\n$"}});
  CHECK(read_variable_file(file, VariableSyntax::systemd) ==
        Environment{{"A", "4096# was \"8192\""}, {"B", "a b # c"}, {"D", "x\ny"}, {"E", "$A\\n$"}});
  std::string nested = "V0=xxxxxxxxxx\n";
  for (int level = 1; level < 12; ++level)
    nested += fmt::format("V{}={}\n", level, join(Words(10, fmt::format("${{V{}}}", level - 1)), ""));
  CHECK_HAS(refusal([&] { read_variable_file(save("w", nested), VariableSyntax::compose); }),
            "w:7: a value grows past 1 MiB");
}

TEST_CASE_FIXTURE(FileDesk, "compose and our own reading agree, and only compose merges files") {
  save("app/.env", "CTX=\"4096\" # was \"8192\"\n");
  save("app/more.env", "GGML_A=1\n");
  save("app/compose.yaml", R"(services:
  web: {image: front, environment: ["URL=http://llama-server:8080"], command: "--backend http://llama-server:8080"}
  llama-server:
    image: llama.cpp:server
    env_file: more.env
    volumes: ["./m:/m:ro", "hf:/hf"]
    devices: [/dev/dri]
    command: -m /m/a.gguf -c ${CTX} -a 'x $$y'
volumes: {hf: {driver_opts: {type: cifs, device: //nas/hf}}}
)");
  const std::string own = service("app/compose.yaml");
  CHECK(own ==
        "docker run --device /dev/dri -e GGML_A=1 -v ./app/m:/m:ro -v app_hf:/hf llama.cpp:server -m "
        "/m/a.gguf -c 4096 -a x $y");
  const std::string more =
      save("app/compose.override.yaml", "services: {llama-server: {environment: {GGML_B: 2}}}");
  CHECK_HAS(refusal([&] { service("app/compose.yaml"); }), "comes with compose.override.yaml");
  if (!install_compose()) return;
  CHECK(service("app/compose.yaml") == replace_all(own, "GGML_A=1", "GGML_A=1 -e GGML_B=2"));
  write_file(more, "services: {llama-server: {no-such-key: 1}}");
  CHECK_HAS(refusal([&] { service("app/compose.yaml"); }), "no-such-key");
}
