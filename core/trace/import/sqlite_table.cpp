#include "core/trace/import/sqlite_table.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include "core/base/error.h"
#include "core/base/text.h"

namespace tb {
namespace {

std::shared_ptr<sqlite3_stmt> prepare(sqlite3* database, const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  sqlite3_prepare_v2(database, sql.c_str(), -1, &statement, nullptr);
  return {statement, sqlite3_finalize};
}

}  // namespace

SqliteFile::SqliteFile(const fs::path& path) {
  std::string uri = "file:";
  for (const char c : fs::absolute(path).string()) uri += fmt::format("%{:02X}", static_cast<unsigned char>(c));
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2((uri + "?immutable=1").c_str(), &opened,
                                     SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  database_ = {opened, sqlite3_close};
  if (status != SQLITE_OK) {
    throw Error(Error::Kind::Unreadable, "unreadable_file",
                fmt::format("Cannot read {}: {}.", path.string(), sqlite3_errstr(status)), "Check the path.");
  }
  // Otherwise SQLite refuses all of a file that is shorter than its header says.
  sqlite3_db_config(opened, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, nullptr);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
}

bool SqliteFile::hasTable(const std::string& name) {
  const auto query =
      prepare(database_.get(), "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = '" + name + "'");
  const int status = query ? sqlite3_step(query.get()) : SQLITE_CORRUPT;
  damaged_ |= status != SQLITE_ROW && status != SQLITE_DONE;
  return status == SQLITE_ROW;
}

SqliteRows::SqliteRows(SqliteFile& file, const std::string& table, const std::vector<std::string_view>& columns)
    : file_(file) {
  if (!file.hasTable(table)) return;
  sqlite3* database = file.database_.get();
  Words present;
  if (const auto all = prepare(database, "SELECT * FROM " + table)) {
    for (int column = 0; column < sqlite3_column_count(all.get()); ++column)
      present.emplace_back(sqlite3_column_name(all.get(), column));
  }
  Words selected;
  for (const std::string_view column : columns)
    selected.push_back(contains(present, column) ? fmt::format("\"{}\"", column) : "NULL");
  statement_ = prepare(database, "SELECT " + join(selected, ", ") + " FROM " + table);
  file.damaged_ |= !statement_;
}

bool SqliteRows::next() {
  const int status = statement_ ? sqlite3_step(statement_.get()) : SQLITE_DONE;
  file_.damaged_ |= status != SQLITE_ROW && status != SQLITE_DONE;
  return status == SQLITE_ROW;
}

std::optional<std::int64_t> SqliteRows::maybe(int column) const {
  return sqlite3_column_type(statement_.get(), column) != SQLITE_NULL ? std::optional(integer(column)) : std::nullopt;
}

std::int64_t SqliteRows::integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

std::string_view SqliteRows::text(int column) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement_.get(), column));
  return bytes != nullptr ? bytes : "";
}

}  // namespace tb
