#include "dcp/internal/format_instance.h"

#ifdef DCP_FORMAT_ENGINE
template DCP_FORMAT_ENGINE;
#endif
