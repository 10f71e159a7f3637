#pragma once

#include "compiler/builder/builder.h"

namespace pliant {

// Numbers as decimal text, or text as numbers: one of `x` and `to` is a string. Text that is no number fails the run.
Value cast_strings(Builder& b, Value x, DType to);
// f32 as C's %f writes it.
Value format_with_six_places(Builder& b, Value x);

// Each of `first` followed by the one of `second` that it broadcasts with.
Value join_strings(Builder& b, Value first, Value second);
// As Python's str.split. Gives the parts along a new last axis, filled up with empty strings, and their counts.
Values split_strings(Builder& b, Value x, const std::string& delimiter, int64_t most_cuts);
// The same for the longest matches of a regular expression, or with `separates` for what lies between the matches of
// each of `patterns` in turn. Tokens of fewer than `shortest` characters are dropped.
Values tokenize_strings(Builder& b, Value x, const std::vector<std::string>& patterns, bool separates,
                        int64_t shortest);
Value change_case(Builder& b, Value x, bool to_upper);
// The elements of the vector `x` that are not among `words`.
Value without_words(Builder& b, Value x, const std::vector<std::string>& words, bool is_case_sensitive);
// Whether all of each string matches a regular expression in RE2's syntax.
Value match_strings(Builder& b, Value x, const std::string& pattern);

}  // namespace pliant
