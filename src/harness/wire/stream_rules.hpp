#pragma once

#include "base/text.hpp"

// What the SDKs take for granted in a stream, and throw on when it is not so.
namespace bracket {

// The names of the rules that this body breaks; none when it is not a stream.
Strings stream_faults(std::string_view body, const std::string& request_body);

// What a fault of this name means; empty for any other name.
std::string stream_fault_text(const std::string& name);

}  // namespace bracket
