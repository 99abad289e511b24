#include "core/trace/import/snapshot_contents.h"

#include <unordered_map>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/trace/import/pickle_reader.h"
#include "core/trace/store/classify.h"

namespace tb {
namespace {

MemoryPhase phaseOfFrame(std::string_view file, std::string_view function) {
  using enum MemoryPhase;
  if (contains(function, "autograd::Engine::") || (contains(file, "torch/autograd/") && contains(function, "backward")))
    return Backward;
  if (contains(file, "torch/optim/")) return function == "wrapper" || function == "zero_grad" ? Unknown : Optimizer;
  if (!contains(file, "torch/nn/modules/")) return Unknown;
  return function == "_call_impl" ? Forward : function == "_apply" || function == "__init__" ? Loading : Unknown;
}

/// Reduces each container as soon as it is filled, since the stacks are nearly all of a snapshot.
class SnapshotVisitor : public PickleVisitor {
 public:
  using Action = SnapshotContents::Action;
  using Entry = SnapshotContents::Entry;

  void addItems(std::size_t container, std::span<const PickleValue> items) override {
    Reduced list = reducedAt(container);
    for (const PickleValue& item : items) {
      const Reduced own = reducedOf(item);
      if (item.kind == PickleValue::Kind::Integer && item.value != 0 && list.type == Type::Empty) {
        list.type = Type::NonZero;
      } else if (own.type == Type::Stack && (list.type == Type::Empty || list.type == Type::Stack)) {
        // Frames come innermost first. A module's forward is part of whatever phase runs it.
        list = {Type::Stack, std::max(list.phase, own.phase), list.index != 0 ? list.index : own.index};
      } else if (own.type == Type::Entry && (list.type == Type::Empty || list.type == Type::Entries)) {
        if (list.type == Type::Empty) list = {Type::Entries, {}, addTo(entryLists_)};
        entryLists_[list.index].push_back(own.index);
      }
    }
    reducedAt(container) = list;
    // The list of the devices' histories has lists, of which some are empty.
    const auto isHistory = [&](const PickleValue& item) {
      const Type type = reducedOf(item).type;
      return item.kind == PickleValue::Kind::Container && (type == Type::Entries || type == Type::Empty);
    };
    if (std::ranges::all_of(items, isHistory)) listsOfLists_[container].assign(items.begin(), items.end());
  }

  void addEntries(std::size_t container, std::span<const PickleValue> entries) override {
    const auto field = [&](StringId key) {
      for (std::size_t at = 0; at < entries.size(); at += 2) {
        if (entries[at].kind == PickleValue::Kind::Text && entries[at].value == static_cast<std::int64_t>(key))
          return entries[at + 1];
      }
      return PickleValue();
    };
    const auto number = [&](StringId key) {
      return field(key).kind == PickleValue::Kind::Integer ? field(key).value : 0;
    };
    const auto size = [&](StringId key) { return std::clamp<std::int64_t>(number(key), 0, std::int64_t{1} << 48); };
    const auto text = [&](StringId key) -> const std::string& {
      return strings[field(key).kind == PickleValue::Kind::Text ? static_cast<StringId>(field(key).value) : StringId{}];
    };
    const auto addEntry = [&](StringId address, std::int64_t bytes, Action action) {
      entries_.push_back(
          {static_cast<std::uint64_t>(number(address)), bytes, number(kTime), originOf(field(kFrames)), action});
      reducedAt(container) = {Type::Entry, {}, static_cast<std::uint32_t>(entries_.size() - 1)};
    };
    if (const std::string& action = text(kAction); !action.empty()) {
      if (actionNamed(action) != Action::Other) addEntry(kAddr, size(kSize), actionNamed(action));
    } else if (!text(kState).empty()) {
      addEntry(kAddress, size(kRequested) > 0 ? size(kRequested) : size(kSize),
               text(kState) == "active_allocated" ? Action::Allocate : Action::Other);
    } else if (field(kFile).kind == PickleValue::Kind::Text) {
      const auto [known, isNew] = frames_.try_emplace({field(kFile).value, field(kName).value, number(kLine)});
      if (isNew) known->second = frameOf(text(kFile), text(kName), number(kLine));
      reducedAt(container) = known->second;
    } else if (field(kBlocks).kind == PickleValue::Kind::Container) {
      SnapshotContents::Segment segment{number(kDevice),
                                        static_cast<std::uint64_t>(number(kAddress)),
                                        size(kTotal),
                                        reducedOf(field(kPool)).type == Type::NonZero,
                                        {}};
      for (const std::uint32_t block : takeList(field(kBlocks))) {
        if (entries_[block].action == Action::Allocate) segment.blocks.push_back(entries_[block]);
      }
      contents_.segments.push_back(std::move(segment));
    } else if (field(kSegments).kind == PickleValue::Kind::Container) {
      isSnapshot_ = true;
      if (field(kTraces).kind == PickleValue::Kind::Container)
        histories_ = listsOfLists_[static_cast<std::size_t>(field(kTraces).value)];
    }
  }

  std::optional<SnapshotContents> finish() && {
    if (!isSnapshot_) return std::nullopt;
    for (const PickleValue& history : histories_) {
      std::deque<Entry>& own = contents_.histories.emplace_back();
      for (const std::uint32_t entry : takeList(history)) own.push_back(entries_[entry]);
    }
    return std::move(contents_);
  }

 private:
  enum class Type : std::uint8_t { Empty, NonZero, Stack, Entry, Entries };
  /// A frame is a stack of one.
  struct Reduced {
    Type type = Type::Empty;
    MemoryPhase phase = MemoryPhase::Unknown;
    std::uint32_t index = 0;  // of a stack's source among the strings, of an entry, or of a list of entries
  };

  template <typename T>
  static std::uint32_t addTo(std::vector<T>& all) {
    all.emplace_back();
    return static_cast<std::uint32_t>(all.size() - 1);
  }

  static Action actionNamed(std::string_view name) {
    if (name == "alloc") return Action::Allocate;
    if (name == "free_requested") return Action::Free;
    if (name == "segment_alloc" || name == "segment_map") return Action::Reserve;
    if (name == "segment_free" || name == "segment_unmap") return Action::Release;
    return name == "oom" ? Action::OutOfMemory : Action::Other;
  }

  Reduced& reducedAt(std::size_t container) {
    if (container >= reduced_.size()) reduced_.resize(container + 1);
    return reduced_[container];
  }
  Reduced reducedOf(const PickleValue& value) {
    return value.kind == PickleValue::Kind::Container ? reducedAt(static_cast<std::size_t>(value.value)) : Reduced();
  }

  /// Empties the list, so that one which a pickle names many times is still copied once.
  std::vector<std::uint32_t> takeList(const PickleValue& value) {
    const Reduced list = reducedOf(value);
    return list.type == Type::Entries ? std::exchange(entryLists_[list.index], {}) : std::vector<std::uint32_t>();
  }

  Reduced frameOf(const std::string& path, const std::string& function, std::int64_t line) {
    const std::string file = replaced(path, '\\', '/');
    const std::string frame = fmt::format("{}({}): {}", file, line, function);
    const auto source = isUsersFrame(frame) ? strings.intern(frame) : StringId{};
    return {Type::Stack, phaseOfFrame(file, function), static_cast<std::uint32_t>(source)};
  }

  std::uint32_t originOf(const PickleValue& frames) {
    const Reduced stack = reducedOf(frames);
    if (stack.type != Type::Stack) return 0;
    const auto [found, isNew] = origins_.try_emplace({stack.phase, stack.index}, contents_.origins.size());
    if (isNew) contents_.origins.push_back({stack.phase, strings[static_cast<StringId>(stack.index)]});
    return found->second;
  }

  const StringId kAction = strings.intern("action"), kAddr = strings.intern("addr"),
                 kAddress = strings.intern("address"), kBlocks = strings.intern("blocks"),
                 kDevice = strings.intern("device"), kFile = strings.intern("filename"),
                 kFrames = strings.intern("frames"), kLine = strings.intern("line"), kName = strings.intern("name"),
                 kPool = strings.intern("segment_pool_id"), kRequested = strings.intern("requested_size"),
                 kSegments = strings.intern("segments"), kSize = strings.intern("size"),
                 kState = strings.intern("state"), kTime = strings.intern("time_us"),
                 kTotal = strings.intern("total_size"), kTraces = strings.intern("device_traces");
  SnapshotContents contents_{{}, {}, {MemoryOrigin()}};
  bool isSnapshot_ = false;
  std::deque<Reduced> reduced_;  // by container
  std::deque<Entry> entries_;
  std::vector<std::vector<std::uint32_t>> entryLists_;
  std::unordered_map<std::size_t, std::vector<PickleValue>> listsOfLists_;
  std::vector<PickleValue> histories_;
  std::map<std::array<std::int64_t, 3>, Reduced> frames_;  // by file, function and line
  std::map<std::pair<MemoryPhase, std::uint32_t>, std::uint32_t> origins_;
};

}  // namespace

SnapshotContents readSnapshotContents(const ReadRequest& reading) {
  SnapshotVisitor visitor;
  readPickle(reading, visitor);
  if (auto contents = std::move(visitor).finish()) return std::move(*contents);
  throw Error(Error::Kind::Invalid, "not_a_trace",
              fmt::format("{} is a pickle, but no allocator snapshot.", reading.path.string()),
              "Save one with torch.cuda.memory._dump_snapshot().");
}

}  // namespace tb
