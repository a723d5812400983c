#pragma once

#include <string>

#include "client/reply.hpp"
#include "workload/codes.hpp"

// Each gives what is wrong with the reply, or nothing.
namespace bracket {

constexpr const char* k_foreign_code = "the reply holds a code of another request";

// For an answer to a question in English.
std::string judge_text(const Reply& reply);

// `foreign` are the codes of other requests, which must not show.
std::string judge_recall(const Reply& reply, const Codes& codes, const std::vector<Codes>& foreign);

}  // namespace bracket
