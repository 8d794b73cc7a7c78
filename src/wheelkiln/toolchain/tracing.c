// Preloaded into a build or a smoke test, it lists the paths that they use outside wheelkiln's own folders.
//
// Each record in the file $WHEELKILN_TRACE is a letter, a path and a NUL. tracing.py says what the letters mean.
// A compiler also lists every path that it tries in the file $WHEELKILN_LOOKUPS, for wrappers/lookups.py.
// In a cross-build it also starts aarch64 programs through $WHEELKILN_EMULATOR, as binfmt would.
// The wrappers may run between vfork and exec, so they allocate nothing.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <link.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kStarted = 'P', kOpened = 'R', kSought = 'S', kCompiled = 'C', kUntracked = '!' };

static char trace[PATH_MAX], cache[PATH_MAX], emulator[PATH_MAX], lookups[PATH_MAX];
__attribute__((visibility("hidden"))) int is_compiler;  // huge_pages.c reads it too

static void record_in(const char* list, char kind, const char* path) {
  char line[2 * PATH_MAX + 2] = {kind};
  size_t length = stpcpy(line + 1, path) - line + 1;
  int file = syscall(SYS_openat, AT_FDCWD, list, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file < 0 || syscall(SYS_write, file, line, length) != (long)length) {
    syscall(SYS_unlinkat, AT_FDCWD, list, 0);  // a list with a gap must not pass for whole
  }
  syscall(SYS_close, file);
}

static void record(char kind, const char* path) {
  record_in(trace, kind, path);
}

static const char* after(const char* text, const char* start) {
  return text && !strncmp(text, start, strlen(start)) ? text + strlen(start) : NULL;
}

// Whether a path, with its `..` taken as written, is the kernel's or lies where the cache follows changes itself.
static int is_own(const char* path) {
  char plain[2 * PATH_MAX + 2];
  size_t length = 0;
  for (size_t size; *path; path += size + (path[size] == '/')) {
    size = strcspn(path, "/");
    if (size == 2 && after(path, "..")) {
      while (length && plain[--length] != '/') {
      }
    } else if (size > 1 || (size == 1 && *path != '.')) {
      plain[length++] = '/';
      length = (char*)mempcpy(plain + length, path, size) - plain;
    }
  }
  strcpy(plain + length, "/");
  const char* inner = after(plain, cache);
  return after(inner, "/work/") || after(inner, "/tools/") || after(inner, "/ccache/") || after(inner, "/stages/") ||
         after(plain, "/proc/") || after(plain, "/sys/") || after(plain, "/dev/");
}

static int path_of(int file, char* path) {
  char link[32] = "/proc/self/cwd";
  if (file != AT_FDCWD) {
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  }
  long length = syscall(SYS_readlinkat, AT_FDCWD, link, path, PATH_MAX - 1);
  path[length < 0 ? 0 : length] = 0;
  return *path == '/';
}

// `file` is the descriptor that opening gave, or -1. Where it leads counts too, since a link may leave the cache.
static void note(int folder, const char* name, int file) {
  int saved = errno;
  char path[2 * PATH_MAX] = "";
  if (*trace && name && *name && strlen(name) < PATH_MAX && (*name == '/' || path_of(folder, path))) {
    strcat(strcat(path, *path ? "/" : ""), name);
    if (is_compiler && *lookups) {
      record_in(lookups, file >= 0 ? kOpened : kSought, path);
    }
    int is_outside = !is_own(path) || (file >= 0 && path_of(file, path) && !is_own(path));
    if (is_outside) {
      record(file >= 0 ? kOpened : kSought, path);
    }
    const char* suffix = strrchr(path, '.') ?: "";
    if (is_compiler && file >= 0 && (is_outside || !strcmp(suffix, ".a") || !strcmp(suffix, ".lib"))) {
      record(kCompiled, path);
    }
  }
  errno = saved;
}

static int note_library(struct dl_phdr_info* library, size_t size, void* unused) {
  if (strchr(library->dlpi_name, '/')) {
    note(AT_FDCWD, library->dlpi_name, -1);
  }
  return 0;
}

// The loader opens libraries unseen.
__attribute__((destructor)) static void note_libraries(void) {
  *lookups = 0;  // the compiler's own parts are not its input
  dl_iterate_phdr(note_library, NULL);
}

__attribute__((constructor)) static void start(void) {
  char program[PATH_MAX] = "";
  if (getenv("WHEELKILN_TRACE") && getenv("WHEELKILN_TRACE_CACHE")) {
    snprintf(trace, sizeof trace, "%s", getenv("WHEELKILN_TRACE"));
    snprintf(cache, sizeof cache, "%s", getenv("WHEELKILN_TRACE_CACHE"));
    snprintf(emulator, sizeof emulator, "%s", getenv("WHEELKILN_EMULATOR") ?: "");
    record(kStarted, "");
    syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program, PATH_MAX - 1);
    is_compiler = !fnmatch("@(cc1|cc1plus|cicc|f951|clang*|?(*-)@(as|ld|lld)?(.*))", basename(program), FNM_EXTMATCH);
    note(AT_FDCWD, program, -1);
    note_libraries();
    snprintf(lookups, sizeof lookups, "%s", getenv("WHEELKILN_LOOKUPS") ?: "");
  }
}

// A program that is started without these variables is not traced.
static void note_program(const char* path, char* const* variables) {
  int kept = 0;
  for (; variables && *variables; ++variables) {
    kept += after(*variables, "WHEELKILN_TRACE") || after(*variables, "LD_PRELOAD=/proc/");
  }
  if (*trace && kept < 3) {
    record(kUntracked, "");
  }
  note(AT_FDCWD, path, -1);
}

// Whether a program is for aarch64, with its path left in `file`. One without a slash is looked for on `folders`.
static int is_foreign(const char* name, const char* folders, char* file) {
  for (folders = folders && !strchr(name, '/') ? folders : "";; ++folders) {
    int length = strcspn(folders, ":");
    snprintf(file, PATH_MAX, "%.*s%s%s", length, folders, length ? "/" : "", name);
    if (!syscall(SYS_faccessat, AT_FDCWD, file, X_OK)) {
      Elf64_Ehdr header = {};
      int stream = syscall(SYS_openat, AT_FDCWD, file, O_RDONLY | O_CLOEXEC);
      syscall(SYS_read, stream, &header, sizeof header);
      syscall(SYS_close, stream);
      return !memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_machine == EM_AARCH64;
    }
    if (!*(folders += length)) {
      return 0;
    }
  }
}

static size_t count_of(char* const* words) {
  size_t count = 0;
  while (words && words[count]) {
    ++count;
  }
  return count;
}

// Defines a function of the C library under another name, since the headers declare or redirect its own.
#define WRAP(type, name, parameters, ...)         \
  type traced_##name parameters __asm__(#name);   \
  type traced_##name parameters {                 \
    static type(*next) parameters;                \
    next = next ? next : dlsym(RTLD_NEXT, #name); \
    __VA_ARGS__;                                  \
  }
#define OPEN(name, folder, parameters, ...)                                                                    \
  WRAP(int, name, parameters, va_list rest; va_start(rest, flags); int mode = va_arg(rest, int); va_end(rest); \
       int file = next(__VA_ARGS__, flags, mode); note(folder, path, file); return file)
#define STREAM(name, parameters, ...)                                                                           \
  WRAP(FILE*, name, parameters, FILE* file = next(__VA_ARGS__); note(AT_FDCWD, path, file ? fileno(file) : -1); \
       return file)
#define SEEK(type, name, folder, parameters, ...) \
  WRAP(type, name, parameters, note(folder, path, -1); return next(__VA_ARGS__))
#define THROUGH_EMULATOR(folders)                              \
  size_t count = *emulator ? count_of(arguments) : 0;          \
  char file[PATH_MAX], *words[count + 2];                      \
  if (count && is_foreign(path, folders, file)) {              \
    memcpy(words + 1, arguments, (count + 1) * sizeof *words); \
    path = words[0] = emulator;                                \
    words[1] = file;                                           \
    arguments = words;                                         \
  }
#define RUN(name, folders, variables, parameters, ...) \
  WRAP(int, name, parameters, note_program(path, variables); THROUGH_EMULATOR(folders) return next(__VA_ARGS__))
// Programs made for glibc before 2.33 call these, which dlsym cannot always find in a later one.
#define OLD_STAT(name, folder, flags, parameters) \
  WRAP(int, name, parameters, note(folder, path, -1); return syscall(SYS_newfstatat, folder, path, status, flags))
#define IN_BOTH_WIDTHS(wrap, name, ...) wrap(name, __VA_ARGS__) wrap(name##64, __VA_ARGS__)
#define STAT(name, ...) SEEK(int, name, __VA_ARGS__)

IN_BOTH_WIDTHS(OPEN, open, AT_FDCWD, (const char* path, int flags, ...), path)
IN_BOTH_WIDTHS(OPEN, openat, folder, (int folder, const char* path, int flags, ...), folder, path)
OPEN(__open_2, AT_FDCWD, (const char* path, int flags, ...), path)
OPEN(__open64_2, AT_FDCWD, (const char* path, int flags, ...), path)
OPEN(__openat_2, folder, (int folder, const char* path, int flags, ...), folder, path)
OPEN(__openat64_2, folder, (int folder, const char* path, int flags, ...), folder, path)
IN_BOTH_WIDTHS(STREAM, fopen, (const char* path, const char* mode), path, mode)
IN_BOTH_WIDTHS(STREAM, freopen, (const char* path, const char* mode, FILE* stream), path, mode, stream)
WRAP(DIR*, opendir, (const char* path), DIR* folder = next(path); note(AT_FDCWD, path, folder ? dirfd(folder) : -1);
     return folder)

IN_BOTH_WIDTHS(STAT, stat, AT_FDCWD, (const char* path, void* status), path, status)
IN_BOTH_WIDTHS(STAT, lstat, AT_FDCWD, (const char* path, void* status), path, status)
IN_BOTH_WIDTHS(STAT, fstatat, folder, (int folder, const char* path, void* status, int flags), folder, path, status,
               flags)
IN_BOTH_WIDTHS(OLD_STAT, __xstat, AT_FDCWD, 0, (int version, const char* path, void* status))
IN_BOTH_WIDTHS(OLD_STAT, __lxstat, AT_FDCWD, AT_SYMLINK_NOFOLLOW, (int version, const char* path, void* status))
IN_BOTH_WIDTHS(OLD_STAT, __fxstatat, folder, flags,
               (int version, int folder, const char* path, void* status, int flags))
STAT(statx, folder, (int folder, const char* path, int flags, unsigned mask, void* status), folder, path, flags, mask,
     status)
STAT(access, AT_FDCWD, (const char* path, int mode), path, mode)
STAT(faccessat, folder, (int folder, const char* path, int mode, int flags), folder, path, mode, flags)
SEEK(ssize_t, readlink, AT_FDCWD, (const char* path, char* target, size_t size), path, target, size)

// gcc opens a system header by its real path where that is shorter, so only this shows the links on the way.
WRAP(char*, __realpath_chk, (const char* path, char* real, size_t size), char* found = next(path, real, size);
     if (is_compiler && found) note(AT_FDCWD, path, -1); return found)
char* traced_realpath(const char* path, char* real) __asm__("realpath");
char* traced_realpath(const char* path, char* real) {
  return traced___realpath_chk(path, real, PATH_MAX);  // dlsym may find an old realpath, which needs a buffer
}

RUN(execv, NULL, environ, (const char* path, char* const* arguments), path, arguments)
RUN(execvp, getenv("PATH"), environ, (const char* path, char* const* arguments), path, arguments)
RUN(execve, NULL, variables, (const char* path, char* const* arguments, char* const* variables), path, arguments,
    variables)
RUN(execvpe, getenv("PATH"), variables, (const char* path, char* const* arguments, char* const* variables), path,
    arguments, variables)
#define SPAWN(name, folders)                                                                                       \
  RUN(name, folders, variables,                                                                                    \
      (pid_t * child, const char* path, void* actions, void* how, char* const* arguments, char* const* variables), \
      child, path, actions, how, arguments, variables)
SPAWN(posix_spawn, NULL)
SPAWN(posix_spawnp, getenv("PATH"))

WRAP(int, connect, (int socket, const struct sockaddr* address, socklen_t size),
     if (*trace && address && (address->sa_family == AF_INET || address->sa_family == AF_INET6)) record(kUntracked, "");
     return next(socket, address, size))
