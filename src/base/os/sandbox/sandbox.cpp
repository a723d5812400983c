#include "base/os/sandbox/sandbox.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <future>
#include <thread>
#include <utility>

#include "base/clock.hpp"
#include "base/lists.hpp"
#include "base/os/inspect.hpp"
#include "base/os/sandbox/calls.hpp"
#include "base/os/sandbox/walls.hpp"

namespace bracket {
namespace {

using SandboxEnding = SandboxOutcome::Ending;

constexpr double k_longest_s = 5;
constexpr double k_longest_silence_s = 2;
constexpr double k_longest_after_hold_s = 0.5;
constexpr int k_most_sleeps = 40;
constexpr int k_most_sleeps_after_hold = 8;
constexpr std::size_t k_most_programs = 1000;
constexpr std::size_t k_most_processes = 100;
constexpr std::size_t k_most_changes = 10'000;
constexpr std::size_t k_most_output = 1U << 20U;

// A process or a thread.
struct Task {
  int program = -1;
  bool is_process = true;
  bool is_held = false;
  pid_t waits_for = 0;                 // a child of vfork, until that starts its program
  std::optional<double> wakes_at;      // on the clock of the sleeps
  std::optional<StoppedCall> changed;  // a call under way, whose arguments must be put back
};

// The thread that starts a process is the only one that can trace it.
class Tracer {
 public:
  explicit Tracer(const SandboxJob& job)
      : m_job(job),
        m_scratch(fs::canonical(m_folder.path())),
        m_files(m_scratch),
        m_screen(m_scratch + "/output") {
    for (const auto& [path, content] : job.files) m_files.add(path, content);
    for (const pid_t pid : job.hidden) m_files.hide(pid);
    write_file(m_scratch + "/input", job.input);
    m_input = Fd(open((m_scratch + "/input").c_str(), O_RDONLY | O_CLOEXEC));
  }
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer() { end_all(); }

  SandboxOutcome run() {
    start();
    std::optional<SandboxEnding> ending;
    while (!(ending = reached_ending())) {
      int status = 0;
      const pid_t task = waitpid(-1, &status, __WALL | __WNOTHREAD);
      if (task > 0) take_news(task, status);
      if (task < 0 && errno == ECHILD) m_tasks.clear();
      m_quiet_ticks = task < 0 && are_all_waiting() ? m_quiet_ticks + 1 : 0;
    }
    end_all();
    m_outcome.output = m_files.as_seen(read_file(m_screen, k_most_output).value_or(""));
    if (m_outcome.programs.empty()) throw NoSandbox("seccomp is not allowed here");
    m_outcome.ending = *ending;
    m_outcome.has_read_input = lseek(m_input.get(), 0, SEEK_CUR) > 0;
    return std::move(m_outcome);
  }

 private:
  void start() {
    Strings words = m_job.words;
    Strings variables = m_job.variables;
    const auto argv = c_strings(words);
    const auto envp = c_strings(variables);
    const Walls walls(m_scratch);
    const Fd output(open(m_screen.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    const pid_t child = fork();
    if (child == 0) {
      setsid();
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      for (const int number : {SIGPIPE, SIGXFSZ}) signal(number, SIG_DFL);
      dup2(m_input.get(), STDIN_FILENO);
      dup2(output.get(), STDOUT_FILENO);
      dup2(output.get(), STDERR_FILENO);
      if (chdir(m_job.folder.c_str()) != 0 || ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(errno);
      raise(SIGSTOP);
      if (!walls.enter()) _exit(errno);
      closefrom(STDERR_FILENO + 1);
      execve(argv[0], argv.data(), envp.data());
      _exit(127);
    }
    if (child < 0) throw RunError("cannot start a process: " + last_error());
    int status = 0;
    while (waitpid(child, &status, __WALL) < 0 && errno == EINTR) {
    }
    if (!WIFSTOPPED(status)) throw NoSandbox("ptrace is not allowed here");
    m_tasks[child] = {};
    constexpr long k_options = PTRACE_O_EXITKILL | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD |
                               PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                               PTRACE_O_TRACECLONE;
    if (ptrace(PTRACE_SETOPTIONS, child, nullptr, k_options) != 0)
      throw NoSandbox("ptrace is not allowed here");
    go_on(child);
  }

  // A child that was only just born is not in the list yet, and shows as it stops.
  void end_all() {
    for (const auto& [task, state] : std::exchange(m_tasks, {})) kill(task, SIGKILL);
    int status = 0;
    for (pid_t task = 0; (task = waitpid(-1, &status, __WALL | __WNOTHREAD)) > 0 || errno == EINTR;) {
      if (task > 0 && WIFSTOPPED(status)) kill(task, SIGKILL);
    }
  }

  static void go_on(pid_t task, long signal = 0) { ptrace(PTRACE_CONT, task, nullptr, signal); }

  bool is_stopped_by_us(pid_t task) const {
    const auto found = m_tasks.find(task);
    return found != m_tasks.end() && (found->second.is_held || found->second.wakes_at);
  }

  bool are_all_waiting() const {
    return std::ranges::all_of(m_tasks, [&](const auto& it) {
      return is_stopped_by_us(it.first) || is_stopped_by_us(it.second.waits_for) ||
             contains("SZ", std::string(1, status_of(it.first).state));
    });
  }

  std::optional<SandboxEnding> reached_ending() {
    if (m_tasks.empty()) return SandboxEnding::ended;
    const auto processes =
        std::ranges::count_if(m_tasks, [](const auto& it) { return it.second.is_process; });
    if (m_has_flooded || m_outcome.changes.size() > k_most_changes ||
        std::cmp_greater(processes, k_most_processes))
      return SandboxEnding::floods;
    if (m_quiet_ticks == 0) m_last_news_s = now_s();
    if (!m_has_held && (m_has_looped || now_s() > m_last_news_s + k_longest_silence_s))
      return SandboxEnding::hangs;
    if (m_has_looped || now_s() > m_deadline_s || m_sleeps_left < 0 ||
        m_outcome.programs.size() > k_most_programs)
      return m_has_held ? SandboxEnding::waits : SandboxEnding::loops;
    if (m_quiet_ticks >= 2 && !wake_next() && m_has_held) return SandboxEnding::waits;
    return std::nullopt;
  }

  bool wake_next() {
    auto sleepers = pointers_to(m_tasks, [](const auto& it) { return it.second.wakes_at.has_value(); });
    if (sleepers.empty()) return false;
    const pid_t task =
        std::ranges::min(sleepers, {}, [](const auto* it) { return *it->second.wakes_at; })->first;
    m_slept_s = *std::exchange(m_tasks[task].wakes_at, std::nullopt);
    --m_sleeps_left;
    m_quiet_ticks = 0;
    StoppedCall call(task);
    call.exit(0);
    call.apply();
    go_on(task);
    return true;
  }

  // Its first stop may be reported ahead of its birth.
  Task& task_of(pid_t task) {
    if (m_tasks.contains(task)) return m_tasks[task];
    const pid_t group = std::atoi(status_field(task, "Tgid").c_str());
    const auto parent = m_tasks.find(group != task ? group : status_of(task).parent);
    return m_tasks[task] = {parent == m_tasks.end() ? 0 : parent->second.program, group == task};
  }

  SandboxedProgram& program_in(const Task& task) {
    return m_outcome.programs[static_cast<std::size_t>(task.program)];
  }

  void take_news(pid_t pid, int status) {
    if (!WIFSTOPPED(status)) {
      const auto ended = m_tasks.extract(pid);
      if (ended && ended.mapped().program >= 0 && program_in(ended.mapped()).pid == pid)
        program_in(ended.mapped()).exit_code =
            WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
      return;
    }
    Task& task = task_of(pid);
    const int event = status >> 16;
    const int signal = WSTOPSIG(status);
    if (event == PTRACE_EVENT_SECCOMP) return settle(pid, task);
    if (signal == (SIGTRAP | 0x80) && task.changed) task.changed->restore();
    if (event == PTRACE_EVENT_EXEC || signal == (SIGTRAP | 0x80)) task.changed.reset();
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE) {
      unsigned long child = 0;
      ptrace(PTRACE_GETEVENTMSG, pid, nullptr, &child);
      if (event == PTRACE_EVENT_VFORK) task.waits_for = static_cast<pid_t>(child);
      if (is_running_process(static_cast<pid_t>(child))) task_of(static_cast<pid_t>(child));
    }
    if (signal == SIGXCPU || signal == SIGXFSZ) return end_at_limit(pid, task, signal);
    const bool is_passed_on =
        event == 0 && !has(std::array{SIGTRAP | 0x80, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU}, signal);
    go_on(pid, is_passed_on ? signal : 0);
  }

  // A program that copies or hashes a model has only been refused the time for that.
  void end_at_limit(pid_t pid, const Task& task, int signal) {
    std::error_code ignored;
    const bool is_script = program_in(task).pid != pid || task.program == 0;
    m_has_flooded |= signal == SIGXFSZ && (is_script || fs::file_size(m_screen, ignored) > k_most_output);
    m_has_looped |= is_script;
    program_in(task).was_refused = true;
    kill(pid, SIGKILL);
  }

  void settle(pid_t pid, Task& task) {
    StoppedCall call(pid);
    const CallScene scene{call, m_files, m_outcome, task.program, m_is_inside, m_scratch};
    if (call.number() == SYS_execve)
      settle_start(scene, task);
    else if (task.program < 0)
      call.skip(-ENOSYS);
    else if (!settle_file_call(scene))
      settle_other_call(scene);
    if (call.number() == SYS_bind && !scene.caller().ports.empty() && m_job.on_listen(scene.caller()))
      hold(task);
    if (task.is_held || task.wakes_at) return;
    if (call.apply()) task.changed = call;
    ptrace(task.changed ? PTRACE_SYSCALL : PTRACE_CONT, pid, nullptr, nullptr);
  }

  SandboxedProgram describe_start(const CallScene& scene, const std::string& named) const {
    const StoppedCall& call = scene.call;
    const auto as_seen = [&](const std::string& it) { return m_files.as_seen(it); };
    const std::string folder = as_seen(folder_of(call.task()));
    const std::string output = scene.open_file(STDOUT_FILENO);
    const auto is_own_file = [&](const std::string& it) {
      return it != m_screen && it.starts_with(m_scratch);
    };
    return {.parent = scene.program,
            .pid = call.task(),
            .file = (fs::path(folder) / as_seen(named)).lexically_normal(),
            .words = mapped(call.strings_at(call.argument(1)), as_seen),
            .variables = mapped(call.strings_at(call.argument(2)), as_seen),
            .folder = folder,
            .input = scene.open_file(STDIN_FILENO),
            .output = output,
            .is_output_used = output != m_screen && output != "/dev/null",
            .prints_to_file = is_own_file(output) || is_own_file(scene.open_file(STDERR_FILENO))};
  }

  void settle_start(const CallScene& scene, Task& task) {
    StoppedCall& call = scene.call;
    const std::string named = call.string_at(call.argument(0));
    const FileView::Place place = m_files.find(call.task(), folder_of(call.task()), named, true);
    SandboxedProgram& program = m_outcome.programs.emplace_back(describe_start(scene, named));
    program.exists = place.error == 0 && is_program(m_files.location(place.path));
    if (program.words.empty()) program.words = {named};
    const Reaction reaction = m_job.on_start(m_outcome.programs);
    const auto* run = std::get_if<reaction::Run>(&reaction);
    if (run != nullptr && !place.is_plain) call.set_argument(0, m_files.location(place.path));
    // A shell tries each folder of its PATH.
    if (run != nullptr && !program.exists) return m_outcome.programs.pop_back();
    program.placement = placement_of(call.task());
    program.may_connect = run != nullptr && run->may_connect;
    task.program = static_cast<int>(m_outcome.programs.size()) - 1;
    if (std::holds_alternative<reaction::Hold>(reaction)) hold(task);
    if (const auto* sleep = std::get_if<reaction::Sleep>(&reaction))
      task.wakes_at = m_slept_s + sleep->seconds;
    if (const auto* other = std::get_if<reaction::RunOther>(&reaction)) {
      call.set_argument(0, other->words[0]);
      call.set_argument(1, other->words);
      call.set_argument(2, other->variables);
    }
    if (const auto* answer = std::get_if<reaction::Answer>(&reaction)) {
      const Fd output(
          open(process_file(call.task(), "fd/1").c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC));
      if (program.is_output_used && !is_gpu_device(program.output)) write_all(output.get(), answer->output);
      call.exit(answer->exit_code);
    }
  }

  void hold(Task& task) {
    SandboxedProgram& program = program_in(task);
    task.is_held = program.is_held = true;
    if (!std::exchange(m_has_held, true)) {
      m_deadline_s = now_s() + k_longest_after_hold_s;
      m_sleeps_left = k_most_sleeps_after_hold;
    }
    Strings named = program.words;
    named[0] = program.file;
    for (const auto& it : program.variables) named.push_back(it.substr(it.find('=') + 1));
    for (const auto& word : named) {
      if (differs_outside(program, word)) add_once(m_outcome.made_files, word);
    }
  }

  bool differs_outside(const SandboxedProgram& program, const std::string& word) const {
    const FileView::Place place = m_files.find(program.pid, program.folder, word, true);
    const std::string inside = m_files.location(place.path);
    if (place.error != 0 || place.is_plain || !is_file(inside) || m_job.files.contains(place.path))
      return false;
    const fs::path outside = fs::path(program.folder) / word;
    std::error_code ignored;
    return !fs::equivalent(inside, outside, ignored) &&
           read_file(inside, k_most_output) != read_file(outside, k_most_output);
  }

  const SandboxJob& m_job;
  TempFolder m_folder;
  std::string m_scratch;
  FileView m_files;
  std::string m_screen;
  Fd m_input;
  std::map<pid_t, Task> m_tasks;
  std::function<bool(pid_t)> m_is_inside = [this](pid_t it) { return m_tasks.contains(it); };
  SandboxOutcome m_outcome;
  double m_deadline_s = now_s() + k_longest_s;
  double m_last_news_s = now_s();
  double m_slept_s = 0;
  int m_sleeps_left = k_most_sleeps;
  int m_quiet_ticks = 0;
  bool m_has_held = false;
  bool m_has_looped = false;
  bool m_has_flooded = false;
};

}  // namespace

SandboxOutcome run_in_sandbox(const SandboxJob& job) {
  // The tracer waits in waitpid, and this signal has it look up now and then.
  struct sigaction tick {};
  tick.sa_handler = [](int /*number*/) {};
  sigaction(SIGURG, &tick, nullptr);
  std::packaged_task<SandboxOutcome()> work([&] { return Tracer(job).run(); });
  auto outcome = work.get_future();
  std::thread tracer(std::move(work));
  while (outcome.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready)
    pthread_kill(tracer.native_handle(), SIGURG);
  tracer.join();
  return outcome.get();
}

}  // namespace bracket
