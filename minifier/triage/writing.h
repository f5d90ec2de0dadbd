// A report as a person wrote it, and what its words say. account.h weighs the parts against each other.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_WRITING_H_
#define MATCHSTICK_MINIFIER_TRIAGE_WRITING_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "minifier/triage/occurrence.h"
#include "re2/re2.h"

namespace matchstick {

inline constexpr size_t kSentenceWidth = 300;

struct Saying {
  std::string text;
  int line = 1;
};

struct Prose {
  Saying title;
  std::vector<Saying> lines;     // Outside blocks of code.
  std::vector<Saying> messages;  // Short blocks that are announced as an error.
  std::vector<Saying> pasted;    // The lines of all blocks.
  bool written = false;          // It has a title or Markdown, and so is no log.
};

// Without a `title`, a heading at the top of the text is taken for one.
Prose ProseOf(absl::string_view text, absl::string_view title);

bool HasMatch(absl::string_view text, const RE2& pattern);
bool SpeaksOfCompiler(absl::string_view text);
bool SpeaksOfError(absl::string_view text);
Occurrence Told(Failure failure, const Saying& saying);

// A failure that prints no exception, such as a wrong result or a hang.
std::optional<Occurrence> SymptomIn(const Saying& sentence, bool title);
std::optional<Occurrence> SymptomInSentences(const Prose& prose);

// From a name, a message, or both, wherever each stands.
std::optional<Occurrence> ExceptionIn(const Prose& prose);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_WRITING_H_
