#include "llama/media/media.hpp"

#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

#include <cmath>
#include <map>
#include <memory>
#include <numbers>

#include "base/base64.hpp"
#include "base/json.hpp"

namespace bracket {
namespace {

// In a mark's own box, from 0 to 1.
struct Spot {
  double x;
  double y;
};

// The path of a round pen.
const std::vector<Spot>& stroke_of(char mark) {
  static const std::map<char, std::vector<Spot>> k_strokes = {
      {' ', {}},
      {'*', {{0.5, 0.5}, {0.5, 0.5}}},
      {'0',
       {{0.5, 0.2},
        {0.68, 0.27},
        {0.76, 0.5},
        {0.68, 0.73},
        {0.5, 0.8},
        {0.32, 0.73},
        {0.24, 0.5},
        {0.32, 0.27},
        {0.5, 0.2}}},
      {'1', {{0.32, 0.33}, {0.55, 0.2}, {0.55, 0.8}}},
      {'2',
       {{0.26, 0.33},
        {0.35, 0.23},
        {0.52, 0.2},
        {0.68, 0.25},
        {0.73, 0.37},
        {0.62, 0.53},
        {0.26, 0.8},
        {0.76, 0.8}}},
      {'4', {{0.64, 0.8}, {0.64, 0.2}, {0.2, 0.63}, {0.8, 0.63}}},
      {'7', {{0.24, 0.2}, {0.76, 0.2}, {0.42, 0.8}}}};
  return k_strokes.at(mark);
}

class Canvas {
 public:
  explicit Canvas(const Picture& picture)
      : m_picture(picture),
        m_channels(picture.format == PictureFormat::grey_png         ? 1
                   : picture.format == PictureFormat::png_with_alpha ? 4
                                                                     : 3),
        m_pixels(static_cast<std::size_t>(picture.width) * picture.height * m_channels, 255) {
    for (int y = 0; y < picture.height; ++y) paint_row(y, 0, picture.width, picture.background);
    for (std::size_t i = 0; i < picture.marks.size(); ++i) draw_mark(i);
  }

  std::string file() const {
    constexpr int k_jpeg_quality = 90;
    std::string bytes;
    const auto take = [](void* out, void* data, int size) {
      static_cast<std::string*>(out)->append(static_cast<const char*>(data), static_cast<std::size_t>(size));
    };
    if (m_picture.format == PictureFormat::jpeg)
      stbi_write_jpg_to_func(take, &bytes, m_picture.width, m_picture.height, m_channels, m_pixels.data(),
                             k_jpeg_quality);
    else
      stbi_write_png_to_func(take, &bytes, m_picture.width, m_picture.height, m_channels, m_pixels.data(), 0);
    return bytes;
  }

 private:
  void paint_row(int y, int from, int to, const Colour& colour) {
    if (y < 0 || y >= m_picture.height) return;
    for (int x = std::max(from, 0); x < std::min(to, m_picture.width); ++x)
      std::copy_n(colour.begin(), std::min(m_channels, 3),
                  m_pixels.begin() + (static_cast<std::ptrdiff_t>(y) * m_picture.width + x) * m_channels);
  }

  void draw_disc(double x, double y, double radius) {
    for (auto row = static_cast<int>(y - radius); row <= y + radius; ++row) {
      const double half = std::sqrt(std::max(radius * radius - (row - y) * (row - y), 0.0));
      paint_row(row, static_cast<int>(x - half), static_cast<int>(x + half), m_picture.ink);
    }
  }

  void draw_mark(std::size_t place) {
    constexpr int k_dabs = 24;
    const char mark = m_picture.marks[place];
    const double width = m_picture.width / static_cast<double>(m_picture.marks.size());
    const double radius = (mark == '*' ? 0.4 : 0.07) * std::min<double>(width, m_picture.height);
    const auto& stroke = stroke_of(mark);
    for (std::size_t i = 1; i < stroke.size(); ++i) {
      for (int dab = 0; dab <= k_dabs; ++dab) {
        const double share = 1.0 * dab / k_dabs;
        draw_disc(width * (static_cast<double>(place) + std::lerp(stroke[i - 1].x, stroke[i].x, share)),
                  m_picture.height * std::lerp(stroke[i - 1].y, stroke[i].y, share), radius);
      }
    }
  }

  const Picture& m_picture;
  int m_channels;
  std::vector<std::uint8_t> m_pixels;
};

template <class Number>
std::string little_endian(Number value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

std::string picture_file(const Picture& picture) {
  return Canvas(picture).file();
}

std::string tone_file(double hertz) {
  constexpr std::uint32_t k_rate = 16'000;
  constexpr std::uint32_t k_bytes = 2 * k_rate;
  const auto word = little_endian<std::uint32_t>;
  const auto half = little_endian<std::int16_t>;
  // One channel of 16-bit PCM.
  std::string file = "RIFF" + word(36 + k_bytes) + "WAVEfmt " + word(16) + half(1) + half(1) + word(k_rate) +
                     word(k_bytes) + half(2) + half(16) + "data" + word(k_bytes);
  for (std::uint32_t i = 0; i < k_rate; ++i)
    file += half(static_cast<std::int16_t>(12'000 * std::sin(2 * std::numbers::pi * hertz * i / k_rate)));
  return file;
}

Json text_part(const std::string& text) {
  return {{"type", "text"}, {"text", text}};
}

Json picture_part(const Picture& picture) {
  return {{"type", "image_url"}, {"image_url", {{"url", data_url(picture_file(picture))}}}};
}

Json tone_part(double hertz) {
  return {{"type", "input_audio"},
          {"input_audio", {{"data", to_base64(tone_file(hertz))}, {"format", "wav"}}}};
}

// A server goes by the bytes, whatever type is named.
std::string data_url(std::string_view picture) {
  return std::string("data:image/") + (picture.starts_with("\xFF\xD8") ? "jpeg" : "png") + ";base64," +
         to_base64(picture);
}

std::string picture_problem(std::string_view file) {
  constexpr double k_most_pixels = 100e6;
  const auto* bytes = reinterpret_cast<const stbi_uc*>(file.data());
  const auto size = static_cast<int>(file.size());
  int width = 0;
  int height = 0;
  int channels = 0;
  if (stbi_info_from_memory(bytes, size, &width, &height, &channels) == 0)
    return "it is not a PNG, JPEG, GIF or BMP file";
  if (1.0 * width * height > k_most_pixels) return "it has over 100 million pixels";
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_memory(bytes, size, &width, &height, &channels, 1), stbi_image_free);
  return pixels ? "" : "it is damaged or cut short";
}

}  // namespace bracket
