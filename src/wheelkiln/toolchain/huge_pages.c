// Gives compilers huge pages, on which they read torch's headers a tenth faster. It is linked with tracing.c.
//
// gcc and cicc map their heaps themselves, so malloc's own setting does not reach them.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

extern int is_compiler;
static void* (*next_mmap)(void*, size_t, int, int, int, off_t);

__attribute__((constructor)) static void find_mmap(void) {
  next_mmap = dlsym(RTLD_NEXT, "mmap");
}

// An allocator may call this before `find_mmap`, and even from within dlsym.
void* mmap(void* place, size_t size, int protection, int flags, int file, off_t offset) {
  void* memory = next_mmap ? next_mmap(place, size, protection, flags, file, offset)
                           : (void*)syscall(SYS_mmap, place, size, (long)protection, (long)flags, (long)file, offset);
  if (is_compiler && memory != MAP_FAILED && (flags & MAP_ANONYMOUS) && size >= 2 << 20) {
    madvise(memory, size, MADV_HUGEPAGE);
  }
  return memory;
}
