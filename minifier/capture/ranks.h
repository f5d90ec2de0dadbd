// Compares the ranks of a job. Those that call different collectives wait for each other, and none of them fails by
// itself.
#ifndef MATCHSTICK_MINIFIER_CAPTURE_RANKS_H_
#define MATCHSTICK_MINIFIER_CAPTURE_RANKS_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "minifier/capture/events.h"

namespace matchstick {

struct Collective {
  bool operator==(const Collective&) const = default;

  std::string group;
  int64_t number = 0;     // Among its group's, from 1.
  std::string what;       // The op, with the dtype and sizes that all ranks must share.
  int call = 0;           // The recorded call in which it was made, or else the latest before it.
  bool compiled = false;  // It was made in that call.
  bool backward = false;
  bool stalled = false;        // The rank was seen waiting in it.
  bool after_failure = false;  // The rank had raised in compiled code by then, and may be clearing up.
};

// A recorded call, with seeded values, so that it needs no data files.
struct RankCall {
  bool operator==(const RankCall&) const = default;

  Case subject;
  std::map<std::string, std::string> scalars;
  std::string guard;
};

// What a rank's latest collectives were.
struct RankRecord {
  int rank = 0;
  int size = 0;
  std::string job;
  bool finished = false;  // It has ended with status 0.
  bool whole = true;      // None of its collectives has been forgotten.
  int last_call = 0;
  std::map<std::string, std::vector<int>> groups;
  std::vector<Collective> collectives;
  std::map<int, RankCall> calls;
  std::string torch;
};

// Nothing if the process left no collectives. Without `calls` this is cheap enough to do while it runs.
std::optional<RankRecord> ReadRank(const RunFolder& folder, bool calls);
// Those of all the processes under `out`, in the order of their ranks.
std::map<std::string, std::vector<RankRecord>> RanksByJob(const RunFolder& out, bool calls);
absl::Status SaveRank(const RankRecord& record, const Path& file);
absl::StatusOr<RankRecord> LoadRank(const Path& file);

// Whether two ranks have called different collectives at the same point, and one waits there. They can never meet
// again.
bool Mismatched(const std::vector<RankRecord>& records);
// For ranks that have stopped. It also finds a collective that one rank has left out.
std::optional<Capture> CaptureDivergence(const std::vector<RankRecord>& records);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CAPTURE_RANKS_H_
