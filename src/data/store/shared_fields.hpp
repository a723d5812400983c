#pragma once

#include "base/json_fields.hpp"
#include "data/finding.hpp"
#include "data/scripts.hpp"
#include "data/tries.hpp"
#include "llama/server/failure.hpp"
#include "llama/server/host.hpp"
#include "llama/server/identity.hpp"

// The JSON form of the types that several kinds of record, or records and reports, hold.

namespace bracket {

BRACKET_FIELDS(Exit, code, signal, start_error)
BRACKET_FIELDS(Cause, exit, log_line, lacked_memory, port_was_taken, stopped_answering)
BRACKET_FIELDS(Host, name, system, cpu, cores, memory_mib, gpus, gpu_driver)
BRACKET_FIELDS(DeviceShare, device, name, weights_mib)
BRACKET_FIELDS(BuildFile, path, sha256)
BRACKET_FIELDS(CaseChoice, patterns, helpers, spares_users_model, spares_scripted_model)
BRACKET_FIELDS(Build, id, files, version, cpu_features, (number, "package_number"))
BRACKET_FIELDS(Conditions, other_cores, steal_pct, governor, major_faults, swapped_mib, gpu_temperature_c,
               gpu_clock_mhz, gpu_memory_mib, other_gpu_processes, peak_ram_mib, free_ram_mib, free_vram_mib)

BRACKET_FIELDS(Finding, severity, code, message)
BRACKET_FIELDS(Script, name, thinking, reasoning, opening, text, problem, style, misspelt)
BRACKET_FIELDS(Sending, url, hang_up_s, is_beside_next)
BRACKET_FIELDS(Reproduction, request, reply, url, needs_key, server, (other_requests, "company"), at_once,
               is_get, tls_flags, log_from, log_to, sendings)

}  // namespace bracket
