// The append-only record of a run's trials and of its best cases. It is the cache, the resume point and the trial
// count.
#ifndef MATCHSTICK_MINIFIER_SEARCH_JOURNAL_H_
#define MATCHSTICK_MINIFIER_SEARCH_JOURNAL_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "minifier/search/oracle.h"
#include "support/files.h"

namespace matchstick {

class Journal {
 public:
  struct Best {
    Case subject;
    Failure reference;  // The signature that the search keeps to.
    int ops_before = 0;
  };

  // A missing file is an empty journal. A damaged line, as a kill or a full disk leaves, costs only itself.
  static absl::StatusOr<std::unique_ptr<Journal>> Open(const Path& path);

  std::optional<Trial> Find(const std::string& key) const;
  absl::Status AddTrial(const std::string& key, int ops, const Trial& trial);
  absl::Status AddBest(Best best);
  // Forgets the verdicts and the best case so far, for when they no longer hold. The lines stay in the file.
  absl::Status Restart();

  // Says that the verdicts so far hold for the next command too, if it runs on this installation.
  absl::Status Vouch(const std::string& installation);

  // The installation that the last line of the file, as it was opened, vouched for. Else "".
  const std::string& vouched() const { return vouched_; }
  std::optional<Best> best() const;
  int trials() const;

 private:
  explicit Journal(Path path) : path_(std::move(path)) {}
  absl::Status Append(const std::string& line);

  const Path path_;
  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, Trial> known_;
  std::optional<Best> best_;
  std::string vouched_;
  int trials_ = 0;
  bool ends_mid_line_ = false;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SEARCH_JOURNAL_H_
