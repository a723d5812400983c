#include "harness/scripted/stand_in.hpp"
#include "llama/gguf/family_model.hpp"
#include "llama/requests/prose.hpp"
#include "support/fixtures.hpp"

using namespace bracket;

TEST_CASE("a stand-in keeps the user's flags, but for those that are about the weights or the GPU") {
  Side side{.label = "new"};
  side.command.args = split(
      "serve -ngl 99 -np 4 -md d.gguf --jinja -ot exps=CPU --ctx-checkpoints 8 --lora a.gguf -c 262144 "
      "--temp 0.6 --mmproj p.gguf -ctk q8_0 --spec-type draft-mtp -ncmoe 20 -ts 1,1 -hf a/b --swa-full -dev "
      "CUDA0 -ub 2048",
      ' ');
  side.command.env = {{"LLAMA_ARG_N_GPU_LAYERS", "99"}, {"LLAMA_ARG_CACHE_RAM", "0"}};
  const Command command = stand_in_side(side, {{"LLAMA_ARG_MMPROJ", "p.gguf"}}).command;
  CHECK(
      join(command.args, " ") ==
      "serve -np 4 --jinja --ctx-checkpoints 8 --temp 0.6 -ctk q8_0 --swa-full -c 32768 -t 1 -b 128 -ub 64");
  CHECK(command.env == Environment{{"CUDA_VISIBLE_DEVICES", "-1"},
                                   {"GGML_NO_BACKTRACE", "1"},
                                   {"HIP_VISIBLE_DEVICES", "-1"},
                                   {"LLAMA_ARG_CACHE_RAM", "0"},
                                   {"LLAMA_ARG_DEVICE", "none"}});
  CHECK(command.unset == Strings{"LLAMA_ARG_MMPROJ"});
}

TEST_CASE("a stand-in has the kind of memory, the template and the markers that it is given") {
  const TempFolder folder;
  const Dialect dialect{.chat_template = "{{ '<|go|>' }}",
                        .markers = {{"<|go|>", TokenType::control}, {"a", TokenType::user_defined}},
                        .endings = {"<|stop|>"},
                        .bos = "<s>"};
  for (const MemoryKind memory : {MemoryKind::plain, MemoryKind::sliding_window, MemoryKind::recurrent}) {
    write_file(folder.path() / "m.gguf", make_stand_in_model({memory, dialect, "", prose_words()}));
    const ModelHeader header = read_model_header(folder.path() / "m.gguf");
    CHECK(header.memory == memory);
    CHECK(header.chat_template == dialect.chat_template);
    CHECK(header.special_tokens.at(header.end_tokens.at(0)).text == "<|stop|>");
    CHECK(header.special_tokens.size() == 3);  // "a" is a letter already
  }
}
