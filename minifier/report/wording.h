// What report.md and report.html both say of a result, as plain text.
#ifndef MATCHSTICK_MINIFIER_REPORT_WORDING_H_
#define MATCHSTICK_MINIFIER_REPORT_WORDING_H_

#include <string>
#include <utility>
#include <vector>

#include "minifier/checks/check.h"
#include "minifier/pipeline/result.h"

namespace matchstick {

inline constexpr const char* kAlsoNeeded = "These lead up to the failure, but are less likely to be at fault: ";

// For a failure whose check says whose fault it is: that, the user's own line and PyTorch's hints, a message each.
std::vector<std::string> Advice(const Failure& failure);
// For an issue: "[inductor] KeyError: 'buf3'".
std::string Title(const Result& result);
// The key that triage groups it by. The bare fingerprint is the same for most wrong results.
std::string GroupKey(const Result& result);
// How far a verified repro can be trusted, in a sentence.
std::string Standing(const Result& result);
// "confirmed" or not, its partners, and the one use of it that matters.
std::string EvidenceText(const Culprit& culprit);
std::string CulpritRemark(const Findings& findings, const Culprit& culprit);
// Names and values, some of which may be empty.
std::vector<std::pair<std::string, std::string>> VersionFacts(const Result& result);
// The lines that the compiler blamed, one a line.
std::string BlamedText(const Result& result);
// The text without the middle of any line that would fill a page, such as a tensor's values. A repro's footer stays.
std::string WithoutLongLines(const std::string& text);
// With a capital and a full stop, which a message in a terminal lacks.
// The time or memory that it cost the run.
std::string CostText(const RankedCost& finding);
std::string Sentence(std::string words);

// The outcome as Python would have printed it, without source lines and without the sandbox's own frames.
std::string LogOf(const Outcome& outcome);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_REPORT_WORDING_H_
