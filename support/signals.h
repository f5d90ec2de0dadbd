// The names of signals. glibc has had a function for this only since 2.32, and the wheel runs on older ones.
#ifndef MATCHSTICK_SUPPORT_SIGNALS_H_
#define MATCHSTICK_SUPPORT_SIGNALS_H_

#include <array>
#include <string>

namespace matchstick {

// "SIGSEGV", or "signal 40" for one that has no name.
inline std::string SignalName(int signal) {
  constexpr std::array kNames = {"HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "BUS",  "FPE",
                                 "KILL", "USR1",   "SEGV", "USR2",  "PIPE", "ALRM", "TERM", "STKFLT",
                                 "CHLD", "CONT",   "STOP", "TSTP",  "TTIN", "TTOU", "URG",  "XCPU",
                                 "XFSZ", "VTALRM", "PROF", "WINCH", "POLL", "PWR",  "SYS"};
  if (signal < 1 || signal > std::ssize(kNames)) return "signal " + std::to_string(signal);
  return std::string("SIG") + kNames.at(signal - 1);
}

}  // namespace matchstick

#endif  // MATCHSTICK_SUPPORT_SIGNALS_H_
