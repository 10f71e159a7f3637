#include "embed/c/boundary.h"
#include "serialize/dlpack.h"
#include "vm/program/find_output.h"

using namespace pliant;
using namespace pliant::c;

namespace {

const Port& port_of(const pliant_port* handle) { return *reinterpret_cast<const Port*>(handle); }

const Extent kUnknownExtent;

const Extent& extent_of(const pliant_port* port, int32_t axis) {
  return axis >= 0 && axis < pliant_port_rank(port) ? (*port_of(port).shape)[axis] : kUnknownExtent;
}

}  // namespace

const char* pliant_version() { return PLIANT_VERSION; }

const char* pliant_dtype_name(DLDataType dtype) {
  const std::optional<DType> known = from_dlpack(dtype);
  return known ? info(*known).name.data() : nullptr;  // The names are literals, so they end in a zero.
}

void pliant_model_free(pliant_model* model) { delete model; }

size_t pliant_model_input_count(const pliant_model* model) { return model ? model->executable->inputs().size() : 0; }

size_t pliant_model_output_count(const pliant_model* model) { return model ? model->executable->outputs().size() : 0; }

const pliant_port* pliant_model_input(const pliant_model* model, size_t index) {
  return model ? handle_of(model->executable->inputs(), index) : nullptr;
}

const pliant_port* pliant_model_output(const pliant_model* model, size_t index) {
  return model ? handle_of(model->executable->outputs(), index) : nullptr;
}

pliant_status pliant_model_find_input(const pliant_model* model, const char* name, size_t* index) {
  return guarded([&] {
    *required(index, "index") = find_input(required(model, "model")->executable->inputs(), required(name, "name"));
  });
}

pliant_status pliant_model_find_output(const pliant_model* model, const char* name, size_t* index) {
  return guarded([&] {
    *required(index, "index") = find_output(required(model, "model")->executable->outputs(), required(name, "name"));
  });
}

const char* pliant_model_metadata(const pliant_model* model, const char* key) {
  if (!model || !key) return nullptr;
  // The map's own search would allocate a string, and this function cannot fail.
  for (const auto& [known, value] : model->executable->program().metadata)
    if (known == key) return value.c_str();
  return nullptr;
}

const char* pliant_port_name(const pliant_port* port) { return port_of(port).name.c_str(); }

DLDataType pliant_port_dtype(const pliant_port* port) { return to_dlpack(port_of(port).dtype); }

int32_t pliant_port_rank(const pliant_port* port) {
  const auto& shape = port_of(port).shape;
  return shape ? static_cast<int32_t>(shape->size()) : -1;
}

int64_t pliant_port_size(const pliant_port* port, int32_t axis) { return extent_of(port, axis).size; }

const char* pliant_port_size_name(const pliant_port* port, int32_t axis) { return extent_of(port, axis).name.c_str(); }

bool pliant_port_is_sequence(const pliant_port* port) { return port_of(port).is_sequence; }

bool pliant_port_is_map(const pliant_port* port) { return port_of(port).key_dtype.has_value(); }

DLDataType pliant_port_key_dtype(const pliant_port* port) {
  const std::optional<DType>& keys = port_of(port).key_dtype;
  return keys ? to_dlpack(*keys) : DLDataType{};
}

bool pliant_port_is_optional(const pliant_port* port) { return port_of(port).is_optional; }

bool pliant_port_has_default(const pliant_port* port) { return port_of(port).default_value.has_value(); }
