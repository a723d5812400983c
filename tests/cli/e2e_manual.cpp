#include <regex>

#include "support/github.hpp"
#include "support/serving_host.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

// The lines of a page's sh blocks.
Strings commands_in(const std::string& page) {
  Strings commands;
  bool is_inside = false;
  for (const auto& line :
       split(replace_all(read_file(BRACKET_SOURCE "/" + page, 1U << 20U).value(), "\\\n", ""), '\n')) {
    if (line.starts_with("```"))
      is_inside = line == "```sh";
    else if (is_inside && !trim(line).empty())
      commands.push_back(line);
  }
  return commands;
}

// A home with what the manual assumes: two real builds and a model. Whatever measures is kept short.
struct Reader : ServingHost {
  Reader() {
    for (const auto& [name, number] :
         {std::pair("llama-old", 8224), {"llama-new", 8646}, {"llama.cpp", 9222}}) {
      fs::create_directory(path(name));
      fs::create_directory_symlink(real_build(number), path(name) + "/build");
    }
    fs::copy_file(template_path("json-calls"), path("template.jinja"));
    write_script(path("bin/llama-bracket"), fmt::format(R"(case "$1 $2 $3" in
  "run quick --new") command="run quick --old $RUNNING -p 64 -n 16 --budget 15s"; shift 2 ;;
  "run mtp "*) command="run mtp --spec-context 0 -n 24 --budget 15s"; shift 2 ;;
  "run "*) command="run $2 -p 64 -n 16 --budget 15s"; shift 2 ;;
  "compare "*) command="compare -p 64 -n 16 --budget 15s"; shift ;;
  "load "*) command="load --duration 1s -p 64 -n 16"; shift ;;
  *) command= ;;
esac
LLAMA_ARG_THREADS=1 LLAMA_ARG_CTX_SIZE=2048 exec {} $command "$@")",
                                                        shell_quote(binary)));
    env["HOME"] = path("");
    env["PATH"] = path("bin:") + env["PATH"];
  }

  void follow(const std::string& page) const {
    int count = 0;
    for (const auto& command : commands_in(page)) {
      // CI runs these itself, and one of them would run this test.
      if (command.starts_with("scripts/")) {
        CHECK_HAS(read_file(BRACKET_SOURCE "/.ci/run", 1U << 16U).value() +
                      read_file(BRACKET_SOURCE "/scripts/nightly", 1U << 16U).value(),
                  "\n" + command.substr(0, command.find(' ')));
        continue;
      }
      if (command.starts_with("install ")) continue;
      const ToolRun outcome = shell(command);
      INFO(command, "\n", outcome.out, outcome.err);
      // Which verdict it is depends on the machine's noise, but the first line must give the same one.
      const std::map<int, std::string> words = {{1, "REGRESSION"}, {3, "INCONCLUSIVE"}};
      CHECK((outcome.code == 0 || words.contains(outcome.code)));
      for (const auto& [code, word] : words) CHECK(outcome.out.starts_with(word) == (outcome.code == code));
      CHECK(outcome.out + outcome.err != "");
      ++count;
    }
    CHECK(count > 0);
  }
};

}  // namespace

TEST_CASE_FIXTURE(Reader, "the README's commands run") {
  // It is named by its port, since other tests' servers run beside it.
  env["RUNNING"] = serve("exec llama-old/build/bin/llama-server -m model.gguf -t 1 -c 2048");
  GitHub github;
  github.settings["releases"]["8646"] = fmt::format("exec {}/bin/llama-server \"$@\"", real_build(8646));
  github.store_settings();
  for (const char* name : {"GITHUB_API_URL", "no_proxy"}) env[name] = github.env[name];
  follow("README.md");
}

TEST_CASE_FIXTURE(Reader, "the walk-throughs' commands run (long)") {
  follow("docs/walkthroughs.md");
}

TEST_CASE("every link in the manual leads to a page and a heading") {
  static const std::regex k_link(R"(\]\(([^):#]*)(?:#([^)]*))?\))");
  auto pages = filtered(list_folder(BRACKET_SOURCE "/docs"),
                        [](const fs::path& it) { return it.extension() == ".md"; });
  append(pages, {BRACKET_SOURCE "/README.md", BRACKET_SOURCE "/CHANGELOG.md"});
  for (const fs::path& page : pages) {
    const std::string text = read_file(page, 1U << 20U).value();
    for (std::sregex_iterator link(text.begin(), text.end(), k_link), end; link != end; ++link) {
      const fs::path target = (*link)[1].length() == 0 ? page : page.parent_path() / (*link)[1].str();
      Strings anchors = {""};
      for (std::string line : split(read_file(target, 1U << 20U).value_or(""), '\n')) {
        if (!line.starts_with('#')) continue;
        std::erase_if(line, [](unsigned char it) {
          return std::isalnum(it) == 0 && it != ' ' && it != '-' && it != '_';
        });
        anchors.push_back(replace_all(lower(trim(line)), " ", "-"));
      }
      CHECK_MESSAGE((fs::exists(target) && has(anchors, (*link)[2].str())), base_name(page), ": ",
                    link->str());
    }
  }
}
