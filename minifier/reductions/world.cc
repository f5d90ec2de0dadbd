// Makes the world plainer: a fake group in place of real ranks, fewer ranks, and no subgroups.
#include "minifier/case/world.h"

#include <algorithm>

#include "minifier/reductions/reduction.h"

namespace matchstick {
Edits ShrinkWorld(const Problem& problem) {
  const World& world = problem.best.world;
  if (world.size == 0) return {};
  const bool apart = !world.others.empty();
  Edits edits = {Rewrite(DropSubgroups)};
  if (!apart) edits.push_back(Rewrite([](Case& subject) { subject.world.real = false; }));
  for (int size = apart ? 2 : 1; size < world.size; size *= 2) {
    edits.push_back(Rewrite([size](Case& subject) { ResizeWorld(subject, std::min(size, subject.world.size)); }));
  }
  if (!apart) edits.push_back(Rewrite([](Case& subject) { subject.world.rank = 0; }));
  edits.push_back(Rewrite([](Case& subject) { subject.world.backend = World().backend; }));
  return edits;
}

}  // namespace matchstick
