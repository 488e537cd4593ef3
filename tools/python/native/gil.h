#pragma once

// Scopes that release and take the GIL. Before 3.14, Python ends a daemon thread that asks for the GIL during
// shutdown by unwinding its stack, which aborts the process in nanobind's scopes. These let the thread sleep
// instead, as later versions do.

#include <Python.h>
#include <unistd.h>

namespace relay::python {

template <typename TakeGil>
auto sleep_if_ended(TakeGil take_gil) noexcept {
  try {
    return take_gil();
  } catch (...) {
    while (true) pause();
  }
}

class WithoutGil {
 public:
  WithoutGil() = default;
  ~WithoutGil() {
    sleep_if_ended([this] { PyEval_RestoreThread(state_); });
  }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class WithGil {
 public:
  WithGil() = default;
  ~WithGil() { PyGILState_Release(state_); }
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;

 private:
  PyGILState_STATE state_ = sleep_if_ended(PyGILState_Ensure);
};

}  // namespace relay::python
