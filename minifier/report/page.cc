#include "minifier/report/page.h"

#include "absl/strings/str_cat.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr const char* kHead = R"html(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="matchstick-format" content="1">
<style>
:root { color-scheme: light dark; --ink: #1d2127; --dim: #5c6572; --paper: #fff; --tint: #f4f5f7; --rule: #d5d9df;
  --bad: #b3261e; --bad-tint: #fde9e7; --good: #17692f; --good-tint: #e4f4e8; --line: #2459b3; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e7eb; --dim: #9aa3af; --paper: #15181c; --tint: #1f242a; --rule: #3a414b;
    --bad: #ff8f85; --bad-tint: #3d1f1d; --good: #7fd494; --good-tint: #17301e; --line: #86b1ff; }
}
* { box-sizing: border-box; }
body { margin: 0 auto; max-width: 64rem; padding: 2rem 1.25rem 4rem; font: 16px/1.5 system-ui, sans-serif;
  color: var(--ink); background: var(--paper); overflow-wrap: anywhere; }
h1 { font-size: 1.45rem; line-height: 1.3; margin: 0.6rem 0; }
h2 { font-size: 1.1rem; margin: 2.2rem 0 0.7rem; padding-bottom: 0.3rem; border-bottom: 1px solid var(--rule); }
h3 { font-size: 1rem; margin: 0.6rem 0; }
a { color: var(--line); }
code, pre, dd, svg text { font-family: ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; font-size: 13px; }
pre { background: var(--tint); padding: 0.8rem 1rem; border-radius: 6px; overflow: auto; max-height: 44rem; }
pre.whole { max-height: none; white-space: pre-wrap; }
summary { cursor: pointer; color: var(--dim); margin-top: 0.4rem; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.15rem 1rem; align-items: baseline; }
dt, .dim { color: var(--dim); }
dd { margin: 0; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; vertical-align: baseline; padding: 0.35rem 0.8rem 0.35rem 0; white-space: nowrap;
  border-bottom: 1px solid var(--rule); }
th { color: var(--dim); font-weight: 500; }
td.wide { white-space: normal; width: 100%; min-width: 14rem; }
article { border: 1px solid var(--rule); border-radius: 8px; padding: 0.9rem 1.1rem; margin: 1rem 0; }
article:target { border-color: var(--line); }
.scroll { overflow-x: auto; }
.tag { display: inline-block; padding: 0.05rem 0.6rem; margin-right: 0.4rem; border-radius: 1rem; font-size: 0.85rem;
  background: var(--tint); }
.ladder { display: flex; flex-wrap: wrap; gap: 0.5rem; list-style: none; padding: 0; }
.ladder li { flex: 1 1 9rem; padding: 0.5rem 0.8rem; border-radius: 6px; border: 1px solid var(--rule); }
.ladder li > * { display: block; }
.bad { color: var(--bad); background: var(--bad-tint); }
.good { color: var(--good); background: var(--good-tint); }
svg { display: block; margin: 0 auto; }
svg.fluid { width: 100%; min-width: 34rem; }
svg text { fill: var(--ink); text-anchor: middle; }
svg text.note { fill: var(--dim); font-size: 12px; }
svg text.end { text-anchor: end; }
svg rect { fill: var(--tint); stroke: var(--rule); }
svg .input rect { fill: var(--paper); stroke: var(--dim); stroke-dasharray: 3 3; }
svg .bar rect { fill: var(--line); stroke: none; opacity: 0.7; }
svg .marked rect { fill: var(--bad-tint); stroke: var(--bad); stroke-width: 2; }
svg .marked text { fill: var(--bad); font-weight: bold; }
svg path { fill: none; stroke: var(--dim); }
svg marker path { fill: var(--dim); }
svg path.grid { stroke: var(--rule); }
svg path.series { stroke: var(--line); stroke-width: 2; }
svg circle { fill: var(--line); }
</style>
)html";

}  // namespace

std::string Page(const std::string& title, const std::string& html) {
  return absl::StrCat(kHead, Element("title", title), "\n</head>\n<body>\n", html, "</body>\n</html>\n");
}

std::string Section(const std::string& heading, const std::string& html) {
  return html.empty() ? "" : absl::StrCat("<section>\n", Element("h2", heading), "\n", html, "\n</section>\n");
}

std::string Element(const std::string& tag, const std::string& text, const std::string& classes) {
  const std::string attribute = classes.empty() ? "" : absl::StrCat(" class=\"", Escaped(classes), "\"");
  return absl::StrCat("<", tag, attribute, ">", Escaped(text), "</", tag, ">");
}

std::string FactList(const std::vector<std::pair<std::string, std::string>>& facts) {
  std::string rows;
  for (const auto& [name, value] : facts) {
    if (!value.empty()) absl::StrAppend(&rows, Element("dt", name), Element("dd", value), "\n");
  }
  return rows.empty() ? "" : absl::StrCat("<dl>\n", rows, "</dl>\n");
}

}  // namespace matchstick
