#include "engine/early_load.hpp"

#include "base/clock.hpp"

namespace bracket {

EarlyLoad::EarlyLoad(Arm arm, VramMark vram)
    : m_arm(std::move(arm)), m_vram(std::move(vram)), m_start_s(now_s()), m_watcher([this] { watch(); }) {}

// The run is planned by how long a load takes.
void EarlyLoad::watch() {
  for (; m_is_watched; std::this_thread::sleep_for(std::chrono::milliseconds(30))) {
    const int status = m_arm.server->ask_health();
    if (status == 0 || status == 503) continue;
    m_ready_s = now_s();
    return;
  }
}

void EarlyLoad::stop_watching() {
  m_is_watched = false;
  if (m_watcher.joinable()) m_watcher.join();
}

bool EarlyLoad::serves(const Side& side, const std::string& model_file) const {
  return *m_arm.side == side && m_arm.model_file == model_file;
}

Arm EarlyLoad::take() {
  stop_watching();
  return std::move(m_arm);
}

double EarlyLoad::load_s() const {
  return std::min(m_ready_s.load(), now_s()) - m_start_s;
}

}  // namespace bracket
