#pragma once

#include "bindings/bindings.h"
#include "dcp/chat.h"

namespace dcp::python {

// `factory` is None, or makes a dcp_data._chat.TemplateRenderer. It must outlive the options.
void use_chat_renderer(nb::handle factory, ChatOptions& options);

}  // namespace dcp::python
