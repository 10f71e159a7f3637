#include <pliant.h>

#include <string>

namespace {

thread_local std::string message_storage;
thread_local const char* last_message = "";

}  // namespace

const char* pliant_last_error() { return last_message; }

pliant_status pliant_fail(pliant_status status, const char* message) {
  try {
    last_message = (message_storage = message ? message : "").c_str();
  } catch (const std::bad_alloc&) {
    last_message = "out of memory";
  }
  return status;
}
