// From a file as it was saved or pasted to plain UTF-8 text.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_PLAIN_TEXT_H_
#define MATCHSTICK_MINIFIER_TRIAGE_PLAIN_TEXT_H_

#include <string>

#include "absl/strings/string_view.h"

namespace matchstick {

// Ends a line of the program's output without ending a line of the file, as a progress bar does.
inline constexpr char kSoftBreak = '\r';
// Sets one paste apart from the next, also from a fence that the one before left open.
inline constexpr const char* kPageBreak = "\n\f\n";
inline constexpr absl::string_view kByteOrderMark = "\xEF\xBB\xBF";

// By its first few thousand bytes, as git decides it.
bool IsBinary(absl::string_view bytes);
// Removes colour codes and byte-order marks, makes line ends and spaces plain, and unfolds a traceback that was printed
// as a string literal.
void Normalize(std::string& text);

// Like `text.find(words)`, but several times as fast over a long text.
size_t FindWords(absl::string_view text, absl::string_view words);
// Takes the first line off `rest`.
absl::string_view TakeLine(absl::string_view& rest, char end = '\n');

// Shortens a text in place, from its start to its end. What lies after the last replacement can still be read.
class Rewriter {
 public:
  explicit Rewriter(std::string& text) : text_(text) {}

  // `part` is a view of the text, and no shorter than `with`.
  void Replace(absl::string_view part, absl::string_view with);
  void Finish();

 private:
  std::string& text_;
  size_t read_ = 0;
  size_t written_ = 0;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_PLAIN_TEXT_H_
