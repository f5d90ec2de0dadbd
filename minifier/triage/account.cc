#include "minifier/triage/account.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "minifier/triage/lines.h"
#include "minifier/triage/plain_text.h"
#include "minifier/triage/stage_clues.h"
#include "minifier/triage/traces.h"
#include "re2/re2.h"
#include "support/text.h"

namespace matchstick {
namespace {

// GitHub's limit for an issue. Beyond it, a text is a log.
constexpr size_t kMostProseBytes = 65'536;
constexpr size_t kMostMessageLines = 6;
constexpr size_t kSentenceWidth = 300;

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

bool Mentions(absl::string_view text, const RE2& pattern) {
  return RE2::PartialMatch({text.data(), text.size()}, pattern);
}

bool SpeaksOfCompiler(absl::string_view text) {
  static const LazyRE2 kWords = {
      R"((?i)\bcompil(?:e|ed|ing|ation)\b|_compile\b|dynamo|inductor|\baot(?:i|_| ?autograd))"
      R"(|\bpt2\b|torch\.export|cuda ?graph|flex_?attention)",
      RE2::Latin1};
  static const RE2& exceptions = *new RE2(CompilersExceptions(), RE2::Latin1);
  return Mentions(text, *kWords) || Mentions(text, exceptions);
}

bool SpeaksOfError(absl::string_view text) {
  static const LazyRE2 kWords = {R"((?i)error|exception|\bfail|\bcrash|\braise|\bthrow|\bassert|\bdies\b)",
                                 RE2::Latin1};
  return Mentions(text, *kWords);
}

bool IsMessageBlock(const std::vector<Saying>& block, absl::string_view announcement) {
  static const LazyRE2 kCodeOrLog = {
      R"(^(?:[@#$>%!\[{(]|(?:import|from|def|class|with|for|if|return|python3?|pip3?|git|cd|export|conda|torchrun|pytest) )"
      R"(|[\w.\[\], ]+ ?=[^=]|[\w.]+\(.*\)$|File |Traceback|\d|-|\./))",
      RE2::Latin1};
  return !block.empty() && block.size() <= kMostMessageLines && SpeaksOfError(announcement) &&
         std::ranges::count(block[0].text, ' ') >= 2 && !Mentions(block[0].text, *kCodeOrLog) &&
         std::ranges::none_of(block, [](const Saying& line) { return absl::StartsWith(line.text, "File "); });
}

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

struct SymptomWords {
  LazyRE2 anywhere;
  LazyRE2 in_title;  // A sentence may use these of something else.
  Outcome (*outcome)();
};

template <int kSignal>
Outcome KilledBy() {
  return {.ending = Outcome::Ending::kSignal, .code = kSignal};
}

const std::array<SymptomWords, 7> kSymptomWords = {{
    {{R"((?i)\bseg ?fault|segmentation (?:fault|violation|error))"}, {R"(SIGSEGV|(?i:core ?dump))"}, KilledBy<SIGSEGV>},
    {{R"((?i)(?:with|get|gives) an? floating.point exception)"},
     {R"(SIGFPE|(?i:floating.point exception))"},
     KilledBy<SIGFPE>},
    {{R"((?i)aborts the (?:process|interpreter))"},
     {R"(SIGABRT|(?i:\baborts?\b|\baborted\b|double free|heap corruption))"},
     KilledBy<SIGABRT>},
    {{R"((?i)\b(?:wrong|incorrect|inconsistent|corrupt(?:ed)?|garbage|mismatched|erroneous) (?:numerical )?)"
      R"((?:results?|outputs?|values?|gradients?|grads?|answers?)\b|different (?:results?|outputs?|gradients?)\b)"
      R"(|silent(?:ly)? (?:incorrect|wrong|correctness|corrupt|miscomp)|\bmiscompil)"
      R"(|\b(?:results?|outputs?|gradients?) (?:\S+ ){0,4}(?:differs?\b|diverges?\b|(?:is|are) (?:\w+ly )?(?:wrong|incorrect|different))"
      R"(|(?:do|does)(?:n't| not) match)|\b(?:differs?|diverges?|deviates?) (?:\w+ )?from (?:the )?eager)"
      R"(|\b(?:produces?|returns?|gives?|yields?|results? in|leads? to|becomes?) (?:all )?`?nans?\b)"},
     {R"((?i)\b(?:wrong|incorrect|inconsistent|inaccurate|different|divergent|stale|bad|unexpected|mismatch\w*|zero))"
      R"( (?:\S+ ){0,3}(?:results?|outputs?|gradients?|grads?|numerics|loss|behaviou?rs?|predictions?)\b)"
      R"(|\b(?:wrong|incorrect)\b|\bsilent|\bnans?\b|\bblack images?|\bdiscrepanc|\binconsistenc|\bdiverg)"
      R"(|\b(?:accuracy|numeric\w*|precision|correctness|results?|outputs?|gradients?|values?) (?:issue|bug|problem|regression)"
      R"(|drop|mismatch|differ|loss|degrad)|\b(?:accuracy|numeric\w*|precision) (?:fail|error))"
      R"(|\b(?:differs?|differen\w+|inconsistent|mismatch\w*|disagrees?|match) .*\beager|eager.* (?:mismatch|differ))"},
     [] { return Outcome{.ending = Outcome::Ending::kRaised, .divergences = {{}}}; }},
    {{R"((?i)\b(?:runs?|ran|running|goes) out of (?:\w+ )?memory)"},
     {R"(\bOOMs?\b|(?i:out.of.memory))"},
     [] { return Outcome{.ending = Outcome::Ending::kRaised, .exceptions = {{"OutOfMemoryError"}}}; }},
    {{R"((?i)\b(?:hangs|deadlocks|freezes|gets? stuck|never (?:finishes|returns|completes|terminates))\b)"},
     {R"((?i)\b(?:hang(?:ing)?|hung|deadlock|stuck|freeze|infinite loop|takes forever)\b)"},
     [] { return Outcome{.ending = Outcome::Ending::kTimedOut}; }},
    {{R"((?i)\b(?:keeps recompiling|recompiles (?:on |at |for )?(?:every|each)|excessive recompil))"},
     {R"((?i)\bre-?compil(?:es?|ations?|ing)\b|(?:cache_size|recompile)_limit)"},
     [] { return Outcome{.ending = Outcome::Ending::kRaised, .exceptions = {{"FailOnRecompileLimitHit"}}}; }},
}};

bool Affirms(const std::string& sentence, const RE2& words) {
  static const LazyRE2 kDenial = {R"((?i)(?:\b(?:no|not|never|without|avoids?|prevents?)|n't) (?:\w+ ){0,2}$)"};
  re2::StringPiece found;
  return words.Match(sentence, 0, sentence.size(), RE2::UNANCHORED, &found, 1) &&
         !Mentions({sentence.data(), static_cast<size_t>(found.data() - sentence.data())}, *kDenial);
}

Occurrence Told(Failure failure, const Saying& saying) {
  return {.identity = {std::move(failure)},
          .evidence = Occurrence::Evidence::kMention,
          .excerpt = OneLine(saying.text, kSentenceWidth),
          .line = saying.line,
          .told = true};
}

std::optional<Occurrence> SymptomIn(const Saying& sentence, bool title) {
  for (const SymptomWords& row : kSymptomWords) {
    if (!Affirms(sentence.text, *row.anywhere) && !(title && Affirms(sentence.text, *row.in_title))) continue;
    Failure failure = Classify(row.outcome()).value_or(Failure());
    failure.stage = Stage::kUnknown;
    if (failure.check->asserted) failure.type.clear();
    failure.message = OneLine(sentence.text, kSentenceWidth);
    return Told(std::move(failure), sentence);
  }
  return std::nullopt;
}

std::optional<Occurrence> SymptomInSentences(const Prose& prose) {
  for (const Saying& line : prose.lines) {
    // Under a title that names the compiler, a sentence need not name it again.
    if (!SpeaksOfCompiler(line.text) && !SpeaksOfCompiler(prose.title.text)) continue;
    for (const absl::string_view sentence : absl::StrSplit(line.text, ". ")) {
      if (absl::EndsWith(sentence, "?")) continue;
      if (std::optional<Occurrence> symptom = SymptomIn({std::string(sentence), line.line}, false)) return symptom;
    }
  }
  return std::nullopt;
}

// Its name as `type`, and its message if one follows. Python's own exceptions count only in a title or with a message.
bool FindNamedException(const std::string& line, bool title, std::string& type, std::string& message) {
  static const RE2& named =
      *new RE2(absl::StrCat(R"((?:^|[^\w.])(?:((?:torch\._\w+\.exc\.[A-Z]\w+|(?:\w+\.)*(?:)", CompilersExceptions(),
                            R"())\b)|(?:\w+\.)*([A-Z]\w*(?:Error|Exception))\b))"),
               RE2::Latin1);
  static const LazyRE2 kMessage = {R"re(^(?:: *`?([^`]+)|`?:? ?\(?(?:`([^`]+)`|"([^"]+)"|'([^']+ [^']+)')))re",
                                   RE2::Latin1};
  static const LazyRE2 kCode = {R"(^(?:except|raise|class|from|import) |^[\w.]+\(|[rR]aises\w*\()"};
  if (!title && Mentions(line, *kCode)) return false;
  re2::StringPiece rest(line);
  for (re2::StringPiece own, pythons; RE2::FindAndConsume(&rest, named, &own, &pythons);) {
    const re2::StringPiece name = own.empty() ? pythons : own;
    std::array<std::string, 4> forms;
    RE2::PartialMatch(rest.substr(0, 2 * kSentenceWidth), *kMessage, &forms[0], &forms[1], &forms[2], &forms[3]);
    message = absl::StrCat(forms[0], forms[1], forms[2], forms[3]);
    if (own.empty() && !title && message.empty()) continue;
    // A wrapper that is only named gives way to the exception that the line names after it.
    if (type.empty() || type == "BackendCompilerFailed") type = std::string(name);
    if (!message.empty() || type != "BackendCompilerFailed") break;
  }
  return !type.empty();
}

// What a sentence gives in quotation marks after saying that something fails, or a message that is known.
std::string MessageIn(const std::string& line, bool title) {
  static const LazyRE2 kQuoted = {
      R"re((?i)(?:error|fail\w*|crash\w*|raises?|throws?|assert\w*)\b(.*?)(?:"([^"]+ [^"]+ [^"]+)"|`([^`(=]+ [^`]+ [^`]+)`))re",
      RE2::Latin1};
  static const LazyRE2 kIntroduces = {R"((?: out| message)?(?: with| saying| is)?:? )"};
  if (std::string between, one, other;
      RE2::PartialMatch(line, *kQuoted, &between, &one, &other) && (title || RE2::FullMatch(between, *kIntroduces))) {
    return one + other;
  }
  return KnownMessageIn(line);
}

// IPython's traceback starts with the name, and a program that catches the exception may log only that.
const Saying* FindLoggedName(const Prose& prose, std::string& type) {
  static const RE2& logged = *new RE2(
      absl::StrCat(R"(^([A-Z]\w+) {2,}Traceback \(|(?:^|:(?:\*\*)? )(?:\w+\.)*()", CompilersExceptions(), ")$"),
      RE2::Latin1);
  for (const std::vector<Saying>* lines : {&prose.lines, &prose.pasted}) {
    for (const Saying& line : *lines) {
      if (std::string other; RE2::PartialMatch(line.text, logged, &type, &other)) {
        type += other;
        return &line;
      }
    }
  }
  return nullptr;
}

std::optional<Occurrence> ExceptionIn(const Prose& prose) {
  std::string type;
  std::string message;
  const Saying* place = &prose.title;
  if (!FindNamedException(prose.title.text, /*title=*/true, type, message)) {
    const auto line = std::ranges::find_if(prose.lines, [&](const Saying& one) {
      return (prose.written || SpeaksOfCompiler(one.text)) && FindNamedException(one.text, false, type, message);
    });
    if (const Saying* found = line != prose.lines.end() ? &*line : FindLoggedName(prose, type)) place = found;
  }
  if (message.empty() && !prose.messages.empty()) {
    message = prose.messages[0].text;
    if (type.empty()) place = prose.messages.data();
  }
  if (message.empty()) message = MessageIn(prose.title.text, /*title=*/true);
  for (const std::vector<Saying>* lines : {&prose.lines, &prose.pasted}) {
    for (auto line = lines->begin(); message.empty() && prose.written && line != lines->end(); ++line) {
      message = lines == &prose.lines ? MessageIn(line->text, /*title=*/false) : KnownMessageIn(line->text);
      if (type.empty() && !message.empty()) place = &*line;
    }
  }
  if (type.empty() && message.empty()) return std::nullopt;
  const std::vector<Occurrence> found = Diagnose({.chain = {{.type = type, .message = message}}, .quoted = true});
  if (found.empty()) return std::nullopt;
  Occurrence occurrence = Told(found[0].failure(), *place);
  occurrence.stage_guessed = found[0].stage_guessed;
  return occurrence;
}

// The title says that something fails, and is no wish.
std::optional<Occurrence> Complaint(const Saying& title) {
  static const LazyRE2 kBroken = {
      R"((?i)\bbreaks?\b|\bbroken?\b|(?:n'?t|not) work|incompatible|\b(?:cannot|can't|unable to) |\bbug\b)",
      RE2::Latin1};
  static const LazyRE2 kWish = {
      R"((?i)^(?:\[[^\]]*\]:? *)*(?:add|improve|better|support|allow|document|make|show)\b)"
      R"(|\b(?:rfc|feature|docs?|graph.breaks?|error (?:message|msg)s?|slow(?:er)?|perf\w*)\b)",
      RE2::Latin1};
  if ((!SpeaksOfError(title.text) && !Mentions(title.text, *kBroken)) || Mentions(title.text, *kWish))
    return std::nullopt;
  Occurrence occurrence = Told({}, title);
  occurrence.detail = occurrence.excerpt;
  return occurrence;
}

}  // namespace

Account ReadAccount(absl::string_view text, absl::string_view title) {
  text = text.substr(0, kMostProseBytes);
  if (!SpeaksOfCompiler(title) && !SpeaksOfCompiler(text)) return {};
  const Prose prose = ProseOf(text, title);
  Account account = {.about_compiling = prose.written,
                     .headline = SymptomIn(prose.title, /*title=*/true),
                     .exception = ExceptionIn(prose),
                     .remark = SymptomInSentences(prose)};
  // In "wrong strides raise an error", what is wrong is only the cause of the failure.
  if (account.headline && account.headline->failure().check->asserted && SpeaksOfError(prose.title.text) &&
      !absl::StrContains(absl::AsciiStrToLower(prose.title.text), "silent")) {
    account.remark = std::exchange(account.headline, std::nullopt);
  }
  if (!account.remark) account.remark = Complaint(prose.title);
  // Only the end of an exception of Dynamo's has these words.
  if (!account.exception && absl::StrContains(text, "\nfrom user code:"))
    account.remark = Told({.stage = Stage::kDynamo, .compiling = true}, prose.title);
  return account;
}

}  // namespace matchstick
