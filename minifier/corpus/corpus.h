// A corpus: a plain folder of known failures, one folder an entry. docs/corpus.md describes its files.
#ifndef MATCHSTICK_MINIFIER_CORPUS_CORPUS_H_
#define MATCHSTICK_MINIFIER_CORPUS_CORPUS_H_

#include <optional>
#include <string>
#include <vector>

#include "minifier/corpus/identity.h"
#include "minifier/pipeline/findings.h"
#include "support/files.h"

namespace matchstick {

struct Entry {
  std::string name() const { return folder.filename(); }
  Path record() const { return folder / "entry.json"; }
  Path repro() const { return folder / "repro.py"; }
  Path program() const { return folder / "program.py"; }
  Path report() const { return folder / "report.txt"; }

  Path folder;
  Identity identity;
  std::vector<std::string> culprits;
  std::optional<Workaround> workaround;
  std::vector<std::string> fails_on;  // Versions of PyTorch.
  std::vector<std::string> passes_on;
};

struct Corpus {
  std::vector<Entry> entries;
  std::vector<std::string> problems;  // A damaged entry costs only itself.
};

// Adds the folder's entries, by name. A folder that is missing has none.
void LoadEntries(const Path& folder, Corpus& corpus);
absl::Status SaveEntry(const Entry& entry);

// The corpus that comes with Matchstick.
Path ShippedCorpus();
// `given`, or else $MATCHSTICK_CORPUS, or else matchstick_corpus/.
Path TeamCorpus(const Path& given);
// The team's entries, then the shipped ones.
Corpus LoadKnown(const Path& given);

// Records what the entry's repro does on that version, in place of what was known of it.
void NoteVersion(Entry& entry, const std::string& torch, bool fails);

struct KnownMatch {
  const Entry* entry;
  Match likeness;
};

// The entry for the same failure if there is one, or else the few that are near it.
std::vector<KnownMatch> Lookup(const Corpus& corpus, const Identity& identity);
// What there is to tell the user of a match, on one line.
std::string MatchText(const KnownMatch& match);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CORPUS_CORPUS_H_
