#include "minifier/triage/thread.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "minifier/checks/signature.h"
#include "minifier/triage/plain_text.h"
#include "minifier/triage/traces.h"
#include "support/text.h"

namespace matchstick {
namespace {

using Evidence = Occurrence::Evidence;

// How many of the latest occurrences a new one is compared with, beyond having the same key.
constexpr size_t kNeighbours = 4;

// Launchers raise these when a worker has died, and they say nothing of why.
bool OnlyReportsDeath(const Failure& failure) {
  return failure.type == "ChildFailedError" || failure.type == "CalledProcessError" || failure.type == "SIGTERM" ||
         failure.type == "EngineDeadError" || failure.type == "SignalException" ||
         absl::StartsWith(failure.message, "Engine core initialization failed") ||
         absl::StartsWith(failure.message, "Engine process failed to start");
}

// What the other ranks meet when one has failed.
bool FollowsDeath(const Failure& failure) {
  return failure.type == "DistBackendError" || failure.type == "DistNetworkError" || failure.type == "SIGABRT" ||
         failure.type == "BrokenPipeError" || absl::StrContains(failure.message, "by peer");
}

// Whether `later` is `earlier` again, after the compiler has logged it and raised it anew.
bool RaisesAgain(const Occurrence& earlier, const Occurrence& later) {
  constexpr size_t kTelling = 12;
  if (IsCompilers(earlier.failure()) || !IsCompilers(later.failure())) return false;
  const std::string& message = earlier.failure().message;
  const std::string words = MaskMessage(message);
  return message.size() >= kTelling && (words.empty() ? later.failure().message == message
                                                      : absl::StrContains(MaskMessage(later.failure().message), words));
}

class Collector {
 public:
  explicit Collector(size_t excerpt_bytes) : excerpt_bytes_(excerpt_bytes) {}

  void Add(const Trace& trace) {
    for (Occurrence& occurrence : Diagnose(trace)) {
      if (occurrence.evidence == Evidence::kRepro && JoinsEarlier(occurrence)) continue;
      if (occurrence.evidence < Evidence::kRepro && ComesFromRepro(occurrence)) continue;
      const auto [place, fresh] = places_.try_emplace(KeyOf(occurrence.identity), seen_.size());
      if (!fresh && seen_[place->second].occurrence.evidence >= occurrence.evidence) {
        Seen& first = seen_[place->second];
        first.occurrence.count += static_cast<int>(first.occurrence.evidence == occurrence.evidence);
        first.occurrence.swallowed &= occurrence.swallowed || first.occurrence.evidence > occurrence.evidence;
        continue;
      }
      occurrence.excerpt = Excerpt(trace.text);
      for (size_t i = Neighbours(); i < seen_.size(); ++i)
        seen_[i].echo |= RaisesAgain(seen_[i].occurrence, occurrence);
      if (fresh) seen_.emplace_back();
      seen_[place->second] = {std::move(occurrence), trace.passage,
                              trace.quoted && !absl::StrContains(trace.chain[0].type, '.')};
    }
  }

  std::vector<Occurrence> Finish() && {
    CompleteCutTraceback();
    MarkEchoes();
    std::erase_if(seen_, [](const Seen& seen) { return seen.echo; });
    std::ranges::stable_sort(seen_, {}, [](const Seen& seen) { return seen.occurrence.line; });
    MarkSymptoms();
    std::vector<Occurrence> occurrences(seen_.size());
    std::ranges::transform(seen_, occurrences.begin(), [](Seen& seen) { return std::move(seen.occurrence); });
    return occurrences;
  }

 private:
  struct Seen {
    Occurrence occurrence;
    int passage = 0;
    bool hearsay = false;  // Only prose names it, and nothing in its name says that it is the compiler's.
    bool echo = false;
  };

  size_t Neighbours() const { return seen_.size() - std::min(seen_.size(), kNeighbours); }

  std::string Excerpt(absl::string_view text) const {
    return excerpt_bytes_ == 0 ? "" : Abridged(absl::StrReplaceAll(text, {{{&kSoftBreak, 1}, "\n"}}), excerpt_bytes_);
  }

  // A log of `matchstick run` shows the program's failure, and then its repro.
  bool JoinsEarlier(const Occurrence& repro) {
    for (size_t i = Neighbours(); i < seen_.size(); ++i) {
      Occurrence& earlier = seen_[i].occurrence;
      if (earlier.evidence != Evidence::kTraceback || !Resembles(earlier.failure(), repro.failure())) continue;
      earlier.evidence = Evidence::kRepro;
      if (!repro.identity.features.empty()) earlier.identity.features = repro.identity.features;
      places_.try_emplace(KeyOf(repro.identity), i);
      return true;
    }
    return false;
  }

  // A filed report shows the repro, and then its log. For a vague failure, the log alone would be a group of its own.
  bool ComesFromRepro(const Occurrence& log) const {
    for (size_t i = Neighbours(); i < seen_.size(); ++i) {
      const Failure& failure = seen_[i].occurrence.failure();
      if (seen_[i].occurrence.evidence != Evidence::kRepro || !IsVague(failure)) continue;
      // A repro of a wrong result asserts it in words of its own.
      const bool asserts = failure.check->asserted && log.failure().type == failure.type && !log.failure().compiling &&
                           absl::EndsWith(log.program, "repro.py");
      if (asserts || (IsVague(log.failure()) && Resembles(failure, log.failure()))) return true;
    }
    return false;
  }

  // A traceback that is cut off before its exception belongs to the one exception that the title or the prose names.
  void CompleteCutTraceback() {
    Seen* cut = nullptr;
    Seen* named = nullptr;
    for (Seen& seen : seen_) {
      const Failure& failure = seen.occurrence.failure();
      Seen*& slot = failure.type.empty() ? cut : named;
      if (!failure.type.empty() && seen.occurrence.evidence >= Evidence::kTraceback) return;
      if (slot != nullptr && (failure.type.empty() || slot->occurrence.failure().type != failure.type)) return;
      if (slot == nullptr) slot = &seen;
    }
    if (cut == nullptr || named == nullptr || OnlyReportsDeath(named->occurrence.failure())) return;
    // Within one log, an earlier exception may be another matter.
    if (cut->passage == named->passage) return;
    Failure& failure = named->occurrence.identity.failure;
    if (failure.stage == Stage::kUnknown) failure.stage = cut->occurrence.failure().stage;
    failure.blamed = cut->occurrence.failure().blamed;
    named->occurrence.program = cut->occurrence.program;
    named->occurrence.evidence = Evidence::kMention;
    named->occurrence.cut = cut->echo = true;
    named->hearsay = false;
  }

  // Titles, summaries and prose repeat a failure without its frames, and often cut its message short.
  void MarkEchoes() {
    const auto gist = [](const Failure& failure) {
      if (!failure.check->worded) return absl::StrCat(failure.check->name, " ");
      absl::string_view message = failure.message;
      if (absl::EndsWith(message, "...")) message = message.substr(0, message.rfind(' ') + 1);
      return absl::StrCat(failure.type, " ", MaskMessage(std::string(message)));
    };
    std::set<std::string> shown;
    bool any_whole = false;
    bool any_compilers = false;
    for (const Seen& seen : seen_) {
      const Occurrence& occurrence = seen.occurrence;
      if (seen.echo) continue;
      if (occurrence.evidence >= Evidence::kTraceback) shown.insert(gist(occurrence.failure()));
      any_whole |= occurrence.evidence > Evidence::kFragment && !OnlyReportsDeath(occurrence.failure());
      any_compilers |= occurrence.evidence > Evidence::kFragment && IsCompilers(occurrence.failure());
    }
    for (Seen& seen : seen_) {
      const Occurrence& occurrence = seen.occurrence;
      seen.echo |= seen.hearsay && !IsCompilers(occurrence.failure());
      if (OnlyReportsDeath(occurrence.failure())) seen.echo |= any_whole;
      if (occurrence.evidence == Evidence::kFragment)
        seen.echo |= IsCompilers(occurrence.failure()) ? any_compilers : any_whole;
      if (occurrence.evidence != Evidence::kMention) continue;
      const std::string start = gist(occurrence.failure());
      const auto next = shown.lower_bound(start);
      seen.echo |= next != shown.end() && absl::StartsWith(*next, start);
    }
  }

  // After the compiler has given up quietly, whatever the same run then raises outside it is put down to that.
  void MarkSymptoms() {
    std::optional<size_t> cause;
    for (size_t i = 0; i < seen_.size(); ++i) {
      Occurrence& occurrence = seen_[i].occurrence;
      if (cause && seen_[*cause].passage != seen_[i].passage) cause.reset();
      if (IsCompilers(occurrence.failure())) {
        cause = i;
      } else if (cause &&
                 (occurrence.consequence || seen_[*cause].occurrence.swallowed || FollowsDeath(occurrence.failure()))) {
        occurrence.symptom_of = cause;
      }
    }
  }

  const size_t excerpt_bytes_;
  std::vector<Seen> seen_;
  std::map<std::string, size_t> places_;  // By key.
};

absl::Status CheckLines(absl::string_view text) {
  // No line is too long if a line ends in every stretch of that length.
  while (text.size() > kMostLineBytes) {
    const size_t end = text.substr(0, kMostLineBytes + 1).find_last_of("\r\n");
    if (end == absl::string_view::npos) {
      return absl::OutOfRangeError(absl::StrCat("it has a line of over ", kMostLineBytes >> 20,
                                                " MiB. Shorten its lines, as with `cut -c 1-100000`."));
    }
    text.remove_prefix(end + 1);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Thread> ReadThread(std::string text, size_t excerpt_bytes) {
  if (IsBinary(text)) return absl::InvalidArgumentError("it is binary. If it is a log, unpack it or save it as UTF-8.");
  if (absl::Status lines = CheckLines(text); !lines.ok()) return lines;
  Normalize(text);
  Collector collector(excerpt_bytes);
  Thread thread = {.versions = ReadTraces(text, [&](const Trace& trace) { collector.Add(trace); })};
  thread.occurrences = std::move(collector).Finish();
  thread.script = FindScript(text);
  return thread;
}

}  // namespace matchstick
