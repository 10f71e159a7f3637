// Pliant for C++17, as a header over the C API. Handles free themselves, and failures are thrown as pliant::Error.
// pliant.h says what each call does. Copies of a Model, a Value, a Pool or a Cancellation are the same one.
#ifndef PLIANT_HPP_
#define PLIANT_HPP_

#include <pliant.h>

#include <array>
#include <chrono>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace pliant {
// Keeps these names apart from those of libpliant_compiler, in a program that links both.
inline namespace api {

class Error : public std::runtime_error {
 public:
  Error(pliant_status status, const std::string& message) : std::runtime_error(message), status_(status) {}

  pliant_status status() const { return status_; }

 private:
  pliant_status status_;
};

namespace detail {

inline void check(pliant_status status) {
  if (status != PLIANT_OK) throw Error(status, pliant_last_error());
}

template <typename Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

// Calls a function whose last parameter receives a new handle.
template <typename Handle, typename Create, typename... Arguments>
Owned<Handle> make(void (*free)(Handle*), Create create, Arguments... arguments) {
  Handle* handle = nullptr;
  check(create(arguments..., &handle));
  return {handle, free};
}

inline std::string name_of(DLDataType dtype) {
  const char* name = pliant_dtype_name(dtype);
  return name ? name : "none";
}

}  // namespace detail

template <typename T>
constexpr DLDataType dtype_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "describe other element types with a DLTensor");
  constexpr DLDataTypeCode code = std::is_same_v<std::remove_cv_t<T>, bool> ? kDLBool
                                  : std::is_floating_point_v<T>             ? kDLFloat
                                  : std::is_signed_v<T>                     ? kDLInt
                                                                            : kDLUInt;
  return {code, 8 * sizeof(T), 1};
}

namespace detail {

template <typename T>
T* first_element(const DLTensor& tensor) {
  constexpr DLDataType wanted = dtype_of<T>();
  if (tensor.dtype.code != wanted.code || tensor.dtype.bits != wanted.bits || tensor.dtype.lanes != wanted.lanes)
    throw Error(PLIANT_ERROR_USAGE, "the tensor holds " + name_of(tensor.dtype) + ", not " + name_of(wanted));
  return reinterpret_cast<T*>(static_cast<char*>(tensor.data) + tensor.byte_offset);
}

}  // namespace detail

// A DLTensor with a copy of its shape and strides, or no tensor. Copies share the elements. It keeps alive those that
// a run allocated, and borrows any others.
class Tensor {
 public:
  Tensor() = default;
  // Dense and row-major.
  template <typename T>
  Tensor(const T* elements, std::vector<int64_t> shape) : shape_(std::move(shape)) {
    tensor_.data = const_cast<T*>(elements);
    tensor_.device = {kDLCPU, 0};
    tensor_.dtype = dtype_of<T>();
    set_dense_strides();
  }
  Tensor(const DLTensor& tensor) : tensor_(tensor) {
    if (tensor.ndim < 0 || (tensor.ndim > 0 && !tensor.shape))
      throw Error(PLIANT_ERROR_USAGE, "a DLTensor of rank " + std::to_string(tensor.ndim) + " has no valid shape");
    shape_.assign(tensor.shape, tensor.shape + tensor.ndim);
    if (tensor.strides) {
      strides_.assign(tensor.strides, tensor.strides + tensor.ndim);
    } else {
      set_dense_strides();
    }
  }

  explicit operator bool() const { return tensor_.dtype.bits != 0; }
  DLDataType dtype() const { return tensor_.dtype; }
  const std::vector<int64_t>& shape() const { return shape_; }
  // In elements.
  const std::vector<int64_t>& strides() const { return strides_; }
  int64_t size() const {
    int64_t product = *this ? 1 : 0;
    for (const int64_t size : shape_) product *= size;
    return product;
  }

  // The first element. Throws unless T is the element type.
  template <typename T>
  T* data() const {
    return detail::first_element<T>(tensor_);
  }

  // Points into this object.
  DLTensor dlpack() const {
    DLTensor view = tensor_;
    view.ndim = static_cast<int32_t>(shape_.size());
    view.shape = const_cast<int64_t*>(shape_.data());
    view.strides = const_cast<int64_t*>(strides_.data());
    return view;
  }

 private:
  friend class Context;
  friend class Value;

  // DLPack has required strides since version 1.2. Unsigned, as the sizes are checked only by a run.
  void set_dense_strides() {
    strides_.resize(shape_.size());
    uint64_t stride = 1;
    for (size_t axis = shape_.size(); axis-- > 0;) {
      strides_[axis] = static_cast<int64_t>(stride);
      if (shape_[axis] > 1) stride *= static_cast<uint64_t>(shape_[axis]);
    }
  }

  DLTensor tensor_{};
  std::vector<int64_t> shape_, strides_;
  std::shared_ptr<void> owner_;
};

// A tensor, or no tensor, that is made and copied without allocating, for an audio thread. It keeps nothing alive.
class TensorView {
 public:
  TensorView() = default;
  // Dense and row-major. The shape is copied.
  template <typename T>
  TensorView(const T* elements, std::initializer_list<int64_t> shape)
      : tensor_{const_cast<T*>(elements), {kDLCPU, 0}, 0, dtype_of<T>(), nullptr, nullptr, 0} {
    if (shape.size() > sizes_.size()) throw Error(PLIANT_ERROR_LIMIT, "a tensor has at most 16 axes");
    for (const int64_t size : shape) sizes_[tensor_.ndim++] = size;
  }
  // Borrows its shape and strides too.
  TensorView(const DLTensor& tensor) : tensor_(tensor) {}

  explicit operator bool() const { return tensor_.dtype.bits != 0; }
  int32_t rank() const { return tensor_.ndim; }
  const int64_t* shape() const { return tensor_.shape ? tensor_.shape : sizes_.data(); }
  int64_t size() const {
    int64_t product = *this ? 1 : 0;
    for (int32_t axis = 0; axis < rank(); ++axis) product *= shape()[axis];
    return product;
  }
  // The first element. Throws unless T is the element type.
  template <typename T>
  const T* data() const {
    return detail::first_element<T>(tensor_);
  }

  // May point into this object.
  DLTensor dlpack() const {
    DLTensor view = tensor_;
    view.shape = const_cast<int64_t*>(shape());
    return view;
  }

 private:
  DLTensor tensor_{};
  std::array<int64_t, 16> sizes_{};
};

// An input or output of any kind: none, a tensor of numbers or of strings, or a sequence of tensors.
class Value {
 public:
  // None.
  Value() : Value(Tensor()) {}
  // Shares the tensor's elements, and keeps alive what that does. No tensor becomes none.
  Value(const Tensor& tensor) : kept_(tensor.owner_) {
    const DLTensor view = tensor.dlpack();
    const bool is_none = !tensor && !view.data && view.ndim == 0;
    handle_ = is_none ? detail::make(pliant_value_free, pliant_value_create_none)
                      : detail::make(pliant_value_free, pliant_value_borrow_tensor, &view);
  }
  // Copies a braced list or a container of anything that converts to std::string_view.
  template <typename Texts = std::initializer_list<std::string_view>>
  static Value from_strings(const Texts& texts, const std::vector<int64_t>& shape) {
    std::vector<pliant_string> strings;
    strings.reserve(std::size(texts));
    for (const std::string_view text : texts) strings.push_back({text.data(), text.size()});
    return {detail::make(pliant_value_free, pliant_value_create_strings, strings.data(), strings.size(),
                         static_cast<int32_t>(shape.size()), shape.data()),
            nullptr};
  }
  // With rank 1.
  template <typename Texts = std::initializer_list<std::string_view>>
  static Value from_strings(const Texts& texts) {
    return from_strings(texts, {static_cast<int64_t>(std::size(texts))});
  }
  // A sequence that shares the elements of `items`.
  static Value from_items(const std::vector<Value>& items) {
    return {detail::make(pliant_value_free, pliant_value_create_sequence, handles(items).data(), items.size()),
            std::make_shared<std::vector<Value>>(items)};
  }
  // An equal value that borrows nothing.
  Value copy() const { return {detail::make(pliant_value_free, pliant_value_copy, get()), nullptr}; }

  pliant_kind kind() const { return pliant_value_kind(get()); }
  explicit operator bool() const { return kind() > PLIANT_KIND_NONE; }

  // These throw for a value of the wrong kind, or an index out of range.
  size_t count() const {
    size_t result = 0;
    detail::check(pliant_value_count(get(), &result));
    return result;
  }
  std::vector<int64_t> shape() const {
    int32_t rank = 0;
    const int64_t* sizes = nullptr;
    detail::check(pliant_value_shape(get(), &rank, &sizes));
    return {sizes, sizes + rank};
  }
  // Shares the elements, and keeps alive what this does.
  Tensor tensor() const {
    DLTensor view{};
    detail::check(pliant_value_tensor(get(), &view));
    Tensor result(view);
    result.owner_ = std::make_shared<Value>(*this);
    return result;
  }
  // Points into this value.
  std::string_view string(size_t index) const {
    pliant_string text{};
    detail::check(pliant_value_string(get(), index, &text));
    return {text.data, text.size};
  }
  Value item(size_t index) const { return {detail::make(pliant_value_free, pliant_value_item, get(), index), kept_}; }

  const pliant_value* get() const { return handle_.get(); }

 private:
  friend class Context;
  friend class ValueCall;

  Value(std::shared_ptr<pliant_value> handle, std::shared_ptr<void> kept)
      : handle_(std::move(handle)), kept_(std::move(kept)) {}

  static std::vector<const pliant_value*> handles(const std::vector<Value>& values) {
    std::vector<const pliant_value*> result(values.size());
    for (size_t i = 0; i < values.size(); ++i) result[i] = values[i].get();
    return result;
  }

  std::shared_ptr<pliant_value> handle_;
  std::shared_ptr<void> kept_;  // The owner of what the handle borrows, if that has one.
};

struct Port {
  struct Axis {
    int64_t size;  // -1 if it varies.
    std::string name;
  };

  explicit Port(const pliant_port* port)
      : name(pliant_port_name(port)),
        dtype(pliant_port_dtype(port)),
        is_sequence(pliant_port_is_sequence(port)),
        is_optional(pliant_port_is_optional(port)),
        has_default(pliant_port_has_default(port)) {
    if (pliant_port_is_map(port)) key_dtype = pliant_port_key_dtype(port);
    if (pliant_port_rank(port) >= 0) shape.emplace();
    for (int32_t axis = 0; axis < pliant_port_rank(port); ++axis)
      shape->push_back({pliant_port_size(port, axis), pliant_port_size_name(port, axis)});
  }

  std::string name;
  DLDataType dtype;
  std::optional<std::vector<Axis>> shape;  // Absent if the rank varies.
  bool is_sequence, is_optional, has_default;
  std::optional<DLDataType> key_dtype;  // For a map, or a sequence of maps.
};

namespace detail {

template <typename Handle>
std::vector<Port> ports(const Handle* handle, const pliant_port* (*port_at)(const Handle*, size_t)) {
  std::vector<Port> result;
  while (const pliant_port* port = port_at(handle, result.size())) result.emplace_back(port);
  return result;
}

template <typename Handle, typename Search>
size_t find(const Handle* handle, Search search, const std::string& name) {
  size_t index = 0;
  check(search(handle, name.c_str(), &index));
  return index;
}

}  // namespace detail

class Model {
 public:
  explicit Model(const std::string& path, uint32_t flags = 0)
      : handle_(detail::make(pliant_model_free, pliant_model_load, path.c_str(), flags)) {}
  static Model load_bytes(std::string_view bytes, uint32_t flags = 0) {
    return Model(detail::make(pliant_model_free, pliant_model_load_bytes, bytes.data(), bytes.size(), flags));
  }

  std::vector<Port> inputs() const { return detail::ports(get(), pliant_model_input); }
  std::vector<Port> outputs() const { return detail::ports(get(), pliant_model_output); }
  size_t find_input(const std::string& name) const { return detail::find(get(), pliant_model_find_input, name); }
  size_t find_output(const std::string& name) const { return detail::find(get(), pliant_model_find_output, name); }
  std::optional<std::string> metadata(const std::string& key) const {
    const char* value = pliant_model_metadata(get(), key.c_str());
    return value ? std::optional<std::string>(value) : std::nullopt;
  }

  const pliant_model* get() const { return handle_.get(); }

 private:
  friend class Linker;

  explicit Model(std::shared_ptr<pliant_model> handle) : handle_(std::move(handle)) {}

  std::shared_ptr<pliant_model> handle_;
};

// The outputs of one call of a host function.
class CallOutputs {
 public:
  explicit CallOutputs(pliant_call* call) : call_(call) {}

  // Allocates an output, for the function to fill.
  void* output(size_t index, DLDataType dtype, const std::vector<int64_t>& shape) {
    void* data = nullptr;
    detail::check(pliant_call_output(call_, index, dtype, static_cast<int32_t>(shape.size()), shape.data(), &data));
    return data;
  }
  template <typename T>
  T* output(size_t index, const std::vector<int64_t>& shape) {
    return static_cast<T*>(output(index, dtype_of<T>(), shape));
  }
  // Sets an output to a copy of `value`.
  void set_output(size_t index, const Value& value) {
    detail::check(pliant_call_set_output(call_, index, value.get()));
  }

 protected:
  pliant_call* call_;
};

// One call of a host function that takes tensors.
class Call : public CallOutputs {
 public:
  Call(pliant_call* call, const DLTensor* tensors, size_t count)
      : CallOutputs(call), inputs_(tensors, tensors + count) {}

  const std::vector<Tensor>& inputs() const { return inputs_; }
  // No tensor if the node has no such attribute.
  Tensor attribute(const std::string& name) const {
    const DLTensor* found = pliant_call_attribute(call_, name.c_str());
    return found ? Tensor(*found) : Tensor();
  }

 private:
  std::vector<Tensor> inputs_;
};

// One call of a host function that takes values. They borrow from the run, so only their copy() may outlive the call.
class ValueCall : public CallOutputs {
 public:
  ValueCall(pliant_call* call, const pliant_value* const* values, size_t count) : CallOutputs(call) {
    const std::shared_ptr<void> no_owner;
    for (size_t i = 0; i < count; ++i) inputs_.push_back({std::shared_ptr<pliant_value>(no_owner, values[i]), nullptr});
  }

  const std::vector<Value>& inputs() const { return inputs_; }
  // None if the node has no such attribute.
  Value attribute(const std::string& name) const {
    return {detail::make(pliant_value_free, pliant_call_attribute_value, call_, name.c_str()), nullptr};
  }

 private:
  std::vector<Value> inputs_;
};

class Linker {
 public:
  using Function = std::function<void(Call&)>;
  using ValueFunction = std::function<void(ValueCall&)>;

  void add_library(const std::string& path, const char* name = nullptr, uint32_t flags = 0) {
    detail::check(pliant_linker_add_library(handle_.get(), path.c_str(), name, flags));
  }
  void add_library_bytes(std::string_view bytes, const std::string& name, uint32_t flags = 0) {
    detail::check(pliant_linker_add_library_bytes(handle_.get(), bytes.data(), bytes.size(), name.c_str(), flags));
  }
  // What the function throws fails the run. It lives as long as anything that can call it.
  void add_function(const std::string& name, Function function) {
    functions_.push_back(std::make_shared<Function>(std::move(function)));
    detail::check(pliant_linker_add_function(handle_.get(), name.c_str(), invoke<Call>, functions_.back().get()));
  }
  void add_value_function(const std::string& name, ValueFunction function) {
    functions_.push_back(std::make_shared<ValueFunction>(std::move(function)));
    detail::check(
        pliant_linker_add_value_function(handle_.get(), name.c_str(), invoke<ValueCall>, functions_.back().get()));
  }
  Model load(const std::string& path, const char* entry = nullptr, uint32_t flags = 0) const {
    return with_functions(
        detail::make(pliant_model_free, pliant_linker_load, handle_.get(), path.c_str(), entry, flags));
  }
  Model load_bytes(std::string_view bytes, const char* entry = nullptr, uint32_t flags = 0) const {
    return with_functions(detail::make(pliant_model_free, pliant_linker_load_bytes, handle_.get(), bytes.data(),
                                       bytes.size(), entry, flags));
  }

 private:
  friend class Compiler;

  Model with_functions(detail::Owned<pliant_model> model) const {
    const auto free = [kept = functions_](pliant_model* handle) { pliant_model_free(handle); };
    return Model(std::shared_ptr<pliant_model>(model.release(), free));
  }

  template <typename OneCall, typename Input>
  static pliant_status invoke(pliant_call* handle, const Input* inputs, size_t count, void* function) {
    try {
      OneCall call(handle, inputs, count);
      (*static_cast<std::function<void(OneCall&)>*>(function))(call);
      return PLIANT_OK;
    } catch (const std::exception& error) {
      return pliant_call_fail(handle, error.what());
    } catch (...) {
      return pliant_call_fail(handle, "it threw something that is no std::exception");
    }
  }

  std::vector<std::shared_ptr<void>> functions_;
  detail::Owned<pliant_linker> handle_ = detail::make(pliant_linker_free, pliant_linker_create);
};

class Pool {
 public:
  // 0 takes every CPU that the process may use.
  explicit Pool(int32_t threads = 0) : handle_(detail::make(pliant_pool_free, pliant_pool_create, threads)) {}

  pliant_pool* get() const { return handle_.get(); }

 private:
  std::shared_ptr<pliant_pool> handle_;
};

class Cancellation {
 public:
  void cancel() noexcept { pliant_cancellation_set(get(), true); }
  void reset() noexcept { pliant_cancellation_set(get(), false); }

  pliant_cancellation* get() const { return handle_.get(); }

 private:
  std::shared_ptr<pliant_cancellation> handle_ = detail::make(pliant_cancellation_free, pliant_cancellation_create);
};

class Stream {
 public:
  explicit Stream(const Model& model, const std::vector<pliant_state_pair>& pairs = {})
      : Stream(model, detail::make(pliant_stream_free, pliant_stream_create, model.get(), pairs.data(), pairs.size())) {
  }

  std::vector<Port> inputs() const { return detail::ports(get(), pliant_stream_input); }
  std::vector<Port> outputs() const { return detail::ports(get(), pliant_stream_output); }
  size_t find_input(const std::string& name) const { return detail::find(get(), pliant_stream_find_input, name); }
  size_t find_output(const std::string& name) const { return detail::find(get(), pliant_stream_find_output, name); }

  void start_from(const std::string& input, const Tensor& value) {
    const DLTensor view = value.dlpack();
    detail::check(pliant_stream_start_from(get(), input.c_str(), &view));
  }
  void start_from_value(const std::string& input, const Value& value) {
    detail::check(pliant_stream_start_from_value(get(), input.c_str(), value.get()));
  }
  void reset() { detail::check(pliant_stream_reset(get())); }
  Stream fork() const { return {model_, detail::make(pliant_stream_free, pliant_stream_fork, get())}; }
  std::string save() const {
    void* bytes = nullptr;
    size_t size = 0;
    detail::check(pliant_stream_save(get(), &bytes, &size));
    const detail::Owned<void> owner(bytes, pliant_bytes_free);
    return {static_cast<const char*>(bytes), size};
  }
  void restore(std::string_view bytes) { detail::check(pliant_stream_restore(get(), bytes.data(), bytes.size())); }

  int64_t delay() const { return pliant_stream_delay(get()); }

  // Afterwards the stream runs by itself, with the two functions below, and not in a Context. Those and `reset` keep
  // the promise of pliant_stream_prepare.
  void prepare(std::initializer_list<TensorView> longest) {
    inputs_.reserve(pliant_stream_input_count(get()));
    results_.resize(pliant_stream_output_count(get()));
    outputs_.resize(results_.size());
    detail::check(pliant_stream_prepare(get(), described(longest), longest.size()));
  }
  // The outputs are valid until the next run or flush has given others.
  const std::vector<TensorView>& run(std::initializer_list<TensorView> inputs) {
    return received(
        pliant_stream_run(get(), nullptr, described(inputs), inputs.size(), results_.data(), results_.size()));
  }
  const std::vector<TensorView>& flush() {
    return received(pliant_stream_flush(get(), nullptr, nullptr, results_.data(), results_.size()));
  }
  int64_t late_allocations() const { return pliant_stream_late_allocations(get()); }

  pliant_stream* get() const { return handle_.get(); }

 private:
  Stream(Model model, detail::Owned<pliant_stream> handle) : model_(std::move(model)), handle_(std::move(handle)) {}

  const DLTensor* described(std::initializer_list<TensorView> inputs) {
    inputs_.clear();
    for (const TensorView& input : inputs) inputs_.push_back(input.dlpack());
    return inputs_.data();
  }
  const std::vector<TensorView>& received(pliant_status status) {
    detail::check(status);
    outputs_.assign(results_.begin(), results_.end());
    return outputs_;
  }

  Model model_;
  detail::Owned<pliant_stream> handle_;
  std::vector<DLTensor> inputs_, results_;  // Kept for their capacity.
  std::vector<TensorView> outputs_;
};

// What became of one item of Context::run_many or Context::step.
class Outcome {
 public:
  explicit operator bool() const { return !error_; }
  // Throws the item's error if it failed.
  const std::vector<Value>& outputs() const {
    if (error_) throw Error(*error_);
    return outputs_;
  }

 private:
  friend class Context;

  std::vector<Value> outputs_;
  std::optional<Error> error_;
};

class Context {
 public:
  using Tensors = std::vector<Tensor>;
  using Values = std::vector<Value>;

  explicit Context(const Model& model, const std::optional<Pool>& pool = std::nullopt, int64_t memory_limit = 0)
      : model_(model),
        handle_(detail::make(pliant_context_free, pliant_context_create, model.get(), pool ? pool->get() : nullptr,
                             memory_limit)) {}

  // std::nullopt lifts the limit.
  void set_timeout(std::optional<std::chrono::duration<double>> time) {
    detail::check(pliant_context_set_timeout(get(), time ? time->count() : std::numeric_limits<double>::infinity()));
  }
  void set_cancellation(const std::optional<Cancellation>& cancellation) {
    detail::check(pliant_context_set_cancellation(get(), cancellation ? cancellation->get() : nullptr));
  }
  void release_memory() { detail::check(pliant_context_release_memory(get())); }

  // An output that has one of `buffers` is written there, and borrows it. The others own their elements.
  Tensors run(const Tensors& inputs, const Tensors& buffers = {}) { return run(nullptr, inputs, buffers); }
  Tensors run(Stream& stream, const Tensors& inputs, const Tensors& buffers = {}) {
    return run(stream.get(), inputs, buffers);
  }
  // Ends the stream's input, and gives the frames that were held back.
  Tensors flush(Stream& stream) {
    std::vector<DLTensor> results(output_count(stream.get()));
    detail::check(pliant_stream_flush(stream.get(), get(), nullptr, results.data(), results.size()));
    return take_outputs(results, {});
  }
  // For strings and sequences too. The outputs own their elements.
  Values run_values(const Values& inputs) { return run_values(nullptr, inputs); }
  Values run_values(Stream& stream, const Values& inputs) { return run_values(stream.get(), inputs); }
  // Runs the model on each of `feeds`, or each stream on its chunk, together. An item that fails does so alone.
  std::vector<Outcome> run_many(const std::vector<Values>& feeds) {
    return step(std::vector<Stream*>(feeds.size()), feeds);
  }
  std::vector<Outcome> step(const std::vector<Stream*>& streams, const std::vector<Values>& chunks) {
    if (streams.size() != chunks.size())
      throw Error(PLIANT_ERROR_USAGE, "there are " + std::to_string(chunks.size()) + " chunks for " +
                                          std::to_string(streams.size()) + " streams");
    std::vector<std::vector<pliant_value*>> inputs(chunks.size());
    std::vector<Results> results(chunks.size());
    std::vector<pliant_item> items(chunks.size());
    std::vector<Outcome> outcomes(chunks.size());
    for (size_t i = 0; i < items.size(); ++i) {
      pliant_stream* stream = streams[i] ? streams[i]->get() : nullptr;
      inputs[i] = Value::handles(chunks[i]);
      results[i].handles.resize(output_count(stream));
      items[i] = {stream,    inputs[i].data(), inputs[i].size(), results[i].handles.data(), results[i].handles.size(),
                  PLIANT_OK, nullptr};
    }
    pliant_run_many(get(), items.data(), items.size());
    for (size_t i = 0; i < items.size(); ++i) {
      if (items[i].status == PLIANT_OK) {
        outcomes[i].outputs_ = results[i].take();
      } else {
        outcomes[i].error_.emplace(items[i].status, items[i].message);
      }
    }
    return outcomes;
  }

  pliant_context* get() const { return handle_.get(); }

 private:
  // Frees the handles that have no Value yet, should making one throw.
  struct Results {
    ~Results() {
      for (pliant_value* handle : handles) pliant_value_free(handle);
    }
    Values take() {
      Values outputs;
      outputs.reserve(handles.size());
      for (pliant_value*& handle : handles)
        outputs.push_back({std::shared_ptr<pliant_value>(std::exchange(handle, nullptr), pliant_value_free), nullptr});
      return outputs;
    }

    std::vector<pliant_value*> handles;
  };

  static std::vector<DLTensor> views(const Tensors& tensors, size_t count) {
    std::vector<DLTensor> result(count);
    for (size_t i = 0; i < tensors.size(); ++i) result[i] = tensors[i].dlpack();
    return result;
  }

  size_t output_count(const pliant_stream* stream) const {
    return stream ? pliant_stream_output_count(stream) : pliant_model_output_count(model_.get());
  }

  Tensors run(pliant_stream* stream, const Tensors& inputs, const Tensors& buffers) {
    const size_t count = output_count(stream);
    if (buffers.size() > count)
      throw Error(PLIANT_ERROR_USAGE,
                  "there are " + std::to_string(buffers.size()) + " buffers for " + std::to_string(count) + " outputs");
    const std::vector<DLTensor> given = views(inputs, inputs.size()), room = views(buffers, count);
    std::vector<DLTensor> results(count);
    detail::check(
        stream ? pliant_stream_run_into(stream, get(), given.data(), given.size(), room.data(), results.data(), count)
               : pliant_run_into(get(), given.data(), given.size(), room.data(), results.data(), count));
    return take_outputs(results, buffers);
  }

  Tensors take_outputs(const std::vector<DLTensor>& results, const Tensors& buffers) {
    Tensors outputs(results.begin(), results.end());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (i < buffers.size() && buffers[i]) {
        outputs[i].owner_ = buffers[i].owner_;
      } else if (outputs[i]) {
        outputs[i].owner_ = detail::make(free_tensor, pliant_context_take_output, get(), i);
      }
    }
    return outputs;
  }

  Values run_values(pliant_stream* stream, const Values& inputs) {
    const size_t count = output_count(stream);
    const std::vector<const pliant_value*> given = Value::handles(inputs);
    Results results;
    results.handles.resize(count);
    detail::check(
        stream ? pliant_stream_run_values(stream, get(), given.data(), given.size(), results.handles.data(), count)
               : pliant_run_values(get(), given.data(), given.size(), results.handles.data(), count));
    return results.take();
  }

  static void free_tensor(DLManagedTensorVersioned* tensor) { tensor->deleter(tensor); }

  Model model_;  // Keeps its host functions alive.
  detail::Owned<pliant_context> handle_;
};

}  // namespace api
}  // namespace pliant

#endif  // PLIANT_HPP_
