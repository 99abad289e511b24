#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/files.h"

struct sqlite3;
struct sqlite3_stmt;

namespace tb {

/// A read-only SQLite database. It is never locked, and any table or column may be missing.
class SqliteFile {
 public:
  /// Throws Error.
  explicit SqliteFile(const fs::path& path);

  bool hasTable(const std::string& name);
  /// Whether any reading has stopped before the end of its table.
  bool damaged() const { return damaged_; }

 private:
  friend class SqliteRows;
  std::shared_ptr<sqlite3> database_;
  bool damaged_ = false;
};

/// A cursor over the given columns, indexed in that order. A missing table has no rows; a missing column is null.
class SqliteRows {
 public:
  SqliteRows(SqliteFile& file, const std::string& table, const std::vector<std::string_view>& columns);

  bool next();
  std::optional<std::int64_t> maybe(int column) const;
  std::int64_t integer(int column) const;
  /// A column's text, valid until the next row.
  std::string_view text(int column) const;

 private:
  SqliteFile& file_;
  std::shared_ptr<sqlite3_stmt> statement_;
};

}  // namespace tb
