#include "compiler/passes/weights/layers.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "vm/core/error.h"

namespace pliant {
namespace {

Node* pack_read_by(const Node& node) {
  if (node.op != Op::matmul && node.op != Op::convolve) return nullptr;
  return is_op(node.operands[1], Op::pack) ? node.operands[1].node() : nullptr;
}

// Whether the node reads `table` only at rows that a run chooses.
bool only_looks_up_rows(const Node& node, Value table) {
  if ((node.op != Op::map && node.op != Op::view) || table.rank() != 2 || !is_float(table.dtype())) return false;
  bool looks_up = true;
  for_each_node(node.body[0], [&](const Expr& part) {
    if (!is_load(part) || part->tensor != table) return;
    const std::optional<Dim> row = part->operands[0].dim();
    const auto is_symbol = [](const Atom* leaf) { return leaf->kind == AtomKind::symbol; };
    looks_up &= part->operation == Operation::load && (!row || std::ranges::any_of(row->leaves(), is_symbol));
  });
  return looks_up;
}

// What a source's description has in quotes, as "call/add" of `node "call" (F): node "add" (Add)`, or else all of it.
std::string name_in(const std::string& description) {
  std::vector<std::string> parts;
  bool is_quoted = false;
  for (size_t i = 0; i < description.size(); ++i) {
    if (description[i] == '"') {
      is_quoted = !is_quoted;
      if (is_quoted) parts.emplace_back();
    } else if (is_quoted) {
      i += description[i] == '\\' && (description[i + 1] == '"' || description[i + 1] == '\\');
      parts.back() += description[i];
    }
  }
  return parts.empty() ? description : fmt::to_string(fmt::join(parts, "/"));
}

// A single row is a view, which dissolves into its readers. The node that chose the row is then the one to name.
std::string name_of_user(const Module& module, const Node& user, const WeightLayer& layer) {
  SourceId source = user.source;
  for (const Expr& expr : user.body) {
    for_each_node(expr, [&](const Expr& part) {
      if (!is_load(part) || part->tensor != layer.weights) return;
      for_each_definer(module, part->operands[0]->dim, [&](Value definer) {
        if (is_op(definer, Op::read)) source = definer.node()->source;
      });
    });
  }
  return name_in(module.sources[source]);
}

void name_layers(const Module& module, std::vector<WeightLayer>& layers) {
  std::map<std::string, std::vector<WeightLayer*>> by_name;
  for (WeightLayer& layer : layers) {
    layer.name = name_of_user(module, *layer.users[0], layer);
    for (const Node* user : layer.users) {
      std::vector<WeightLayer*>& namesakes = by_name[name_of_user(module, *user, layer)];
      if (namesakes.empty() || namesakes.back() != &layer) namesakes.push_back(&layer);
    }
  }
  for (const auto& [name, namesakes] : by_name) {
    for (size_t number = 0; WeightLayer* layer : namesakes) {
      layer->aliases.push_back(name);
      if (namesakes.size() == 1) continue;
      layer->aliases.push_back(fmt::format("{}#{}", name, ++number));
      if (layer->name == name) layer->name = layer->aliases.back();
    }
  }
}

// The fewest edits that turn `wanted` into a part of `name`.
size_t edits_to_part(std::string_view wanted, std::string_view name) {
  std::vector<size_t> row(name.size() + 1);
  for (const char letter : wanted) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i)
      diagonal = std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter != name[i - 1])}));
  }
  return std::ranges::min(row);
}

[[noreturn]] void refuse_layer(const std::string& wanted, std::span<const WeightLayer> layers) {
  constexpr size_t kMostSuggestions = 5;
  std::multimap<size_t, std::string> by_distance;
  for (const WeightLayer& layer : layers) by_distance.emplace(edits_to_part(wanted, layer.name), layer.name);
  std::vector<std::string> near;
  for (const auto& [distance, name] : by_distance)
    if (near.size() < kMostSuggestions && distance == by_distance.begin()->first) near.push_back(name);
  throw Error(ErrorCode::usage, "there is no layer named {:?} to leave out; {}", wanted,
              near.empty() ? "the model has no layer with weights" : fmt::format("did you mean {:n}?", near));
}

}  // namespace

std::vector<WeightLayer> find_layers(const Module& module, const ConstantValues& constants) {
  std::vector<WeightLayer> layers;
  std::unordered_map<Value, size_t> positions;
  std::unordered_set<Value> read_whole;
  const auto add_user = [&](Node& user, Value weights, Node* pack) {
    const auto [entry, is_new] = positions.try_emplace(pack ? pack->result() : weights, layers.size());
    (is_new ? layers.emplace_back(weights, pack) : layers[entry->second]).users.push_back(&user);
  };
  for (const IrFunction& function : module.functions) {
    read_whole.insert(function.body->yields.begin(), function.body->yields.end());
    for_each_node(*function.body, [&](Node& node) {
      if (is_pure(node.op) && constants.contains(node.result())) return;
      if (Node* pack = pack_read_by(node); pack && constants.contains(pack->result()))
        add_user(node, pack->operands[0], pack);
      for (const Value operand : node.operands) {
        if (!constants.contains(operand)) continue;
        if (only_looks_up_rows(node, operand)) {
          add_user(node, operand, nullptr);
        } else {
          read_whole.insert(operand);
        }
      }
    });
  }
  // Such a table would be stored twice.
  std::erase_if(layers, [&](const WeightLayer& layer) { return !layer.pack && read_whole.contains(layer.weights); });
  name_layers(module, layers);
  return layers;
}

void leave_out(std::vector<WeightLayer>& layers, std::span<const std::string> names) {
  const auto answers_to = [](const WeightLayer& layer, std::string_view name) {
    return std::ranges::any_of(layer.aliases, [&](const std::string& alias) {
      return name.ends_with('*') ? alias.starts_with(name.substr(0, name.size() - 1)) : alias == name;
    });
  };
  for (const std::string& name : names)
    if (std::ranges::none_of(layers, [&](const WeightLayer& layer) { return answers_to(layer, name); }))
      refuse_layer(name, layers);
  std::erase_if(layers, [&](const WeightLayer& layer) {
    return std::ranges::any_of(names, [&](const std::string& name) { return answers_to(layer, name); });
  });
}

}  // namespace pliant
