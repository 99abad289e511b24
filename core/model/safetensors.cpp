// The format: the header's length in 8 little-endian bytes, the header as JSON, and then the data without gaps.

#include "core/model/safetensors.h"

#include <map>
#include <set>

#include <fmt/core.h>
#include <simdjson.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/units.h"

namespace tb {
namespace {

constexpr std::size_t kLengthBytes = 8;
constexpr std::size_t kMaxHeaderBytes = 100'000'000;  // the format's own limit
constexpr std::size_t kLongestName = 120;
constexpr std::size_t kDeepestTree = 64;

struct Dtype {
  std::string_view stored;
  std::string_view torch;
  std::int64_t bits;
};

constexpr Dtype kDtypes[] = {{"F64", "float64", 64},
                             {"F32", "float32", 32},
                             {"F16", "float16", 16},
                             {"BF16", "bfloat16", 16},
                             {"F8_E4M3", "float8_e4m3fn", 8},
                             {"F8_E5M2", "float8_e5m2", 8},
                             {"F8_E4M3FNUZ", "float8_e4m3fnuz", 8},
                             {"F8_E5M2FNUZ", "float8_e5m2fnuz", 8},
                             {"F8_E8M0", "float8_e8m0fnu", 8},
                             {"F4", "float4_e2m1fn", 4},
                             {"C64", "complex64", 64},
                             {"I64", "int64", 64},
                             {"I32", "int32", 32},
                             {"I16", "int16", 16},
                             {"I8", "int8", 8},
                             {"U64", "uint64", 64},
                             {"U32", "uint32", 32},
                             {"U16", "uint16", 16},
                             {"U8", "uint8", 8},
                             {"BOOL", "bool", 8}};

Error damage(const fs::path& file, std::string_view what) {
  return {Error::Kind::Invalid, "bad_weights", fmt::format("{} {}.", file.string(), what),
          "Download or copy it again. To go on without weights, set workload.random_weights."};
}

std::string shown(std::string_view name) {
  return printable(elided(name, kLongestName));
}

Error cutShort(const fs::path& file, std::uint64_t size, std::uint64_t needed) {
  return damage(file, fmt::format("is cut short: it has {} bytes of {}", formatExactCount(std::int64_t(size)),
                                  formatExactCount(std::int64_t(needed))));
}

std::string readHeader(const fs::path& file, std::uint64_t size) {
  InputFile input(file);
  std::string text(kLengthBytes + 1, '\0');
  if (input.read(text.data(), text.size()) < text.size()) throw damage(file, "is cut short: it has no header");
  if (text.starts_with("version h")) {
    throw Error(Error::Kind::Invalid, "bad_weights", file.string() + " is a Git LFS pointer, not the weights.",
                "Fetch them with `git lfs pull`.");
  }
  std::uint64_t length = 0;
  for (std::size_t index = kLengthBytes; index-- > 0;) length = length << 8U | static_cast<unsigned char>(text[index]);
  if (length == 0 || length > kMaxHeaderBytes || text.back() != '{') throw damage(file, "is not a safetensors file");
  if (kLengthBytes + length > size) throw damage(file, "is cut short, within its header");
  text.assign(length, '{');
  input.read(text.data() + 1, length - 1);
  return text;
}

struct Entry {
  StoredTensor tensor;
  std::int64_t begin = 0;
};

/// Reads and checks one tensor's header entry. Throws simdjson_error if a field is missing or of the wrong type.
Entry readEntry(const fs::path& file, std::string_view name, simdjson::dom::element described) {
  const auto refuse = [&](const char* what) {
    return damage(file, fmt::format("is damaged: {} {}", shown(name), what));
  };
  Entry entry{{{std::string(name), {}, {}}, 1}};
  StoredTensor& tensor = entry.tensor;
  for (const simdjson::dom::element item : described["shape"].get_array()) {
    const std::int64_t size = item.get_int64();
    if (size < 0 || __builtin_mul_overflow(tensor.count, size, &tensor.count)) throw refuse("has an impossible shape");
    tensor.parameter.shape.push_back(size);
  }
  const simdjson::dom::array offsets = described["data_offsets"].get_array();
  entry.begin = offsets.at(0).get_int64();
  const std::int64_t end = offsets.at(1).get_int64();
  if (entry.begin < 0 || end < entry.begin || end > INT64_MAX / 8) throw refuse("has impossible offsets");
  tensor.bytes = end - entry.begin;

  const std::string_view stored = described["dtype"].get_string();
  const Dtype* dtype = std::ranges::find(kDtypes, stored, &Dtype::stored);
  const bool known = dtype != std::end(kDtypes);  // newer files may have dtypes that are not listed
  tensor.parameter.dtype = known ? std::string(dtype->torch) : lowered(shown(stored));
  std::int64_t bits = 0;
  if (known ? __builtin_mul_overflow(tensor.count, dtype->bits, &bits) || bits != tensor.bytes * 8
            : tensor.count > tensor.bytes * 8) {
    throw refuse("is not as large as its shape and dtype say");
  }
  return entry;
}

void readFileInto(std::vector<StoredTensor>& tensors, const fs::path& file, simdjson::dom::parser& parser) {
  std::error_code failure;
  const std::uint64_t size = fs::file_size(file, failure);
  if (failure) throw damage(file, "is missing");
  const std::string header = readHeader(file, size);
  std::vector<Entry> entries;
  try {
    for (const auto [name, described] : parser.parse(header).get_object()) {
      if (name != "__metadata__") entries.push_back(readEntry(file, name, described));
    }
  } catch (const simdjson::simdjson_error&) {
    throw damage(file, "is damaged: its header is not a table of tensors");
  }

  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.tensor.bytes); });
  std::int64_t end = 0;
  for (Entry& entry : entries) {
    if (entry.begin != end) {
      throw damage(file, fmt::format("is damaged: {} does not begin where the tensor before it ends",
                                     shown(entry.tensor.parameter.name)));
    }
    end += entry.tensor.bytes;
    tensors.push_back(std::move(entry.tensor));
  }
  const std::uint64_t needed = kLengthBytes + header.size() + static_cast<std::uint64_t>(end);
  if (size < needed) throw cutShort(file, size, needed);
  if (size > needed) throw damage(file, "is damaged: it goes on after its last tensor");
}

std::vector<StoredTensor> readShards(const fs::path& index, simdjson::dom::parser& parser) {
  // The index's tensor names are not checked against the shards: it often lists a tied weight that none of them has.
  std::set<std::string> shards;
  try {
    const std::string text = readFile(index, kMaxHeaderBytes);
    for (const auto entry : parser.parse(text)["weight_map"].get_object())
      shards.emplace(entry.value.get_string().value());
  } catch (const simdjson::simdjson_error&) {
    throw damage(index, "is not an index of shards, or is cut short");
  }
  std::vector<StoredTensor> tensors;
  for (const std::string& shard : shards) readFileInto(tensors, index.parent_path() / shard, parser);
  return tensors;
}

/// Orders module names with numbers first, numerically: layer 2 before layer 10.
struct NameOrder {
  bool operator()(const std::string& a, const std::string& b) const {
    const auto digits = [](const std::string& name) {
      return name.find_first_not_of("0123456789") == std::string::npos ? name.size() : SIZE_MAX;
    };
    return digits(a) != digits(b) ? digits(a) < digits(b) : a < b;
  }
};

struct Branch {
  std::int64_t count = 0;
  std::int64_t bytes = 0;
  std::map<std::string, Branch, NameOrder> children;

  void listInto(std::vector<ModuleInfo>& modules, const std::string& name, int depth) const {
    modules.push_back({name, "", depth, count, bytes});
    for (const auto& [childName, child] : children) child.listInto(modules, childName, depth + 1);
  }
};

}  // namespace

bool isSafetensors(const fs::path& path) {
  // An index may name a variant: model.safetensors.index.fp16.json.
  return path.extension() == ".safetensors" ||
         (path.extension() == ".json" && contains(path.filename().string(), ".safetensors.index."));
}

fs::path safetensorsIn(const fs::path& folder) {
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (isFile(folder / name)) return folder / name;
  }
  return {};
}

std::vector<StoredTensor> readSafetensors(const fs::path& path) {
  simdjson::dom::parser parser;
  if (path.extension() == ".json") return readShards(path, parser);
  std::vector<StoredTensor> tensors;
  readFileInto(tensors, path, parser);
  return tensors;
}

ModelInfo describeWeights(const fs::path& path) {
  ModelInfo info;
  info.architecture = path.filename().string();
  info.task = "weights";
  Branch root;
  std::map<std::string, std::int64_t> byDtype;
  for (StoredTensor& tensor : readSafetensors(path)) {
    Words parents = split(tensor.parameter.name, '.');
    if (parents.size() > 1) parents.resize(std::min(parents.size() - 1, kDeepestTree));
    Branch* branch = &root;
    for (std::size_t depth = 0; depth <= parents.size(); ++depth) {
      branch->count += tensor.count;
      branch->bytes += tensor.bytes;
      if (depth < parents.size()) branch = &branch->children[parents[depth]];
    }
    byDtype[tensor.parameter.dtype] += tensor.count;
    if (contains(tensor.parameter.dtype, "float")) info.trainableParameterCount += tensor.count;
    info.parameters.push_back(std::move(tensor.parameter));
  }
  root.listInto(info.modules, "", 0);
  info.parameterCount = root.count;
  info.parameterBytes = root.bytes;
  info.parametersByDtype.assign(byDtype.begin(), byDtype.end());
  return info;
}

}  // namespace tb
