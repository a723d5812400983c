#pragma once

#include "base/json_fwd.hpp"
#include "data/run.hpp"

// All that is known of how earlier versions stored things. What they left out is filled in as it is read, so
// the rest of the program sees only today's records. Files are never rewritten.
namespace bracket {

// A line of records.jsonl, before it is decoded.
void migrate_record(Json& record);

// The check that a stored workload belongs to.
std::string check_of_workload(const Json& workload);

// The options that a check plan was made from, where it has only the settings that they led to.
std::vector<GivenOption> options_behind(const Json& check_plan);

void migrate_manifest(Manifest& manifest);

// A run that has been read whole.
void migrate_run(Run& run);

}  // namespace bracket
