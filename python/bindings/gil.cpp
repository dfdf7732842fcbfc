// Lets Python shut down while a daemon thread is inside dcp.
//
// Before 3.14, Python ends such a thread with pthread_exit() when it next asks for the GIL. That may happen
// in any call into Python, and it unwinds the stack: destructors would touch Python's objects without the
// GIL, and the first noexcept function or catch (...) would abort the process. Python 3.14 leaves the thread
// asleep instead, and this file does the same for the earlier releases.
//
// The unwinder calls the C++ personality routine for each frame that has a destructor or a handler, before it
// runs any of them. The linker's --wrap option sends the calls for this module's frames here.
#include <unistd.h>
#include <unwind.h>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker chooses the names.
extern "C" {

_Unwind_Reason_Code __real___gxx_personality_v0(int version, _Unwind_Action actions,
                                                _Unwind_Exception_Class kind, _Unwind_Exception* exception,
                                                _Unwind_Context* context);

_Unwind_Reason_Code __wrap___gxx_personality_v0(int version, _Unwind_Action actions,
                                                _Unwind_Exception_Class kind, _Unwind_Exception* exception,
                                                _Unwind_Context* context) {
  if ((actions & _UA_FORCE_UNWIND) == 0)
    return __real___gxx_personality_v0(version, actions, kind, exception, context);
  while (true) ::pause();
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
