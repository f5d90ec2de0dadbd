#include "minifier/triage/adding.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "minifier/pipeline/result.h"
#include "minifier/triage/reports.h"
#include "re2/re2.h"
#include "support/status_macros.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr size_t kExcerptBytes = 100'000;

struct Candidate {
  Identity identity;
  std::string torch;
  std::string repro;
  Path data;  // The folder of the files that the repro may read.
  std::string excerpt;
  Findings findings;
};

// An entry is shared, and says nothing of the program or the machine that it came from.
Identity Impersonal(Identity identity) {
  Failure& failure = identity.failure;
  failure.blamed.clear();
  failure.suspects.clear();
  failure.hints.clear();
  failure.peak_bytes = 0;
  failure.measurements.clear();
  failure.divergence = {.aspect = failure.divergence.aspect};
  failure.message = Anonymous(failure.message);
  return identity;
}

absl::StatusOr<std::vector<Candidate>> CandidatesOf(const std::string& input) {
  std::vector<Candidate> candidates;
  for (const Report& report : ReadReports(input, kExcerptBytes)) {
    if (report.status == Report::Status::kRefused)
      return absl::InvalidArgumentError(absl::StrCat(NameOf(report), ": ", report.problem));
    const auto torch = report.thread.versions.find("torch");
    for (const Occurrence& occurrence : report.thread.occurrences) {
      // Nothing could ever be matched with a loose one.
      if (occurrence.symptom_of || occurrence.loose() || occurrence.failure().type.empty() ||
          occurrence.failure().stage == Stage::kUser)
        continue;
      Candidate candidate = {Impersonal(occurrence.identity),
                             torch == report.thread.versions.end() ? "" : torch->second};
      if (report.progress >= Report::Progress::kMinified) {
        ASSIGN_OR_RETURN(const Result result, ReadResult({report.path}));
        candidate.repro = result.repro;
        candidate.data = RunFolder{report.path}.data();
        candidate.findings = result.bisection.value_or(Findings());
      } else if (occurrence.evidence == Occurrence::Evidence::kRepro) {
        // Of several repros in one text, only the first is taken out.
        const absl::StatusOr<Thread> own = ReadThread(report.thread.script, 0);
        const bool same = own.ok() && !own->occurrences.empty() &&
                          own->occurrences[0].evidence == occurrence.evidence &&
                          Liken(own->occurrences[0].identity, occurrence.identity) != Match::kDifferent;
        if (same) candidate.repro = report.thread.script;
        candidate.data = Path(report.path).parent_path() / "data";
      }
      if (report.progress == Report::Progress::kNone && !absl::StartsWith(occurrence.excerpt, "# A torch"))
        candidate.excerpt = occurrence.excerpt + "\n";
      candidates.push_back(std::move(candidate));
    }
  }
  if (!candidates.empty()) return candidates;
  return absl::InvalidArgumentError(absl::StrCat(input,
                                                 " shows no compiler failure that could be told from others. Pass a ",
                                                 "finished run folder, a repro.py, or a report with a traceback."));
}

std::string NameFor(const Identity& identity) {
  const Failure& failure = identity.failure;
  std::string name =
      failure.check->worded ? absl::StrCat(StageName(failure.stage), "_", failure.type) : failure.check->name;
  RE2::GlobalReplace(&name, "([a-z])([A-Z])", R"(\1_\2)");
  RE2::GlobalReplace(&name, R"(\W)", "_");
  return absl::StrCat(absl::AsciiStrToLower(name.substr(0, 60)), "_", KeyOf(identity));
}

absl::Status CopyData(const Candidate& candidate, const Entry& entry) {
  for (const Path& file : ListFolder(candidate.data)) {
    if (!absl::StrContains(candidate.repro, file.stem().string()) || file.extension() != ".bin") continue;
    RETURN_IF_ERROR(MakeFolder(entry.folder / "data"));
    RETURN_IF_ERROR(LinkOrCopy(file, entry.folder / "data" / file.filename()));
  }
  return absl::OkStatus();
}

// entry.json comes last, so that a folder is an entry only once it is whole.
absl::Status Learn(const Candidate& candidate, Entry& entry) {
  RETURN_IF_ERROR(MakeFolder(entry.folder));
  if (!candidate.repro.empty() && !Exists(entry.repro())) {
    RETURN_IF_ERROR(CopyData(candidate, entry));
    RETURN_IF_ERROR(WriteFile(entry.repro(), Anonymous(candidate.repro)));
  }
  if (!candidate.excerpt.empty() && !Exists(entry.report()))
    RETURN_IF_ERROR(WriteFile(entry.report(), Anonymous(candidate.excerpt)));
  NoteVersion(entry, candidate.torch, /*fails=*/true);
  for (const NamedVerdict& version : candidate.findings.versions) {
    if (version.verdict == Verdict::kSame || version.verdict == Verdict::kPasses)
      NoteVersion(entry, version.name, version.verdict == Verdict::kSame);
  }
  if (entry.culprits.empty()) {
    for (const Culprit& culprit : candidate.findings.culprits) entry.culprits.push_back(culprit.name);
  }
  if (!entry.workaround) entry.workaround = candidate.findings.workaround;
  return SaveEntry(entry);
}

}  // namespace

absl::StatusOr<std::vector<Addition>> AddToCorpus(const Path& folder, const std::string& input,
                                                  const std::string& name) {
  if (!name.empty() && !RE2::FullMatch(name, R"(\w[\w.-]{0,99})")) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", name, "' cannot name an entry. Use letters, digits, '_', '-' and '.'."));
  }
  ASSIGN_OR_RETURN(const std::vector<Candidate> candidates, CandidatesOf(input));
  if (!name.empty() && candidates.size() > 1) {
    return absl::InvalidArgumentError(
        absl::StrCat(input, " shows ", candidates.size(), " failures, and --name is for one. Leave it out."));
  }
  RETURN_IF_ERROR(MakeFolder(folder));
  ASSIGN_OR_RETURN(const FolderLock lock, FolderLock::Acquire(folder));
  Corpus corpus;
  LoadEntries(folder, corpus);
  std::vector<Addition> additions;
  for (const Candidate& candidate : candidates) {
    auto entry = std::ranges::find_if(
        corpus.entries, [&](const Entry& known) { return Liken(known.identity, candidate.identity) == Match::kSame; });
    const bool fresh = entry == corpus.entries.end();
    if (fresh) {
      entry = corpus.entries.insert(entry,
                                    {folder / (name.empty() ? NameFor(candidate.identity) : name), candidate.identity});
      if (!ListFolder(entry->folder).empty()) {
        return absl::AlreadyExistsError(entry->folder.string() + " holds something else. Choose another --name.");
      }
    }
    RETURN_IF_ERROR(Learn(candidate, *entry));
    additions.push_back({entry->name(), fresh});
  }
  return additions;
}

}  // namespace matchstick
