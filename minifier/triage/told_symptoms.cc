// The words in which people tell of failures that print no exception.
#include <algorithm>
#include <array>
#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "minifier/triage/writing.h"
#include "support/text.h"

namespace matchstick {
namespace {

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
    {{R"((?i)\bseg ?fault|segmentation (?:fault|violation|error))"},
     {R"(SIGSEGV|(?i:core ?dump|access violation))"},
     KilledBy<SIGSEGV>},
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
      R"(|\b(?:results?|outputs?|gradients?|values?|numeric(?:al)?) (?:mismatch|discrepanc|divergence))"
      R"(|\b(?:mismatch|discrepancy|divergence|inconsistency) between (?:the )?(?:eager|compiled?)|(?:does not|doesn't|do not|don't) match (?:the )?eager)"
      R"(|\b(?:produces?|returns?|gives?|yields?|results? in|leads? to|becomes?) (?:all )?`?nans?\b)"},
     {R"((?i)\b(?:wrong|incorrect|inconsistent|inaccurate|different|divergent|stale|bad|unexpected|mismatch\w*|zero))"
      R"( (?:\S+ ){0,3}(?:results?|outputs?|gradients?|grads?|numerics|loss|behaviou?rs?|predictions?)\b)"
      R"(|\b(?:wrong|incorrect)\b|\bsilent|\bnans?\b|\bblack images?|\bdiscrepanc|\binconsistenc|\bdiverg)"
      R"(|(?:compile|inductor)\S* mismatch)"
      R"(|\b(?:ignor(?:es|ed)|drop(?:s|ped)|loses|lost|stale|corrupts?|swallow(?:s|ed)|bypass(?:es|ed)|miscomput\w+)\b)"
      R"(|(?:n't|not|fails to|no longer) (?:raised?|thrown?|preserved?|respect|propagate|update|match)\b|\binstead of\b)"
      R"(|\b(?:accuracy|numeric\w*|precision|correctness|results?|outputs?|gradients?|values?) (?:issue|bug|problem|regression)"
      R"(|drop|mismatch|differ|loss|degrad)|\b(?:accuracy|numeric\w*|precision|absolute|relative|rounding) (?:fail|error))"
      R"(|\b(?:differs?|differen\w+|inconsistent|mismatch\w*|disagrees?|match) .*\beager|eager.* (?:mismatch|differ))"},
     [] { return Outcome{.ending = Outcome::Ending::kRaised, .divergences = {{}}}; }},
    {{R"((?i)\b(?:runs?|ran|running|goes) out of (?:\w+ )?memory|\b(?:gets?|getting|got|hits?|encounter\w*|to|with|in))"
      R"( (?:an? )?(?:CUDA |GPU )?OOMs?\b|\bit OOMs\b)"},
     {R"(\bOOM(?:s|ing|ed)?\b|(?i:out.of.memory))"},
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
  // In "if it gives a wrong result, tell us", nothing has.
  static const LazyRE2 kCondition = {R"((?i)^(?:if|unless|in case|should) [^,]*$)"};
  re2::StringPiece found;
  if (!words.Match(sentence, 0, sentence.size(), RE2::UNANCHORED, &found, 1)) return false;
  const absl::string_view before(sentence.data(), found.data() - sentence.data());
  const bool supposed = HasMatch(before, *kCondition) && sentence.find(", ", before.size()) != std::string::npos;
  return !supposed && !HasMatch(before, *kDenial);
}

// The author has put eager's numbers beside the compiled ones, and speaks of no error.
std::optional<Occurrence> ComparedOutputs(const Prose& prose) {
  static const LazyRE2 kEager = {
      R"((?i)^(?:# )?(?:eager|expected)[\w ]{0,12}[:=].*\d|\d.*(?:#|<-+) *\(?(?:eager|expected)\b)"};
  static const LazyRE2 kCompiled = {
      R"((?i)^(?:# )?(?:compiled?|inductor|actual)[\w ]{0,12}[:=].*\d|\d.*(?:#|<-+) *\(?(?:compiled?|inductor|actual)\b)"};
  static const LazyRE2 kTiming = {R"((?i)\d ?(?:[mu]?s|sec\w*|[MG]i?B|it/s|x)\b|time)"};
  const auto shows = [&](const RE2& label) {
    return std::ranges::any_of(
        prose.pasted, [&](const Saying& line) { return HasMatch(line.text, label) && !HasMatch(line.text, *kTiming); });
  };
  if (SpeaksOfError(prose.title.text) || !shows(*kEager) || !shows(*kCompiled)) return std::nullopt;
  return SymptomIn({"the compiled results differ from eager", prose.title.line}, /*title=*/false);
}

}  // namespace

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
  return ComparedOutputs(prose);
}

}  // namespace matchstick
