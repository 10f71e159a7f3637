#pragma once

#include <gmock/gmock.h>
#include <pliant.h>

#include <array>
#include <vector>

#include "tests/embed/models.h"

inline constexpr DLDataType kF32{kDLFloat, 32, 1};

// Converts to a DLTensor that points into it.
struct View {
  operator DLTensor() {
    return {data,       {kDLCPU, 0},  static_cast<int32_t>(shape.size()),
            dtype,      shape.data(), strides.empty() ? nullptr : strides.data(),
            byte_offset};
  }

  void* data;
  std::vector<int64_t> shape, strides = {};
  DLDataType dtype = kF32;
  uint64_t byte_offset = 0;
};

// The first `count` elements, or those of a vector.
template <typename T = float>
std::vector<T> elements(const DLTensor& tensor, int64_t count = -1) {
  const auto* first = static_cast<const T*>(tensor.data);
  return {first, first + (count < 0 ? tensor.shape[0] : count)};
}

inline void expect_failure(pliant_status found, pliant_status expected, const std::string& cause) {
  EXPECT_EQ(found, expected) << cause;
  EXPECT_THAT(pliant_last_error(), testing::HasSubstr(cause));
}

// A model and a context for it, which at first are example::add_step's.
class CApi : public testing::Test {
 protected:
  void SetUp() override { open(example::add_step()); }
  void TearDown() override {
    pliant_model_free(model_);
    pliant_context_free(context_);
  }

  void open(const std::string& bytes, int64_t memory_limit = 0) {
    CApi::TearDown();
    ASSERT_EQ(pliant_model_load_bytes(bytes.data(), bytes.size(), 0, &model_), PLIANT_OK) << pliant_last_error();
    ASSERT_EQ(pliant_context_create(model_, nullptr, memory_limit, &context_), PLIANT_OK);
  }

  pliant_status run(const std::vector<DLTensor>& inputs, std::array<DLTensor, 2> buffers = {}) {
    return pliant_run_into(context_, inputs.data(), inputs.size(), buffers.data(), outputs_,
                           pliant_model_output_count(model_));
  }

  pliant_model* model_ = nullptr;
  pliant_context* context_ = nullptr;
  DLTensor outputs_[2] = {};
  float values_[6] = {1, 2, 3, 4, 5, 6};
  View x_{values_, {3}};
};
