// The least that any reader must do, as a yardstick: one thread reads a Chrome trace whole, and simdjson goes through
// each event's name, category and times without keeping them. Prints the number of events.
// usage: simdjson_bench FILE

#ifndef NDEBUG
#define NDEBUG  // as for our own parser
#endif

#include <iostream>

#include <simdjson.h>

int main(int count, char** words) try {
  if (count != 2) throw std::invalid_argument("usage: simdjson_bench FILE");
  const simdjson::padded_string text = simdjson::padded_string::load(words[1]);
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document document = parser.iterate(text);
  std::size_t events = 0;
  double sum = 0;
  for (simdjson::ondemand::object event : document["traceEvents"]) {
    for (simdjson::ondemand::field field : event) {
      const simdjson::ondemand::raw_json_string key = field.key();
      if (key == "name" || key == "cat") sum += static_cast<double>(field.value().get_string().value().size());
      if (key == "ts" || key == "dur") sum += field.value().get_double().value();
    }
    ++events;
  }
  std::cout << events << ' ' << sum << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
