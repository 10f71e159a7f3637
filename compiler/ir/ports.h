#pragma once

#include <map>
#include <span>
#include <string>

#include "compiler/ir/ir.h"
#include "vm/program/signature.h"

// Between the types of the IR and the ports of a signature.
namespace pliant {

// The type that `port` describes, with kVaries for each size that is not fixed.
Type pattern_of(const Port& port);

// Gives the sizes of one signature their symbols: one for each name among its inputs, and one for each other size.
class SignatureTypes {
 public:
  explicit SignatureTypes(DimTable& dims) : dims_(dims) {}

  Type input(const Port& port) { return type_of(port, true); }
  Type output(const Port& port) { return type_of(port, false); }

 private:
  Type type_of(const Port& port, bool is_input);

  DimTable& dims_;
  std::map<std::string, Dim> named_;
};

// How a value of `type` appears in a signature.
Port port_of(std::string name, const Type& type);

// Ports for values that are passed together, in which equal sizes have one name.
std::vector<Port> ports_for(std::span<const std::string> names, const Values& values);

}  // namespace pliant
