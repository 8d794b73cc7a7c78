#pragma once

// libjpeg's headers need these, in this order.
#include <cstdio>

#include <jpeglib.h>

#include <jerror.h>

#include "codecs/error_trap.h"

#ifndef LIBJPEG_TURBO_VERSION
#error "libjpeg-turbo is needed, but jpeglib.h comes from another libjpeg"
#endif

namespace kiln::jpeg {

// Sends libjpeg's errors to a trap, and keeps it from printing.
class ErrorManager : public jpeg_error_mgr {
 public:
  explicit ErrorManager(ErrorTrap& trap) : jpeg_error_mgr{}, trap_(trap) {
    jpeg_std_error(this);
    error_exit = on_error;
    emit_message = on_message;
  }

 private:
  [[noreturn]] static void on_error(j_common_ptr codec) {
    char reason[JMSG_LENGTH_MAX];
    codec->err->format_message(codec, reason);
    static_cast<ErrorManager*>(codec->err)->trap_.fail(reason);
  }

  // libjpeg only warns when it has to invent pixels. Other warnings, such as for stray bytes, are harmless.
  static void on_message(j_common_ptr codec, int /*level*/) {
    switch (codec->err->msg_code) {
#ifdef D_ARITH_CODING_SUPPORTED
      case JWRN_ARITH_BAD_CODE:
#endif
      case JWRN_HIT_MARKER:
      case JWRN_HUFF_BAD_CODE:
      case JWRN_JPEG_EOF:
      case JWRN_MUST_RESYNC:
        on_error(codec);
      default:
        break;
    }
  }

  ErrorTrap& trap_;
};

}  // namespace kiln::jpeg
