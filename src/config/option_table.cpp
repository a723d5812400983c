#include "config/option_table.hpp"

namespace bracket {

std::span<const Setting> all_settings() {
  using enum Setting::Shape;
  using enum Setting::Scope;
  static const std::vector<Setting> k_settings = {
      {&Settings::checks, "checks", "", "LIST", list, model,
       "Exactly these of: parser, tools, speed, spec, load, cache, recall, memory, api"},
      {&Settings::prompt_tokens, "n-prompt", "-p", "LIST", list, model,
       "Prompt tokens (1k,32k, shrunk to fit)"},
      {&Settings::generated_tokens, "n-gen", "-n", "N", text, model, "Generated tokens (256)"},
      {&Settings::depths, "n-depth", "-d", "LIST", list, model, "Tokens already in the context (0)"},
      {&Settings::repetitions, "repetitions", "-r", "N", text, model,
       "Requests per workload and arm (3, then as pays best)"},
      {&Settings::spec_context, "spec-context", "", "LIST", list, model,
       "Prompt tokens for the spec check; 0 is the task alone (0,8k, shrunk to fit)"},
      {&Settings::concurrency, "concurrency", "", "LIST", list, model,
       "Load: streams at once, level by level (1,2,4,8)"},
      {&Settings::rate, "rate", "", "LIST", list, model,
       "Load: requests a second, however slowly they are answered"},
      {&Settings::arrivals, "arrivals", "", "KIND", text, model,
       "Load: constant (default) or poisson, for --rate"},
      {&Settings::duration, "duration", "", "T", text, model, "Load: how long each level sends (20s)"},
      {&Settings::requests, "requests", "", "N", text, model, "Load: how many requests each level sends"},
      {&Settings::warm_up, "warmup", "", "T", text, model,
       "Load: untimed load ahead of the first level (one short round)"},
      {&Settings::drain, "drain", "", "T", text, model,
       "Load: longest wait for a level's last replies (--timeout, and two rounds)"},
      {&Settings::shared_prefix, "shared-prefix", "", "N", text, model,
       "Load: tokens that all prompts begin with, and may cache"},
      {&Settings::replay, "replay", "", "FILE", path, model, "Load: send these OpenAI requests, one a line"},
      {&Settings::goodput, "goodput", "", "LIST", list, model,
       "Load: limits of a good request, like ttft=500ms,tpot=50ms,stall=1s,latency=10s"},
      {&Settings::corpus, "corpus", "", "FILE", path, model, "Take the prompts' text from this file"},
      {&Settings::scenarios, "scenarios", "", "PATH", paths, model,
       "Tool-call cases, tasks and requests: a file, a folder or a shipped name; may be repeated"},
      {&Settings::tool_tries, "tool-tries", "", "N", text, model,
       "Tries of each case before the sides are compared (1)"},
      {&Settings::chat_template_file, "chat-template-file", "", "FILE", path, model,
       "The template for the parser check; needs no -m"},
      {&Settings::no_think, "no-think", "", "", on_off, model,
       R"(Send chat_template_kwargs: {"enable_thinking": false})"},
      {&Settings::extra_body, "extra-body", "", "JSON", json, model, "Fields to add to every request"},
      {&Settings::deep_recall, "deep-recall", "", "", on_off, model,
       "Also try recall near the context limit, and let replies run long"},
      {&Settings::memory_growth, "memory-growth", "", "N", text, model,
       "Watch memory over N distinct prompts"},
      {&Settings::max_ram, "max-ram", "", "SIZE", text, model,
       "Fail a side whose peak RAM is over this, like 24G"},
      {&Settings::max_vram, "max-vram", "", "SIZE", text, model, "The same for VRAM"},
      {&Settings::max_growth, "max-growth", "", "SIZE", text, model, "The same for growth, of either"},
      {&Settings::max_ready, "max-ready", "", "T", text, model, "The same for the time to ready"},
      {&Settings::accept, "accept", "", "LIST", list, measuring,
       "Cases whose change is known, and must not fail the run; * matches anything"},
      {&Settings::llama_swap, "llama-swap", "", "FILE", path, measuring,
       "Take the models and their flags from llama-swap's config"},
      {&Settings::models_preset, "models-preset", "", "FILE", path, measuring,
       "The same, from llama-server's INI presets"},
      {&Settings::only, "only", "", "LIST", list, measuring,
       "Just these models of the roster; * matches anything"},
      {&Settings::budget, "budget", "", "T", text, measuring, "Time for the whole run (20m a model)"},
      {&Settings::seed, "seed", "", "N", text, measuring, "Reproduces the prompts"},
      {&Settings::brackets, "brackets", "", "N", text, comparing,
       "Exactly N (default: until decided or out of budget)"},
      {&Settings::margin, "margin", "", "PERCENT", text, comparing, "The smallest change that matters (2)"},
      {&Settings::cooldown, "cooldown", "", "T", text, comparing, "Wait between arms"},
      {&Settings::interleave, "interleave", "", "", on_off, comparing,
       "Keep two sides loaded and alternate short requests (default for URLs on two hosts)"},
      {&Settings::rank, "rank", "", "", on_off, comparing,
       "Look for the best side, and exit 0 once ranked (default for a matrix)"},
      {&Settings::format, "output", "-o", "FORMAT", text, serving,
       "text, md, json, csv, html, junit or prom"},
      {&Settings::verbose, "verbose", "-v", "", on_off, serving, "Show every case and table"},
      {&Settings::out, "out", "", "DIR", path, serving, "The run folder (default: a new one under results/)"},
      {&Settings::results, "results", "", "DIR", path, measuring, "Where run folders go (results/)"},
      {&Settings::keep, "keep", "", "N", text, measuring, "Delete all but the newest N runs there"},
      {&Settings::quiet, "quiet", "-q", "", on_off, serving, "No progress, and no report for a pass"},
      {&Settings::skip_unchanged, "skip-unchanged", "", "", on_off, measuring,
       "Give an earlier run's verdict if builds, models and plan are the same"},
      {&Settings::before, "before", "", "COMMAND", command, measuring,
       "Run this first, as to stop your own server"},
      {&Settings::after, "after", "", "COMMAND", command, measuring, "Run this last, however the run ends"},
      {&Settings::hook, "hook", "", "COMMAND", command, measuring,
       "Gets the verdict in $LLAMA_BRACKET_VERDICT, and the JSON report on stdin"},
      {&Settings::webhook, "webhook", "", "URL", text, measuring, "Gets the verdict as a JSON POST"},
      {&Settings::lock, "lock", "", "FILE", path, serving,
       "Runs with the same lock take turns (one for the machine)"},
      {&Settings::no_lock, "no-lock", "", "", on_off, serving, "Run beside other runs"},
      {&Settings::lock_wait, "lock-wait", "", "T", text, serving,
       "Longest wait for the lock, then exit 4 (the budget)"},
      {&Settings::timeout, "timeout", "", "T", text, serving,
       "Longest silence once a server is generating (60s)"},
      {&Settings::load_timeout, "load-timeout", "", "T", text, serving,
       "Longest wait for a server to load (10 times --timeout)"},
      {&Settings::prefill_timeout, "prefill-timeout", "", "T", text, serving,
       "Longest wait for a first token (from the measured rate)"},
      {&Settings::api_key, "api-key", "", "KEY", text, serving, "For URL sides"},
      {&Settings::api_key_file, "api-key-file", "", "FILE", path, serving,
       "The same, from the first line of a file"},
      {&Settings::ca_file, "ca-file", "", "FILE", path, serving, "Trust this certificate for HTTPS sides"},
      {&Settings::insecure, "insecure", "", "", on_off, serving, "Do not verify HTTPS certificates"},
  };
  return k_settings;
}

Settings overridden(Settings lower, const Settings& higher) {
  // Each of these pairs is two ways to say one thing.
  if (higher.api_key || higher.api_key_file) lower.api_key = lower.api_key_file = {};
  if (higher.concurrency || higher.rate) lower.concurrency = lower.rate = {};
  if (higher.lock || higher.no_lock) lower.lock = lower.no_lock = {};
  if (higher.concurrency) lower.arrivals = {};
  if (higher.duration || higher.requests) lower.duration = lower.requests = {};
  if (higher.llama_swap || higher.models_preset) lower.llama_swap = lower.models_preset = {};
  for (const Setting& setting : all_settings()) {
    if (higher.*setting.field) lower.*setting.field = higher.*setting.field;
  }
  return lower;
}

}  // namespace bracket
