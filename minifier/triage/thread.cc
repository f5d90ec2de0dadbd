#include "minifier/triage/thread.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "minifier/checks/signature.h"
#include "minifier/triage/account.h"
#include "minifier/triage/json_log.h"
#include "minifier/triage/plain_text.h"
#include "minifier/triage/prefixes.h"
#include "minifier/triage/torch_trace.h"
#include "minifier/triage/traces.h"
#include "re2/re2.h"
#include "support/status_macros.h"
#include "support/text.h"

namespace matchstick {
namespace {

using Evidence = Occurrence::Evidence;

// How many of the latest occurrences a new one is compared with, beyond having the same key.
constexpr size_t kNeighbours = 4;

// Launchers raise these when a worker has died, and they say nothing of why.
bool OnlyReportsDeath(const Failure& failure) {
  static const LazyRE2 kDeath = {
      R"(^(?:Engine core initialization failed|Engine process failed to start)"
      R"(|(?:-- )?[Pp]rocess \d+ (?:exited with error code|terminated with (?:exit code|the following error))))"};
  return failure.type == "ChildFailedError" || failure.type == "CalledProcessError" || failure.type == "SIGTERM" ||
         failure.type == "EngineDeadError" || failure.type == "SignalException" ||
         RE2::PartialMatch(failure.message, *kDeath);
}

// How NCCL ends the other ranks when one has failed. Alone, either may be a failure in its own right.
bool IsNcclsEnding(const Failure& failure) { return failure.type == "DistBackendError" || failure.type == "SIGABRT"; }

// Whether `later` is `earlier` again, after the compiler has logged it and raised it anew.
bool RaisesAgain(const Occurrence& earlier, const Occurrence& later) {
  constexpr size_t kTelling = 12;
  if (IsCompilers(earlier.failure()) || !IsCompilers(later.failure())) return false;
  const std::string& message = earlier.failure().message;
  const std::string words = MaskMessage(message);
  return message.size() >= kTelling && (words.empty() ? later.failure().message == message
                                                      : absl::StrContains(MaskMessage(later.failure().message), words));
}

// A script shows a wrong result by an exception of its own.
bool MayCheckResult(const Occurrence& occurrence) {
  const Failure& failure = occurrence.failure();
  if (failure.type.empty() || IsCompilers(failure)) return false;
  return failure.type == "AssertionError" || occurrence.evidence < Evidence::kTraceback ||
         (!failure.blamed.empty() && absl::StartsWith(failure.blamed[0].code, "raise "));
}

// It is a piece of a traceback, without the exception.
bool IsPiece(const Occurrence& occurrence) {
  return occurrence.failure().type.empty() && occurrence.failure().message.empty();
}

class Collector {
 public:
  explicit Collector(size_t excerpt_bytes) : excerpt_bytes_(excerpt_bytes) {}

  void Add(const Trace& trace) {
    for (Occurrence& occurrence : Diagnose(trace)) {
      const bool limit = trace.kind == Trace::Kind::kRecompileLimit;
      if (!limit && EndsAtLimit(occurrence)) continue;
      if (occurrence.evidence == Evidence::kRepro && JoinsEarlier(occurrence)) continue;
      if (occurrence.evidence < Evidence::kRepro && ComesFromRepro(occurrence)) continue;
      const auto [place, fresh] = places_.try_emplace(KeyOf(occurrence.identity), seen_.size());
      if (limit) last_limit_ = place->second;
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
                              trace.quoted && !absl::StrContains(trace.chain[0].type, '.'), limit};
    }
  }

  std::vector<Occurrence> Finish(Account account) && {
    const std::string title = account.title;
    AddAccount(std::move(account));
    CompleteCutTraceback();
    MarkEchoes();
    std::erase_if(seen_, [](const Seen& seen) { return seen.echo; });
    std::ranges::stable_sort(seen_, {}, [](const Seen& seen) { return seen.occurrence.line; });
    MarkSymptoms();
    if (seen_.size() == 1 && IsPiece(seen_[0].occurrence) && !title.empty()) {
      seen_[0].occurrence.identity.failure.message = title;
      seen_[0].occurrence.titled = true;
    }
    std::vector<Occurrence> occurrences(seen_.size());
    std::ranges::transform(seen_, occurrences.begin(), [](Seen& seen) { return std::move(seen.occurrence); });
    return occurrences;
  }

 private:
  struct Seen {
    Occurrence occurrence;
    int passage = 0;
    bool hearsay = false;  // Only prose names it, and nothing in its name says that it is the compiler's.
    bool limit = false;    // It is the warning of the recompile limit.
    bool echo = false;

    // Many a log has that warning, whatever else went wrong.
    bool aside() const { return limit && occurrence.swallowed; }
  };

  size_t Neighbours() const { return seen_.size() - std::min(seen_.size(), kNeighbours); }

  std::string Excerpt(absl::string_view text) const {
    return excerpt_bytes_ == 0 ? "" : Abridged(absl::StrReplaceAll(text, {{{&kSoftBreak, 1}, "\n"}}), excerpt_bytes_);
  }

  // The warning names the function and the guard. The exception after it says only that the program did not go on.
  bool EndsAtLimit(const Occurrence& raised) {
    if (!last_limit_ || raised.failure().check != seen_[*last_limit_].occurrence.failure().check) return false;
    Occurrence& warned = seen_[*last_limit_].occurrence;
    if (raised.swallowed || raised.evidence == Evidence::kRepro) return raised.swallowed;
    warned.swallowed = false;
    warned.program = raised.program;
    return true;
  }

  // What the author says counts only where nothing that was pasted shows the compiler's failure.
  void AddAccount(Account account) {
    Seen* hearsay = nullptr;
    bool any = false;
    const Check* limit = nullptr;
    for (Seen& seen : seen_) {
      const Failure& failure = seen.occurrence.failure();
      if (seen.aside()) limit = failure.check;
      if (seen.aside() || failure.type.empty() || OnlyReportsDeath(failure)) continue;
      if (IsCompilers(failure) || (!seen.hearsay && !failure.check->worded)) return;
      if (seen.hearsay && hearsay == nullptr) hearsay = &seen;
      any |= !seen.hearsay;
    }
    // A wrong result comes without an exception from the compiler.
    const auto raised = [](const Seen& seen) {
      return IsPiece(seen.occurrence) && IsCompilers(seen.occurrence.failure());
    };
    for (std::optional<Occurrence>* symptom : {&account.headline, &account.remark}) {
      if (*symptom && (*symptom)->failure().check->asserted && std::ranges::any_of(seen_, raised)) symptom->reset();
    }
    if (account.headline && (!any || account.headline->failure().check->asserted)) {
      std::erase_if(seen_, [](const Seen& seen) { return seen.hearsay || MayCheckResult(seen.occurrence); });
    } else if (any) {
      return;
    } else if (hearsay != nullptr && account.about_compiling) {
      // Of several, there is no telling which a cut traceback leads to.
      const auto other = [&](const Seen& seen) {
        return seen.hearsay && seen.occurrence.failure().type != hearsay->occurrence.failure().type;
      };
      const auto piece = [](const Seen& seen) { return IsPiece(seen.occurrence); };
      hearsay->hearsay = std::ranges::any_of(seen_, other) && std::ranges::any_of(seen_, piece);
      return;
    }
    if (account.exception && OnlyReportsDeath(account.exception->failure())) account.exception.reset();
    std::optional<Occurrence>& told = account.headline    ? account.headline
                                      : account.exception ? account.exception
                                                          : account.remark;
    if (!told || told->failure().check == limit) return;
    // That something fails adds nothing to a piece of a traceback.
    if (IsPiece(*told) && !seen_.empty()) return;
    seen_.push_back({*std::move(told), /*passage=*/-1});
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

  // A piece that shows no stage adds nothing to another piece. Null unless one is left.
  Seen* OnlyPiece() {
    std::vector<Seen*> pieces;
    for (Seen& seen : seen_) {
      if (IsPiece(seen.occurrence)) pieces.push_back(&seen);
    }
    if (pieces.empty()) return nullptr;
    const auto placed = [](const Seen* seen) { return seen->occurrence.failure().stage != Stage::kUnknown; };
    std::stable_partition(pieces.begin(), pieces.end(), placed);
    for (size_t i = 1; i < pieces.size(); ++i) pieces[i]->echo = !placed(pieces[i]);
    return pieces.size() == 1 || pieces[1]->echo ? pieces[0] : nullptr;
  }

  // A traceback that is cut off before its exception belongs to the one exception that the title or the prose names.
  void CompleteCutTraceback() {
    Seen* const cut = OnlyPiece();
    Seen* named = nullptr;
    for (Seen& seen : seen_) {
      const Failure& failure = seen.occurrence.failure();
      if (seen.aside() || IsPiece(seen.occurrence) || OnlyReportsDeath(failure)) continue;
      if (seen.occurrence.evidence >= Evidence::kTraceback) return;
      if (named != nullptr && named->occurrence.failure().type != failure.type) {
        if (seen.hearsay && !IsCompilers(failure) && IsCompilers(named->occurrence.failure())) continue;
        return;
      }
      if (named == nullptr || failure.message.size() > named->occurrence.failure().message.size()) named = &seen;
    }
    if (cut == nullptr || named == nullptr) return;
    // Within one log, an earlier exception may be another matter.
    if (cut->passage == named->passage && !named->hearsay) return;
    Failure& failure = named->occurrence.identity.failure;
    const Failure& framed = cut->occurrence.failure();
    if (framed.stage != Stage::kUnknown && (failure.stage == Stage::kUnknown || named->occurrence.stage_guessed)) {
      failure.stage = framed.stage;
      named->occurrence.stage_guessed = false;
    }
    failure.compiling |= framed.compiling;
    failure.blamed = framed.blamed;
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
    std::multimap<std::string, Seen*> mentioned;
    bool any_piece = false;
    bool any_whole = false;
    bool any_compilers = false;
    for (const Seen& seen : seen_) {
      const Occurrence& occurrence = seen.occurrence;
      if (seen.echo || seen.aside()) continue;
      if (occurrence.evidence >= Evidence::kTraceback) shown.insert(gist(occurrence.failure()));
      any_piece |= IsPiece(occurrence) && IsCompilers(occurrence.failure());
      // A wrapper's bare name is enough to account for a child's death.
      any_whole |= IsCompilers(occurrence.failure()) && !occurrence.failure().type.empty();
      // A piece of a traceback says nothing of which exception it leads to.
      if (occurrence.evidence == Evidence::kFragment || (occurrence.failure().type.empty() && !occurrence.told))
        continue;
      any_whole |= !OnlyReportsDeath(occurrence.failure());
      any_compilers |= IsCompilers(occurrence.failure());
    }
    for (Seen& seen : seen_) {
      const Occurrence& occurrence = seen.occurrence;
      seen.echo |= seen.hearsay && !IsCompilers(occurrence.failure());
      if (OnlyReportsDeath(occurrence.failure())) seen.echo |= any_whole || any_piece;
      if (occurrence.evidence == Evidence::kFragment)
        seen.echo |= IsCompilers(occurrence.failure()) ? any_compilers : any_whole;
      if (seen.echo || occurrence.evidence > Evidence::kMention) continue;
      const std::string start = gist(occurrence.failure());
      const auto next = shown.lower_bound(start);
      seen.echo = next != shown.end() && absl::StartsWith(*next, start);
      if (!seen.echo) mentioned.emplace(start, &seen);
    }
    // Of two that start alike, the longer one stays.
    for (auto shorter = mentioned.begin(); shorter != mentioned.end(); ++shorter) {
      const auto longer = std::next(shorter);
      if (longer == mentioned.end() || !absl::StartsWith(longer->first, shorter->first)) continue;
      const Occurrence& brief = shorter->second->occurrence;
      Occurrence& full = longer->second->occurrence;
      if (brief.identity.features != full.identity.features ||
          (!brief.failure().op.empty() && brief.failure().op != full.failure().op))
        continue;
      shorter->second->echo = true;
      if (full.failure().stage == Stage::kUnknown) full.identity.failure.stage = brief.failure().stage;
    }
  }

  // After the compiler has given up quietly, whatever the same run then raises outside it is put down to that.
  void MarkSymptoms() {
    std::optional<size_t> cause;
    for (size_t i = 0; i < seen_.size(); ++i) {
      Occurrence& occurrence = seen_[i].occurrence;
      if (cause && seen_[*cause].passage != seen_[i].passage) cause.reset();
      if (seen_[i].aside()) continue;
      if (IsCompilers(occurrence.failure())) {
        cause = i;
      } else if (cause && (occurrence.consequence || seen_[*cause].occurrence.swallowed ||
                           LostItsPeer(occurrence.failure()) || IsNcclsEnding(occurrence.failure()))) {
        occurrence.symptom_of = cause;
      }
    }
  }

  const size_t excerpt_bytes_;
  std::vector<Seen> seen_;
  std::map<std::string, size_t> places_;  // By key.
  std::optional<size_t> last_limit_;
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

absl::StatusOr<Thread> ReadThread(std::string text, size_t excerpt_bytes, absl::string_view title) {
  if (IsBinary(text)) {
    return absl::InvalidArgumentError(
        "it is binary. If it is a log, unpack it or save it as UTF-8. Gzip is read as it is.");
  }
  Collector collector(excerpt_bytes);
  const auto collect = [&](const Trace& trace) { collector.Add(trace); };
  RETURN_IF_ERROR(CheckLines(text));
  if (IsTorchTrace(text)) {
    TorchTrace trace = ReadTorchTrace(text, collect);
    return Thread{std::move(collector).Finish({}), std::move(trace.versions), std::move(trace.script)};
  }
  UnwrapJsonRecords(text);
  Normalize(text);
  RemovePrefixes(text);
  Versions versions = ReadTraces(text, collect);
  return Thread{std::move(collector).Finish(ReadAccount(text, title)), std::move(versions), FindScript(text)};
}

}  // namespace matchstick
