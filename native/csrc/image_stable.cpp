#include "export.h"

// Loading the library registers its operators; it is never imported. Windows tools still expect a .pyd to export this.
// It uses nothing of Python's, so that one binary serves every version.
extern "C" KILN_EXPORT void* PyInit_image_stable() {
  return nullptr;
}
