#include "base/os/interrupt.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <thread>

#include "base/clock.hpp"

namespace bracket {
namespace {

std::atomic<bool> g_interrupted = false;
std::atomic<double> g_alarm_s = HUGE_VAL;

void on_signal(int /*number*/) {
  g_interrupted = true;
}

}  // namespace

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // nohup means "carry on"
}

bool interrupted() {
  return g_interrupted || (g_alarm_s != HUGE_VAL && now_s() >= g_alarm_s);
}

bool was_signalled() {
  return g_interrupted;
}

void interrupt_in(double seconds) {
  g_alarm_s = now_s() + seconds;
}

void forget_interrupt() {
  g_interrupted = false;
  g_alarm_s = HUGE_VAL;
}

void pause_for(double seconds) {
  const double end = now_s() + seconds;
  for (double left = seconds; left > 0 && !interrupted(); left = end - now_s()) {
    std::this_thread::sleep_for(std::chrono::duration<double>(std::min(left, 0.05)));
  }
}

}  // namespace bracket
