#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "tools/commands.h"
#include "vm/core/error.h"

namespace pliant::tools {

void compare_command(const std::vector<char*>& arguments) {
  std::vector<const char*> command{"python3", "-P", "-m", "pliant.compare"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  command.push_back(nullptr);
  execvp(command[0], const_cast<char* const*>(command.data()));
  throw Error(ErrorCode::file,
              "pliant compare needs a python3 that has Pliant and ONNX Runtime, and cannot start one: {}",
              std::generic_category().message(errno));
}

}  // namespace pliant::tools
