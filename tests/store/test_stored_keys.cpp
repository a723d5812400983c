#include <map>
#include <set>

#include "base/json.hpp"
#include "base/masking.hpp"
#include "checks/all_checks.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

const Words k_runs = {"golden/every-check", "golden/one-side", "golden/open-loop",   "golden/closed-loop",
                      "golden/sweep",       "golden/roster",   "golden/real-builds", "golden/resumed"};

// The keys inside the three maps are a server's words, not ours.
void add_keys(const std::string& prefix, const Json& json, std::set<std::string>& keys) {
  for (const auto& item : json.items()) {
    if (json.is_object()) keys.insert(prefix + item.key());
    if (item.value().is_structured() && !is_one_of(item.key(), {"fields", "values", "examples"}))
      add_keys(json.is_object() ? prefix + item.key() + "." : prefix, item.value(), keys);
  }
}

// A later version may store more. It leaves out only a workload's empty keys that were another check's.
void require_only_additions(const std::string& stored, const std::string& written) {
  const auto before = nlohmann::json::parse(stored);
  for (const auto& change : nlohmann::json::diff(before, nlohmann::json::parse(written))) {
    if (change.at("op") == "add") continue;
    const nlohmann::json::json_pointer place(change.at("path"));
    const auto& value = before.at(place);
    const bool was_filler = is_one_of(place.back(), {"task", "load", "depth"}) &&
                            (value.is_null() || value == 0 || value == nlohmann::json(""));
    REQUIRE_MESSAGE((change.at("op") == "remove" && was_filler), change.dump());
  }
}

// What has become a try keeps its check's values under their old names.
void require_same_record(const std::string& stored, const std::string& written) {
  const Json before = Json::parse(stored);
  const Json after = Json::parse(written);
  if (after.at("type") != "try") return require_only_additions(stored, written);
  const Codec& codec = all_checks().codec();
  REQUIRE(codec.encode_record(codec.decode_record(written)) == written);
  REQUIRE(after.at("launch") == before.at("launch"));
  for (const auto& item : member(after, "values").items()) {
    const Json& old_value = member(before, item.key().c_str());
    if (!old_value.is_null()) require_only_additions(to_text(old_value), to_text(item.value()));
  }
}

}  // namespace

TEST_CASE("each kind of record is written again as format 1 has it, under the same keys") {
  std::map<std::string, std::set<std::string>> keys;
  for (const auto& run : k_runs) {
    for (const auto& line : split(trim(data_file(run + "/records.jsonl")), '\n')) {
      const std::string written =
          all_checks().codec().encode_record(all_checks().codec().decode_record(line));
      require_same_record(line, written);
      const Json json = Json::parse(line);
      add_keys("", json, keys[json.at("type")]);
    }
  }
  std::string table;
  for (const auto& [type, own] : keys)
    table += fmt::format("{}: {}\n", type, join({own.begin(), own.end()}, " "));
  CHECK(keys.size() == 17);
  CHECK(table == data_file("golden/record-keys.txt"));
}

TEST_CASE("the records of quality and embeddings are written again as they were stored") {
  const Codec& codec = all_checks().codec();
  for (const auto& line : split(trim(data_file("golden/computing/records.jsonl")), '\n'))
    require_same_record(line, codec.encode_record(codec.decode_record(line)));
}

TEST_CASE("a manifest is written again with the same keys and values") {
  for (const auto& run : k_runs) {
    const std::string stored = data_file(run + "/manifest.json");
    const Codec& codec = all_checks().codec();
    const std::string written = codec.encode_manifest(codec.decode_manifest(stored));
    require_only_additions(stored, written);
    CHECK(codec.encode_manifest(codec.decode_manifest(written)) == written);
  }
}

TEST_CASE("a run still opens when its API key is a word that a check stores as an enum") {
  const Codec& codec = all_checks().codec();
  const Manifest manifest = codec.decode_manifest(data_file("golden/open-loop/manifest.json"));
  keep_secret("constant");
  keep_secret("poisson");
  CHECK_NOTHROW(codec.decode_manifest(codec.encode_manifest(manifest)));
}
