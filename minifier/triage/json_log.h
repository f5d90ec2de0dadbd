// Logs that hold a JSON record on each line, as Docker, journald, cloud services and structured loggers write them.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_JSON_LOG_H_
#define MATCHSTICK_MINIFIER_TRIAGE_JSON_LOG_H_

#include <string>

namespace matchstick {

// Puts what the program printed in the place of each such record. Other lines stay as they are.
void UnwrapJsonRecords(std::string& text);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_JSON_LOG_H_
