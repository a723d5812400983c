#include "base/turns.hpp"

#include <future>
#include <mutex>

namespace bracket {
namespace {

thread_local std::mutex* g_turn = nullptr;

}  // namespace

void take_turns(const std::vector<std::function<void()>>& jobs) {
  if (jobs.size() == 1) return jobs.front()();
  std::mutex turn;
  std::vector<std::future<void>> pending;
  pending.reserve(jobs.size());
  for (const auto& job : jobs) {
    pending.push_back(std::async(std::launch::async, [&] {
      const std::scoped_lock lock(turn);
      g_turn = &turn;
      job();
    }));
  }
  for (auto& it : pending) it.get();
}

Waiting::Waiting() {
  if (g_turn != nullptr) g_turn->unlock();
}

Waiting::~Waiting() {
  if (g_turn != nullptr) g_turn->lock();
}

}  // namespace bracket
