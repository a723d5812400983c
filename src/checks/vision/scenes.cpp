#include "base/json.hpp"
#include "checks/vision/vision.hpp"
#include "llama/media/media.hpp"

namespace bracket {
namespace {

constexpr const char* k_ask_colour = "What colour is this picture? Answer in one word.";
constexpr const char* k_ask_number = "What number is written in this picture?";

Json user_turn(std::vector<Json> parts, const std::string& question) {
  parts.push_back(text_part(question));
  return {{"role", "user"}, {"content", parts}};
}

Json plain_picture(const Colour& colour) {
  return picture_part({.background = colour});
}

// Red against blue, which also shows channels in the wrong order.
Colour telling_colour(bool is_control) {
  return is_control ? k_blue : k_red;
}

auto one_of_two(const Picture& own, const Picture& control, const char* question) {
  return [=](bool is_control) {
    return Json::array({user_turn({picture_part(is_control ? control : own)}, question)});
  };
}

Scene colour_scene(const char* name, const char* about, Picture own) {
  Picture control = own;
  own.background = telling_colour(false);
  control.background = telling_colour(true);
  return {name, "images", about, one_of_two(own, control, k_ask_colour), "The picture is plain red.", "red"};
}

Scene number_scene(const char* name, const char* about, Picture own) {
  Picture control = own;
  own.marks = "4072";
  control.marks = "1247";
  const int tokens = std::clamp(own.width * own.height / 800, 300, 4096);
  return {name,   "images", about, one_of_two(own, control, k_ask_number), "The number is 4072.",
          "4072", 1,        tokens};
}

Json two_in_a_message(bool is_control) {
  return Json::array({user_turn({plain_picture(k_green), plain_picture(telling_colour(is_control))},
                                "What colour is the second picture?")});
}

Json two_in_either_order(bool is_control) {
  return Json::array(
      {user_turn({plain_picture(telling_colour(!is_control)), plain_picture(telling_colour(is_control))},
                 "What colour is the second picture?")});
}

Json two_in_a_history(const Colour& first, const Colour& second, const char* question) {
  return Json::array({user_turn({plain_picture(first)}, "Here is the first picture."),
                      {{"role", "assistant"}, {"content", "I have it."}},
                      user_turn({plain_picture(second)}, question)});
}

Json disc_on_one_side(bool is_control) {
  return Json::array({user_turn({picture_part({448, 224, k_white, is_control ? " *" : "* ", k_red})},
                                "Is the red disc on the left or on the right?")});
}

Json one_tone(bool is_control) {
  return Json::array({user_turn({tone_part(is_control ? 3500 : 150)}, "Is this tone low or high?")});
}

}  // namespace

// The most telling first, since a slow encoder leaves time for only a few.
const std::vector<Scene>& scenes() {
  static const std::vector<Scene> k_scenes = {
      colour_scene("colour", "a picture's colour", {}),
      {"sound", "audio", "a tone", one_tone, "The tone is a low hum.", "low", 1, 750},
      {"second-of-two", "images", "the second picture of a message", two_in_a_message,
       "The second picture is red.", "red", 2},
      number_scene("digits", "digits in a picture", {448, 224}),
      colour_scene("one-pixel", "a picture of one pixel", {1, 1}),
      {"order", "images", "the order of two pictures", two_in_either_order, "The second picture is red.",
       "red", 2},
      {"later-turn", "images", "a picture in a later turn",
       [](bool is_control) {
         return two_in_a_history(k_green, telling_colour(is_control), "What colour is this new picture?");
       },
       "The new picture is red.", "red", 2},
      colour_scene("jpeg", "a JPEG", {.width = 301, .height = 203, .format = PictureFormat::jpeg}),
      {"earlier-turn", "images", "a picture in an earlier turn",
       [](bool is_control) {
         return two_in_a_history(telling_colour(is_control), k_green, "What colour was the first picture?");
       },
       "The first picture was red.", "red", 2},
      {"left-or-right", "images", "where something is in a picture", disc_on_one_side,
       "The disc is on the left.", "left"},
      colour_scene("wide", "a very wide picture", {1500, 40}),
      colour_scene("tall", "a very tall picture",
                   {.width = 33, .height = 900, .format = PictureFormat::png_with_alpha}),
      number_scene("large", "a large picture",
                   {.width = 2400, .height = 1500, .format = PictureFormat::jpeg})};
  return k_scenes;
}

const Scene* scene_named(const std::string& name) {
  return find_or_null(scenes(), [&](const Scene& it) { return it.name == name; });
}

}  // namespace bracket
