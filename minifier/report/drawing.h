// The pictures of report.html, as inline SVG.
#ifndef MATCHSTICK_MINIFIER_REPORT_DRAWING_H_
#define MATCHSTICK_MINIFIER_REPORT_DRAWING_H_

#include <string>

#include "minifier/pipeline/result.h"

namespace matchstick {

inline constexpr size_t kMostDrawnNodes = 120;

// A picture around its `parts`, and a text among them.
std::string Svg(double width, double height, const char* classes, const std::string& label, const std::string& parts);
std::string SvgText(double x, double y, const std::string& text, const char* classes = "note");

// The nodes that the failure points at: the op that the compiler named or blamed, or what gives the wrong result.
NodeSet FailingNodes(const Graph& graph, const Failure& failure);

// In layers, from the inputs down. Of a larger graph, kMostDrawnNodes around the first marked one.
std::string DrawGraph(const Graph& graph, const NodeSet& marked);
// The size of the best case against time, on a logarithmic scale.
std::string DrawHistory(const Result& result);
// The relative error of each step that was checked, on a logarithmic scale, up to the one that went wrong.
std::string DrawErrors(const Onset& onset);
// The worst error against what rounding could explain.
std::string DrawDivergence(const Divergence& divergence);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_REPORT_DRAWING_H_
