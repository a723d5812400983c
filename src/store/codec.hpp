#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/records.hpp"

// Records as text. Secrets are masked on the way out; the readers throw a std::exception.
namespace bracket {

std::string encode_manifest(const Manifest& manifest);
Manifest decode_manifest(std::string_view text);

// One line, without its line end.
std::string encode_record(const Record& record, const std::vector<std::string>& secrets);
Record decode_record(std::string_view line);

}  // namespace bracket
