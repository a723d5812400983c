#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bracket {

// The whole of `text` as a finite number.
std::optional<double> to_number(std::string_view text);

// These throw InputError, naming `flag`, the value and a form that would work.
// "512", "32k", "1M"; k is 1024.
int parse_tokens(std::string_view flag, std::string_view text, int least);
// "1k,32k", and llama-bench's ranges "1k-8k*2" and "256-1024+256". Repeats are dropped.
std::vector<int> parse_token_list(std::string_view flag, std::string_view text, int least);
int parse_count(std::string_view flag, std::string_view text, int least, int most);
// "45s", "20m", "1h30m", "500ms"; a bare number is seconds.
double parse_seconds(std::string_view flag, std::string_view text);

// "512M", "24G", "1.5GiB", in MiB; G is 1024 M.
double parse_mib(std::string_view flag, std::string_view text);

// "32k" for 32768, "500" for 500.
std::string format_tokens(int tokens);
// "0.4 s", "45 s", "3 min 20 s", "2 h 5 min".
std::string format_seconds(double seconds);

// About four digits, or "-".
std::string figure(std::optional<double> value);

std::string signed_pct(double value);

}  // namespace bracket
