#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/json_fwd.hpp"

// The pictures and sounds that we send.
namespace bracket {

using Colour = std::array<std::uint8_t, 3>;
constexpr Colour k_red = {225, 20, 20};
constexpr Colour k_green = {20, 170, 40};
constexpr Colour k_blue = {20, 20, 225};
constexpr Colour k_white = {255, 255, 255};
constexpr Colour k_black = {0, 0, 0};

enum class PictureFormat { png, jpeg, png_with_alpha, grey_png };

struct Picture {
  int width = 224;
  int height = 224;
  Colour background = k_white;
  std::string marks;  // side by side: the digits 0, 1, 2, 4 and 7, '*' for a disc, or a blank
  Colour ink = k_black;
  PictureFormat format = PictureFormat::png;
};

std::string picture_file(const Picture& picture);
// A second of one pitch, as a WAV file.
std::string tone_file(double hertz);

// Parts of a message's content in a chat completion.
Json text_part(const std::string& text);
Json picture_part(const Picture& picture);
Json tone_part(double hertz);

std::string data_url(std::string_view picture);

// Why the library that llama-server reads pictures with cannot read this file; empty when it can.
std::string picture_problem(std::string_view file);

}  // namespace bracket
