#include "formats/issue/issue.hpp"

#include <regex>

#include "check/case_patterns.hpp"
#include "formats/issue/anonymizer.hpp"
#include "formats/markup.hpp"
#include "server/log.hpp"
#include "util/json.hpp"
#include "util/units.hpp"
#include "verdict/worst.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_most_log_lines = 8;
constexpr std::size_t k_longest_request = 20'000;
constexpr std::size_t k_most_requests = 4;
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

class IssueWriter {
 public:
  IssueWriter(const Run& run, const Report& report, const Regression& worst)
      : m_run(run), m_report(report), m_worst(worst), m_anonymizer(run) {
    if (worst.failing != nullptr) m_failure = worst.failing->failure.value_or(CaseFailure());
    m_launch = shown_launch();
  }

  std::string write(const Strings& first_bad) {
    m_out = fmt::format("## {}\n", words(shorten(title(), 200)));
    section("Name and Version", versions());
    section("Operating systems", words(m_report.host.system));
    section("GGML backends", words(backends()));
    section("Hardware",
            words(hardware_name(m_report.host) +
                  (m_report.host.gpu_driver.empty() ? "" : ", driver " + m_report.host.gpu_driver)));
    section("Models", models());
    section("Problem description & steps to reproduce", m_worst.slower != nullptr ? slowness() : failure());
    const Strings commits = mapped(std::span(first_bad).first(std::min(first_bad.size(), k_most_commits)),
                                   [&](const std::string& it) { return words(it); });
    section("First Bad Commit", commits.empty() ? "Not known" : join(commits, "  \n"));
    section("Relevant log output", log());
    return m_out;
  }

 private:
  void section(const char* heading, const std::string& body) {
    m_out += fmt::format("\n### {}\n{}\n", heading, body);
  }
  std::string words(const std::string& raw) const { return as_markdown_text(m_anonymizer.text(raw)); }

  // What has been through the anonymizer.
  static std::string block(const char* language, const Strings& lines) {
    std::string fence = "```";
    while (contains(join(lines, "\n"), fence)) fence += '`';
    return fmt::format("{0}{1}\n{2}\n{0}", fence, language, join(mapped(lines, printable), "\n"));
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

  std::string title() const {
    if (const Cell* cell = m_worst.slower)
      return fmt::format("server: {} is {}", cell->name(), cell->loss_text());
    const CaseResult& result = *m_worst.failing;
    if (result.check == k_launch_cases)
      return result.name == "start" ? "server: does not start" : "server: goes down";
    const bool is_call = result.failure && m_failure.kind != Outcome::differs;
    const std::string what =
        is_call ? fmt::format("{} in {}", replace_all(name_of(m_failure.kind), "_", " "), m_failure.place)
                : result.summary;
    return fmt::format("server: {} ({} case {})", shorten(m_anonymizer.machine_text(shorten(what, 600)), 120),
                       result.check, result.name);
  }

  std::string version_of(const std::string& label) const {
    const auto& build = m_report.sides.at(m_report.place_of(label)).build;
    const std::string& commit = side(label).commit;
    const std::string stated = build ? build->version : "";
    if (!commit.empty()) return "commit " + commit + (stated.empty() ? "" : ", " + stated);
    return stated.empty() ? "not known; `llama-server --version` tells" : stated;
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
    const int layers = m_launch == nullptr ? -1 : m_launch->gpu_layers.value_or(-1);
    if (layers > 0)
      return fmt::format("{}, with {} layers on the GPU", gpu.empty() ? "Not known" : names, layers);
    const bool has_no_gpu = gpu.empty() && side(m_worst.side()).is_local() && m_report.host.gpus.empty();
    if (gpu == "none" || has_no_gpu || layers == 0 || !scripted_model_of(m_failure).empty())
      return build.cpu_features.empty() ? "CPU" : "CPU (" + build.cpu_features + ")";
    return gpu.empty() ? "Not known" : names + " or CPU; the log does not say which one ran";
  }

  std::string models() const {
    const Model& model = m_run.plan().model(m_worst.model());
    const std::string& path = served_model(side(m_worst.side()), model);
    std::string own = words(path.empty() ? model.label : base_name(path));
    const std::string scripted = scripted_model_of(m_failure);
    if (scripted.empty()) return own;
    return fmt::format(
        "None of mine is needed. The attached `{}` is a tiny model that writes what the request spells out, "
        "with the chat "
        "template of {}. <!-- Zip {}, and attach it. -->",
        base_name(scripted), own,
        replace_all(m_anonymizer.text(base_name(m_run.folder)), "--", "-") + "/" + scripted);
  }

  // The libraries' folder means nothing elsewhere, and neither does the present one.
  std::string server_command() const {
    static const std::regex k_local(R"(^cd ('[^']*'|\\'|\S)+ && |LD_LIBRARY_PATH=('[^']*'|\\'|\S)+ )");
    const std::string command = m_launch == nullptr ? "" : m_launch->command;
    if (command.empty() || side(m_worst.side()).url)
      return "# The server was running already, so its command line is not known.";
    return m_anonymizer.machine_text(std::regex_replace(command, k_local, ""));
  }

  std::string curl_for(const Reproduction& evidence, const std::string& file) const {
    const std::string body = in_ascii(
        m_anonymizer.text(read_file(fs::path(m_run.folder) / file, 2 * k_longest_request).value_or("")));
    const auto path = evidence.url.find('/', evidence.url.find("//") + 2);
    const std::string origin =
        side(m_worst.side()).is_local() ? evidence.url.substr(0, path) : "http://127.0.0.1:8080";
    std::string curl = fmt::format(
        "curl -sN {}{}", shell_quote(origin + evidence.url.substr(std::min(path, evidence.url.size()))),
        evidence.needs_key ? " -H \"Authorization: Bearer $API_KEY\"" : "");
    if (evidence.is_get) return curl;
    const std::string post = curl + " -H 'Content-Type: application/json' --data-binary ";
    // What would not survive a web page, or a user's own conversation, is left for the user to attach.
    if (body.size() > k_longest_request || printable(body) != body || m_worst.failing->is_private)
      return fmt::format("{}@{}{} # attach it, from cases/ in the run folder", post,
                         m_anonymizer.text(base_name(file)), evidence.at_once ? " &" : "");
    return post + shell_quote(body) + (evidence.at_once ? " &" : "");
  }

  std::string rerun_line(const std::string& options) const {
    const Model& model = m_run.plan().model(m_worst.model());
    const std::string& path = served_model(side(m_worst.side()), model);
    return m_anonymizer.text(
        fmt::format("llama-bracket {} {} {} -- FLAGS",
                    m_report.compares ? "compare --old GOOD --new BAD" : "check --server BAD",
                    path.empty() ? "-m MODEL" : "-m " + shell_quote(base_name(path)), options));
  }

  std::string failure() const {
    const CaseResult& result = *m_worst.failing;
    Strings commands = {server_command()};
    const auto& evidence = m_failure.evidence;
    if (evidence && !m_failure.curl.empty() && evidence->company.size() < k_most_requests) {
      for (const auto& file : evidence->company) commands.push_back(curl_for(*evidence, file));
      commands.push_back(curl_for(*evidence, evidence->request));
    } else if (result.check != k_launch_cases) {
      append(commands, {"# One request does not show it. With the server's flags for FLAGS, this does:",
                        rerun_line("--case " + shell_quote(pattern_for(result.check, result.name)))});
    }
    const auto fact = [&](const char* label, const std::string& text) {
      return label + m_anonymizer.machine_text(shorten(text, 600));
    };
    Strings facts;
    if (result.failure)
      facts = {fact("In:       ", m_failure.place),
               "Expected: " + m_anonymizer.text(shorten(expected(), 600)),
               "Received: " + m_anonymizer.text(shorten(m_failure.received, 600))};
    else if (result.check == k_launch_cases && m_launch != nullptr && m_launch->end)
      facts = {"Expected: it starts, and goes on serving",
               fact("Received: it ", split(m_launch->end->detail, '\n')[0])};
    else
      facts = {"Expected: " + std::string(m_report.compares ? "the same as on the good build" : "no failure"),
               fact("Received: ", result.summary)};
    const auto tries = result.detail.rfind("tried again, it ");
    if (tries != std::string::npos)
      facts.push_back(fact("Repeats:  ", result.detail.substr(tries)) + labels());
    return block("shell", commands) + "\n" + block("text", facts);
  }

  std::string expected() const {
    return replace_all(m_failure.expected, "as on " + m_run.plan().baseline().label, "as on the good build");
  }

  std::string labels() const {
    return m_anonymizer.text(fmt::format(" ({} is the bad build)", m_worst.side()));
  }

  std::string slowness() const {
    const Cell& cell = *m_worst.slower;
    const std::string options =
        fmt::format("--checks {} {}", cell.workload.check,
                    cell.workload.options.empty()
                        ? "--case " + shell_quote(pattern_for(cell.workload.check, cell.workload.name))
                        : cell.workload.options);
    return fmt::format(
        "The good build was launched {} times and the bad one {} times, with the same requests.\n{}\n{}",
        cell.old_arms.size(), cell.new_arms.size(),
        block("shell", {server_command(), "# With the server's flags for FLAGS, this repeats the comparison:",
                        rerun_line(options)}),
        block("text", {"In:       " + m_anonymizer.text(cell.name()),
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
    const Strings all = filtered(split(log_of(last_launch_of(label)), '\n'),
                                 [](const std::string& it) { return contains(it, "eval time"); });
    return mapped(std::span(all).last(std::min<std::size_t>(all.size(), 2)),
                  [&](const std::string& it) { return prefix + std::string(trim(it)); });
  }

  std::string log() const {
    if (m_worst.failing != nullptr && m_worst.failing->is_private)
      return "Left out, since it may quote the conversation.";
    Strings lines;
    if (m_worst.failing == nullptr) {
      lines = timing_lines(m_run.plan().baseline().label, "good: ");
      append(lines, timing_lines(m_worst.side(), "bad:  "));
    } else {
      const Reproduction part = m_failure.evidence.value_or(Reproduction());
      const bool went_down =
          m_worst.failing->harm == Harm::server || m_worst.failing->check == k_launch_cases;
      if (went_down || part.log_to > part.log_from || part.log_to == 0)
        lines =
            lines_that_matter(log_of(m_launch, part.log_from, went_down ? 0 : part.log_to), k_most_log_lines);
    }
    if (lines.empty()) return "The log has nothing on it.";
    return block("text", mapped(lines, [&](const std::string& it) {
                   return shorten(m_anonymizer.machine_text(shorten(it, 2000)), 300);
                 }));
  }

  const Run& m_run;
  const Report& m_report;
  Regression m_worst;
  Anonymizer m_anonymizer;
  CaseFailure m_failure;
  const Launch* m_launch = nullptr;  // that shows the fault
  std::string m_out;
};

}  // namespace

std::string render_issue(const Run& run, const Report& report, const Strings& patterns,
                         const Strings& first_bad) {
  const Regression worst =
      first_bad.empty() ? worst_regression(report, patterns) : worst_suspicion(report, patterns);
  if (worst) return IssueWriter(run, report, worst).write(first_bad);
  return fmt::format("Nothing to report, since no regression was proven. The verdict is {}: {}\n",
                     name_of(report.verdict),
                     as_markdown_text(Anonymizer(run).machine_text(shorten(report.reason, 600))));
}

}  // namespace bracket
