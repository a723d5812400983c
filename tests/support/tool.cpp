#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>

#include "base/clock.hpp"
#include "base/os/interrupt.hpp"
#include "llama/gguf/small_models.hpp"
#include "llama/requests/prose.hpp"
#include "support/tool.hpp"

namespace bracket::test {
namespace {

std::string content_of(const fs::path& path) {
  return read_file(path, 64U << 20U).value_or("");
}

std::vector<Json> lines_with(const fs::path& path, const char* key, const std::string& value) {
  std::vector<Json> found;
  for (const auto& line : split(content_of(path), '\n')) {
    if (const auto entry = parse_json(line); entry && string_at(*entry, key) == value)
      found.push_back(*entry);
  }
  return found;
}

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Json ToolRun::json() const {
  const auto parsed = parse_json(out);
  REQUIRE_MESSAGE(parsed.has_value(), out, err);
  return *parsed;
}

std::string ToolRun::findings(const std::string& finding_code) const {
  const Json report = json();
  std::string text;
  for (const auto& finding : report.at("findings"))
    text += finding.at("code") == finding_code ? string_at(finding, "message") + "\n" : "";
  return text;
}

std::string ToolRun::effect_of(Ground ground) const {
  const Json report = json();
  std::optional<Effect> worst;
  for (const auto& it : report.at("reasons")) {
    if (it.at("kind") == name_of(ground)) worst = std::max(worst, from_name<Effect>(string_at(it, "effect")));
  }
  return worst ? name_of(*worst) : "";
}

Json ToolRun::cell(const std::string& metric) const {
  const Json report = json();
  for (const auto& found : report.at("speed")) {
    if (found.at("metric") == metric) return found;
  }
  FAIL("no ", metric, " cell in ", out);
  return {};
}

Json ToolRun::test_case(const std::string& check, const std::string& name) const {
  const Json report = json();
  for (const auto& found : report.at("cases")) {
    if (found.at("check") == check && found.at("case") == name) return found;
  }
  FAIL("no ", check, " case ", name, " in ", out);
  return {};
}

std::string ToolRun::arms() const {
  const Json report = json();
  Words sides;
  for (const auto& arm : report.at("arms")) sides.push_back(arm.at("side"));
  return join(sides, " ");
}

std::string tool_path() {
  const std::string other = variable(current_environment(), "BRACKET_TOOL");
  return other.empty() ? BRACKET_TOOL : other;
}

Workspace::Workspace() {
  env["LLAMA_BRACKET_LOCK"] = path("lock");  // tests run side by side
  env["GITHUB_API_URL"] = "no test asks the real one";
  write_file(model(), make_random_model({prose_words()}));
}

pid_t Workspace::start(const Words& args) const {
  return spawn(prefix + Words{binary} + args);
}

pid_t Workspace::spawn(Words words) const {
  Words variables;
  for (const auto& [name, value] : env) variables.push_back(fmt::format("{}={}", name, value));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, m_folder.path().c_str());
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "stdout", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "stderr", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t child = 0;
  const int error = posix_spawn(&child, words[0].c_str(), &actions, nullptr, c_strings(words).data(),
                                c_strings(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  REQUIRE(error == 0);
  return child;
}

ToolRun Workspace::finish(pid_t child) const {
  int status = 0;
  waitpid(child, &status, 0);
  // A sanitizer exits with 1, as a regression does.
  const std::string said = content_of(path("stderr"));
  REQUIRE_MESSAGE((!contains(said, "Sanitizer") && !contains(said, "runtime error:")), said);
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), content_of(path("stdout")),
          content_of(path("stderr"))};
}

std::string Workspace::sim(const std::string& flags) const {
  return fmt::format("{} --sim-journal {} {}", shell_quote(BRACKET_SIM), shell_quote(path("journal")), flags);
}

std::string Workspace::proxied(const std::string& fault, const std::string& flags) const {
  return fmt::format("PYTHONDONTWRITEBYTECODE=1 python3 {}/tests/sim/proxy/proxy.py {} {}", BRACKET_SOURCE,
                     fault, sim(flags));
}

Words Workspace::compare(const std::string& old_side, const std::string& new_side) const {
  return {"compare", "--old", old_side, "--new", new_side, "-m", model(), "--checks", "speed", "-p",
          "200",     "-n",    "24",     "-r",    "3",      "-o", "json",  "--out",    "run"};
}

std::vector<Json> Workspace::journal(const std::string& event) const {
  return lines_with(path("journal"), "event", event);
}

std::vector<Json> Workspace::records(const std::string& type) const {
  return lines_with(path("run/records.jsonl"), "type", type);
}

std::vector<Json> Workspace::tries(const std::string& check, bool are_retries) const {
  return filtered(records("try"), [&](const Json& it) {
    return it.at("check") == check && it.at("is_retry") == are_retries;
  });
}

std::string Workspace::read(const std::string& name) const {
  return content_of(path(name));
}

ToolRun Workspace::shell(const std::string& command) const {
  return finish(spawn({"/bin/bash", "-c", command}));
}

std::string Workspace::stored() const {
  std::string all;
  for (const auto& entry : fs::recursive_directory_iterator(path("run"))) all += content_of(entry.path());
  return all;
}

RunningSim::RunningSim(const Workspace& workspace, const Words& flags, const char* program) {
  const std::size_t earlier = workspace.journal("launch").size();
  process.emplace(
      Invocation{Words{program, "--port", "0", "--sim-journal", workspace.path("journal")} + flags},
      workspace.path("sim.log"), Words());
  REQUIRE(eventually([&] { return workspace.journal("launch").size() > earlier; }));
  const Json launch = workspace.journal("launch").back();
  address =
      fmt::format("{}:{}", has(flags, "127.0.0.2") ? "127.0.0.2" : "127.0.0.1", launch.at("port").get<int>());
}

Words after_shell(const std::string& command) {
  return {"/bin/sh", "-c", command + R"(; exec "$0" "$@")"};
}

bool eventually(const std::function<bool()>& condition) {
  const double deadline = now_s() + 60;
  while (!condition()) {
    if (now_s() > deadline) return false;
    pause_for(0.02);
  }
  return true;
}

bool is_alive(pid_t pid) {
  const std::string stat = content_of(fmt::format("/proc/{}/stat", pid));
  return !stat.empty() && !contains(stat, ") Z ");
}

void skip_without(const std::string& what) {
  REQUIRE_MESSAGE(variable(current_environment(), "CI").empty(), "CI must have ", what);
  fmt::print(stderr, "SKIPPED: this test needs {}\n", what);
  std::exit(77);
}

std::string real_build(int number) {
  const std::string folder = variable(current_environment(), "BRACKET_REAL_BUILDS");
  if (folder.empty()) skip_without("real llama-server builds, which scripts/test gets");
  return fmt::format("{}/llama-{}", folder, number);
}

Environment lavapipe() {
  const fs::path folder = fs::path(real_build(9222)).parent_path() / "lavapipe";
  return {{"VK_ICD_FILENAMES", list_folder(folder / "share/vulkan/icd.d").at(0)},
          {"MESA_SHADER_CACHE_DIR", folder / "shaders"},
          {"GGML_VK_VISIBLE_DEVICES", "0"},
          {"LP_NUM_THREADS", "1"}};
}

ToolRun compare_sims(const std::string& old_flags, const std::string& new_flags, const std::string& options) {
  const Workspace workspace;
  return workspace.run(Words{"compare", "--old", workspace.sim(old_flags), "--new", workspace.sim(new_flags),
                             "-m", workspace.model(), "-o", "json"} +
                       split(options, ' '));
}

ToolRun compare_proxied(const std::string& fault, const std::string& options, const std::string& old_fault) {
  const Workspace workspace;
  return workspace.run(Words{"compare", "--old", workspace.proxied(old_fault), "--new",
                             workspace.proxied(fault), "-m", workspace.model(), "-o", "json"} +
                       split(options, ' '));
}

std::string template_path(const std::string& name) {
  return fmt::format("{}/templates/{}.jinja", BRACKET_TEST_DATA, name);
}

std::string real_proxied(const std::string& fault) {
  return fmt::format("PYTHONDONTWRITEBYTECODE=1 python3 {}/tests/sim/proxy/proxy.py {} {}/bin/llama-server",
                     BRACKET_SOURCE, fault, real_build(9222));
}

ToolRun compare_real_proxied(const std::string& fault, const std::string& options, int context) {
  const Workspace workspace;
  return workspace.run(Words{"compare", "--old", real_proxied("sound"), "--new", real_proxied(fault), "-m",
                             workspace.model(), "-o", "json"} +
                       split(fmt::format("{} -- -t 1 -c {} --jinja", options, context), ' ') +
                       Words{"--chat-template-file", template_path("json-calls")});
}

std::string detail(const ToolRun& outcome, const char* check, const std::string& name, const char* change) {
  const Json result = outcome.test_case(check, name);
  CHECK_MESSAGE(string_at(result, "change") == change, name, ": ", to_text(result));
  return string_at(result, "detail");
}

ToolRun compare_real(int old_number, int new_number, const std::string& options,
                     const std::string& chat_template, const std::string& flags) {
  const Workspace workspace;
  return workspace.run(Words{"compare", "--old", real_build(old_number), "--new", real_build(new_number),
                             "-m", "model.gguf", "-o", "json"} +
                       split(options + " -- -t 1 -c 2048 --jinja" + flags, ' ') +
                       Words{"--chat-template-file", template_path(chat_template)});
}

}  // namespace bracket::test
