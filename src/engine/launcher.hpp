#pragma once

#include <string>
#include <vector>

#include "data/store/run_folder.hpp"
#include "engine/early_load.hpp"
#include "engine/vram.hpp"
#include "harness/arm.hpp"

namespace bracket {

// Brings arms up and down, and records both.
class Launcher {
 public:
  Launcher(RunFolder& folder, FileHashes& hashes);

  // The arm is not up when the server did not become ready. `model_file` is what it serves, and
  // `company` the number of arms that are up already.
  Arm start(const Side& side, const std::string& model_label, const std::string& model_file, Purpose purpose,
            int bracket, int company = 0);
  // Starts the server of the next launch with the user's model. Launches on tiny models may come first.
  void load_ahead(const Side& side, const std::string& model_file, Purpose purpose);
  // One that is loading ahead, or was handed over.
  bool has_server_up() const { return m_early || !m_handed_over.empty(); }
  void restart(Arm& arm);
  // Whatever is under way at this time by the run's clock is broken off, unless the servers are stopped
  // first.
  void work_until(double cutoff_s) const;

  // From here on, what else the machine does counts towards these arms' conditions.
  void begin_watching(const std::vector<Arm>& arms);
  // Throws RunError when a wrapped server may still be running.
  void stop(std::vector<Arm>& arms);
  // Ends a preflight, but leaves its server loaded in case the next launch is of the same.
  void hand_over(std::vector<Arm>& arms);
  // Stops a server that was left so.
  void release();

  // Empty for a script, which may not pass --help on, and for a side that is out of our sight.
  const std::string& help(const Side& side);
  Build identify(const Arm& arm);
  // Seconds since the run began, less any gap before a resume.
  double clock() const;

 private:
  // Whether its build logs how the model was loaded only with -lv 4.
  bool hides_offload(const Side& side);
  Arm spawn(const Side& side, const std::string& model_file, const std::string& log, Purpose purpose);
  Arm bring_up(Arm arm, const Launch& launch);
  Arm adopt_early_load(Launch& launch);
  std::optional<Arm> take_over(const Side& side, const std::string& model_file, Launch& launch);
  Arm launch_afresh(const Side& side, const std::string& model_file, Launch& launch,
                    std::optional<ServerFailure>& first_failure);
  void read_start(Arm& arm, Launch& launch);
  std::vector<LaunchEnd> end_work(std::vector<Arm>& arms);
  Strings stop_servers(std::vector<Arm>& arms);
  void note_second_try(Arm& arm, const ServerFailure& first_failure);
  void record_health(Arm& arm);

  RunFolder& m_folder;
  double m_start_s;
  FileHashes& m_hashes;
  std::vector<HostCounters> m_counters;
  std::optional<VramMark> m_vram;  // from before the servers that are up
  std::optional<EarlyLoad> m_early;
  std::vector<Arm> m_handed_over;  // one at most
  Side m_handed_side;
  Strings m_terse_programs;
  std::map<std::string, bool> m_terse_wrapped;  // by side
  std::map<std::string, std::string> m_helps;   // by program
};

}  // namespace bracket
