#include "llama/requests/prose.hpp"

#include <map>

#include "base/lists.hpp"

namespace bracket {
namespace {

// A capital letter in a sentence pattern stands for any word of its class.
const std::map<char, Strings>& word_classes() {
  static const std::map<char, Strings> k_classes = {
      {'P', split("baker captain farmer teacher doctor clerk miller pilot judge nurse painter driver sailor "
                  "student mayor "
                  "keeper merchant builder writer neighbour engineer gardener visitor owner printer surveyor",
                  ' ')},
      {'T',
       split(
           "letter bridge engine garden window ledger basket harbour lantern road market winter river table "
           "report machine kitchen tower field wagon library station bottle curtain ladder contract journey "
           "signal meeting orchard furnace cellar village question answer promise pattern budget valley "
           "forest "
           "harvest schedule chimney package compass drawing fence workshop island museum canal clock map "
           "storm",
           ' ')},
      {'A',
       split("narrow quiet heavy bright broken careful distant plain sudden warm wooden rough steady modest "
             "northern familiar strange patient crowded faded gentle sharp useful hidden simple costly wet "
             "small large second final local public private",
             ' ')},
      {'V',
       split("found carried mended opened measured followed watched painted described ordered checked moved "
             "noticed remembered sold borrowed studied cleaned crossed reached left built changed counted "
             "explained lost planned questioned shared tested visited weighed",
             ' ')},
      {'I', split("waited arrived paused returned agreed listened hesitated rested laughed worked travelled "
                  "complained "
                  "answered vanished stayed wondered",
                  ' ')},
      {'D', split("slowly quietly finally rarely often gladly barely nearly carefully simply soon once "
                  "already never",
                  ' ')},
      {'R', split("near behind beside beyond under across around inside past toward above along", ' ')},
      {'W', split("Monday Tuesday Wednesday Thursday Friday Saturday Sunday", ' ')},
      {'N', split("two three four five six seven eight nine ten twelve twenty forty", ' ')},
  };
  return k_classes;
}

const std::vector<Strings>& patterns() {
  static const std::vector<Strings> k_patterns = [] {
    std::vector<Strings> all;
    for (const char* pattern : {
             "The P V the A T R the T .",
             "On W the A P I , and then D V the T .",
             "Nobody had V the T before the P I R the A T .",
             "Because the T was A , the P D V another T .",
             "After N days the P V a A T that the P had V .",
             "It was a A T , though the P D I about it .",
             "When the P I , the T R the T seemed A and A .",
             "Why had the P V the T so D ?",
             "Each P who V the T also V its A T .",
             "There were N reasons for the T , and the P V only one of them .",
             "If the T had been less A , they would have V it by W .",
             "She V the T , he V the T , and the P I R the T .",
             "For N years the A T stood R the T , where every P I .",
             "Later the P wrote that the T was too A to be V .",
         }) {
      all.push_back(split(pattern, ' '));
    }
    return all;
  }();
  return k_patterns;
}

const Strings& openers() {
  static const Strings k_openers = [] {
    Strings all;
    for (const char word_class : {'T', 'P', 'A'}) {
      for (std::string word : word_classes().at(word_class)) {
        word[0] = static_cast<char>(word[0] - 'a' + 'A');
        all.push_back(word);
      }
    }
    return all;
  }();
  return k_openers;
}

bool is_punctuation(const std::string& word) {
  return is_one_of(word, {".", ",", "?"});
}

bool is_class(const std::string& word) {
  return word.size() == 1 && word_classes().contains(word[0]);
}

void append_sentence(std::string& text, Random& random) {
  for (const auto& slot : patterns()[random.below(patterns().size())]) {
    const Strings* choices = is_class(slot) ? &word_classes().at(slot[0]) : nullptr;
    if (!is_punctuation(slot) && !text.empty() && text.back() != '\n') text += ' ';
    text += choices == nullptr ? slot : (*choices)[random.below(choices->size())];
  }
}

struct Question {
  const char* text;
  std::array<const char*, 3> subject;
};

constexpr std::array k_questions = {Question{"why does ice float", {"ice", "float", "water"}},
                                    Question{"what is a leap year for", {"leap", "year", "calendar"}},
                                    Question{"how does a kite stay up", {"kite", "wind", "lift"}},
                                    Question{"why do onions make people cry", {"onion", "tear", "eye"}},
                                    Question{"why is the sea salty", {"salt", "ocean", "mineral"}},
                                    Question{"what makes bread rise", {"bread", "dough", "yeast"}},
                                    Question{"how does a compass work", {"compass", "needle", "magnet"}},
                                    Question{"why do leaves fall", {"leaves", "leaf", "tree"}}};

}  // namespace

void append_prose(std::string& text, std::size_t size, Random& random) {
  while (text.size() < size) {
    for (std::size_t sentences = 3 + random.below(6); sentences > 0; --sentences)
      append_sentence(text, random);
    text += "\n\n";
  }
}

std::string opener(std::size_t number) {
  return openers()[number % opener_count()];
}

std::size_t opener_count() {
  return openers().size();
}

Strings prose_words() {
  Strings words = openers();
  for (const auto& [name, members] : word_classes())
    words.insert(words.end(), members.begin(), members.end());
  for (const auto& pattern : patterns()) {
    for (const auto& word : pattern) {
      if (!is_class(word) && !is_punctuation(word)) add_once(words, word);
    }
  }
  return words;
}

std::string plain_question(int number) {
  constexpr std::array k_listeners = {"",
                                      " Tell a child.",
                                      " Tell a sailor.",
                                      " Tell a cook.",
                                      " Tell a farmer.",
                                      " Tell a poet.",
                                      " Tell a teacher.",
                                      " Tell a stranger."};
  const auto index = static_cast<std::size_t>(number);
  return fmt::format("In two or three sentences, {}?{}", k_questions.at(index % k_questions.size()).text,
                     k_listeners.at(index / k_questions.size() % k_listeners.size()));
}

bool is_on_topic(std::string_view reply, int number) {
  const Question& question = k_questions.at(static_cast<std::size_t>(number) % k_questions.size());
  return std::ranges::any_of(question.subject,
                             [&](const char* word) { return contains(lower(reply), word); });
}

}  // namespace bracket
