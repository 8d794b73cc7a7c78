// rocJPEG is never bundled: it finds the video driver by paths relative to itself, and libva and libdrm belong to that
// driver.
#include "codecs/rocjpeg_library.h"

#include <dirent.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "codecs/image.h"

// rocJPEG has no function that tells its version, so the soname does: 1 is ROCm 7's, and 0 is ROCm 6's.
#define KILN_ROCJPEG_1 "librocjpeg.so.1"
#define KILN_ROCJPEG_0 "librocjpeg.so.0"

// The standard note by which packaging tools learn what a binary loads with dlopen.
asm(".pushsection .note.dlopen, \"a\", %note\n"
    ".balign 4\n"
    ".long 4, 2f - 1f, 0x407c0c0a\n"
    ".asciz \"FDO\"\n"
    "1: .asciz \"[{\\\"soname\\\":[\\\"" KILN_ROCJPEG_1 "\\\",\\\"" KILN_ROCJPEG_0
    "\\\"]}]\"\n"
    "2: .balign 4\n"
    ".popsection");

namespace kiln::rocjpeg {
namespace {

constexpr const char* kSonames[] = {KILN_ROCJPEG_1, KILN_ROCJPEG_0};

Library loaded;

std::string folder_holding(const void* address) {
  Dl_info info{};
  const std::string file = dladdr(address, &info) != 0 && info.dli_fname != nullptr ? info.dli_fname : "";
  return file.substr(0, file.rfind('/') + 1);
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Each ends with a slash, except the empty one, which leaves the search to the system's loader.
std::vector<std::string> folders_to_search(const void* in_hip) {
  std::vector<std::string> folders{folder_holding(in_hip)};
  for (const char* package : {"_rocm_sdk_core", "_rocm_sdk_libraries", "_rocm_sdk_devel"}) {
    folders.push_back(folder_holding(&loaded) + "../" + package + "/lib/");
  }
  if (const std::string root = variable("ROCM_PATH"); !root.empty()) {
    folders.push_back(root + "/lib/");
  }
  folders.insert(folders.end(), {"", "/opt/rocm/lib/"});
  return folders;
}

// The path of any version of rocJPEG in these folders or in the loader's usual ones, or nothing.
std::string any_version_in(std::vector<std::string> folders) {
  const std::string path = variable("LD_LIBRARY_PATH") + ":/usr/lib64:/usr/lib/x86_64-linux-gnu:";
  for (size_t start = 0, end = 0; (end = path.find(':', start)) != std::string::npos; start = end + 1) {
    folders.push_back(path.substr(start, end - start) + "/");
  }
  for (const std::string& folder : folders) {
    std::string fullest;
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
    while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
      if (const std::string name = entry->d_name; name.rfind("librocjpeg.so", 0) == 0) {
        fullest = std::max(fullest, name);
      }
    }
    if (!fullest.empty()) {
      return folder + fullest;
    }
  }
  return "";
}

void* open_rocjpeg(const std::vector<std::string>& folders) {
  std::string failure;
  for (const std::string& folder : folders) {
    for (const std::string soname : kSonames) {
      if (!folder.empty() && access((folder + soname).c_str(), F_OK) != 0) {
        continue;
      }
      if (void* module = dlopen((folder + soname).c_str(), RTLD_NOW | RTLD_LOCAL)) {
        return module;
      }
      // The loader's message starts with the file at fault, which is the bare soname only if there is no such file.
      if (const std::string reason = dlerror(); failure.empty() && reason.rfind(soname + ":", 0) != 0) {
        failure = folder + soname + " cannot be loaded: " + reason;
      }
    }
  }
  if (!failure.empty()) {
    throw Error(failure + ". rocJPEG needs its own ROCm's libraries, libva and libdrm");
  }
  if (const std::string other = any_version_in(folders); !other.empty()) {
    throw Error(other + " is an unknown version of rocJPEG. This wheel knows " KILN_ROCJPEG_1 " and " KILN_ROCJPEG_0);
  }
  throw Error("rocJPEG is not installed: there is no " KILN_ROCJPEG_1
              " in AMD's pip packages, under ROCM_PATH, on the loader's path or under /opt/rocm. "
              "Install the rocjpeg package of torch's ROCm, or decode on the CPU");
}

template <typename Function>
void set(Function*& function, void* address) {
  function = reinterpret_cast<Function*>(address);
}

}  // namespace

void load(void* (*find_in_hip)(const char* name)) {
  static std::mutex mutex;
  const std::lock_guard<std::mutex> lock(mutex);
  if (loaded.create != nullptr) {
    return;
  }
  Library found{};
  void* in_hip = find_in_hip("hipStreamSynchronize");
  set(found.wait_for_stream, in_hip);
  set(found.hip_error_text, find_in_hip("hipGetErrorString"));

  void* module = open_rocjpeg(folders_to_search(in_hip));
  const auto find = [module](const char* name) {
    void* address = dlsym(module, name);
    if (address == nullptr) {
      throw Error(std::string("This is an unknown version of rocJPEG: ") + dlerror());
    }
    return address;
  };
  set(found.create, find("rocJpegCreate"));
  set(found.destroy, find("rocJpegDestroy"));
  set(found.create_file, find("rocJpegStreamCreate"));
  set(found.destroy_file, find("rocJpegStreamDestroy"));
  set(found.parse, find("rocJpegStreamParse"));
  set(found.describe, find("rocJpegGetImageInfo"));
  set(found.decode, find("rocJpegDecode"));
  set(found.decode_batch, find("rocJpegDecodeBatched"));
  set(found.error_name, find("rocJpegGetErrorName"));
  loaded = found;
}

const Library& library() {
  return loaded;
}

}  // namespace kiln::rocjpeg
