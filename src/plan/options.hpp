#pragma once

#include "harness/check.hpp"

namespace bracket {

// The options of a run as a whole.
namespace option {

inline constexpr Option k_checks{"checks", "LIST", "Exactly these of: ", list};
inline constexpr Option k_case{"case", "PATTERN",
                               "Only these cases, as CASE or CHECK:CASE; * matches anything", list};
inline constexpr Option k_no_think{"no-think", "", R"(Send chat_template_kwargs: {"enable_thinking": false})",
                                   on_off};
inline constexpr Option k_extra_body{"extra-body", "JSON", "Fields to add to every request", json};
inline constexpr Option k_accept{"accept", "LIST",
                                 "Cases whose change is known, and must not fail the run; * matches anything",
                                 list, measuring};
inline constexpr Option k_llama_swap{
    "llama-swap", "FILE",         "Take the models and their flags from llama-swap's config", path, measuring,
    "",           "models-preset"};
inline constexpr Option k_models_preset{
    "models-preset", "FILE", "The same, from llama-server's INI presets", path, measuring, "", "llama-swap"};
inline constexpr Option k_only{"only", "LIST", "Just these models of the roster; * matches anything", list,
                               measuring};
inline constexpr Option k_except{"except", "LIST", "All models of the roster but these", list, measuring};
inline constexpr Option k_new_llama_swap{"new-llama-swap", "FILE",
                                         "A second llama-swap config, for the new side", path, comparing};
inline constexpr Option k_new_like_old{"new-like-old", "", "New runs old's command line with its own binary",
                                       on_off, comparing};
inline constexpr Option k_repo{"repo", "DIR", "Your clone of llama.cpp, from which git:REF is built", path,
                               serving};
inline constexpr Option k_cmake_args{
    "cmake-args", "FLAGS",        "For those builds, on top of the options of your own build", list, serving,
    "",           "build-command"};
inline constexpr Option k_build_command{
    "build-command", "COMMAND", "In place of cmake; it must leave build/bin/llama-server",
    command,         serving,   "",
    "cmake-args"};
inline constexpr Option k_backend{
    "backend", "NAME", "Which archive of a release: cpu, vulkan, cuda, cuda-13... (the other side's)", text,
    serving};
inline constexpr Option k_budget{
    "budget", "T", "End the run within this time, with what matters most done first", text, measuring};
inline constexpr Option k_seed{"seed", "N", "Reproduces the prompts", text, measuring};
inline constexpr Option k_brackets{"brackets", "N", "Exactly N (default: until decided or out of budget)",
                                   text, comparing};
inline constexpr Option k_margin{"margin", "PERCENT", "The smallest change that matters (2)", text,
                                 comparing};
inline constexpr Option k_cooldown{"cooldown", "T", "Wait between launches", text, comparing};
inline constexpr Option k_rank{
    "rank", "", "Look for the best side, and exit 0 once ranked (default for a matrix)", on_off, comparing};
inline constexpr Option k_output{"output", "FORMAT", "text, md, json, csv, html, junit, prom or issue",
                                 text,     serving,  "-o"};
inline constexpr Option k_verbose{"verbose", "", "Show every case and table", on_off, serving, "-v"};
inline constexpr Option k_out{"out", "DIR", "The run folder (default: a new one under results/)", path,
                              serving};
inline constexpr Option k_results{"results", "DIR", "Where run folders go (results/)", path, measuring};
inline constexpr Option k_keep{"keep", "N", "Delete all but the newest N runs there", text, measuring};
inline constexpr Option k_quiet{"quiet", "",      "No progress, and no report for a plain pass",
                                on_off,  serving, "-q"};
inline constexpr Option k_skip_unchanged{
    "skip-unchanged", "", "Give an earlier run's verdict if builds, models and plan are the same", on_off,
    measuring};
inline constexpr Option k_before{"before", "COMMAND", "Run this first, as to stop your own server", command,
                                 measuring};
inline constexpr Option k_after{"after", "COMMAND", "Run this last, however the run ends", command,
                                measuring};
inline constexpr Option k_hook{"hook", "COMMAND",
                               "Gets the verdict in $LLAMA_BRACKET_VERDICT, and the JSON report on stdin",
                               command, measuring};
inline constexpr Option k_webhook{"webhook", "URL", "Gets the verdict as a JSON POST", text, measuring};
inline constexpr Option k_lock{
    "lock", "FILE", "Runs with the same lock take turns (one for the machine)", path, serving, "", "no-lock"};
inline constexpr Option k_no_lock{"no-lock", "", "Run beside other runs", on_off, serving, "", "lock"};
inline constexpr Option k_lock_wait{"lock-wait", "T", "Longest wait for the lock, then exit 4 (the budget)",
                                    text, serving};
inline constexpr Option k_timeout{"timeout", "T", "Longest silence once a server is generating (60s)", text,
                                  serving};
inline constexpr Option k_load_timeout{
    "load-timeout", "T", "Longest wait for a server to load (10 times --timeout)", text, serving};
inline constexpr Option k_prefill_timeout{
    "prefill-timeout", "T", "Longest wait for a first token (from the measured rate)", text, serving};
inline constexpr Option k_api_key{"api-key", "KEY", "For URL sides", text, serving, "", "api-key-file"};
inline constexpr Option k_api_key_file{
    "api-key-file", "FILE", "The same, from the first line of a file", path, serving, "", "api-key"};
inline constexpr Option k_ca_file{"ca-file", "FILE", "Trust this certificate for HTTPS sides", path, serving};
inline constexpr Option k_insecure{"insecure", "", "Do not verify HTTPS certificates", on_off, serving};

}  // namespace option

// Those, and every check's own, in the order of --help.
std::vector<Option> all_options(const CheckList& checks);

}  // namespace bracket
