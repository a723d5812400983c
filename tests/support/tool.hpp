#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/json.hpp"
#include "base/os/process.hpp"
#include "support/fixtures.hpp"

// Runs the built llama-bracket as a user would.
namespace bracket::test {

Words operator+(Words first, const Words& second);

struct ToolRun {
  int code = -1;  // 128 + the signal, if one ended it
  std::string out;
  std::string err;

  Json json() const;
  // From JSON output: every finding with this code, a line each.
  std::string findings(const std::string& finding_code) const;
  // The first speed cell with this metric.
  Json cell(const std::string& metric) const;
  // The case of this name. A test ends when there is none.
  Json test_case(const std::string& check, const std::string& name) const;

  // The verdict's sentence. Assert on it only for what it passes on, such as a figure or a server's words.
  std::string reason() const { return string_at(json(), "reason"); }
  // The worst effect among the reasons of this kind; empty when there is none.
  std::string effect_of(Ground ground) const;

  // "old new old".
  std::string arms() const;
};

// $BRACKET_TOOL, such as a build with sanitizers, or else the one that was built with the tests.
std::string tool_path();

// A scratch folder to run in, with a random model in it.
class Workspace {
 public:
  Workspace();

  std::string path(const std::string& name) const { return (m_folder.path() / name).string(); }
  std::string model() const { return path("model.gguf"); }

  ToolRun run(const Words& args) const { return finish(start(args)); }
  // Not through Process, whose own cleaning up would hide a server that the tool left behind.
  pid_t start(const Words& args) const;
  ToolRun finish(pid_t child) const;

  // The command line of a simulated server that keeps a journal here.
  std::string sim(const std::string& flags = "") const;
  // The same behind tests/sim/proxy, with one of its faults.
  std::string proxied(const std::string& fault, const std::string& flags = "") const;
  // `compare` of two sides with one small workload and JSON output, into the folder "run".
  Words compare(const std::string& old_side, const std::string& new_side) const;
  std::vector<Json> journal(const std::string& event) const;
  std::vector<Json> records(const std::string& type) const;
  // The first tries of a check's cases, or its retries.
  std::vector<Json> tries(const std::string& check, bool are_retries = false) const;
  // Every file of the run folder, joined.
  std::string stored() const;

  std::string read(const std::string& name) const;
  // A shell command, run here.
  ToolRun shell(const std::string& command) const;

  Environment env = current_environment();
  std::string binary = tool_path();
  Words prefix;  // a program that runs the tool, by its full path

 private:
  pid_t spawn(Words words) const;

  TempFolder m_folder;
};

// A simulated server that is already running.
struct RunningSim {
  RunningSim(const Workspace& workspace, const Words& flags, const char* program = BRACKET_SIM);
  std::optional<Process> process;
  std::string address;  // "127.0.0.1:PORT"
};

// A prefix that runs this shell command first.
Words after_shell(const std::string& command);

// Polls for up to a minute.
bool eventually(const std::function<bool()>& condition);
bool is_alive(pid_t pid);

// The test ends here as skipped, or in CI as failed.
[[noreturn]] void skip_without(const std::string& what);

// The folder of a conda-forge build. Without them, the test is skipped.
std::string real_build(int number);

// The variables with which builds from b8224 on offload to a Vulkan device that needs no GPU.
Environment lavapipe();

// One of the chat templates in tests/data/templates.
std::string template_path(const std::string& name);

// `compare` with JSON output, in a workspace of its own. `options` are split at spaces.
ToolRun compare_sims(const std::string& old_flags, const std::string& new_flags, const std::string& options);
ToolRun compare_real(int old_number, int new_number, const std::string& options,
                     const std::string& chat_template, const std::string& flags = "");

// The same for a sound simulated server against one with a fault of the proxy's.
ToolRun compare_proxied(const std::string& fault, const std::string& options,
                        const std::string& old_fault = "sound");

// The same with b9222 behind the proxy, on the random model.
ToolRun compare_real_proxied(const std::string& fault, const std::string& options, int context = 2048);
// The command line of one such side.
std::string real_proxied(const std::string& fault);

// The detail of a case, which must have this change.
std::string detail(const ToolRun& outcome, const char* check, const std::string& name, const char* change);

}  // namespace bracket::test
