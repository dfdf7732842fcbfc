// Keeps files from taking the descriptor of a closed standard input, output or error.
#pragma once

namespace dcp {

// A new file gets the lowest free descriptor, so with standard error closed, a message would be written into
// it. This fills each closed one of descriptors 0 to 2 with a placeholder, which fails reads and writes as a
// closed descriptor does, and which a new program does not inherit. Any thread may call it.
void reserve_standard_descriptors();

}  // namespace dcp
