#pragma once

#include <memory>
#include <string>

#include "tests/embed/c_api_test.h"

using Held = std::shared_ptr<pliant_value>;

// Calls a function whose last parameter receives a new value.
template <typename Create, typename... Arguments>
Held made(Create create, Arguments... arguments) {
  pliant_value* value = nullptr;
  EXPECT_EQ(create(arguments..., &value), PLIANT_OK) << pliant_last_error();
  return {value, pliant_value_free};
}

inline std::vector<pliant_value*> handles_of(const std::vector<Held>& values) {
  std::vector<pliant_value*> handles(values.size());
  for (size_t i = 0; i < values.size(); ++i) handles[i] = values[i].get();
  return handles;
}

inline Held no_value() { return made(pliant_value_create_none); }

inline Held borrowing(View view) {
  const DLTensor tensor = view;
  return made(pliant_value_borrow_tensor, &tensor);
}

inline Held strings_value(const std::vector<std::string>& texts, const std::vector<int64_t>& shape) {
  std::vector<pliant_string> strings(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) strings[i] = {texts[i].data(), texts[i].size()};
  return made(pliant_value_create_strings, strings.data(), strings.size(), shape.size(), shape.data());
}

inline Held sequence_value(const std::vector<Held>& items) {
  return made(pliant_value_create_sequence, handles_of(items).data(), items.size());
}

inline Held item_at(const Held& sequence, size_t index) { return made(pliant_value_item, sequence.get(), index); }

inline size_t count_in(const Held& value) {
  size_t count = 0;
  EXPECT_EQ(pliant_value_count(value.get(), &count), PLIANT_OK) << pliant_last_error();
  return count;
}

inline DLTensor tensor_in(const Held& value) {
  DLTensor tensor{};
  EXPECT_EQ(pliant_value_tensor(value.get(), &tensor), PLIANT_OK) << pliant_last_error();
  return tensor;
}

inline std::vector<float> floats_in(const Held& value) { return elements(tensor_in(value), count_in(value)); }

inline std::vector<std::string> strings_in(const Held& value) {
  std::vector<std::string> texts;
  for (pliant_string text; pliant_value_string(value.get(), texts.size(), &text) == PLIANT_OK;) {
    EXPECT_EQ(text.data[text.size], '\0');
    texts.emplace_back(text.data, text.size);
  }
  return texts;
}

class Values : public CApi {
 protected:
  // Keeps the outputs in `results_`.
  pliant_status run_values(const std::vector<Held>& inputs, pliant_stream* stream = nullptr) {
    const std::vector<pliant_value*> given = handles_of(inputs);
    const size_t count = stream ? pliant_stream_output_count(stream) : pliant_model_output_count(model_);
    pliant_value* outputs[2] = {};
    const pliant_status status =
        stream ? pliant_stream_run_values(stream, context_, given.data(), given.size(), outputs, count)
               : pliant_run_values(context_, given.data(), given.size(), outputs, count);
    for (size_t i = 0; i < count; ++i) {
      EXPECT_EQ(outputs[i] != nullptr, status == PLIANT_OK);
      results_[i] = {outputs[i], pliant_value_free};
    }
    return status;
  }

  Held results_[2];
};
