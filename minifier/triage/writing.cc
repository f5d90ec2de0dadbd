#include "minifier/triage/writing.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "minifier/triage/lines.h"
#include "minifier/triage/plain_text.h"
#include "minifier/triage/stage_clues.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr size_t kMostMessageLines = 6;

bool IsMessageBlock(const std::vector<Saying>& block, absl::string_view announcement) {
  static const LazyRE2 kCodeOrLog = {
      R"(^(?:[@#$>%!\[{(]|(?:import|from|def|class|with|for|if|return|python3?|pip3?|git|cd|export|conda|torchrun|pytest) )"
      R"(|[\w.\[\], ]+ ?=[^=]|[\w.]+\(.*\)$|File |Traceback|\d|-|\./))",
      RE2::Latin1};
  return !block.empty() && block.size() <= kMostMessageLines && SpeaksOfError(announcement) &&
         std::ranges::count(block[0].text, ' ') >= 2 && !HasMatch(block[0].text, *kCodeOrLog) &&
         std::ranges::none_of(block, [](const Saying& line) { return absl::StartsWith(line.text, "File "); });
}

}  // namespace

Prose ProseOf(absl::string_view text, absl::string_view title) {
  // A tracker may print a few lines of its own above the title.
  constexpr size_t kMostLinesAboveTitle = 3;
  Prose prose = {.title = {std::string(title)}, .written = !title.empty()};
  std::optional<std::vector<Saying>> block;
  const auto close = [&] {
    if (block && IsMessageBlock(*block, prose.lines.empty() ? prose.title.text : prose.lines.back().text))
      prose.messages.push_back(block->front());
    block.reset();
  };
  for (int number = 1; !text.empty(); ++number) {
    const absl::string_view raw = TakeLine(text);
    const absl::string_view line = WithoutMargin(raw).text;
    const bool fence = absl::StartsWith(line, "```") || absl::StartsWith(line, "~~~");
    prose.written |= fence || absl::StartsWith(line, "### ");
    if (raw == "\f" || (fence && block)) {
      close();
    } else if (fence) {
      block.emplace();
    } else if (!block && prose.title.text.empty() && prose.lines.size() <= kMostLinesAboveTitle &&
               absl::StartsWith(line, "# ")) {
      prose = {.title = {std::string(line.substr(2)), number}, .written = true};
    } else if (!line.empty()) {
      if (block) prose.pasted.push_back({std::string(line), number});
      (block ? *block : prose.lines).push_back({std::string(line), number});
    }
  }
  close();
  return prose;
}

bool HasMatch(absl::string_view text, const RE2& pattern) {
  return RE2::PartialMatch({text.data(), text.size()}, pattern);
}

bool SpeaksOfCompiler(absl::string_view text) {
  static const LazyRE2 kWords = {
      R"((?i)\bcompil(?:e|ed|ing|ation)\b|_compile\b|dynamo|inductor|\baot(?:i|_| ?autograd))"
      R"(|\bpt2\b|torch\.export|cuda ?graph|flex_?attention)",
      RE2::Latin1};
  static const RE2& exceptions = *new RE2(CompilersExceptions(), RE2::Latin1);
  return HasMatch(text, *kWords) || HasMatch(text, exceptions);
}

bool SpeaksOfError(absl::string_view text) {
  static const LazyRE2 kWords = {R"((?i)error|exception|\bfail|\bcrash|\braise|\bthrow|\bassert|\bdies\b)",
                                 RE2::Latin1};
  return HasMatch(text, *kWords);
}

Occurrence Told(Failure failure, const Saying& saying) {
  return {.identity = {std::move(failure)},
          .evidence = Occurrence::Evidence::kMention,
          .excerpt = OneLine(saying.text, kSentenceWidth),
          .line = saying.line,
          .told = true};
}

}  // namespace matchstick
