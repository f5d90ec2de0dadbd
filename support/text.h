// Other people's text, made fit for a terminal, a page or Markdown: it stays text there.
#ifndef MATCHSTICK_SUPPORT_TEXT_H_
#define MATCHSTICK_SUPPORT_TEXT_H_

#include <cstdint>
#include <string>

namespace matchstick {

// Without invalid UTF-8, and without control and format characters but line ends and tabs.
std::string Printable(const std::string& text);
// The same on one line of at most `width` characters.
std::string PrintableLine(const std::string& text, size_t width);
// The text on one line, without control characters, cut to about `limit` bytes at a whole character.
std::string OneLine(const std::string& text, size_t limit);
std::string BytesText(int64_t bytes);
// "0.42 ms", "12.5 s".
std::string SecondsText(double seconds);
// "1 op", "2 ops".
std::string Count(int64_t number, const std::string& noun);
// For an element or a quoted attribute of HTML or XML.
std::string Escaped(const std::string& text);
// A word as a shell would need it.
std::string ShellWord(const std::string& word);

// Markdown's code, inline and as a block. Nothing in it is a link, a mention or a tag, and it cannot be ended from
// within.
std::string CodeSpan(const std::string& text);
std::string CodeBlock(const std::string& text, const std::string& language = "text");

// With "~" for every home folder, "..." for the folder of a Python environment, and "user" for a user's name in a path.
std::string Anonymous(const std::string& text);

// At most about `bytes` of it: whole lines from its start and its end, and a line that says how many are left out.
std::string Abridged(const std::string& text, size_t bytes);

}  // namespace matchstick

#endif  // MATCHSTICK_SUPPORT_TEXT_H_
