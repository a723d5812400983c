#pragma once

#include "base/text.hpp"

// The parts of a server's command, log and requests that may go into a public bug report. Each is built from
// a list of what is known to be harmless, and all else is left out.
namespace bracket {

// A stored command as `./llama-server FLAGS`. A file keeps its name only if it is a model, and a value that
// is not a number or one of llama.cpp's own words becomes VALUE. Those values are added to `left_out`.
std::string public_command(const std::string& stored, Strings& left_out);

// The lines that have a known form, such as a failed assertion, cut down to that form. Where the log may
// quote the user, such a form could be a part of the quotation, so less of it is kept.
Strings public_log_lines(std::string_view log, bool may_quote_user);

// One of our own requests, less the model's name and any text that came from `extra_body`.
std::string public_request(const std::string& body, const std::string& extra_body);

// `text` with "..." wherever it repeats a stretch of one of `private_texts`.
std::string without_quotations(const std::string& text, const Strings& private_texts);

}  // namespace bracket
