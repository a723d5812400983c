#include "engine/launcher.hpp"

#include "base/clock.hpp"
#include "base/os/elf.hpp"
#include "base/os/interrupt.hpp"
#include "engine/connect.hpp"
#include "engine/flag_trial.hpp"
#include "harness/evidence.hpp"
#include "harness/exchange.hpp"
#include "llama/command_line/server_words.hpp"
#include "llama/command_line/side.hpp"
#include "llama/command_line/wrapped.hpp"
#include "llama/server/help.hpp"
#include "llama/server/log.hpp"

namespace bracket {
namespace {

std::vector<Pid> processes_of(const std::vector<Arm>& arms) {
  std::vector<Pid> processes;
  for (const auto& arm : arms) append(processes, arm.server->family());
  return processes;
}

Conditions conditions_of(const Arm& arm, const HostCounters& before, const std::vector<Pid>& ours) {
  const bool is_elsewhere =
      !is_loopback(arm.server->endpoint().url) || arm.side->command.wrapping == Wrapping::ssh;
  if (is_elsewhere) return {};  // it is another machine's state that matters
  Conditions conditions = read_conditions(before, ours, arm.server->family(),
                                          server_environment(arm.side->command, current_environment()));
  // WSL and AMD list no memory by process, and a container's processes are not ours to see.
  constexpr double k_least_model_mib = 256;
  if (!conditions.gpu_memory_mib && arm.loaded_vram_mib > k_least_model_mib)
    conditions.gpu_memory_mib = arm.loaded_vram_mib;
  // A server that is not ours, or is gone, cannot be told from other load.
  if (!arm.side->is_local() || !(arm.is_up() || arm.ending == Ending::out_of_time))
    conditions.other_cores.reset();
  if (!arm.side->is_local()) conditions.peak_ram_mib.reset();
  if (!arm.side->is_local()) conditions.other_gpu_processes.clear();
  return conditions;
}

Build identify_code(const Arm& arm, FileHashes& hashes) {
  return arm.side->is_local() ? identify_build(arm.side->command.program, arm.server->family(), hashes)
                              : Build();
}

// A server that cannot bind its port exits so fast that its log may end before it says so.
constexpr int k_most_starts = 6;
bool may_lack_port(const Arm& arm) {
  return arm.ending == Ending::failed_to_start && contains(arm.cause.log_line, "threads for HTTP server");
}

// It would share the machine with every later arm.
void require_stopped(const Strings& left_running) {
  if (!left_running.empty()) throw RunError(join(left_running, " and ") + " could not be stopped");
}

}  // namespace

Launcher::Launcher(RunFolder& folder, FileHashes& hashes)
    : m_folder(folder), m_start_s(now_s() - elapsed_s(folder.run())), m_hashes(hashes) {}

double Launcher::clock() const {
  return now_s() - m_start_s;
}

const std::string& Launcher::help(const Side& side) {
  const std::string program = side.is_local() ? side.command.program : "";
  if (!m_helps.contains(program))
    m_helps[program] =
        read_elf(program) && !is_interpreter(program) ? help_of(side.command, current_environment()) : "";
  return m_helps[program];
}

bool Launcher::hides_offload(const Side& side) {
  if (side.is_local()) return has(m_terse_programs, side.command.program) || needs_verbosity_flag(help(side));
  if (side.url || !passes_flags_at_once(side.command)) return false;
  if (!m_terse_wrapped.contains(side.label))
    m_terse_wrapped[side.label] = has_quiet_log(help_of(side.command, current_environment()));
  return m_terse_wrapped[side.label];
}

Arm Launcher::spawn(const Side& side, const std::string& model_file, const std::string& log,
                    Purpose purpose) {
  const bool is_terse = !is_tiny(purpose) && hides_offload(side);
  return make_arm(m_folder.run().plan(), side, model_file, m_folder.path() / log, is_terse);
}

void Launcher::load_ahead(const Side& side, const std::string& model_file, Purpose purpose) {
  VramMark vram(server_environment(side.command, current_environment()));
  m_early.emplace(spawn(side, model_file, m_folder.next_log(side.label, purpose), purpose), std::move(vram));
}

// The launch is recorded as if its load had just ended, so that it keeps its length and its place.
Arm Launcher::adopt_early_load(Launch& launch) {
  Arm arm = bring_up(m_early->take(), launch);
  launch.log = arm.server->log().lexically_relative(m_folder.path());
  launch.started_s = clock() - m_early->load_s();
  m_early.reset();
  return arm;
}

Arm Launcher::bring_up(Arm arm, const Launch& launch) {
  const Run& run = m_folder.run();
  const Side& side = *arm.side;
  arm.launch = arm.health.launch = launch.id;
  arm.is_tiny = is_tiny(launch.purpose);
  arm.is_stand_in = is_stand_in(launch.purpose);
  // A crash on the stand-in need not be provoked again on a model that takes long to load.
  arm.is_spared = !is_confirming(launch.purpose) && launch.purpose != Purpose::cure &&
                  launch.purpose != Purpose::restart &&
                  std::ranges::any_of(crashes_of(run, side.label, launch.model), [&](const Crash* it) {
                    return run.launch(it->launch).begun_as == Purpose::stand_in;
                  });
  if (const ServerInfo* info = find_server_info(run, side.label, launch.model);
      info != nullptr &&
      has(std::array{Purpose::arm, Purpose::follow_up, Purpose::confirm, Purpose::cure}, launch.purpose))
    arm.pace = info->pace;
  arm.server->endpoint().extra_body = run.plan().checks(launch.model).extra_body;
  connect(arm, run.plan(), run.plan().checks(launch.model));
  return arm;
}

void Launcher::note_second_try(Arm& arm, const ServerFailure& first_failure) {
  m_folder.append(Finding{Severity::warning, FindingCode::started_at_second_try,
                          fmt::format("{} started only at the second try. At the first it {}\nlog: {}",
                                      arm.label(), first_failure.detail, arm.server->log().string())});
  const auto& [detail, cause] = first_failure;
  if (cause.port_was_taken || !cause.lacked_memory.empty()) return;
  if (cause.exit && cause.exit->signal != 0 && !was_killed(*cause.exit))
    m_folder.append(Crash{.launch = arm.launch, .detail = detail, .cause = cause});
  else
    arm.health.incidents.push_back({.detail = "on starting, it " + detail});
}

// A confirming launch's exchanges were picked for their flaws, so they say nothing of rates.
void Launcher::record_health(Arm& arm) {
  const Purpose purpose = m_folder.run().launch(arm.launch).purpose;
  if (is_confirming(purpose) || purpose == Purpose::cure) return;
  for (Incident& incident : arm.health.incidents) {
    if (const auto saved = arm.first_flawed.extract(incident.flaw))
      incident.evidence = keep_evidence(m_folder, arm, "health-" + case_name(incident.flaw),
                                        {saved.mapped().path, saved.mapped().saved});
  }
  m_folder.append(std::move(arm.health));
}

std::optional<Arm> Launcher::take_over(const Side& side, const std::string& model_file, Launch& launch) {
  if (m_handed_over.empty()) return std::nullopt;
  Arm& loaded = m_handed_over.front();
  const Launch& earlier = m_folder.run().launch(loaded.launch);
  if (launch.purpose != Purpose::arm || earlier.model != launch.model || m_handed_side != side ||
      loaded.model_file != model_file)
    return std::nullopt;
  Arm arm = std::move(loaded);
  m_handed_over.clear();
  launch.continues = earlier.id;
  // The server goes on writing to the same file, which gets this launch's name too where that can be done.
  std::error_code error;
  fs::create_hard_link(arm.server->log(), m_folder.path() / launch.log, error);
  if (error) launch.log = arm.server->log().lexically_relative(m_folder.path());
  arm.side = &side;
  arm.launch = launch.id;
  arm.health = {.launch = launch.id};
  arm.first_flawed.clear();
  arm.kept_exchanges = 0;
  arm.pace = find_server_info(m_folder.run(), side.label, launch.model)->pace;
  return arm;
}

Arm Launcher::launch_afresh(const Side& side, const std::string& model_file, Launch& launch,
                            std::optional<ServerFailure>& first_failure) {
  const Plan& plan = m_folder.run().plan();
  const bool is_alone = launch.group == launch.id;
  release();
  const bool is_early = m_early && loads_users_model(launch.purpose) && m_early->serves(side, model_file);
  if (!is_early && loads_users_model(launch.purpose)) m_early.reset();
  std::optional<VramMark> vram;
  if (is_early)
    vram = m_early->vram();
  else if (!side.url && side.command.wrapping != Wrapping::ssh && loads_users_model(launch.purpose))
    vram.emplace(server_environment(side.command, current_environment()));
  if (is_alone && vram) m_vram = vram;
  const auto try_to_start = [&] {
    return bring_up(spawn(side, model_file, launch.log, launch.purpose), launch);
  };
  launch.started_s = clock();
  Arm arm = is_early ? adopt_early_load(launch) : try_to_start();
  // Like any failure, this one must happen twice before it decides a comparison.
  if (arm.ending == Ending::failed_to_start && !side.url && plan.compares() && !plan.ranks && is_alone &&
      launch.purpose != Purpose::cure && !arm.server->stop()) {
    first_failure = {arm.detail, arm.cause};
    if (vram) vram->wait_for_return();
    launch.started_s = clock();
    arm = try_to_start();
    for (int tries = 2; tries < k_most_starts && may_lack_port(arm) && !arm.server->stop(); ++tries)
      arm = try_to_start();
  }
  if (vram && arm.is_up()) arm.loaded_vram_mib = vram->rise_mib();
  return arm;
}

void Launcher::read_start(Arm& arm, Launch& launch) {
  // With -v, the trials of --fit put megabytes ahead of the real load.
  constexpr std::size_t k_longest_start = 64U << 20U;
  const std::string log = strip_colour(read_file(arm.server->log(), k_longest_start).value_or(""));
  launch.build_id = identify_code(arm, m_hashes).id;
  const Offload offload = read_offload(log);
  std::tie(launch.gpu_layers, launch.layers, launch.model_mib, launch.devices) =
      std::tie(offload.gpu_layers, offload.layers, offload.model_mib, offload.devices);
  if (!offload.is_on_gpu()) launch.cpu_fallback = no_gpu_line(log);
  if (arm.side->is_local() && hides_loading(log)) add_once(m_terse_programs, arm.side->command.program);
}

Arm Launcher::start(const Side& side, const std::string& model_label, const std::string& model_file,
                    Purpose purpose, int bracket, int company) {
  Launch launch{.id = m_folder.next_launch(),
                .purpose = purpose,
                .side = side.label,
                .model = model_label,
                .bracket = bracket,
                .log = side.url ? "" : m_folder.next_log(side.label, purpose),
                .started_s = clock(),
                .group = m_folder.next_launch() - company};
  std::optional<ServerFailure> first_failure;
  auto loaded = take_over(side, model_file, launch);
  Arm arm = loaded ? std::move(*loaded) : launch_afresh(side, model_file, launch, first_failure);
  launch.ready_s = clock();
  launch.command = arm.server->command();
  if (arm.is_up() && arm.server->is_launched()) read_start(arm, launch);
  const Plan& plan = m_folder.run().plan();
  if (arm.ending == Ending::failed_to_start && purpose == Purpose::preflight && !side.url &&
      plan.sides.size() == 2 && !plan.ranks)
    launch.flag_fix = find_flag_fix(side, arm.cause.log_line);
  m_folder.append(launch);
  if (arm.is_up() && first_failure) note_second_try(arm, *first_failure);
  const std::string& served = arm.server->endpoint().model;
  if (side.url && purpose == Purpose::preflight && !model_file.empty() &&
      fs::path(served).filename() != fs::path(model_file).filename()) {
    m_folder.append(
        Finding{Severity::warning, FindingCode::setting_changed,
                fmt::format("{} does not know a model {}. It serves only {}, so that is what was measured",
                            side.label, model_file, served)});
  }
  return arm;
}

void Launcher::restart(Arm& arm) {
  if (const auto& process = arm.server->process(); process && arm.is_tiny) process->kill_family();
  arm.server->stop();
  if (m_vram && !arm.has_neighbour) m_vram->wait_for_return();
  const Launch first = m_folder.run().launch(arm.launch);
  Arm fresh = start(*arm.side, first.model, arm.model_file, Purpose::restart, first.bracket);
  arm.server = std::move(fresh.server);
  arm.has_replied = false;
  arm.ending = fresh.ending;
  arm.detail = fresh.detail;
  arm.cause = fresh.cause;
  m_counters.clear();  // they began with a process that is gone
}

Build Launcher::identify(const Arm& arm) {
  Build build = identify_code(arm, m_hashes);
  build.version = arm.props.version;
  build.cpu_features = cpu_features(read_log(arm.server->log()));
  return build;
}

void Launcher::work_until(double cutoff_s) const {
  interrupt_in(cutoff_s - clock());
}

void Launcher::begin_watching(const std::vector<Arm>& arms) {
  m_counters.clear();
  for (const auto& arm : arms) m_counters.push_back(read_counters(processes_of(arms), arm.server->family()));
}

std::vector<LaunchEnd> Launcher::end_work(std::vector<Arm>& arms) {
  const bool was_broken_off = interrupted();
  interrupt_in(HUGE_VAL);
  std::vector<LaunchEnd> ends;
  for (std::size_t i = 0; i < arms.size(); ++i) {
    Arm& arm = arms[i];

    if (was_broken_off) arm.fail(Ending::interrupted, "");
    if (arm.ending == Ending::interrupted && !was_signalled()) arm.ending = Ending::out_of_time;
    notice_death(arm, 0);
    // It started when alone, in preflight.
    const bool lacks_room =
        arm.has_neighbour && arm.ending == Ending::failed_to_start && !arm.cause.port_was_taken;
    ends.push_back({.launch = arm.launch,
                    .ending = lacks_room ? Ending::crowded_out : arm.ending.value_or(Ending::stopped),
                    .detail = arm.detail,
                    .cause = arm.cause,
                    .waited_s = arm.ending == Ending::out_of_time ? now_s() - arm.last_heard_s : 0});
    if (i < m_counters.size() && !interrupted())
      ends.back().conditions = conditions_of(arm, m_counters[i], processes_of(arms));
  }
  m_counters.clear();
  for (auto& arm : arms) record_health(arm);
  return ends;
}

// Gives the sides that may still be running.
Strings Launcher::stop_servers(std::vector<Arm>& arms) {
  Strings left_running;
  for (auto& arm : arms) {
    const auto problem = arm.server->stop();
    if (!problem) continue;
    left_running.push_back(arm.label());
    m_folder.append(Finding{
        Severity::error, FindingCode::not_stopped,
        fmt::format(
            "{} {}. Stop it yourself, and give it a stop command that works\nlog: {}\nit was started by: {}",
            arm.label(), *problem, arm.server->log().string(), arm.server->command())});
  }
  const auto vram = std::exchange(m_vram, std::nullopt);
  if (const auto held = vram && left_running.empty() ? vram->wait_for_return() : std::nullopt) {
    m_folder.append(
        Finding{Severity::warning, FindingCode::vram_held,
                fmt::format("{:.0f} MiB of VRAM had not come back long after {} stopped. If something else "
                            "has taken it, --fit may have offloaded less in later launches",
                            *held, arms.back().label())});
  }
  arms.clear();
  return left_running;
}

void Launcher::stop(std::vector<Arm>& arms) {
  auto ends = end_work(arms);
  const Strings left_running = stop_servers(arms);
  for (auto& end : ends) {
    end.at_s = clock();
    m_folder.append(end);
  }
  require_stopped(left_running);
}

void Launcher::hand_over(std::vector<Arm>& arms) {
  if (!arms.front().is_up() || interrupted() || arms.front().server->death(0)) return stop(arms);
  LaunchEnd end = end_work(arms).front();
  end.at_s = clock();
  m_handed_side = *arms.front().side;
  arms.front().side = &m_handed_side;
  m_handed_over = std::exchange(arms, {});
  m_folder.append(end);
}

void Launcher::release() {
  if (!m_handed_over.empty()) require_stopped(stop_servers(m_handed_over));
}

}  // namespace bracket
