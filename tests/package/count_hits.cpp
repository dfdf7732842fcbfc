// Prints how often a text occurs in a dataset.
#include <dcp/find.h>

#include <cstdio>

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  dcp::FindOptions options;
  options.queries.push_back({argv[1]});
  options.datasets = {argv[2]};
  std::size_t hits = 0;
  for (dcp::Search search(options); !search.is_done();) hits += search.advance().size();
  std::printf("%zu\n", hits);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
