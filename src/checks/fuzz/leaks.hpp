#pragma once

#include "checks/fuzz/visit.hpp"

namespace bracket::fuzz {

// Of the server's processes; 0 when it cannot be read.
double resident_mib(const Arm& arm);

// Whether a case that made new grow by so much more than old is worth repeating.
bool may_leak(double excess_mib);

// Sends the case's requests again and again, and notes whether the server stops growing.
void look_for_leak(Visit& visit);

}  // namespace bracket::fuzz
