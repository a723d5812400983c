#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// Error rates of the whole method under known noise.
namespace bracket::test {

// In log rate.
struct NoiseModel {
  std::string name;
  double request = 0.01;
  double launch = 0.005;
  double shared = 0.5;       // of the launch variance, between all cells
  double ramp = 0;           // slower with each arm
  double warm_up = 0;        // starts this much faster, and decays with a time constant of one arm
  double walk = 0;           // a step with each request, felt by all cells
  double own_walk = 0;       // the same, for each cell by itself
  double bursts = 0;         // the share of requests that are slowed, by 20% on average
  double odd_arms = 0;       // the share of arms that are off by `odd_size`
  double odd_size = -0.128;  // 12% slow
  double wave = 0;           // amplitude, with a period of 7 arms
  double jump = 0;           // a lasting step at a random arm
  double loud_cell = 1;      // multiplies the first cell's launch noise
  bool heavy_tails = false;  // launch noise is Student's t with 3 degrees of freedom
  bool recorded = false;     // windows of tests/data/launches.csv in place of all the above
};

// quiet, launch, ramp, warm-up, walk, bursts, slow arm, noisy
std::vector<NoiseModel> standard_models();
// Recorded noise, and kinds that the standard models lack.
std::vector<NoiseModel> further_models();

struct Experiment {
  NoiseModel noise;
  int cells = 4;
  double loss_pct = 0;  // in one cell
  int runs = 2000;
  int most_brackets = 8;
  bool interleave = false;
  // Not three requests a cell, but what the defaults give for 1k and 32k, with launches of this many seconds.
  std::optional<double> default_launch_s;
  double budget_s = 1e6;
};

// Percentages of runs, but for the last two.
struct Rates {
  double any_change = 0;  // a `slower` or `faster` in any cell
  double pass = 0;
  double found = 0;    // the cell with the loss is `slower`
  double covered = 0;  // of gated cells, whose printed interval holds the truth
  double brackets = 0;
  double minutes = 0;
};

Rates calibrate(const Experiment& experiment);

// A sweep of `candidates`, one of which has the loss in every cell. `any_change` counts runs in which two
// identical sides are not tied, and `found` those in which the one with the loss is last, and not tied for
// first.
Rates calibrate_sweep(const Experiment& experiment, int candidates);

// How far a prompt's text moves tokens a step, in log rate.
struct TextLuck {
  double shared = 0;  // alike on both sides, as when they write the same reply
  double own = 0;     // on each side by itself
};

// The spec check on ten tasks. The loss is in all of them, and `found` and `covered` are about their total.
Rates calibrate_tasks(const Experiment& experiment, TextLuck luck);

// Percentages of searches, and means.
struct SearchRates {
  double right = 0;   // it names the commit, and no other
  double wrong = 0;   // it names another, or gives a range without it
  double builds = 0;  // the two ends too
  double brackets = 0;
};

// `bisect` among 500 commits, of which one at random brings the experiment's loss in decode.
SearchRates calibrate_search(const Experiment& experiment);

}  // namespace bracket::test
