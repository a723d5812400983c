#pragma once

namespace bracket {

// From here on SIGINT, SIGTERM and SIGHUP only set a flag, so that a run can stop its servers and report.
void catch_interrupts();
// Whether work must be broken off: a signal has come, or the time that `interrupt_in` gave is over.
bool interrupted();
bool was_signalled();

// Replaces any earlier time. HUGE_VAL means never.
void interrupt_in(double seconds);
// For the work that must follow an interrupted run. Another signal interrupts that too.
void forget_interrupt();

// Sleeps, but no longer than until an interrupt.
void pause_for(double seconds);

}  // namespace bracket
