#include "frontends/torch/aten/autocast.h"

#include <algorithm>
#include <cctype>

#include "frontends/torch/aten/promotion.h"
#include "frontends/torch/aten/table.h"
#include "frontends/torch/files/element_types.h"

namespace pliant::torch_import {
namespace {

// PyTorch's three lists. Each also has the operators that PyTorch makes from its members, such as tensordot from mm.
constexpr std::string_view kInLowPrecision =
    "_convolution _native_multi_head_attention addbmm addmm baddbmm bmm chain_matmul conv1d conv2d conv3d "
    "conv_transpose1d conv_transpose2d conv_transpose3d linalg_matmul linalg_multi_dot linalg_vecdot linear lstm "
    "matmul mm prelu rnn_relu rnn_relu_cell rnn_tanh rnn_tanh_cell scaled_dot_product_attention tensordot";
constexpr std::string_view kInFullPrecision =
    "adaptive_avg_pool3d adaptive_max_pool3d avg_pool3d binary_cross_entropy binary_cross_entropy_with_logits cdist "
    "cholesky cholesky_inverse cholesky_solve cosine_embedding_loss cross_entropy_loss fake_quantize_per_tensor_affine "
    "fft_fft fft_fft2 fft_fftn fft_hfft fft_ifft fft_ifft2 fft_ifftn fft_ihfft fft_irfft fft_irfft2 fft_irfftn "
    "fft_rfft fft_rfft2 fft_rfftn grid_sampler grid_sampler_2d grid_sampler_3d hinge_embedding_loss huber_loss inverse "
    "kl_div l1_loss linalg_cholesky linalg_cholesky_ex linalg_cond linalg_eigh linalg_eigvalsh linalg_inv "
    "linalg_inv_ex linalg_lstsq linalg_matrix_rank linalg_qr linalg_solve linalg_svd linalg_svdvals "
    "margin_ranking_loss max_pool3d max_unpool2d max_unpool3d mse_loss nanquantile nll_loss nll_loss_nd pinverse "
    "poisson_nll_loss polar prod quantile reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d "
    "replication_pad3d smooth_l1_loss soft_margin_loss stft svd trace triangular_solve triplet_margin_loss "
    "view_as_complex";
constexpr std::string_view kInWidestPrecision = "cat gru gru_cell index_copy lstm_cell stack";

bool is_eligible(const TensorRef& x) {
  return (x.dtype == DType::f32 || is_half(x.dtype)) && !x.is_number && !x.is_complex;
}

// Calls `change` for each tensor that autocast may convert, and puts what it gives in the tensor's place.
Object with_floats_changed(Context& context, const Object& given,
                           const std::function<Object(const TensorRef&)>& change) {
  const Object& object = context.resolved(given);
  if (const TensorRef* tensor = object.get_if<TensorRef>()) return is_eligible(*tensor) ? change(*tensor) : object;
  if (!object.is<Tuple, ListRef>() || !has_known_length(context, object)) return object;
  Objects items = items_of(context, object);
  for (Object& item : items) item = with_floats_changed(context, item, change);
  return Tuple(std::move(items));
}

void change_floats(Context& context, Arguments& arguments, const std::function<Object(const TensorRef&)>& change) {
  for (Object& argument : arguments.positional) argument = with_floats_changed(context, argument, change);
  for (auto& [name, argument] : arguments.keywords) argument = with_floats_changed(context, argument, change);
}

// PyTorch's einsum calls bmm only to sum over an axis that two operands have.
bool contracts_operands(const Arguments& arguments) {
  const Text* equation = arguments.positional.empty() ? nullptr : arguments.positional[0].get_if<Text>();
  if (!equation || equation->text.find(',') == std::string::npos) return false;
  const std::string_view text = equation->text, inputs = text.substr(0, text.find("->"));
  return std::ranges::any_of(inputs, [&](char letter) {
    return std::isalpha(static_cast<unsigned char>(letter)) && inputs.find(letter) != inputs.rfind(letter) &&
           text.find(letter, inputs.size()) == std::string_view::npos;
  });
}

// `pad` calls reflection_pad2d and its like.
bool pads_in_full_precision(Context& context, const Arguments& arguments) {
  constexpr size_t kSidesOfVolume = 6;
  if (arguments.positional.size() < 3) return false;
  const Object& mode = arguments.positional[2];
  return identical(mode, Text{"replicate"}) ||
         (identical(mode, Text{"reflect"}) && items_of(context, arguments.positional[1]).size() < kSidesOfVolume);
}

std::optional<DType> type_to_run_in(Context& context, std::string_view name, Arguments& arguments) {
  if (is_among(name, kInLowPrecision) || (name == "einsum" && contracts_operands(arguments))) return context.autocast;
  if (is_among(name, kInFullPrecision) || (name == "pad" && pads_in_full_precision(context, arguments)))
    return DType::f32;
  std::optional<DType> widest;
  if (is_among(name, kInWidestPrecision))
    change_floats(context, arguments, [&](const TensorRef& x) {
      widest = promoted(widest.value_or(x.dtype), x.dtype);
      return x;
    });
  return widest;
}

}  // namespace

Arguments autocast_arguments(Context& context, std::string_view name, Arguments arguments) {
  if (const std::optional<DType> dtype = type_to_run_in(context, name, arguments))
    change_floats(context, arguments, [&](const TensorRef& x) -> Object {
      return x.dtype == *dtype ? x : call_operator(context, "to", {{x, Integer{code_of(*dtype)}}});
    });
  return arguments;
}

std::optional<DType> autocast_type(const Object& dtype) {
  if (dtype.is<None>()) return std::nullopt;
  const DType asked = dtype_of_code(Call::known(dtype.integer(), "dtype"));
  return is_half(asked) ? std::optional(asked) : std::nullopt;
}

AutocastRegion::AutocastRegion(Context& context, const Object& device, const Object& dtype, const Object& enabled)
    : context_(context), outer_(context.autocast) {
  if (device.as<Text>("a device").text != "cpu") return;
  if (Call::known(enabled.integer(), "enabled") == 0)
    context.autocast.reset();
  else
    context.autocast = dtype.is<None>() ? outer_.value_or(DType::bf16) : autocast_type(dtype);
}

}  // namespace pliant::torch_import
