// Makes the compiler build std::format's engine once, in format_instance.cpp. Every source file gets this
// header from the build.
//
// libstdc++ 16 does the same in C++20, but in C++23 it builds the engine again in each file that formats
// text, which takes four seconds each time. With another release this header does nothing, and the build is
// only slower.
#pragma once

#include <format>

#if _GLIBCXX_RELEASE == 16
#define DCP_FORMAT_ENGINE                                                  \
  std::__format::_Sink_iter<char> std::__format::__do_vformat_to<char, 1>( \
      std::__format::_Sink_iter<char>, std::string_view, std::format_context&)
extern template DCP_FORMAT_ENGINE;
#endif
