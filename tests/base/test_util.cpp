#include "base/units.hpp"
#include "support/fixtures.hpp"
#include "support/property.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("sizes are read as llama-bench writes them") {
  CHECK(parse_token_list("-p", "1k,32K, 500", 1) == std::vector{1024, 32768, 500});
  CHECK(parse_token_list("-p", "1k-8k*2,1.5k,1M,1024", 1) ==
        std::vector{1024, 2048, 4096, 8192, 1536, 1048576});
  CHECK(parse_token_list("-d", "0-512+256", 0) == std::vector{0, 256, 512});
  for (const char* bad :
       {"", "1kb", "-5", "1.3", "nan", "1e99", "1k,,2k", "1k-2k", "2k-1k*2", "1k-2k*1", "32-16M+1", "0"}) {
    CHECK_HAS(refusal([&] { parse_token_list("-p", bad, 32); }), "-p '");
  }
}

TEST_CASE("durations take units and refuse what is unclear") {
  CHECK(parse_seconds("--budget", "45s") == 45);
  CHECK(parse_seconds("--budget", "90") == 90);
  CHECK(parse_seconds("--budget", "1h30m") == 5400);
  CHECK(parse_seconds("--budget", "20 min") == 1200);
  CHECK(parse_seconds("--budget", "500ms") == 0.5);
  for (const char* bad : {"", "soon", "-1", "5x", "1h30", "inf", "1,5m", "9999h"}) {
    CHECK_HAS(refusal([&] { parse_seconds("--budget", bad); }), "like 45s");
  }
  CHECK(format_seconds(200) == "3 min 20 s");
  CHECK(format_seconds(7500) == "2 h 5 min");
}

TEST_CASE("printable text cannot steer a terminal") {
  CHECK(printable("a\x1b[2J\n\xff\xc2\x9b 東京") == "a\\x1b[2J\\n\\xff\\u009b 東京");
  check_property([](const std::vector<unsigned char>& bytes) {
    const std::string shown = printable(std::string(bytes.begin(), bytes.end()));
    RC_ASSERT(is_utf8(shown));
    RC_ASSERT(std::ranges::none_of(shown, [](unsigned char byte) { return byte < 0x20 || byte == 0x7F; }));
  });
}

TEST_CASE("every code point survives UTF-8") {
  for (const char32_t point : {0x41U, 0x80U, 0x7FFU, 0x800U, 0xE000U, 0xFFFFU, 0x10000U, 0x10FFFFU}) {
    std::string text;
    append_utf8(text, point);
    CHECK(utf8_length(text) == text.size());
    CHECK(static_cast<unsigned>(code_point(text)) == static_cast<unsigned>(point));
  }
  for (const char* bad : {"\xC0\x80", "\xED\xA0\x80", "\xE6\x9D", "\xF4\x90\x80\x80"})
    CHECK_FALSE(is_utf8(bad));
}

TEST_CASE("a text file reads the same however it was saved") {
  const TempFolder folder;
  const auto read = [&](const std::string& bytes) {
    write_file(folder.path() / "f", bytes);
    return read_text_file(folder.path() / "f", "--corpus", 100);
  };
  using namespace std::string_literals;
  for (const auto& saved : {"é\nb"s, "\xEF\xBB\xBFé\r\nb"s, "é\rb"s, "\xFF\xFE\xE9\0\r\0\n\0b\0"s})
    CHECK(read(saved) == "é\nb");
  for (const auto& saved : {"\xE9\r\nb"s, "éé\xC3"s, "\xFE\xFF\0\xE9"s})
    CHECK_HAS(refusal([&] { read(saved); }), "is not valid UTF-8");
  CHECK_HAS(refusal([&] { read("PK\0\0"s); }), "is not text");
  CHECK_HAS(refusal([&] { read(std::string(101, 'a')); }), "over the limit");
  CHECK_HAS(refusal([&] { read_text_file(folder.path(), "--corpus", 100); }), "Is a directory");
}
