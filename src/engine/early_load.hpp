#pragma once

#include <atomic>
#include <thread>

#include "engine/vram.hpp"
#include "harness/arm.hpp"

namespace bracket {

// A server that loads the user's model before its launch is due, while we are busy with others.
class EarlyLoad {
 public:
  EarlyLoad(Arm arm, VramMark vram);
  EarlyLoad(const EarlyLoad&) = delete;
  EarlyLoad& operator=(const EarlyLoad&) = delete;
  ~EarlyLoad() { stop_watching(); }

  bool serves(const Side& side, const std::string& model_file) const;
  // It may not be ready yet.
  Arm take();
  const VramMark& vram() const { return m_vram; }
  // How long it took to be ready, or has taken so far.
  double load_s() const;

 private:
  void watch();
  void stop_watching();

  Arm m_arm;
  VramMark m_vram;
  double m_start_s;
  std::atomic<double> m_ready_s = HUGE_VAL;
  std::atomic<bool> m_is_watched = true;
  std::thread m_watcher;
};

}  // namespace bracket
