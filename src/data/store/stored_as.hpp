#pragma once

#include "base/json_fields.hpp"
#include "data/section.hpp"
#include "data/store/codec.hpp"

namespace bracket {

// For .cpp files only. Each takes a struct that has BRACKET_FIELDS.

template <class Record>
StoredRecord record_named(std::string_view name) {
  return {
      name, typeid(Record),
      [](const std::any& record, const Codec& codec) {
        return encode(std::any_cast<const Record&>(record), codec);
      },
      [](const Json& json, const Codec& codec) -> std::any {
        Record record;
        decode(json, record, codec);
        return record;
      },
      [](Run& run, std::any&& record) { return add_record(run, std::any_cast<Record>(std::move(record))); }};
}

template <class Values>
StoredValues values_of() {
  return {[](const std::any& values) { return encode(std::any_cast<const Values&>(values)); },
          [](const Json& json) -> std::any {
            Values values;
            decode(json, values);
            return values;
          }};
}

template <class Own>
StoredSettings settings_named(const std::string& key) {
  return {key, [](const CheckPlan& plan) { return encode(plan.settings.get<Own>()); },
          [](const Json& json, CheckPlan& plan) { decode(json, plan.settings.edit<Own>()); }};
}

// `Make` gives the workload that has these sizes.
template <class Sizes, auto Make>
StoredWorkload workload_of() {
  return {[](const Workload& workload) { return encode(workload.as<Sizes>()); },
          [](const Json& json) {
            Sizes sizes;
            decode(json, sizes);
            return Make(sizes);
          }};
}

// For a Section.
template <class Value>
JsonField json_field(const std::string& key, const Value& value, const std::string& before = "models") {
  return {key, to_text(encode(value)), before};
}

}  // namespace bracket
