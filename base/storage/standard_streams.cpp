#include "dcp/internal/standard_streams.h"

#include <fcntl.h>
#include <unistd.h>

namespace dcp {

void reserve_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(descriptor, F_GETFD) >= 0) continue;
    // The link itself cannot be opened again, so /dev/stdin stays an error and does not become an empty file.
    int placeholder = ::open("/proc/self", O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (placeholder < 0) placeholder = ::open("/dev/null", O_PATH | O_CLOEXEC);
    if (placeholder > STDERR_FILENO) ::close(placeholder);  // Another thread filled the gap first.
  }
}

}  // namespace dcp
