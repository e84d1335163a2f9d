/* What a DLL needs when it is linked without a C runtime, and the demangler that PyTorch lacks on Windows.

   Kernels have gcc's kind of mangled names on every system. `__cxa_demangle` is LLVM's, which comes with zig. */
void abort(void);
void free(void *);
char *__cxa_demangle(const char *mangled, char *buffer, unsigned long long *size, int *status);

void _ZSt9terminatev(void) { abort(); }
void __cxa_pure_virtual(void) { abort(); }
void abort_message(void) { abort(); }
void _ZdlPv(void *memory) { free(memory); }
__asm__(".globl ___chkstk_ms\n___chkstk_ms: jmp __chkstk\n.globl snprintf\nsnprintf: jmp _snprintf");

/* The result lasts until the next call. It is null for a name that is not mangled. */
__declspec(dllexport) char *demangle(const char *mangled) {
    static char *last;
    free(last);
    return last = __cxa_demangle(mangled, 0, 0, 0);
}
