#include "embed/python/compiler/staging.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "embed/python/runtime/gil.h"
#include "frontends/torch/aten/table.h"
#include "frontends/torch/objects/lists.h"
#include "frontends/torch/staging/procedure.h"
#include "session/interface/source_model.h"

namespace pliant::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;
using namespace torch_import;

// Python may keep a stage for longer than it lives.
class StageRef {
 public:
  explicit StageRef(Stage& stage) : stage_(std::make_shared<Stage*>(&stage)) {}

  Stage& operator*() const {
    if (!*stage_) throw Error(ErrorCode::usage, "this value belongs to a model that has been compiled already");
    return **stage_;
  }
  Stage* operator->() const { return &**this; }
  void close() const { *stage_ = nullptr; }
  friend bool operator==(const StageRef&, const StageRef&) = default;

 private:
  std::shared_ptr<Stage*> stage_;
};

class OpenStage : public StageRef {
 public:
  using StageRef::StageRef;
  OpenStage(const OpenStage&) = delete;
  OpenStage& operator=(const OpenStage&) = delete;
  ~OpenStage() { close(); }

  nb::object python() const { return nb::cast(StageRef(*this)); }
};

// An object that Python has no value for.
struct Handle {
  StageRef stage;
  Object object;
};

Object object_of(const StageRef& stage, nb::handle value);

Objects objects_of(const StageRef& stage, nb::handle values) {
  Objects objects;
  for (const nb::handle value : values) objects.push_back(object_of(stage, value));
  return objects;
}

Object object_of(const StageRef& stage, nb::handle value) {
  if (value.is_none()) return None{};
  if (value.ptr() == Py_Ellipsis) return Undefined{};
  if (nb::isinstance<nb::bool_>(value)) return Boolean{nb::cast<bool>(value)};
  if (nb::isinstance<nb::float_>(value)) return Real::of(nb::cast<double>(value));
  if (nb::isinstance<nb::str>(value)) return Text{nb::cast<std::string>(value)};
  if (nb::isinstance<nb::tuple>(value)) return Tuple(objects_of(stage, value));
  if (nb::isinstance<nb::list>(value)) return make_list(stage->context, objects_of(stage, value));
  if (nb::isinstance<nb::int_>(value)) {
    if (int64_t number = 0; nb::try_cast(value, number)) return Integer{number};
    throw Error(ErrorCode::unsupported, "an int must fit 64 bits, and {} does not", nb::repr(value).c_str());
  }
  const Handle& handle = nb::cast<const Handle&>(value);
  ensure(handle.stage == stage, "a value stays in its own function");
  return handle.object;
}

nb::object python_of(const StageRef& stage, const Object& object);

nb::object tuple_of(const StageRef& stage, const Objects& objects) {
  nb::list items;
  for (const Object& object : objects) items.append(python_of(stage, object));
  return nb::tuple(items);
}

nb::object python_of(const StageRef& stage, const Object& object) {
  if (object.is<None>()) return nb::none();
  if (object.is<Undefined, Unset>()) return nb::ellipsis();
  if (const auto* text = object.get_if<Text>()) return nb::cast(text->text);
  if (const auto* tuple = object.get_if<Tuple>(); tuple && tuple->type.empty()) return tuple_of(stage, *tuple->items);
  if (const auto* real = object.get_if<Real>(); real && real->known()) return nb::cast(real->known());
  if (object.is<Integer, Boolean>() && object.integer().is_constant())
    return object.is<Integer>() ? nb::cast(object.integer().constant_term()) : nb::cast(object.integer() != 0);
  return nb::cast(Handle{stage, object});
}

// What a handle is, and what Python needs to know of that kind.
nb::tuple describe_handle(const Handle& handle) {
  const auto& [stage, object] = handle;
  if (const auto* tensor = object.get_if<TensorRef>())
    return nb::make_tuple("tensor", code_of(tensor->dtype, tensor->is_complex), stage->known_rank(*tensor));
  if (const auto* unusable = object.get_if<Unusable>()) return nb::make_tuple("unusable", unusable->reason);
  if (const auto* name = object.get_if<Name>()) return nb::make_tuple("name", name->path);
  if (const auto* tuple = object.get_if<Tuple>())
    return nb::make_tuple("record", tuple->type, tuple_of(stage, *tuple->items));
  if (const auto* maybe = object.get_if<Maybe>())
    return nb::make_tuple("maybe", python_of(stage, Boolean{maybe->present}), python_of(stage, *maybe->value));
  return nb::make_tuple(std::string(type_name(object)));
}

// Of (text, ints).
Text message_of(const StageRef& stage, nb::handle message) {
  Text text{nb::cast<std::string>(message[0])};
  for (const Object& value : objects_of(stage, message[1])) text.values.push_back(value.integer());
  return text;
}

nb::object call(const StageRef& stage, const std::string& name, const nb::tuple& positional, const nb::dict& keywords,
                const std::string& line) {
  Arguments arguments{objects_of(stage, positional)};
  for (const auto [key, value] : keywords)
    arguments.keywords.emplace_back(nb::cast<std::string>(key), object_of(stage, value));
  return python_of(stage, stage->call(name, arguments, line));
}

nb::object branch_on(const StageRef& stage, nb::handle condition, const std::string& place, const nb::callable& build,
                     const nb::callable& result_of) {
  const auto arm = [&](int number) {
    const nb::object failure = build(number);
    if (failure.is_none()) return Object();
    stage->context.move_to(nb::cast<std::string>(failure[2]));
    throw Raised(message_of(stage, failure));
  };
  stage->context.move_to(place);
  return python_of(stage, branch(
                              stage->context, object_of(stage, condition).integer(), [&] { return arm(0); },
                              [&] { return arm(1); }, [&](int number) { return object_of(stage, result_of(number)); }));
}

nb::object loop(const StageRef& stage, nb::handle trips, nb::handle enters, nb::handle initial,
                const std::string& place, const nb::callable& body) {
  const auto run_body = [&](const Object& counter, const Object& carried) {
    const nb::object trip = body(python_of(stage, counter), python_of(stage, carried));
    return Stage::Trip{object_of(stage, trip[0]), object_of(stage, trip[1])};
  };
  stage->context.move_to(place);
  const Dim most = trips.is_none() ? kMaxElements : object_of(stage, trips).integer();
  return python_of(stage, stage->loop(most, object_of(stage, enters), object_of(stage, initial), run_body));
}

nb::object weight(const StageRef& stage, const nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig>& bytes,
                  int64_t type, std::vector<int64_t> sizes, std::vector<int64_t> strides) {
  auto storage = std::make_shared<const std::string>(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return python_of(stage, stage->weight({std::move(storage), scalar_type(type), std::move(sizes), std::move(strides)}));
}

nb::object known(const StageRef& stage, nb::handle tensor) {
  const std::optional<Tensor> found = stage->known(object_of(stage, tensor).as<TensorRef>("a tensor"));
  if (!found) return nb::none();
  return nb::make_tuple(nb::bytes(found->data(), found->size() * size_of(found->dtype())),
                        std::vector(found->shape().begin(), found->shape().end()));
}

nb::object add_inputs(const StageRef& stage, const nb::list& inputs, size_t callers) {
  std::vector<Port> ports;
  for (const nb::handle input : inputs) {
    Port& port = ports.emplace_back(Port{.name = nb::cast<std::string>(input[0]),
                                         .dtype = dtype_of_code(nb::cast<int64_t>(input[1])),
                                         .is_sequence = nb::cast<bool>(input[3])});
    std::vector<Extent>& shape = port.shape.emplace();
    for (const nb::handle size : input[2])
      shape.push_back(nb::isinstance<nb::str>(size) ? Extent{.name = nb::cast<std::string>(size)}
                                                    : Extent{.size = nb::cast<int64_t>(size)});
  }
  return tuple_of(stage, stage->add_inputs(std::move(ports), callers));
}

// What a ModelSource takes in place of bytes. `build` must outlive it.
nb::capsule front_end(nb::handle build) {
  const auto fill = [build](Module& module) {
    const WithGil locked;
    return stage_model(module, [&](Stage& stage) { build(OpenStage(stage).python()); });
  };
  return {new FrontEnd(fill), [](void* function) noexcept { delete static_cast<FrontEnd*>(function); }};
}

void define_procedure(nb::module_& module) {
  using Ref = const StageRef&;
  nb::class_<Procedure>(module, "Procedure")
      .def(nb::init<std::string>())
      .def("define",
           [](Procedure& self, Ref caller, nb::handle arguments, const nb::callable& body) {
             return self.define(*caller, object_of(caller, arguments), [&](Stage& stage, const Object& given) {
               const OpenStage inner(stage);
               const nb::object results = body(inner.python(), python_of(inner, given));
               return results.is_none() ? std::nullopt : std::optional(object_of(inner, results));
             });
           })
      .def("call",
           [](Procedure& self, Ref caller, nb::handle arguments, const std::string& place) {
             caller->context.move_to(place);
             return python_of(caller, self.call(*caller, object_of(caller, arguments)).value_or(None{}));
           })
      .def("stand_in", [](Procedure& self, Ref inner, Ref caller, nb::handle value) {
        return python_of(inner, self.stand_in(*inner, *caller, object_of(caller, value)));
      });
}

}  // namespace

void define_staging(nb::module_& module) {
  using Ref = const StageRef&;
  const auto handle = [](Ref stage, Object object) { return Handle{stage, std::move(object)}; };
  module.def("front_end", front_end);
  module.def("has_operator", [](const std::string& name) { return has_operator(name); });
  nb::class_<Handle>(module, "Handle").def("describe", describe_handle).def("is_same", [](Handle& a, Handle& b) {
    return a.stage == b.stage && identical(a.object, b.object);
  });
  nb::class_<StageRef>(module, "Stage")
      .def("call", call)
      .def("branch", branch_on)
      .def("loop", loop, "trips"_a.none(), "enters"_a, "initial"_a, "place"_a, "body"_a)
      .def("require",
           [](Ref stage, nb::handle condition, const nb::tuple& failure) {
             stage->require(object_of(stage, condition), message_of(stage, failure), nb::cast<std::string>(failure[2]));
           })
      .def("decide",
           [](Ref stage, nb::handle condition) {
             const Dim decided = stage->context.b.decide(object_of(stage, condition).integer());
             return decided.is_constant() ? std::optional(decided != 0) : std::nullopt;
           })
      .def("weight", weight)
      .def("written_weight", [](Ref stage) { return stage->written_weight(); })
      .def("known", known)
      .def("name", [=](Ref stage, std::string key) { return handle(stage, Name{std::move(key)}); })
      .def("record",
           [=](Ref stage, std::string type, const nb::tuple& items) {
             return handle(stage, Tuple(objects_of(stage, items), std::move(type)));
           })
      .def("dict",
           [=](Ref stage, const nb::tuple& entries) {
             return handle(stage, DictRef{stage->context.heap.add(Tuple(objects_of(stage, entries), DictRef::kType))});
           })
      .def("maybe",
           [=](Ref stage, nb::handle present, nb::handle value) {
             return handle(stage, Maybe{object_of(stage, present).integer(),
                                        std::make_shared<const Object>(object_of(stage, value))});
           })
      .def("add_inputs", add_inputs)
      .def("set_default",
           [](Ref stage, size_t input, nb::handle value) { stage->set_input_default(input, object_of(stage, value)); })
      .def("add_result", [](Ref stage, const nb::tuple& result) { stage->add_result(object_of(stage, result[0])); })
      .def("add_state", [](Ref stage, const std::string& name, nb::handle value) {
        stage->add_state(name, object_of(stage, value));
      });
  define_procedure(module);
}

}  // namespace pliant::python
