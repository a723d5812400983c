#include "base/os/process.hpp"
#include "llama/command_line/pasted_command.hpp"
#include "support/fixtures.hpp"
#include "support/property.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

PastedCommand parse(const std::string& text) {
  return parse_command(text, {{"HOME", "/home/u"}, {"MODELS", "/my models"}});
}

std::string words(const std::string& text) {
  return join(parse(text).words, "|");
}

}  // namespace

TEST_CASE("a quoted word is one printable line, which bash and we read back") {
  for (const std::string word : {"a\nb", "it's\t\\n\x1b[0m", "\xFF$x\r\n"}) {
    const std::string quoted = shell_quote(word);
    CHECK(printable(quoted) == quoted);
    CHECK(split_words(quoted, {}) == Words{word});
    CHECK(output_of({{"/bin/bash", "-c", "printf %s " + quoted}}, 30) == word);
  }
}

TEST_CASE("a command with prefixes and continuations is split as a shell would") {
  const auto command = parse(
      "CUDA_VISIBLE_DEVICES=0,1 llama-server \\\n  -ngl 99 \\  \r\n  --chat-template-kwargs '{\"k\":true}'");
  CHECK(command.env == Environment{{"CUDA_VISIBLE_DEVICES", "0,1"}});
  CHECK(command.words == Words{"llama-server", "-ngl", "99", "--chat-template-kwargs", "{\"k\":true}"});
  CHECK(words("s -ot exps=CPU\\\n-fa on") == "s|-ot|exps=CPU|-fa|on");
  CHECK(words("s -m /a/\\\nb.gguf") == "s|-m|/a/b.gguf");
  CHECK(words("s \\ -c 1 \\") == "s|-c|1");
  CHECK(words("s --samplers \"a;b\" ^\r\n -c 1 `\r\n -t 2") == "s|--samplers|a;b|-c|1|-t|2");
  CHECK(words("s\u00A0-c\u00A01 ''") == "s|-c|1|");
}

TEST_CASE("what only a shell could do is dropped and named") {
  const auto command = parse("nohup ./s -fa > $LOG 2>&1 &");
  CHECK(command.words == Words{"./s", "-fa"});
  CHECK(command.dropped == Words{"nohup", "> $LOG", "2>&1", "&"});
  CHECK(words("s -c 1 2>&1 | tee log.txt") == "s|-c|1");
  CHECK(words("s -t 2 &>log-$(date +%F) & disown") == "s|-t|2");
  CHECK(words("me@box:~/llama$ ./s -c 1") == "./s|-c|1");
  for (const char* pasted :
       {"$ ./s", "# ./s", "(venv) me@box:~$ ./s", "cmd: |\n  # a comment\n  ./s", "# a comment\n./s"})
    CHECK(words(pasted) == "./s");
}

TEST_CASE("patterns and JSON arrive whole") {
  CHECK(words(R"(s -ot "blk\.(1|2)\.ffn_.*=CPU" -ot ffn_.*_exps.=CPU -ot '^a$')") ==
        R"(s|-ot|blk\.(1|2)\.ffn_.*=CPU|-ot|ffn_.*_exps.=CPU|-ot|^a$)");
  for (const char* json : {R"({"k": true})", R"("{"k": true}")", R"("{\"k\": true}")", R"('{"k": true}')"}) {
    CHECK(words(std::string("s --kwargs ") + json + " -c 1") == R"(s|--kwargs|{"k": true}|-c|1)");
  }
}

TEST_CASE("variables and blocks of settings are expanded") {
  const auto command = parse(
      "cd ~/llama && export LLAMA_ARG_PORT=1\nCMD=\"./s -c 8\"\nLD_LIBRARY_PATH=~/lib:$LD_LIBRARY_PATH\ntime "
      "$CMD");
  CHECK(command.folder == "/home/u/llama");
  CHECK(command.words == Words{"./s", "-c", "8"});
  CHECK(command.env.at("LD_LIBRARY_PATH") == "/home/u/lib:");
  CHECK(words("s\n  # --old-flag 1\n  -m \"${MODELS}/a#1.gguf\" --port ${PORT} -c ${N:-4}") ==
        "s|-m|/my models/a#1.gguf|--port|${PORT}|-c|4");
}

TEST_CASE("a fallback is expanded too, but only when it is needed") {
  CHECK(words("${LLAMA:-$HOME/llama.cpp}/s") == "/home/u/llama.cpp/s");
  CHECK(words("${A:-${B:-~/b}/c}/s ${HOME:-$NOPE}") == "/home/u/b/c/s|/home/u");
  CHECK(expand_variables("${A:-$HOME/x}", {{"HOME", "/h"}}) == "/h/x");
  CHECK_HAS(refusal([] { parse("${A:-$NOPE}"); }), "$NOPE is not set");
}

TEST_CASE("a comment may follow a continuation") {
  CHECK(words("s -c 8192 \\ # context\n  -fa on \\\t# fast\r\n -t 2 \\ # last") == "s|-c|8192|-fa|on|-t|2");
  CHECK(words("s -a \\#1") == "s|-a|#1");
}

TEST_CASE("a terminal's prompts on further lines are no redirects") {
  CHECK(words("$ s \\\n> -c 2048 \\\n>   -m \\\n> a.gguf \\\n> > log") == "s|-c|2048|-m|a.gguf");
  CHECK(words("s \\\r\n>   --jinja") == "s|--jinja");
  CHECK(words("s -c 1 \\\n> server.log") == "s|-c|1");
}

TEST_CASE("a second command on a line of its own is refused, and a value or an image is not") {
  const auto outcome = [](const char* text) {
    return refusal([&] { parse_command(text, {{"PATH", "/usr/bin:/bin"}}); });
  };
  for (const char* text :
       {"llama-server -c 1\necho done", "llama-server --jinja\nsleep 5",
        "llama-server -c 1\nllama-server -c 2", "ls\n./llama-server", "llama-server -c 1\nfrobnicate",
        "llama-server --jinja\nopen-webui serve", "./start -c 1\ncd .."})
    CHECK_HAS(outcome(text), "a second command");
  for (const char* text :
       {"llama-server\n-fa\non\n-m\n/m.gguf", "docker run --rm\nan-image\n-c 1", "numactl -N 0\nllama-server",
        "llama-server --lora-scaled a.gguf\n0.5", "A=1\nllama-server"})
    CHECK(outcome(text) == "accepted");
}

TEST_CASE("a command that needs a shell is refused with the fix") {
  CHECK_HAS(refusal([] { parse("s -ot a|b=CPU"); }), "quote a pattern");
  CHECK_HAS(refusal([] { parse("s --samplers a;b"); }), "quote a value");
  CHECK_HAS(refusal([] { parse("s -m $(ls)"); }), "write its value");
  CHECK_HAS(refusal([] { parse("s -m $NOPE"); }), "$NOPE is not set");
  CHECK_HAS(refusal([] { parse("s -m 'a"); }), "closing '");
}

TEST_CASE("quoted words are read back unchanged") {
  check_property([](const Words& original) {
    Words quoted;
    for (const auto& word : original) quoted.push_back(shell_quote(word));
    RC_ASSERT(split_words(join(quoted, " "), {}) == original);
  });
}

TEST_CASE("any text is either split or refused") {
  check_property(
      [] {
        const auto text =
            *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a= \n\\'\"$(){}~#&|;<>^`2-")));
        const std::string outcome = refusal([&] { parse(text); });
        RC_ASSERT(outcome == "accepted" || contains(outcome, "; "));
      },
      2000);
}
