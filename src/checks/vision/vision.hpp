#pragma once

#include "base/json_fwd.hpp"
#include "harness/assessment.hpp"
#include "harness/context.hpp"

// Whether pictures and sounds reach the model. docs/vision.md has the method.
namespace bracket {

constexpr const char* k_vision = "vision";

// The values of a try.
struct Sight {
  int prompt_tokens = 0;
  int status = 0;  // of a refusal
  std::string answer;
  bool is_right = false;
  // For each word of the caption, how much likelier it is behind its own picture than behind the control.
  // Empty when the server gives no probabilities.
  std::vector<double> gains;
};

// A conversation about pictures, and a control that differs only in one of them.
struct Scene {
  std::string name;
  std::string medium;  // as /props names it
  std::string about;   // "a picture of one pixel"
  std::function<Json(bool is_control)> messages;
  std::string caption;  // which is true of it, and not of the control
  std::string answer;   // the word in that which the model should give by itself
  int pictures = 1;
  int tokens = 300;  // roughly, on a model that takes a picture at its own size
};
const std::vector<Scene>& scenes();
// Null for a case that is no scene.
const Scene* scene_named(const std::string& name);

bool takes(const RunView& view, const std::string& side, const std::string& medium);
// What the baseline took for its first scene and the control; 0 until then.
double first_scene_s(const RunView& view);

Cases vision_cases(const Known& known);
Rulings compare_vision(const Comparison& comparison);
Timed timed_encoder();
void note_slow_encoder(const Assessment& assessment);

struct PictureWorkload {
  int side = 0;  // in pixels
};
Workload picture_workload(const PictureWorkload& sizes);

}  // namespace bracket
