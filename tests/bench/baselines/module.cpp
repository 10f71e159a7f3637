// The Python module pliant_baselines. It uses numpy's C API, as Pliant does, so that a call costs both the same.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <span>
#include <stdexcept>
#include <utility>

#include "baseline.h"

namespace nb = nanobind;

namespace baselines {

const float* Weights::get(const std::string& name, size_t size) const {
  auto found = values_.find(name);
  if (found == values_.end() || found->second.size() != size) {
    throw std::invalid_argument("expected a weight " + name + " of " + std::to_string(size) + " elements");
  }
  return found->second.data();
}

namespace {

class NumpyCall final : public Call {
 public:
  explicit NumpyCall(nb::dict feed) : feed_(std::move(feed)) {}

  Input input(Shape shape) override {
    PyObject* value = nullptr;
    if (!PyDict_Next(feed_.ptr(), &position_, nullptr, &value) || !PyArray_Check(value)) {
      throw std::invalid_argument("expected an array for each input");
    }
    auto* array = reinterpret_cast<PyArrayObject*>(value);
    auto fits = [](int64_t wanted, int64_t found) { return wanted == kAnyLength ? found > 0 : found == wanted; };
    if (PyArray_TYPE(array) != NPY_FLOAT32 || !PyArray_ISCARRAY_RO(array) ||
        !std::ranges::equal(shape, std::span(PyArray_DIMS(array), PyArray_NDIM(array)), fits)) {
      throw std::invalid_argument("expected a contiguous fp32 array of the model's shape");
    }
    return {static_cast<const float*>(PyArray_DATA(array)), PyArray_DIMS(array)};
  }

  float* output(Shape shape) override { return static_cast<float*>(allocate(shape, NPY_FLOAT32)); }
  int64_t* integer_output(Shape shape) override { return static_cast<int64_t*>(allocate(shape, NPY_INT64)); }

  nb::list outputs() const { return outputs_; }

 private:
  void* allocate(Shape shape, int type) {
    nb::object array = nb::steal(PyArray_SimpleNew(shape.size(), shape.begin(), type));
    if (!array) throw nb::python_error();
    outputs_.append(array);
    return PyArray_DATA(reinterpret_cast<PyArrayObject*>(array.ptr()));
  }

  nb::dict feed_;
  Py_ssize_t position_ = 0;
  nb::list outputs_;
};

void define(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() != 0) throw nb::python_error();
  nb::class_<Baseline>(module, "Baseline").def("run", [](Baseline& baseline, nb::dict feed) {
    NumpyCall call(std::move(feed));
    baseline.run(call);
    return call.outputs();
  });
  auto add = [&](const char* name, auto make) {
    module.def(name, [make](const Weights::ByName& values) { return make(Weights(values)); });
  };
  add("amplifier", amplifier);
  add("dtw", dtw);
  add("kalman_by_hand", kalman_by_hand);
  add("ode_adaptive", ode_adaptive);
  add("selective_scan", selective_scan);
  add("viterbi", viterbi);
}

}  // namespace
}  // namespace baselines

NB_MODULE(pliant_baselines, module) { baselines::define(module); }
