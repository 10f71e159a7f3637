#pragma once

#include <string>
#include <string_view>

// Where in the user's own Python something was written, as "model.py:12"; or nothing, if it was within PyTorch. The
// folders are left out, because an executable keeps these.
namespace pliant::torch_import {

std::string user_line(std::string_view file, int64_t line);
// Lines such as `File "model.py", line 12, in forward`, the innermost last.
std::string user_line_in_traceback(std::string_view traceback);
// Lines such as `model.py(12): forward`, the innermost first.
std::string user_line_in_trace(std::string_view stack);

}  // namespace pliant::torch_import
