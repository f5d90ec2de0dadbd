// Cases with several ranks: a smaller world, and ranks that run different graphs.
#ifndef MATCHSTICK_MINIFIER_CASE_WORLD_H_
#define MATCHSTICK_MINIFIER_CASE_WORLD_H_

#include <optional>
#include <string>
#include <vector>

#include "minifier/case/case.h"

namespace matchstick {

// What a script calls the name of the group of all ranks.
inline constexpr const char* kWorld = "world";

// "rank 2 of 4", "ranks 0, 1 and 3 of 4", "all 4 ranks".
std::string RanksText(std::vector<int> ranks, int size);

// Meshes and groups follow by themselves, since a script derives them from the world's size.
void ResizeWorld(Case& subject, int size);
// Makes every collective one of the whole world.
void DropSubgroups(Case& subject);

// One case for ranks that run different graphs. Its graph holds both side by side, so every reduction works on it.
Case SideBySide(Case own, Case other, const std::set<int>& others);
// The two again.
Case OwnPart(const Case& subject);
Case OtherPart(const Case& subject);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CASE_WORLD_H_
