#pragma once

#include <png.h>

#include "codecs/error_trap.h"

namespace kiln::png {

// libpng's error pointer must be an ErrorTrap.
[[noreturn]] inline void on_error(png_structp png, png_const_charp reason) {
  static_cast<ErrorTrap*>(png_get_error_ptr(png))->fail(reason);
}

// Without this, libpng would print its warnings.
inline void on_warning(png_structp, png_const_charp) {}

// libpng allows only a million pixels a side unless told otherwise.
inline void lift_size_limits(png_structp png) {
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
}

}  // namespace kiln::png
