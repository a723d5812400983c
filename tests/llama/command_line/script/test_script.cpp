#include "base/os/process.hpp"
#include "llama/command_line/script/script.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

// A folder with a server that prints its arguments, and a curl that cannot work in a sandbox.
struct ScriptDesk {
  TempFolder folder;
  Environment env = {{"HOME", folder.path()}, {"PATH", folder.path().string() + "/bin:/usr/bin:/bin"}};
  int scripts = 0;

  ScriptDesk() {
    write_script(folder.path() / "bin/llama-server",
                 R"([ "$1" != --version ] || exit 0; IFS='|'; printf '%s' "$*" >"$HOME/given")");
    write_script(folder.path() / "sub/settings.sh", "CTX=777");
    write_file(folder.path() / "t.jinja", std::string(9000, 'x') + "\n{{ y }}");
  }

  ScriptCall call_of(const std::string& text, const Words& arguments = {}) {
    const fs::path file = folder.path() / fmt::format("sub/start{}.sh", ++scripts);
    write_file(file, text);
    return call_of_file(file, arguments, {.folder = folder.path(), .env = env});
  }

  // The server's arguments, or the refusal.
  std::string outcome_of(const std::string& text, const Words& arguments = {}) {
    std::string given;
    const std::string problem = refusal([&] {
      const Words words = start_in(call_of(text, arguments)).words;
      given = join({words.begin() + 1, words.end()}, "|");
    });
    return problem == "accepted" ? given : problem;
  }
};

}  // namespace

TEST_CASE_FIXTURE(ScriptDesk, "a script gives the server what its shell would give it") {
  for (
      const std::string text : {
          R"sh(A=(-c 4096 -ot "a b=CPU"); A+=(--jinja); llama-server "${A[@]}" "${@:2}" $((1 << 3)))sh",
          R"sh(if [ -e /dev/null ] && [[ $OSTYPE == linux* ]]; then N=99; else N=0; fi; llama-server -ngl $N)sh",
          R"sh(source "$(dirname "${BASH_SOURCE[0]}")/settings.sh"; llama-server -c $CTX)sh",
          R"sh(llama-server --chat-template "$(cat t.jinja)")sh",
          R"sh(declare -i N=2*3; IFS=,; L=a,b; llama-server {0..3} $'a\nb' $L "$(echo -e 'x\ty')" $N)sh",
          R"sh(llama-server -m "$(ls -t "$HOME"/*.jinja | head -1)" -t $(nproc) -a $(id -u)-$(uname -n))sh",
          R"sh(set -e; mkdir -p logs/a; T=$(mktemp -p .); echo C=5 >$T; . $T; llama-server -c $C >logs/a/b 2>&1)sh",
          R"sh(exec 9>lock; flock -n 9 || exit; llama-server --version; nohup llama-server -c 1 &
                echo $! >pid; wait)sh",
          R"sh(main() { bash -c 'exec llama-server -c "$1"' sh "$3" | tee log; }; main "$@")sh",
          R"sh(echo 'exec llama-server -c 3 "$@"' >made; chmod +x made; env A=1 ./made -t 2)sh",
          "#!/bin/sh\nllama-server \"$(echo 'a\\tb')\"",
          "#!/bin/zsh\nA='a b'; llama-server $A",
      }) {
    CAPTURE(text);
    const Words arguments = {"big", "-c", "7"};
    const std::string read = outcome_of(text, arguments);
    fs::remove(folder.path() / "given");
    output_of({call_of(text, arguments).words, env, folder.path()}, 30);
    CHECK(read == read_file(folder.path() / "given", 1U << 20U).value_or("the shell started nothing"));
  }
}

TEST_CASE_FIXTURE(ScriptDesk, "its variables, folder and priority reach the server") {
  const auto command = start_in(
      call_of("A=1\nexport B=$A C\nC=~/c\ncd bin\nunset HOME\nrenice -n 19 $$\nD=4 ./llama-server &"));
  CHECK(command.env == Environment{{"B", "1"}, {"C", folder.path() / "c"}, {"D", "4"}});
  CHECK(command.folder == folder.path() / "bin");
  CHECK(command.unset == Words{"HOME"});
  CHECK(command.words.back() == folder.path() / "bin/llama-server");
  CHECK((command.words[0] == "nice" || status_of(getpid()).nice == 19));
}

TEST_CASE_FIXTURE(ScriptDesk, "a script saved on Windows reads like a clean one") {
  CHECK(outcome_of("\xEF\xBB\xBF#!/bin/bash\r\nC=8\r\nllama-server \\\r\n -c $C\r\n") == "-c|8");
}

TEST_CASE_FIXTURE(ScriptDesk, "guards, waits and what comes after the start do not matter") {
  for (const char* before :
       {"(echo >/dev/tcp/127.0.0.1/9) 2>/dev/null && exit 1",
        "curl -s 127.0.0.1:9 && exit 1; set -e; curl 127.0.0.1:9/stop",
        "until curl -s 127.0.0.1:9; do sleep 5; done", "sleep 600", "set -e; cmake --build build",
        "echo \"at $(curl -s 127.0.0.1:9)\"", "read -p Sure? A; [ \"$A\" = yes ] || exit"}) {
    CAPTURE(before);
    CHECK(outcome_of(std::string(before) + "\nwhile true; do llama-server -c 1; sleep 1; done") == "-c|1");
  }
  CHECK(outcome_of("llama-server -c 1 &\nuntil curl -s 127.0.0.1:9; do sleep 1; done; wait") == "-c|1");
}

TEST_CASE_FIXTURE(ScriptDesk, "a server behind sudo, tmux or screen is found") {
  for (const char* name : {"sudo", "tmux", "screen"}) write_script(folder.path() / "bin" / name, "exit 1");
  for (const char* text :
       {"sudo pkill llama-server; sudo -u me llama-server -c 1",
        "tmux new -d -s llama-server 'llama-server -c 1 | tee x'",
        "screen -dmS llama bash -c 'llama-server -c 1'",
        R"(screen -dmS a; screen -S a -X stuff 'C=1\n'; screen -S a -X stuff 'llama-server -c $C^M')",
        "tmux -L own new -d -s a; tmux -L own send-keys -t a 'llama-server -c 1' C-m",
        "tmux send-keys -t a 'C=1' C-m; tmux send-keys -t a 'llama-server -c $C' Enter"}) {
    CAPTURE(text);
    CHECK(outcome_of(text) == "-c|1");
  }
  CHECK(start_in(call_of("export A=1; sudo B=2 llama-server")).env == Environment{{"B", "2"}});
}

TEST_CASE_FIXTURE(ScriptDesk, "what only a real run would tell is named, and never guessed") {
  for (const char* text :
       {"C=$(curl -s 127.0.0.1:9)", "curl -s 127.0.0.1:9 && C=2", "curl -s 127.0.0.1:9 | grep -q big && C=2",
        "[ \"$(curl -s 127.0.0.1:9)\" = big ] && C=2", "case $(curl -s 127.0.0.1:9) in big) C=2;; esac",
        "set -e; C=$(curl -s 127.0.0.1:9)", "[ $(curl -s 127.0.0.1:9) -gt 20000 ] && C=2",
        "[ $(curl -s 127.0.0.1:9) -lt 20 ] && C=2", "curl -s 127.0.0.1:9 >f; C=$(cat f)",
        "curl -so new.env 127.0.0.1:9; [ ! -f new.env ] || . ./new.env"}) {
    CAPTURE(text);
    CHECK_HAS(outcome_of(std::string(text) + "\nllama-server -c ${C:-1}"), "depends on curl");
  }
  CHECK_HAS(outcome_of("read -p Size C\nllama-server -c ${C:-1}"), "-c depends on what you type");
  CHECK_HAS(outcome_of("echo >/dev/tcp/127.0.0.1/9 && export GGML_A=1\nllama-server"),
            "GGML_A depends on a connection");
  CHECK_HAS(outcome_of("echo new >t.jinja\nllama-server --chat-template-file t.jinja"), "writes 't.jinja'");
  CHECK(outcome_of("curl -s 127.0.0.1:9; llama-server --seed $SRANDOM").starts_with("--seed|"));
  CHECK_HAS(outcome_of("mkdir today; cd today; llama-server"), "today', which does not exist until");
  CHECK(outcome_of("cp t.jinja u; mv u t.jinja\nllama-server --chat-template-file t.jinja") ==
        "--chat-template-file|t.jinja");
}

TEST_CASE_FIXTURE(ScriptDesk,
                  "a script that starts no server is refused with its last words, less its values") {
  CHECK_HAS(outcome_of("case $1 in a) llama-server;; *) echo Say a; exit 1;; esac"), "saying \"Say a\"");
  CHECK_HAS(outcome_of(". sub/settings.sh; echo size $CTX$CTX is wrong"), "saying \"size *** is wrong\"");
  CHECK_HAS(outcome_of("\nif true; then llama-server"), "syntax error");
  CHECK_HAS(outcome_of("while true; do sleep 1; done; llama-server"), "loops or waits");
  CHECK_HAS(outcome_of("yes; llama-server"), "without end");
}

TEST_CASE_FIXTURE(ScriptDesk, "one of several servers is picked by its line") {
  const std::string text =
      "llama-server \\\n -c 1 &\nuntil curl -s 127.0.0.1:9; do sleep 1; done\nllama-server \\\n -c 2";
  CHECK_HAS(outcome_of(text), "starts 2 different servers, on lines 1, 4");
  ScriptCall call = call_of(text);
  call.line = 4;
  CHECK(start_in(call).words.back() == "2");
  call.line = 3;
  CHECK_HAS(refusal([&] { start_in(call); }), ":3: no server is started on this line");
}
