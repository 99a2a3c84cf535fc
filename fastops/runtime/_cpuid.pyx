"""The instructions and system calls that describe the CPU. Built at the baseline; cpu.py reads them."""

cdef extern from *:
    """
    #if defined(_MSC_VER) && defined(_M_X64)
    #include <intrin.h>
    #define FASTOPS_ARCHITECTURE "x86_64"
    static void read_cpuid(unsigned leaf, unsigned subleaf, unsigned* r) {
        __cpuidex(reinterpret_cast<int*>(r), static_cast<int>(leaf), static_cast<int>(subleaf));
    }
    static unsigned read_xcr0() { return static_cast<unsigned>(_xgetbv(0)); }
    #elif defined(__x86_64__)
    #include <cpuid.h>
    #define FASTOPS_ARCHITECTURE "x86_64"
    static void read_cpuid(unsigned leaf, unsigned subleaf, unsigned* r) {
        __cpuid_count(leaf, subleaf, r[0], r[1], r[2], r[3]);
    }
    static unsigned read_xcr0() {
        unsigned low, high;
        __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
        return low;
    }
    #else
    #if defined(__aarch64__)
    #define FASTOPS_ARCHITECTURE "aarch64"
    #else
    #define FASTOPS_ARCHITECTURE "other"
    #endif
    static void read_cpuid(unsigned, unsigned, unsigned* r) { r[0] = r[1] = r[2] = r[3] = 0; }
    static unsigned read_xcr0() { return 0; }
    #endif

    #if defined(__aarch64__) && defined(__linux__)
    #include <sys/auxv.h>
    #define read_auxiliary(entry) getauxval(entry)
    #else
    #define read_auxiliary(entry) 0
    #endif
    #if defined(__aarch64__) && defined(__APPLE__)
    #include <sys/sysctl.h>
    static int read_system_flag(const char* name) {
        int value = 0;
        size_t size = sizeof value;
        return sysctlbyname(name, &value, &size, nullptr, 0) == 0 && value != 0;
    }
    #else
    #define read_system_flag(name) ((void) (name), 0)
    #endif
    """
    const char* FASTOPS_ARCHITECTURE
    void read_cpuid(unsigned leaf, unsigned subleaf, unsigned* registers)
    unsigned read_xcr0()
    unsigned long read_auxiliary(unsigned long entry)
    bint read_system_flag(const char* name)

ARCHITECTURE = FASTOPS_ARCHITECTURE.decode("ascii")


def cpuid(unsigned leaf, unsigned subleaf):
    """Return what CPUID leaves in EAX, EBX, ECX and EDX, or zeros on other architectures."""
    cdef unsigned registers[4]
    read_cpuid(leaf, subleaf, registers)
    return registers[0], registers[1], registers[2], registers[3]


def xcr0():
    """Return the register state that the OS saves. This traps unless CPUID reports OSXSAVE."""
    return read_xcr0()


def auxiliary_value(unsigned long entry):
    """Return an entry of the auxiliary vector under Linux on aarch64, and 0 elsewhere."""
    return read_auxiliary(entry)


def system_flag(bytes name not None):
    """Return whether a sysctl exists and is set under macOS on aarch64, and False elsewhere."""
    return read_system_flag(name)
