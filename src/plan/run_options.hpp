#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/check.hpp"
#include "llama/command_line/side.hpp"

namespace bracket {

// One model's own entry for one side.
struct SideOfModel {
  Layer layer;
  std::string command;  // in place of the side's
  std::string model;
  std::string source;
};

struct ModelOptions {
  std::string path;
  std::string label;   // the roster's name for it; without one, the file's
  std::string source;  // for messages: "config.yaml:12"; empty for -m
  std::string base;    // where a relative path starts
  Strings aliases;
  Layer layer;
  std::string program;  // the binary that the roster serves it with, for a side that names none
  std::map<std::string, SideOfModel> sides;
  Settings settings;
  Strings notes;
  std::optional<Container> container;  // in place of `program`
  bool is_imported = false;
  std::vector<ModelOptions> on_new;  // one at most: how a second roster serves it, for the candidates
};

// A run as flags and files describe it, before anything is validated.
struct RunOptions {
  std::vector<SideOptions> sides;  // the baseline first
  std::vector<ModelOptions> models;
  Settings flags;  // these win over a model's settings,
  Settings probe;  // and those over these
  Strings skipped;
  std::vector<LeftOut> left_out;
  Strings warnings;
  bool needs_model = true;
  bool has_router = false;  // the sides are a router's command line, and `models` are its models

  Settings settings() const { return probe.overridden_by(flags); }
};

// From --api-key or --api-key-file; empty without either. Throws InputError.
std::string url_key(const Settings& settings);

// Throws InputError, naming the value and the fix.
Plan make_plan(const CheckList& checks, const RunOptions& options, const Environment& outer);

// It decides which checks run by default.
enum class RunKind { one_side, sweep, comparison };

// Throws InputError, naming the value and the fix.
CheckPlan make_check_plan(const CheckList& checks, Settings settings, RunKind kind);

}  // namespace bracket
