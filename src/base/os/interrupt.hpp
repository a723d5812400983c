#pragma once

namespace bracket {

// From here on SIGINT, SIGTERM and SIGHUP only set a flag, so that a run can stop its servers and report.
void catch_interrupts();
bool interrupted();
// For the work that must follow an interrupted run. Another signal interrupts that too.
void forget_interrupt();

// Sleeps, but no longer than until an interrupt.
void pause_for(double seconds);

}  // namespace bracket
