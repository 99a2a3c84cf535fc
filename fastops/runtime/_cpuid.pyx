"""The two x86 instructions that describe the CPU. Compiled at the baseline; cpu.py interprets them."""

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
    """
    const char* FASTOPS_ARCHITECTURE
    void read_cpuid(unsigned leaf, unsigned subleaf, unsigned* registers)
    unsigned read_xcr0()

ARCHITECTURE = FASTOPS_ARCHITECTURE.decode("ascii")


def cpuid(unsigned leaf, unsigned subleaf):
    """Return what CPUID leaves in EAX, EBX, ECX and EDX, or zeros on other architectures."""
    cdef unsigned registers[4]
    read_cpuid(leaf, subleaf, registers)
    return registers[0], registers[1], registers[2], registers[3]


def xcr0():
    """Return the register state that the OS saves. This traps unless CPUID reports OSXSAVE."""
    return read_xcr0()
