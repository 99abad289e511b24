#include "core/targets/megatron/job.h"

namespace tb::megatron {

std::vector<Place> Place::allIn(const Value& root, Dialect dialect) {
  if (dialect == Dialect::Shell) return {{Kind::Flags, {}}};
  std::vector<Place> places;
  for (const char* section : {"MODEL_ARGS", "MODEL_ARGS_2"}) {
    if (root.find(section) != nullptr) places.push_back({Kind::ModelArgs, {section}});
  }
  if (places.empty())
    places.push_back(dialect == Dialect::Hydra || root["model"].isMap() ? Place{Kind::Bridge, {"model"}} : Place{});
  return places;
}

Path Place::pathOf(std::string_view field) const {
  Path path = section;
  if (!isFlags()) {
    path.emplace_back(field);
    return path;
  }
  if (field == "num_moe_experts") field = "num_experts";
  path.push_back((kind == Kind::ModelArgs ? "--" : "") + replaced(field, '_', '-'));
  return path;
}

Edit Place::translate(const Edit& ofField) const {
  const Path path = pathOf(ofField.path.front());
  const Value& value = ofField.value;
  if (ofField.action == Edit::Action::Rename) return Edit::rename(path, pathOf(value.text()).back());
  if (ofField.action == Edit::Action::Remove) return Edit::remove(path);
  if (!isFlags()) return Edit::set(path, value);
  if (value.isNull() || value == Value(false) || value == Value::list()) return Edit::remove(path);
  if (kind == Kind::Flags || !value.isList()) return Edit::set(path, value);
  return Edit::set(path,
                   value.items().size() == 1 ? value.items().front() : Value("[" + join(value.texts(), " ") + "]"));
}

}  // namespace tb::megatron
