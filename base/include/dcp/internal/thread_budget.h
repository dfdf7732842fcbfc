// How many threads this process can use. These functions may run concurrently.
#pragma once

namespace dcp {

// The cores of the affinity mask, or fewer under a container's quota of processor time.
int usable_cores();

// `wanted`, or fewer under `ulimit -v` or `ulimit -d`, so that new threads leave memory for their work.
int affordable_threads(int wanted);

}  // namespace dcp
