#include "core/settings/schema/json_schema.h"

#include "core/settings/schema/keys.h"
#include "core/settings/schema/schema.h"

namespace tb {
namespace {

Value reference(const std::string& name) {
  return Value::map({{"$ref", "#/definitions/" + name}});
}

Value ofType(Value type) {
  return Value::map({{"type", std::move(type)}});
}

Value closedMapping() {
  return Value::map({{"type", Words{"object", "null"}}, {"additionalProperties", false}});
}

Value oneOf(const Words& choices, bool orNull) {
  Value all = choices;
  if (orNull) all.append({});
  return Value::map({{"enum", all}});
}

/// The schemas of the known Inductor options. Unknown ones stay allowed, since another torch may have them.
Value inductorOptions(const Capabilities& capabilities) {
  Value::Map options;
  for (const auto& [name, type] : capabilities.optionTypes) {
    if (name.starts_with('_')) continue;
    const char* known = type == "bool" ? "boolean" : type == "int" ? "integer" : type == "float" ? "number" : "string";
    options.emplace_back(name, type == "any" ? Value(true) : ofType(known));
  }
  return options;
}

Value describeField(const Field& field, const Capabilities& capabilities) {
  Value schema = Value::map();
  switch (field.type) {
    case FieldType::Flag: schema = ofType(Words{"boolean", "null"}); break;
    case FieldType::Count: schema = Value::map({{"type", Words{"integer", "null"}}, {"minimum", field.minimum}}); break;
    case FieldType::Number: schema = Value::map({{"type", Words{"number", "null"}}, {"exclusiveMinimum", 0}}); break;
    case FieldType::Choice: schema = oneOf(field.choices, true); break;
    case FieldType::ChoiceList: schema = Value::map({{"type", "array"}, {"items", oneOf(field.choices, false)}}); break;
    case FieldType::Mode: schema = oneOf(capabilities.modes, true); break;
    case FieldType::Backend:
      schema = Value::map({{"type", Words{"string", "null"}}, {"examples", capabilities.backends}});
      break;
    case FieldType::Device:
      schema =
          Value::map({{"type", "string"}, {"pattern", "^(auto|cpu|cuda(:[0-9]+)?)$"}, {"examples", field.choices}});
      break;
    case FieldType::Mapping: schema = ofType(Words{"object", "null"}); break;
    case FieldType::Any: break;
  }
  schema.set("description", field.help);
  schema.set("default", field.defaultValue);
  if (field.key == keys::compile::options) schema.set("properties", inductorOptions(capabilities));
  if (field.key == keys::modules) schema.set("additionalProperties", reference("module"));
  return schema;
}

/// In a module's entry, false stands for null, in a field and in a whole section.
Value describeEntry(const Capabilities& capabilities) {
  Value entry = closedMapping();
  const auto orOff = [](const Value& schema) {
    return Value::map({{"anyOf", Value::list({schema, Value::map({{"enum", Value::list({false, Value()})}})})}});
  };
  Value sections;
  for (const Field& field : settingsFields()) {
    if (field.scope != FieldScope::Module) continue;
    const Value schema = orOff(describeField(field, capabilities));
    if (field.path().size() == 1) {
      entry.setPath({"properties", field.key}, schema);
      continue;
    }
    if (sections[field.section()].isNull()) sections.set(field.section(), closedMapping());
    sections.setPath({field.section(), "properties", field.path().back()}, schema);
  }
  for (const auto& [name, section] : sections.entries()) entry.setPath({"properties", name}, orOff(section));
  return entry;
}

Value describeTable(const Fields& fields, const Capabilities& capabilities) {
  Value table = closedMapping();
  table.setPath({"properties", "version"}, Value::map({{"const", kSettingsVersion}}));
  for (const Field& field : fields) {
    Path path;
    for (const std::string& key : field.path()) {
      path.insert(path.end(), {"properties", key});
      if (table.findPath(path) == nullptr) table.setPath(path, closedMapping());
    }
    table.setPath(path, describeField(field, capabilities));
  }
  return table;
}

}  // namespace

Value jsonSchema(const Capabilities& capabilities) {
  Value study = describeTable(studyFields(), capabilities);
  const auto addKey = [&](const char* key, const Value& type, const char* description) {
    study.setPath({"properties", key}, Value::map({{"type", type}, {"description", description}}));
  };
  addKey("model", "string", "A Hub id, a folder or a model file. Paths are relative to this file.");
  addKey("command", Words{"array", "string"}, "In place of a model: the command that runs your script.");
  addKey("directory", "string", "Where the command runs. Default: this file's folder.");
  addKey("baseline", "string", "The candidate that the others are compared with. Default: the first.");
  addKey("candidates", "object", "Settings by name.");
  study.setPath({"properties", "candidates", "additionalProperties"}, reference("settings"));
  study.set("oneOf",
            Value::list({Value::map({{"required", Words{"model"}}}), Value::map({{"required", Words{"command"}}})}));

  const Value definitions = Value::map({{"settings", describeTable(settingsFields(), capabilities)},
                                        {"module", describeEntry(capabilities)},
                                        {"study", study}});
  return Value::map({{"$schema", "http://json-schema.org/draft-07/schema#"},
                     {"title", "tunebench settings or study"},
                     {"anyOf", Value::list({reference("settings"), reference("study")})},
                     {"definitions", definitions}});
}

}  // namespace tb
