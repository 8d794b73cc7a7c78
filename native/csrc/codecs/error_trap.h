#pragma once

#include <csetjmp>
#include <cstdio>

#include "codecs/image.h"

namespace kiln {

// Turns the errors of libjpeg, whose handlers must not return, into exceptions.
//
// Note [longjmp and destructors]
// A longjmp runs no destructors. So a step given to run(), and any callback under it, owns nothing that has one:
// buffers and handles belong to the caller of run(), whose frame the jump never leaves.
class ErrorTrap {
 public:
  explicit ErrorTrap(const char* prefix) : prefix_(prefix) {}

  template <typename Step>
  void run(const Step& step) {
    if (!attempt(step)) {
      throw Error(std::string(prefix_) + ": " + reason_);
    }
  }

  // Abandons the running step.
  [[noreturn]] void fail(const char* reason) {
    std::snprintf(reason_, sizeof reason_, "%s", reason);
    std::longjmp(landing_, 1);
  }

 private:
  template <typename Step>
  bool attempt(const Step& step) {
    if (setjmp(landing_) != 0) {
      return false;
    }
    step();
    return true;
  }

  std::jmp_buf landing_;
  const char* prefix_;
  char reason_[256] = {};
};

}  // namespace kiln
