#include "command/script/script.hpp"
#include "server/process.hpp"
#include "support/fixtures.hpp"
#include "support/property.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

ScriptReading read_text(const std::string& text, const Words& arguments = {}) {
  return read_script({"/s/start.sh", text, arguments, "/s", {{"HOME", "/h"}, {"PATH", "/usr/bin:/bin"}}});
}

// The server's arguments, or what stands in their way.
std::string outcome_of(const std::string& text, const Words& arguments = {}) {
  const ScriptReading reading = read_text(text, arguments);
  if (reading.starts.size() != 1)
    return fmt::format("{} starts; {}", reading.starts.size(), reading.early_exit);
  const ScriptedStart& start = reading.starts[0];
  return start.obstacle.empty() ? join({start.command.words.begin() + 1, start.command.words.end()}, "|")
                                : start.obstacle;
}

}  // namespace

TEST_CASE("a script gives the server what bash would give it") {
  const TempFolder folder;
  write_script(folder.path() / "llama-server", R"(IFS='|'; printf '%s' "$*" >&3)");
  const std::string search_path = folder.path().string() + ":/usr/bin:/bin";
  for (
      const std::string text :
      {R"sh(A=(-c 4096 # size
               -ot "a b=CPU"); A+=(--jinja); E=()
            llama-server "${A[@]}" ${E[@]+"${E[@]}"} "${E[@]}" ${#A[@]})sh",
       R"sh(: "${C:=8}"; M=/m/x.Q4.gguf; llama-server -c $((C * 1024 + 1)) ${M##*/} "${M%.*}")sh",
       R"sh(let C=4*1024; shopt -s nullglob; A=(/no/*.gguf); llama-server $C $((10#8)) ${A:+-mm "$A"} /etc/ld*.conf)sh",
       R"sh(M=/m/x.Q4.gguf; llama-server ${M/Q4/Q8} ${U:+--no} ${M:3:1})sh",
       R"sh(X="-t 2  -b 3"; llama-server $X "$X" '$X' \$X $NOTHING "" a\ b)sh",
       R"sh(llama-server "$(basename /a/b.gguf .gguf)" `dirname /a/b` $(ls /etc/ld*.conf 2>&- | head -1))sh",
       R"sh(f() { local n=$1; [ "$n" -gt 2 ] && return 0; return 1; }; n=a
                if f 1; then G=1; elif f 3; then G=2; else G=3; fi; llama-server $G $n)sh",
       R"sh(while [[ $# -gt 0 ]]; do
                  case "$1" in -c|--ctx) C=$2; shift 2;; big) M=b; shift;; *) shift;; esac
                done; llama-server -a "$M" -c "${C:-1}" "$@")sh",
       R"sh(declare -A SIZE=([big]=9 [small]=1); for m in small "$1"; do L="$L,${SIZE[$m]}"; done
                llama-server "$L" "${@:2}")sh",
       "cat >/dev/null <<-EOF\n\tit's llama-server --wrong\n\tEOF\nllama-server -c 1 2>&1",
       "llama-server -c 1 \\\n # -t 2 \\\n true",
       R"sh(CMD="llama-server -c 1"; [[ $1 == b* && -z $NO ]] || CMD+=" --no"; eval "$CMD -j '{\"a\": 1}'")sh",
       R"sh(main() { bash -c 'exec llama-server -c "$1"' sh "$3" | cat; }; main "$@")sh"}) {
    const Words arguments = {"big", "-c", "7"};
    const auto by_bash =
        output_of({Words{"/bin/bash", "-c", "exec 3>&1\n" + text, "start.sh", "big", "-c", "7"},
                   {{"PATH", search_path}}},
                  30);
    CAPTURE(text);
    CHECK(outcome_of(text, arguments) == by_bash.value_or("bash failed"));
  }
}

TEST_CASE("only exported variables and the folder reach the server") {
  const auto command = read_text(
                           "A=1\nexport B=$A C\nC=~/c\ncd \"$(dirname \"$0\")/../bin\"\nunset HOME\nD=4 "
                           "nohup ./llama-server &")
                           .starts.at(0)
                           .command;
  CHECK(command.env == Environment{{"B", "1"}, {"C", "/h/c"}, {"D", "4"}});
  CHECK(command.folder == "/bin");
  CHECK(command.unset == Words{"HOME"});
}

TEST_CASE("what only running the script would tell is named, and never guessed") {
  CHECK_HAS(outcome_of("N=$(nvidia-smi -L | wc -l)\nllama-server -np $N"),
            "start.sh:2: -np depends on $(nvidia-smi -L | wc -l)");
  CHECK_HAS(outcome_of("N=0\nif lspci; then N=99; fi\nllama-server -ngl $N"),
            "-ngl depends on the test at line 2");
  CHECK_HAS(outcome_of("f() { if lspci; then N=1; return; fi; N=2; }\nf\nllama-server -t $N"),
            "-t depends on the test");
  CHECK_HAS(outcome_of("read -p Size C\nllama-server -c $C"), "what is read or printed at line 1");
  CHECK_HAS(outcome_of("printf -v C %d 7\nllama-server -c ${C:-1}"), "-c depends on");
  CHECK_HAS(outcome_of("C=1; ((C *= 2))\nllama-server -c $C"), "-c depends on");
  CHECK_HAS(outcome_of("while IFS== read k v; do export $k=$v; done <f\nllama-server -c ${C:-1}"),
            "which variables line 1 sets");
  CHECK_HAS(outcome_of("select m in a b; do break; done\nllama-server -m $m"), "-m depends on");
  CHECK_HAS(outcome_of("export CUDA_VISIBLE_DEVICES=$(pick)\nllama-server"),
            "$CUDA_VISIBLE_DEVICES depends on $(pick)");
  CHECK_HAS(outcome_of("llama-server -m $1 -c 1"), "$1 is not set; give the script its arguments");
  CHECK_HAS(outcome_of("llama-server -m $DIR/a.gguf"), "$DIR is not set");
  CHECK_HAS(outcome_of("case $1 in a) llama-server;; *) echo Say a; exit 1;; esac"),
            "would stop here, saying \"Say a\"");
  CHECK_HAS(outcome_of("if lspci; then llama-server -ngl 9; else llama-server; fi"), "2 starts");
  CHECK_HAS(refusal([] { read_text("\nif true; then llama-server"); }), "/s/start.sh:2: 'fi' is missing");
}

TEST_CASE("guards, a server's address and what comes after the start do not matter") {
  CHECK(outcome_of("[ -f /no/m.gguf ] || { echo none; exit 1; }\nif pgrep llama-server; then exit 0; "
                   "fi\nllama-server --version\n"
                   "while true; do llama-server -c 1 --host \"$(hostname -I)\"; sleep 1; done") == "-c|1");
}

TEST_CASE("any text is either read or refused") {
  const Words pieces = {"if ",
                        "then ",
                        "fi",
                        "while ",
                        "do ",
                        "done",
                        "case ",
                        " in ",
                        "esac",
                        ";",
                        "\n",
                        "(",
                        ")",
                        "{ ",
                        " }",
                        "$",
                        "${",
                        "}",
                        "$((",
                        "\"",
                        "'",
                        "`",
                        "\\",
                        "a",
                        "=",
                        "[[ ",
                        " ]]",
                        "[ ",
                        " ]",
                        "&",
                        "|",
                        "<<",
                        "#",
                        ":-",
                        "@",
                        "a() ",
                        "a ",
                        "for ",
                        "shift ",
                        "eval ",
                        "exec ",
                        "export ",
                        "llama-server ",
                        "1",
                        "[",
                        "/"};
  check_property(
      [&] {
        const std::string text = join(*rc::gen::container<Words>(rc::gen::elementOf(pieces)), "");
        const std::string outcome = refusal([&] { read_text(text.substr(0, 40)); });
        RC_ASSERT(outcome == "accepted" || outcome.starts_with("/s/start.sh:"));
      },
      3000);
}
