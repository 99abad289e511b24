#include "core/machines/placement.h"

#include <array>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/units.h"

namespace tb {
namespace {

constexpr std::int64_t kMaxNodes = 100'000;
/// Reserved sbatch options: they would replace the job's script, name or files, or change what is submitted where.
constexpr std::array<std::string_view, 13> kOwnOptions{"array",     "chdir",    "clusters", "dependency", "error",
                                                       "input",     "job-name", "nodes",    "output",     "parsable",
                                                       "test-only", "wait",     "wrap"};

bool isNumber(std::string_view text) {
  return !text.empty() && text.size() < 9 && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Whether the text has only letters, digits and `marks`, and no leading dash.
bool isName(std::string_view text, std::string_view marks) {
  return !text.starts_with('-') && std::all_of(text.begin(), text.end(), [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains(marks, {&c, 1});
  });
}

void require(bool met, const char* what, const std::string& given, const std::string& remedy) {
  if (!met) throw Error(Error::Kind::Usage, "usage", fmt::format("{} cannot be {}.", what, printable(given)), remedy);
}

void checkExtra(const std::string& option) {
  constexpr const char* kWhat = "An extra argument for Slurm";
  const std::string name = option.starts_with("--") ? option.substr(2, option.find('=') - 2) : "";
  require(!name.empty() && isName(name, "-") && printable(option) == option, kWhat, option,
          "Write each as one long option of sbatch, such as --mem=64G.");
  for (const std::string_view own : kOwnOptions) {  // sbatch takes abbreviations
    require(!own.starts_with(name), kWhat, option, fmt::format("Leave it out: tunebench decides on --{}.", own));
  }
}

void checkSlurm(const SlurmOptions& slurm) {
  require(printable(slurm.partition) == slurm.partition, "The partition", slurm.partition, "`sinfo` lists them.");
  require(printable(slurm.account) == slurm.account, "The account", slurm.account, "`sshare` lists yours.");
  const Words gpus = split(slurm.gpus, ':');
  require(slurm.gpus.empty() || (gpus.size() <= 2 && isNumber(gpus.back()) && isName(gpus.front(), "._-")), "The GPUs",
          slurm.gpus, "Give a number, or a type and a number such as h100:4.");
  require(slurm.time.empty() || parseSlurmTime(slurm.time), "The time limit", slurm.time,
          "Give a time such as 30m, 2h or 1:30:00.");
  require(slurm.nodes >= 1 && slurm.nodes <= kMaxNodes, "The number of nodes", std::to_string(slurm.nodes),
          "Give a number from 1 to 100,000.");
  for (const std::string& option : slurm.extra) checkExtra(option);
}

}  // namespace

std::string Placement::label() const {
  if (!slurm) return host.empty() ? "This machine" : host;
  return (host.empty() ? "Slurm" : host + " · Slurm") + (slurm->partition.empty() ? "" : " " + slurm->partition);
}

void Placement::check() const {
  // A ProxyCommand hands both the user and the host to a shell.
  require(isName(host, "._-@:/+") && !contains(host, "@-"), "The host", host,
          "Give what you would give to ssh: a name from its config, or user@host.");
  require(isLocal() || printable(python) == python, "The interpreter", python, "Give its path on that machine.");
  if (slurm) checkSlurm(*slurm);
}

Placement Placement::fromValue(const Value& value) {
  Placement placement{value["host"].text(), value["python"].text(), std::nullopt, value["send"].texts()};
  if (const Value& slurm = value["slurm"]; slurm.isMap()) {
    placement.slurm = {slurm["partition"].text(),
                       slurm["account"].text(),
                       slurm["gpus"].text(),
                       slurm["time"].text(),
                       slurm["nodes"].integer().value_or(1),
                       slurm["arguments"].texts()};
  }
  return placement;
}

Value Placement::toValue() const {
  Value value = Value::map({{"host", host}, {"python", python}, {"slurm", Value()}, {"send", alsoSend}});
  if (!slurm) return value;
  value.set("slurm", Value::map({{"partition", slurm->partition},
                                 {"account", slurm->account},
                                 {"gpus", slurm->gpus},
                                 {"time", slurm->time},
                                 {"nodes", slurm->nodes},
                                 {"arguments", slurm->extra}}));
  return value;
}

std::optional<double> parseSlurmTime(std::string_view text) {
  if (text.find_first_not_of("0123456789:-") != std::string_view::npos) return parseSeconds(text);
  constexpr std::array kUnits{86'400.0, 3600.0, 60.0, 1.0};
  const auto dashes = std::count(text.begin(), text.end(), '-');
  const Words numbers = split(replaced(text, '-', ':'), ':');
  // Without days, one or two numbers start at minutes, and three at hours.
  std::size_t unit = dashes > 0 ? 0 : numbers.size() == 3 ? 1 : 2;
  if (dashes > 1 || (dashes == 1 && text.find(':') < text.find('-')) || unit + numbers.size() > kUnits.size())
    return std::nullopt;
  double seconds = 0;
  for (const std::string& number : numbers) {
    if (!isNumber(number)) return std::nullopt;
    seconds += std::stoi(number) * kUnits.at(unit++);
  }
  return seconds > 0 ? std::optional(seconds) : std::nullopt;
}

}  // namespace tb
