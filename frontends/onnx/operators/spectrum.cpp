#include "compiler/operators/spectrum.h"

#include "compiler/operators/basic.h"
#include "frontends/onnx/operator.h"

namespace pliant::onnx_import::spectrum_family {
namespace {

Outputs dft(OnnxNode& node) {
  Builder& b = node.b;
  Dim axis = node.opset < 20 ? node.integer("axis", 1) : -2;
  if (node.optional_input(2)) axis = b.element(node.input(2));
  Fourier how{.is_inverse = node.flag("inverse"), .is_one_sided = node.flag("onesided")};
  if (node.optional_input(1)) how.length = b.element(node.input(1));
  return fourier_transform(b, node.input(0), axis, how);
}

Outputs stft(OnnxNode& node) {
  Builder& b = node.b;
  const Value signal = node.input(0), window = node.optional_input(2), length = node.optional_input(3);
  const Dim usual_length = window ? window.dim(0) : signal.dim(1);
  return short_time_transform(b, signal, b.element(node.input(1)), length ? b.element(length) : usual_length, window,
                              node.flag("onesided", true));
}

Outputs mel_weight_matrix(OnnxNode& node) {
  Builder& b = node.b;
  const Value filters = mel_filters(b, b.element(node.input(0)), b.element(node.input(1)), b.element(node.input(2)),
                                    b.reshape(node.input(3), {})[{}], b.reshape(node.input(4), {})[{}]);
  return cast(b, filters, node.dtype("output_datatype").value_or(DType::f32));
}

const OperatorFamily kFamily{
    {"DFT", dft, kInFloat32},
    {"STFT", stft, kInFloat32},
    {"MelWeightMatrix", mel_weight_matrix},
};

}  // namespace
}  // namespace pliant::onnx_import::spectrum_family
