#include "report/issue/issue.hpp"

#include "base/json.hpp"
#include "base/units.hpp"
#include "harness/case_patterns.hpp"
#include "harness/evidence.hpp"
#include "harness/offload.hpp"
#include "judge/retries.hpp"
#include "judge/worst.hpp"
#include "llama/builds/assets.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/server/invocation.hpp"
#include "llama/server/log.hpp"
#include "report/issue/anonymizer.hpp"
#include "report/issue/model_source.hpp"
#include "report/issue/public_parts.hpp"
#include "report/issue/users_texts.hpp"
#include "report/markup.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_most_log_lines = 8;
constexpr std::size_t k_longest_request = 20'000;
constexpr std::size_t k_most_requests = 8;
constexpr std::size_t k_most_commits = 3;

std::string as_the_form_spells(const std::string& backend) {
  for (const char* name : {"CUDA", "HIP", "Vulkan", "SYCL", "OpenCL", "Musa", "CANN"}) {
    if (lower(name) == backend) return name;
  }
  return backend;
}

// A request for the scripted model is full of characters that cannot be seen, and would be lost in copying.
std::string in_ascii(std::string_view json) {
  std::string out;
  while (!json.empty()) {
    const std::string character(json.substr(0, std::max<std::size_t>(utf8_length(json), 1)));
    const std::string quoted = character.size() > 1 ? Json(character).dump(-1, ' ', true) : "";
    out += quoted.empty() ? character : quoted.substr(1, quoted.size() - 2);
    json.remove_prefix(character.size());
  }
  return out;
}

// A device's name is text from the log, and that of an RPC device is its host's address.
std::string without_device_names(Offload offload) {
  for (DeviceShare& it : offload.devices) it.name.clear();
  return describe(offload);
}

class IssueWriter {
 public:
  IssueWriter(const CheckList& checks, const Run& run, const Report& report, const Regression& worst)
      : m_run(run),
        m_report(report),
        m_worst(worst),
        m_anonymizer(run),
        m_check_name(worst.failing != nullptr ? worst.failing->check : worst.slower->workload.check),
        m_texts(checks, check_plan(), m_check_name) {
    if (worst.failing != nullptr) m_failure = worst.failing->failure.value_or(CaseFailure());
    m_launch = shown_launch();
    m_command = server_command();
  }

  std::string write(const Strings& first_bad) {
    m_out = fmt::format("## Misc. bug: {}\n", words(shorten(title(), 200)));
    section("Name and Version", versions());
    section("Operating systems", words(m_report.host.system));
    section("GGML backends", words(backends()));
    section("Hardware",
            words(hardware_name(m_report.host) +
                  (m_report.host.gpu_driver.empty() ? "" : ", driver " + m_report.host.gpu_driver)));
    section("Models", models());
    section("Problem description & steps to reproduce", m_worst.slower != nullptr ? slowness() : failure());
    const Strings commits = mapped(
        std::span(first_bad).first(std::min(first_bad.size(), k_most_commits)), [&](const std::string& it) {
          return replace_all(words(it), as_markdown_text(k_commits_page), k_commits_page);
        });
    section("First Bad Commit", commits.empty() ? "Not known" : join(commits, "  \n"));
    section("Relevant log output", log());
    return m_out;
  }

 private:
  void section(const char* heading, const std::string& body) {
    m_out += fmt::format("\n### {}\n{}\n", heading, body);
  }
  std::string words(const std::string& raw) const { return as_markdown_text(m_anonymizer.text(raw)); }

  static std::string block(const char* language, const Strings& lines) {
    std::string fence = "```";
    while (contains(join(lines, "\n"), fence)) fence += '`';
    return fmt::format("{0}{1}\n{2}\n{0}", fence, language, join(mapped(lines, printable), "\n"));
  }

  const CheckPlan& check_plan() const { return m_run.plan().checks(m_worst.model()); }

  // Empty for a case or a workload that the user has named.
  std::string public_name(const std::string& name) const {
    return m_texts.may_have_named(name, m_worst.slower != nullptr) ? "" : name;
  }

  // Our account of a failure. It may quote the reply, and that may repeat what the server was given.
  std::string account(const std::string& text) const {
    Strings given = m_left_out;
    given.push_back(check_plan().extra_body);
    const Command& command = side(m_worst.side()).command;
    for (const fs::path& file :
         {fs::path(check_plan().chat_template_file),
          fs::path(command.folder) / flag_value(command.args, {"--chat-template-file"}).value_or("")})
      given.push_back(is_file(file) ? read_file(file, 1U << 20U).value_or("") : "");
    std::string plain = m_anonymizer.machine_text(without_quotations(shorten(text, 600), given));
    for (const auto& [label, role] :
         {std::pair(m_run.plan().baseline().label, "good"), {m_worst.side(), "bad"}})
      plain = replace_all(plain, fmt::format("on {}", label), fmt::format("on the {} build", role));
    return plain;
  }

  // A server at a URL has others' conversations in its cache, and a log's line can hold anything.
  bool may_tell_reply() const {
    const bool went_down = m_worst.failing->harm == Harm::server || m_check_name == k_launch_cases ||
                           m_failure.kind == Outcome::crashed || m_worst.failing->name == "crash";
    return !m_texts.may_be_in_request() && !went_down && !side(m_worst.side()).url;
  }

  bool has_left_gpu() const { return m_check_name == k_launch_cases && m_worst.failing->name == "gpu"; }

  std::string expected_device() const {
    const Offload good = fullest_offload(m_run, m_run.plan().baseline().label, m_worst.model());
    return (good.is_on_gpu() ? without_device_names(good) : "the GPU") + ", as the good build does";
  }

  // Without the log's words, which may quote the user's.
  static std::string downfall_text(bool hung, const Cause& cause) {
    if (!cause.lacked_memory.empty()) return "it " + shortage_text(cause.lacked_memory);
    return hung ? "it went quiet" : cause.exit ? "it " + describe(*cause.exit) : "it stopped answering";
  }

  std::string what_went_wrong() const {
    if (has_left_gpu()) return "it runs on the CPU";
    if (const Crash* crash = crash_in(m_run, m_worst.side(), *m_worst.failing))
      return downfall_text(crash->hung, crash->cause);
    if (m_launch != nullptr && m_launch->failed())
      return downfall_text(m_launch->end->ending == Ending::hung, m_launch->end->cause);
    if (m_failure.error_status != 0) return fmt::format("HTTP {}", m_failure.error_status);
    return is_failure(m_failure.kind) && m_failure.kind != Outcome::differs
               ? replace_all(name_of(m_failure.kind), "_", " ")
               : "a wrong result";
  }

  std::string cell_name() const {
    const Cell& cell = *m_worst.slower;
    return public_name(cell.workload.name).empty()
               ? fmt::format("{} on requests of mine", name_of(cell.metric))
               : cell.name();
  }

  const Side& side(const std::string& label) const {
    return m_run.plan().side(label, m_run.plan().model(m_worst.model()));
  }

  const Launch* shown_launch() const {
    if (m_worst.failing != nullptr && m_worst.failing->failure) return &m_run.launch(m_failure.launch);
    if (const Launch* failed = first_failure(m_run, m_worst.side(), m_worst.model())) return failed;
    if (const auto crashes = crashes_of(m_run, m_worst.side(), m_worst.model()); !crashes.empty())
      return &m_run.launch(crashes[0]->launch);
    return last_launch_of(m_worst.side());
  }

  const Launch* last_launch_of(const std::string& label) const {
    const auto own =
        filtered(launches_of(m_run, m_worst.model()), [&](const Launch* it) { return it->side == label; });
    const auto timed = filtered(own, [](const Launch* it) { return it->is_timed; });
    return own.empty() ? nullptr : (timed.empty() ? own : timed).back();
  }

  // "b9222", or empty.
  std::string number_of(const std::string& label) const {
    const int number = build_number(m_run.plan(), m_report, label);
    return number > 0 ? fmt::format("b{}", number) : "";
  }

  // It follows the prefix of upstream's form.
  std::string title() const {
    const std::string server(trim("llama-server " + number_of(m_worst.side())));
    if (const Cell* cell = m_worst.slower)
      return fmt::format("in {}, {} is {}", server, cell_name(), cell->loss_text());
    const CaseResult& result = *m_worst.failing;
    if (result.check == k_launch_cases)
      return server + (result.name == "start" ? " does not start"
                       : has_left_gpu()       ? " runs on the CPU, and not on the GPU"
                                              : " goes down");
    const std::string name = public_name(result.name);
    const std::string when = !result.trigger.empty() ? " with " + result.trigger
                             : name.empty()          ? " with a request of mine"
                             : result.cause.empty() || result.harm == Harm::server
                                 ? fmt::format(" in the {} test \"{}\"", result.check, name)
                                 : "";
    if (const Crash* crash = crash_in(m_run, m_worst.side(), result))
      return server + (crash->hung ? " hangs" : " crashes") + when;
    if (!may_tell_reply()) return fmt::format("{} fails{}: {}", server, when, what_went_wrong());
    const bool is_call = result.failure && m_failure.kind != Outcome::differs;
    if (is_call)
      return fmt::format("{} gives a wrong reply{}: {} in {}", server, when, what_went_wrong(),
                         account(m_failure.place));
    return fmt::format(
        "in {}, {}{}", server,
        shorten(account(result.cause.empty() ? split(result.summary, ':')[0] : result.cause), 120),
        result.trigger.empty() ? when : "," + when);
  }

  std::string version_of(const std::string& label) const {
    const Side& own = side(label);
    const std::string number = number_of(label);
    const std::string stated = m_report.sides.at(m_report.place_of(label)).build.value_or(Build()).version;
    Strings parts = {own.commit.empty() ? "" : "commit " + own.commit,
                     stated.starts_with(number) || number.empty() ? stated
                     : stated.empty()                             ? number
                                      : fmt::format("{} (it calls itself {})", number, stated),
                     own.release ? "from " + own.release->asset : ""};
    std::erase(parts, "");
    return parts.empty() ? "not known; `llama-server --version` tells" : join(parts, ", ");
  }

  std::string versions() const {
    const std::string bad = "llama-server " + words(version_of(m_worst.side()));
    return m_report.compares ? fmt::format("Bad: {}  \nGood: llama-server {}", bad,
                                           words(version_of(m_run.plan().baseline().label)))
                             : bad;
  }

  std::string backends() const {
    const auto build = m_report.sides.at(m_report.place_of(m_worst.side())).build.value_or(Build());
    const std::string gpu = backends_of(build);
    const std::string names = join(mapped(split(gpu, ' '), as_the_form_spells), ", ");
    const Offload offload = m_launch == nullptr ? Offload() : m_launch->offload();
    if (offload.is_on_gpu())
      return fmt::format("{}: {}", gpu.empty() ? "Not known" : names, without_device_names(offload));
    const bool has_no_gpu = gpu.empty() && side(m_worst.side()).is_local() && m_report.host.gpus.empty();
    if (gpu == "none" || has_no_gpu || offload.is_on_cpu() || !scripted_model_of(m_failure).empty())
      return build.cpu_features.empty() ? "CPU" : "CPU (" + build.cpu_features + ")";
    return gpu.empty() ? "Not known" : names + " or CPU; the log does not say which one ran";
  }

  std::string step_of_search() const {
    const std::string number = split(base_name(m_run.folder), '-')[0];
    return number.size() == 2 && to_number(number) ? " of the search's step " + number : "";
  }

  // With any projector, adapter or draft model.
  Strings sources_of_models(const std::string& path, const std::string& name) const {
    const Side& own = side(m_worst.side());
    const auto repository = flag_value(own.command.args, {"-hf", "-hfr", "--hf-repo"});
    Strings sources = {repository ? fmt::format("The command's -hf downloads {}", words(*repository))
                                  : model_source(path, name)};
    for (const auto& it : own.command.args) {
      if (own.is_local() && it.ends_with(".gguf") && contains(m_command, base_name(it)))
        sources.push_back(model_source(fs::path(own.command.folder) / it, words(base_name(it))));
    }
    return sources;
  }

  std::string models() const {
    const Model& model = m_run.plan().model(m_worst.model());
    const std::string& path = served_model(side(m_worst.side()), model);
    std::string own = words(path.empty() ? model.label : base_name(path));
    const std::string scripted = scripted_model_of(m_failure);
    // A tiny model's vocabulary has the scenarios' words.
    if (scripted.empty() || m_texts.has_scenarios()) return join(sources_of_models(path, own), "  \n");
    return fmt::format(
        "None of mine is needed. The attached `{}` is a tiny model {}with the chat template of {}. <!-- Zip "
        "{} of the run folder{}, and attach it. -->",
        base_name(scripted),
        is_scripted(m_run.launch(m_failure.launch).begun_as) ? "that writes what the request spells out, "
                                                             : "",
        own, scripted, step_of_search());
  }

  std::string server_command() {
    if (m_launch == nullptr || m_launch->command.empty() || side(m_worst.side()).url)
      return "# The server was running already, so its command line is not known.";
    return public_command(m_launch->command, m_left_out);
  }

  // The fault may then lie in the flags, and not in the build.
  Strings server_commands() const {
    const Side& good = side(m_run.plan().baseline().label);
    const Launch* launch = last_launch_of(good.label);
    Strings left_out;
    if (launch == nullptr || good.url || good.command.args == side(m_worst.side()).command.args ||
        is_tiny(launch->begun_as))
      return {m_command};
    return {"# The good side had other flags: " + public_command(launch->command, left_out), m_command};
  }

  std::string curl_for(const Reproduction& evidence, std::size_t place) const {
    const std::string& file =
        place < evidence.other_requests.size() ? evidence.other_requests[place] : evidence.request;
    const auto [url, hang_up_s, is_beside_next] = sending_of(evidence, place);
    const char* ending = evidence.at_once || is_beside_next ? " &" : "";
    const std::string body = in_ascii(public_request(
        read_file(fs::path(m_run.folder) / file, 64U << 20U).value_or(""), check_plan().extra_body));
    const Side& own = side(m_worst.side());
    const auto path = std::min(url.find('/', url.find("//") + 2), url.size());
    const std::string prefix =
        own.url ? own.url->base_path : flag_value(own.command.args, {"--api-prefix"}).value_or("");
    std::string route = url.substr(std::min(path + prefix.size(), url.size()));
    if (route.starts_with("/upstream/")) route.erase(0, route.find('/', 10));
    std::string curl =
        fmt::format("curl -sN {}{}",
                    shell_quote((own.is_local() ? url.substr(0, path) : "http://127.0.0.1:8080") +
                                route.substr(0, route.find("?model="))),
                    evidence.needs_key ? " -H \"Authorization: Bearer $API_KEY\"" : "");
    if (evidence.is_get) return curl;
    if (hang_up_s > 0) curl += fmt::format(" --max-time {:.3f}", hang_up_s);
    const std::string post = curl + " -H 'Content-Type: application/json' --data-binary ";
    // What would not survive a web page is left for the user to attach.
    if (body.size() > k_longest_request || printable(body) != body)
      return fmt::format("{}@request.json{} # attach it: it begins with {} in the run folder", post, ending,
                         file.substr(0, file.find('-', file.find('-') + 1)));
    return post + shell_quote(body) + ending;
  }

  std::string rerun_line(const std::string& options) const {
    const Model& model = m_run.plan().model(m_worst.model());
    const std::string& path = served_model(side(m_worst.side()), model);
    const auto build = [&](const std::string& label, const char* otherwise) {
      return side(label).release ? "release:" + number_of(label) : otherwise;
    };
    Strings left_out;
    const std::string own = public_command(command_line(side(m_worst.side()).command), left_out);
    const std::string flags(trim(own.substr(own.find("./llama-server") + std::strlen("./llama-server"))));
    const std::string bad = build(m_worst.side(), "BAD");
    return m_anonymizer.text(fmt::format(
        "llama-bracket {} {} {}{}",
        m_report.compares
            ? fmt::format("compare --old {} --new {}", build(m_run.plan().baseline().label, "GOOD"), bad)
            : "check --server " + bad,
        path.empty() ? "-m MODEL" : "-m " + shell_quote(base_name(path)), options,
        flags.empty() || !side(m_worst.side()).is_local() ? "" : " -- " + flags));
  }

  std::string failure() const {
    const CaseResult& result = *m_worst.failing;
    Strings commands = server_commands();
    const auto& evidence = m_failure.evidence;
    if (m_texts.may_be_in_request() && result.check != k_launch_cases) {
      commands.emplace_back("# The request may hold text of mine, so it is left out.");
    } else if (evidence && !m_failure.curl.empty() && evidence->other_requests.size() < k_most_requests &&
               !m_texts.may_be_in_request()) {
      if (result.harm == Harm::memory) commands.emplace_back("for i in $(seq 30); do {");
      for (std::size_t i = 0; i <= evidence->other_requests.size(); ++i)
        commands.push_back(curl_for(*evidence, i));
      if (result.harm == Harm::memory)
        commands.emplace_back("} >/dev/null; ps -C llama-server -o rss=; done");
    } else if (result.check != k_launch_cases) {
      append(commands, {"# One request does not show it. The testing tool llama-bracket does:",
                        rerun_line("--case " + shell_quote(pattern_for(result.check, result.name)))});
    }
    Strings facts = {has_left_gpu()                   ? "Expected: it runs on " + expected_device()
                     : result.check == k_launch_cases ? "Expected: it starts, and goes on serving"
                     : result.harm == Harm::server    ? "Expected: it answers, and stays up"
                     : m_report.compares              ? "Expected: the same as on the good build"
                                                      : "Expected: no failure",
                     "Received: " + (may_tell_reply() ? account(result.summary) : what_went_wrong())};
    if (result.failure && may_tell_reply())
      facts = {"In:       " + account(m_failure.place), "Expected: " + account(m_failure.expected),
               "Received: " + account(m_failure.received)};
    if (const Tally again = result.retried_on_new; again.tries > 0)
      facts.push_back(
          fmt::format("Repeats:  it failed {} of {} times on fresh servers", again.hits, again.tries));
    return block("shell", commands) + "\n" + block("text", facts);
  }

  std::string slowness() const {
    const Cell& cell = *m_worst.slower;
    const std::string options =
        fmt::format("--checks {} {}", cell.workload.check,
                    cell.workload.options.empty()
                        ? "--case " + shell_quote(pattern_for(cell.workload.check, cell.workload.name))
                        : cell.workload.options);
    Strings commands = server_commands();
    if (!public_name(cell.workload.name).empty() && !m_texts.check_reads_files())
      append(commands, {"# The testing tool llama-bracket repeats the comparison:", rerun_line(options)});
    if (cell.workload.options.starts_with("-p "))
      append(commands, {"# If the cause is not in the server itself, this shows it too:",
                        "./llama-bench -m MODEL " + cell.workload.options});
    return fmt::format(
        "The good build was launched {} times and the bad one {} times, with the same requests.\n{}\n{}",
        cell.old_arms.size(), cell.new_arms.size(), block("shell", commands),
        block("text", {"In:       " + cell_name(),
                       fmt::format("Expected: {} {}, as on the good build", figure(cell.old_value),
                                   name_of(cell.unit)),
                       fmt::format("Received: {} {}, which is {} (95% interval {})", figure(cell.new_value),
                                   name_of(cell.unit), signed_pct(*cell.delta_pct), cell.interval_text())}));
  }

  std::string log_of(const Launch* launch, std::size_t from = 0, std::size_t to = 0) const {
    if (launch == nullptr || launch->log.empty()) return "";
    const std::string text = read_log(fs::path(m_run.folder) / launch->log, from);
    return to > from ? text.substr(0, to - from) : text;
  }

  // The server's own figures for its last request.
  Strings timing_lines(const std::string& label, const char* prefix) const {
    const Strings all = filtered(public_log_lines(log_of(last_launch_of(label)), true),
                                 [](const std::string& it) { return contains(it, "eval time"); });
    return mapped(std::span(all).last(std::min<std::size_t>(all.size(), 2)),
                  [&](const std::string& it) { return prefix + std::string(trim(it)); });
  }

  std::string log() const {
    Strings lines;
    if (m_worst.failing == nullptr) {
      lines = timing_lines(m_run.plan().baseline().label, "good: ");
      append(lines, timing_lines(m_worst.side(), "bad:  "));
    } else {
      const Reproduction part = m_failure.evidence.value_or(Reproduction());
      const bool went_down =
          m_worst.failing->harm == Harm::server || m_worst.failing->check == k_launch_cases;
      if (went_down || part.log_to > part.log_from || part.log_to == 0)
        lines = filtered(
            public_log_lines(log_of(m_launch, part.log_from, went_down ? 0 : part.log_to), m_texts.any()),
            [](const std::string& it) { return !contains(it, "eval time"); });
      lines.resize(std::min(lines.size(), k_most_log_lines));
    }
    return lines.empty() ? "No line of the log is known to be safe to publish. <!-- The log is in logs/ of "
                           "the run folder. -->"
                         : block("text", lines);
  }

  const Run& m_run;
  const Report& m_report;
  Regression m_worst;
  Anonymizer m_anonymizer;
  std::string m_check_name;
  UsersTexts m_texts;
  std::string m_command;
  Strings m_left_out;  // of the command
  CaseFailure m_failure;
  const Launch* m_launch = nullptr;  // that shows the fault
  std::string m_out;
};

}  // namespace

std::string render_issue(const CheckList& checks, const Run& run, const Report& report,
                         const Strings& patterns, const Strings& first_bad) {
  const Regression worst =
      first_bad.empty() ? worst_regression(report, patterns) : worst_suspicion(report, patterns);
  if (worst) return IssueWriter(checks, run, report, worst).write(first_bad);
  return fmt::format("Nothing to report, since no regression was proven. The verdict is {}.\n",
                     name_of(report.verdict));
}

}  // namespace bracket
