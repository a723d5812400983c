#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "stats/statistics.hpp"

// What the arms of one cell say. All is in log rate, so higher is better and 0.01 is about 1%.
// docs/verdicts.md explains the method.
namespace bracket {

struct Reading {
  int repetition = 0;
  double value = 0;
};

// One arm's valid requests in one cell.
struct ArmReadings {
  int launch = 0;
  int bracket = 0;
  double position = 0;  // among the model's arms
  bool is_new = false;
  std::vector<Reading> readings;
  double text_variance = 0;  // its share of what the choice of prompts is known to add
  int resumes = 0;           // arms on two sides of a resume are never held against each other
  // Known from elsewhere, where a request is repeated only when it looks disturbed.
  std::optional<double> request_noise;
};

// The standard deviation of a request around its own arm, which a few disturbed requests do not move.
double request_noise(std::span<const ArmReadings> arms);
// The mean of the arm's requests, less those that lie far from its median.
double level_of(const ArmReadings& arm, double request_noise);

// Requests that were far slower than the others around them.
struct Stalls {
  Tally on_old;
  Tally on_new;
  int gross_on_old = 0;  // those that took three times as long, or more
  int gross_on_new = 0;
  double cost = 0;       // what counting them would take off the delta
  bool counted = false;  // they keep to one side so clearly that they are part of the result
};

struct Evidence {
  int brackets = 0;  // that count; with none, nothing below is set
  double old_level = 0;
  double new_level = 0;

  // The variance of the delta is `weight` times that of one arm.
  double weight = 0;
  double spread = 0;  // an arm's variance, as seen between arms
  double floor = 0;   // the part of it that request noise alone implies
  double degrees_of_freedom = 0;
  double request_noise = 0;        // a standard deviation
  double drift = 0;                // between the old arms around the first new one
  bool has_lone_requests = false;  // so its drift may be that of one disturbed request

  std::map<int, double> residuals;  // by launch; they show how far two cells share their luck
  std::map<int, double> set_aside;  // by launch, how far off each lay
  Stalls stalls;
  bool unsteady = false;  // what was left out falls on the new side too often to be sure that it is luck

  double delta() const { return new_level - old_level; }
};

// Arms that ran one after another.
Evidence bracketed_evidence(std::span<const ArmReadings> arms);
// Arms that were up together, their requests alternating.
Evidence paired_evidence(std::span<const ArmReadings> arms);

}  // namespace bracket
