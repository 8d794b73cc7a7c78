// Keeps GCC's exceptions out of an MSVC-built torch, which cannot catch them and dies.
//
// The linker's --wrap sends a library's calls of three functions here. The file is compiled once for each of them, and
// once for what they share, so that a library takes from torch no function that it did not call itself.

using Size = unsigned long long;
using Kernel = void(void* stack, Size inputs, Size outputs);

extern "C" Kernel* wheelkiln_guarded(Kernel* kernel);

#if defined(WRAP_aoti_torch_library_impl)

extern "C" int __real_aoti_torch_library_impl(void* library, const char* name, Kernel* kernel);

extern "C" int __wrap_aoti_torch_library_impl(void* library, const char* name, Kernel* kernel) {
  return __real_aoti_torch_library_impl(library, name, wheelkiln_guarded(kernel));
}

#elif defined(WRAP_torch_library_impl)

extern "C" int __real_torch_library_impl(void* library, const char* name, Kernel* kernel, Size version);

extern "C" int __wrap_torch_library_impl(void* library, const char* name, Kernel* kernel, Size version) {
  return __real_torch_library_impl(library, name, wheelkiln_guarded(kernel), version);
}

#elif defined(WRAP_torch_parallel_for)

#include <cstdio>
#include <exception>

using Index = long long;
using Body = void(Index begin, Index end, void* context);

extern "C" int __real_torch_parallel_for(Index begin, Index end, Index grain, Body* body, void* context);

// As torch does when the body throws: the reason goes to standard error, and the call returns a failure.
extern "C" int __wrap_torch_parallel_for(Index begin, Index end, Index grain, Body* body, void* context) {
  struct Loop {
    Body* body;
    void* context;
    int failed;
  } loop{body, context, 0};
  const auto run = [](Index first, Index last, void* pointer) {
    Loop& loop = *static_cast<Loop*>(pointer);
    try {
      return loop.body(first, last, loop.context);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "Exception in aoti_torch: %s\n", error.what());
    } catch (...) {
      std::fputs("Exception in aoti_torch: UNKNOWN\n", stderr);
    }
    __atomic_store_n(&loop.failed, 1, __ATOMIC_RELAXED);
  };
  const int status = __real_torch_parallel_for(begin, end, grain, run, &loop);
  return status ? status : loop.failed;
}

#else

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <stdexcept>

extern "C" __declspec(dllimport) void* GetModuleHandleA(const char* name);
extern "C" __declspec(dllimport) void* GetProcAddress(void* module, const char* name);

#define SLOTS 2048
#define TEXT_OF(value) #value
#define TEXT(value) TEXT_OF(value)

// torch passes a kernel no context. So each slot has an entry of 16 bytes, which adds its number as a fourth argument.
asm(".text\n.balign 16\nwheelkiln_entries:\n.set wheelkiln_slot, 0\n.rept " TEXT(SLOTS) "\n"
    "movl $wheelkiln_slot, %r9d\njmp wheelkiln_run\n.balign 16\n.set wheelkiln_slot, wheelkiln_slot + 1\n.endr\n");
extern "C" void wheelkiln_entries();

namespace {

constexpr Size kEntrySize = 16;
constexpr Size kLongestMessage = 1 << 15;
Kernel* kernels[SLOTS];

// The function of Microsoft's C++ library that throws the exception which Python knows by the same class.
const char* thrower_of(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error))
    return "?_Xbad_alloc@std@@YAXXZ";
  if (dynamic_cast<const std::out_of_range*>(&error))
    return "?_Xout_of_range@std@@YAXPEBD@Z";
  if (dynamic_cast<const std::overflow_error*>(&error))
    return "?_Xoverflow_error@std@@YAXPEBD@Z";
  if (dynamic_cast<const std::invalid_argument*>(&error) || dynamic_cast<const std::domain_error*>(&error) ||
      dynamic_cast<const std::length_error*>(&error) || dynamic_cast<const std::range_error*>(&error)) {
    return "?_Xinvalid_argument@std@@YAXPEBD@Z";
  }
  return nullptr;
}

}  // namespace

// The message is copied and the handler is left first, since Microsoft's exception destroys nothing in this frame.
extern "C" void wheelkiln_run(void* stack, Size inputs, Size outputs, unsigned slot) {
  const char* message = "Caught an unknown exception!";
  const char* name = nullptr;
  try {
    return kernels[slot](stack, inputs, outputs);
  } catch (const std::exception& error) {
    const char* what = error.what();
    Size length = strnlen(what, kLongestMessage);
    while (length && (what[length] & 0xC0) == 0x80)
      --length;  // half a character would not decode
    char* copy = static_cast<char*>(__builtin_alloca(length + 1));
    std::memcpy(copy, what, length);
    copy[length] = 0;
    message = copy;
    name = thrower_of(error);
  } catch (...) {
  }
  // torch has loaded that library.
  void* thrower = GetProcAddress(GetModuleHandleA("msvcp140.dll"), name ? name : "?_Xruntime_error@std@@YAXPEBD@Z");
  if (thrower)
    reinterpret_cast<void (*)(const char*)>(thrower)(message);
  std::fprintf(stderr, "A kernel failed, and msvcp140.dll cannot throw its error: %s\n", message);
  std::abort();
}

extern "C" Kernel* wheelkiln_guarded(Kernel* kernel) {
  for (Size slot = 0; kernel && slot < SLOTS; ++slot) {
    Kernel* found = nullptr;
    if (__atomic_compare_exchange_n(&kernels[slot], &found, kernel, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST) ||
        found == kernel) {
      return reinterpret_cast<Kernel*>(reinterpret_cast<Size>(&wheelkiln_entries) + slot * kEntrySize);
    }
  }
  if (kernel)
    std::fputs("This library has over " TEXT(SLOTS) " kernels; an exception in the rest is fatal.\n", stderr);
  return kernel;
}

#endif
