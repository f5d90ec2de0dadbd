// Reading a tensor's elements inside a kernel: by a load, or by computing them there as their producer would.
#ifndef MATCHSTICK_COMPILER_LOOPS_READER_H_
#define MATCHSTICK_COMPILER_LOOPS_READER_H_

#include <map>
#include <set>
#include <string>

#include "compiler/loops/body.h"
#include "compiler/loops/schedule.h"

namespace matchstick::compiler {

class Reader {
 public:
  explicit Reader(const Schedule& schedule);

  // Says that the last task is a pointwise kernel that fills this buffer.
  void OfferForInlining(int buffer) { producers_[buffer] = schedule_.tasks.size() - 1; }
  void NoteWrites(const std::set<int>& groups);

  // The element at `indices`, for a kernel with the axes of `consumer`. Producers that were inlined are added to its
  // ops. One that loads from `avoided` groups is not inlined.
  Value Read(Body& body, Kernel& consumer, const FakeTensor& tensor, const Exprs& indices,
             const std::set<int>& avoided);

 private:
  bool IsWorthInlining(const Kernel& producer, const Kernel& consumer, const FakeTensor& view) const;

  const Schedule& schedule_;
  std::map<int, int> readers_;         // By group: how many nodes compute from it.
  std::set<int> in_memory_;            // The groups that LibTorch or the caller will see.
  std::map<int, size_t> producers_;    // By buffer: a task.
  std::map<int, size_t> last_writes_;  // By group: a task.
};

Expr PositionOf(const FakeTensor& tensor, const Exprs& indices);
void AddOps(Kernel& kernel, const std::vector<std::string>& ops);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_LOOPS_READER_H_
