#include "llama/requests/text_flaws.hpp"
#include "support/fixtures.hpp"

using namespace bracket;

TEST_CASE("a reply is stuck when it ends in one short thing over and over") {
  std::string text = "Ice floats because";
  for (int i = 0; i < 11; ++i) text += " the";
  CHECK_FALSE(is_stuck(text));
  CHECK(is_stuck(text + " the"));
  CHECK(is_stuck("So" + std::string(20, '!')));
  CHECK_FALSE(is_stuck(std::string(40, '-') + "\nA heading is no fault."));
  CHECK_FALSE(is_stuck(""));
}

TEST_CASE("markers are told from text that only looks like them") {
  CHECK(leaked_marker("Blue.<|im_end|>") == "<|im_end|>");
  CHECK(leaked_marker("Blue.</s>") == "</s>");
  CHECK(leaked_marker("a<\uFF5Cend\u2581of\u2581sentence\uFF5C>") ==
        "<\uFF5Cend\u2581of\u2581sentence\uFF5C>");
  CHECK(leaked_marker("f <| x |> g, <b>bold</b>, a <|") == "");
}
