#include "frontends/onnx/operator_list.h"

#include <onnx/defs/schema.h>

#include "frontends/onnx/definitions.h"

namespace pliant {

std::map<std::string, std::map<std::string, OperatorSupport>> onnx_operators() {
  const std::string default_domain = "ai.onnx";
  std::map<std::string, std::map<std::string, OperatorSupport>> domains;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas())
    domains[schema.domain().empty() ? default_domain : schema.domain()][schema.Name()] =
        onnx_import::Definition{.schema = &schema}.is_supported() ? OperatorSupport::from_function_body
                                                                  : OperatorSupport::refused;
  for (const std::string_view name : onnx_import::operator_names()) {
    const size_t slash = name.find('/');
    const std::string domain = slash == std::string_view::npos ? default_domain : std::string(name.substr(0, slash));
    domains[domain][std::string(name.substr(slash + 1))] = OperatorSupport::translated;
  }
  return domains;
}

}  // namespace pliant
