#include "minifier/corpus/corpus.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "minifier/checks/signature.h"
#include "nlohmann/json.hpp"
#include "support/document.h"
#include "support/machine.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

constexpr size_t kMostNearMatches = 3;

// The stored fingerprint is for people and for grep. It is worked out again from the failure, so that entries outlive
// a change to the masking.
absl::StatusOr<Entry> LoadEntry(const Path& folder) {
  Entry entry = {.folder = folder};
  ASSIGN_OR_RETURN(const std::string text, ReadFile(entry.record()));
  const auto read = [&](const nlohmann::json& json) {
    json.at("failure").get_to(entry.identity.failure);
    const auto list = [&](const char* name) { return json.value(name, std::vector<std::string>()); };
    entry.identity.features = list("marks");
    entry.culprits = list("culprits");
    entry.fails_on = list("fails_on");
    entry.passes_on = list("passes_on");
    if (const auto found = json.find("workaround"); found != json.end() && !found->is_null()) {
      entry.workaround = {found->value("code", ""), found->value("words", ""), found->value("checked", "")};
    }
  };
  RETURN_IF_ERROR(ReadDocument(text, entry.record(), read, "Mend it, or remove its folder."));
  std::vector<std::string>& features = entry.identity.features;
  std::ranges::sort(features);
  // The first release also counted the calls that make a repro's inputs.
  const auto ops =
      features.empty() ? features : IdentityOf(entry.identity.failure, ReadFile(entry.repro()).value_or("")).features;
  if (!ops.empty() && std::ranges::includes(features, ops)) features = ops;
  return entry;
}

}  // namespace

void LoadEntries(const Path& folder, Corpus& corpus) {
  for (const Path& path : ListFolder(folder)) {
    if (!Exists(Entry{.folder = path}.record())) continue;
    absl::StatusOr<Entry> entry = LoadEntry(path);
    if (entry.ok()) {
      corpus.entries.push_back(*std::move(entry));
    } else {
      corpus.problems.emplace_back(entry.status().message());
    }
  }
}

absl::Status SaveEntry(const Entry& entry) {
  const Failure& failure = entry.identity.failure;
  nlohmann::json json = {{"failure", failure},
                         {"fingerprint", Fingerprint(failure)},
                         {"marks", entry.identity.features},
                         {"culprits", entry.culprits},
                         {"workaround", nullptr},
                         {"fails_on", entry.fails_on},
                         {"passes_on", entry.passes_on}};
  if (const std::optional<Workaround>& workaround = entry.workaround) {
    json["workaround"] = {{"code", workaround->code}, {"words", workaround->words}, {"checked", workaround->checked}};
  }
  return WriteFile(entry.record(), DumpDocument(std::move(json), 2));
}

Path ShippedCorpus() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() / "corpus";
}

Path TeamCorpus(const Path& given) {
  return given.empty() ? Path(GetEnv("MATCHSTICK_CORPUS", "matchstick_corpus")) : given;
}

Corpus LoadKnown(const Path& given) {
  Corpus corpus;
  LoadEntries(TeamCorpus(given), corpus);
  LoadEntries(ShippedCorpus(), corpus);
  return corpus;
}

void NoteVersion(Entry& entry, const std::string& torch, bool fails) {
  if (torch.empty()) return;
  std::erase(fails ? entry.passes_on : entry.fails_on, torch);
  std::vector<std::string>& versions = fails ? entry.fails_on : entry.passes_on;
  if (std::count(versions.begin(), versions.end(), torch) == 0) versions.push_back(torch);
}

std::vector<KnownMatch> Lookup(const Corpus& corpus, const Identity& identity) {
  std::vector<KnownMatch> near;
  for (const Entry& entry : corpus.entries) {
    const KnownMatch match = {&entry, Liken(entry.identity, identity)};
    if (match.likeness == Match::kSame) return {match};
    if (match.likeness == Match::kSimilar && near.size() < kMostNearMatches) near.push_back(match);
  }
  return near;
}

std::string MatchText(const KnownMatch& match) {
  const Entry& entry = *match.entry;
  std::string text = absl::StrCat(match.likeness == Match::kSame ? "known as " : "near the known ", entry.name());
  if (!entry.fails_on.empty()) absl::StrAppend(&text, "; fails on ", absl::StrJoin(entry.fails_on, ", "));
  if (!entry.passes_on.empty()) absl::StrAppend(&text, "; passes on ", absl::StrJoin(entry.passes_on, ", "));
  if (!entry.culprits.empty()) absl::StrAppend(&text, "; culprit ", absl::StrJoin(entry.culprits, ", "));
  if (!entry.workaround) return text;
  absl::StrAppend(&text, "; workaround: ", entry.workaround->words);
  const absl::string_view code = absl::StripAsciiWhitespace(entry.workaround->code);
  // A block does not fit on one line.
  if (code.empty() || absl::StrContains(code, "\n ")) return text;
  return absl::StrCat(text, ": `", absl::StrReplaceAll(code, {{"\n", "; "}}), "`");
}

}  // namespace matchstick
