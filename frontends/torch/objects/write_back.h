#pragma once

#include "frontends/torch/objects/form.h"

// A list whose length varies holds copies of its items. Where it is sure that a list, dict or tensor is in just
// one place of it, a change to that is written back.
namespace pliant::torch_import {

// Notes that `item`, whose form in the list is `form`, has just been taken from there.
void note_taken(Context& context, Address list, const Dim& position, const Form& form, const Object& item);
// The same for one that has just been put there.
void note_stored(Context& context, Address list, const Dim& position, const Form& form, const Object& item);
// For a list whose items are about to move or change.
void forget_places(Context& context, Address list);

// Heap::mutate, which also changes the list that the cell is in, or else makes that unusable.
void change_cell(Context& context, Address cell, Object content, std::unordered_set<Address> settled = {});

}  // namespace pliant::torch_import
