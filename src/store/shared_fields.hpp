#pragma once

#include "model/case_records.hpp"
#include "model/finding.hpp"
#include "server/host.hpp"
#include "server/identity.hpp"
#include "util/json_fields.hpp"

// The JSON form of the types that several kinds of record, or records and reports, hold.

namespace bracket {

BRACKET_FIELDS(Host, name, system, cpu, cores, memory_mib, gpus, gpu_driver)
BRACKET_FIELDS(DeviceShare, device, name, weights_mib)
BRACKET_FIELDS(BuildFile, path, sha256)
BRACKET_FIELDS(Build, id, files, version, cpu_features)
BRACKET_FIELDS(Conditions, other_cores, steal_pct, governor, major_faults, swapped_mib, gpu_temperature_c,
               gpu_clock_mhz, gpu_memory_mib, other_gpu_processes, peak_ram_mib, free_ram_mib, free_vram_mib)

BRACKET_FIELDS(Finding, severity, code, message)
BRACKET_FIELDS(Reproduction, request, reply, url, needs_key, server, company, at_once, is_get, tls_flags,
               log_from, log_to)

}  // namespace bracket
