#include "tools/explanation_json.h"

#include <nlohmann/json.hpp>

namespace pliant {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Explanation::Step, source, value, formula)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Explanation::Size, formula, chain)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Explanation::Advice, shapes, remains)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Explanation::Described, name, type, source, sizes, advice)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Explanation::Unknown, name, source, cause, bound)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Explanation::Requirement, condition, meaning, source, message,
                                                  is_conditional)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Explanation::Contradiction, value, source, declared, inferred, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Explanation::Loop, source, is_machine_code, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Explanation::Stream::State, name, type, meaning)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Explanation::Stream::TimeAxis, port, axis)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Explanation::Stream, state, time, delay)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Explanation, inputs, values, unknowns, requirements, contradictions,
                                                  advice, loops, stream)

std::string tools::to_json(const Explanation& explanation) {
  // A model's names need not be UTF-8.
  return nlohmann::json(explanation).dump(2, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace pliant
