#pragma once

#include <any>
#include <typeindex>

#include "base/json_fwd.hpp"
#include "data/run.hpp"

namespace bracket {

class Codec;

// How one thing of a check's is stored. stored_as.hpp makes them from a struct's fields.
struct StoredRecord {
  std::string_view name;  // its `type` in records.jsonl
  std::type_index type;
  Json (*write)(const std::any& record, const Codec& codec);
  std::any (*read)(const Json& json, const Codec& codec);
  bool (*add)(Run& run, std::any&& record);
};

struct StoredValues {
  Json (*write)(const std::any& values) = nullptr;
  std::any (*read)(const Json& json) = nullptr;
};

struct StoredSettings {
  std::string key;  // in the manifest; empty to have its fields beside the shared ones
  Json (*write)(const CheckPlan& plan) = nullptr;
  void (*read)(const Json& json, CheckPlan& plan) = nullptr;
};

struct StoredWorkload {
  Json (*write)(const Workload& workload) = nullptr;
  Workload (*read)(const Json& json) = nullptr;
};

struct Stored {
  StoredValues values;  // of its tries
  StoredSettings settings;
  std::vector<StoredRecord> records;  // what is no try of a case
  StoredWorkload workload;
  // Its fields that hold an enum. Masking an API key such as "failed" in them would make the run unreadable.
  Strings unmasked_keys;
};

// Manifests and records as text. Secrets are masked on the way out; the readers throw a std::exception.
class Codec {
 public:
  // It knows the records that no check owns.
  Codec();
  void add_check(const std::string& name, const Needs& needs, const Stored& stored);
  Needs needs_of(const Strings& checks) const;

  std::string encode_manifest(const Manifest& manifest) const;
  Manifest decode_manifest(std::string_view text) const;

  // One line, without its line end.
  std::string encode_record(const std::any& record) const;
  std::any decode_record(std::string_view line) const;
  // As add_record, for a record of any type that is known here.
  bool add(Run& run, std::any record) const;

  // The hooks of encode and decode.
  Json write(const Workload& workload) const;
  void read(const Json& json, Workload& workload) const;
  Json write(const Try& made) const;
  void read(const Json& json, Try& made) const;
  Json write(const CheckPlan& plan) const;
  void read(const Json& json, CheckPlan& plan) const;

 private:
  struct Entry {
    std::string name;
    Needs needs;
    Stored stored;
  };

  const Entry& check(const std::string& name) const;
  const StoredRecord& kind_of(const std::any& record) const;
  void mask_strings(Json& json) const;

  std::vector<StoredRecord> m_records;
  Strings m_unmasked_keys;
  std::vector<Entry> m_checks;
};

}  // namespace bracket
