#include "server/models/served_model.h"

#include "server/protocol/datatypes.h"
#include "session/maps.h"
#include "vm/core/error.h"

namespace pliant::server {
namespace {

void expect_carried(std::span<const Port> ports, std::string_view kind) {
  for (const Port& port : ports)
    if (port.is_sequence || datatype_of(port.dtype).empty())
      throw Error(ErrorCode::unsupported, "{} {:?} is {}, which the protocol cannot carry", kind, port.name,
                  describe_type(port));
}

}  // namespace

ServedModel::ServedModel(std::shared_ptr<const Executable> executable, ContextOptions options)
    : runner_(std::move(executable), std::move(options)) {
  if (!runner_.executable()->program().functions[0].states.empty()) blank_.emplace(runner_.executable());
  inputs_ = with_maps_apart(own_inputs());
  outputs_ = with_maps_apart(own_outputs());
  expect_carried(inputs_, "input");
  expect_carried(outputs_, "output");
}

}  // namespace pliant::server
