/* Stands in for CUPTI and for the driver, on any platform. It takes its records from fake_cupti.py.
   Its clock counts processor ticks, as CUPTI's may. */
typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;
#ifdef _WIN32
#define API __declspec(dllexport)
int _tls_index;
int _DllMainCRTStartup(void) { return 1; }
#else
#define API
#endif
enum { RECORD = 160, NOT_FOUND = 1, NO_MORE = 12 };

API int fake_api = 18, fake_driver = 12040, fake_major = 8, fake_minor = 6, fake_refusal, fake_subscribed;
API int fake_system_thread_ids;
API u8 fake_enabled[64];
static void (*requested)(u8 **, u64 *, u64 *), (*completed)(void *, u32, u8 *, u64, u64);
static u8 *buffer;
static u64 size, used, dropped;

API int cuptiActivityFlushAll(u32 flags) {
    if (buffer) completed(0, 0, buffer, size, used);
    buffer = 0;
    return 0;
}

API void fake_add(const u8 *record) {
    u64 most;
    if (!fake_enabled[*record]) return;
    if (used + RECORD > size) cuptiActivityFlushAll(0);
    if (!buffer) requested(&buffer, &size, &most), used = 0;
    if (!buffer) dropped++;
    else for (int at = 0; at < RECORD; at++) ((volatile u8 *)buffer)[used++] = record[at];
}

API int cuptiGetTimestamp(u64 *now) {
#ifdef __aarch64__
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(*now));
#else
    *now = __builtin_ia32_rdtsc();
#endif
    return 0;
}

API int cuptiActivityGetNextRecord(u8 *start, u64 valid, u8 **record) {
    *record = *record ? *record + RECORD : start;
    return *record < start + valid ? 0 : NO_MORE;
}

API int cuptiGetCallbackName(int domain, u32 id, const char **name) {
    *name = domain == 1 ? (id == 307 ? "cuLaunchKernel" : id == 16 ? "cuCtxGetDevice" : 0)
        : id == 17 ? "cudaGetDevice_v3020" : id == 41 ? "cudaMemcpyAsync_v3020" : id == 51 ? "cudaMemsetAsync_v3020"
        : id == 211 ? "cudaLaunchKernel_v7000" : id == 311 ? "cudaGraphLaunch_v10000" : 0;
    return *name ? 0 : NOT_FOUND;
}

API int cuptiGetResultString(int code, const char **text) {
    *text = code == 35 ? "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES" : "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED";
    return 0;
}

API int cuptiSubscribe(void **handle) {
    if (!fake_refusal) *handle = &fake_subscribed, fake_subscribed = 1;
    return fake_refusal;
}

API int cuptiUnsubscribe(void) { return fake_subscribed = 0; }
API int cuptiGetVersion(int *version) { return *version = fake_api, 0; }
API int cuptiSetThreadIdType(int type) { return fake_system_thread_ids = type, 0; }
API int cuptiActivityRegisterCallbacks(void *ask, void *give) { return requested = ask, completed = give, 0; }
API int cuptiActivityEnable(int kind) { return fake_enabled[kind] = 1, 0; }
API int cuptiActivityDisable(int kind) { return fake_enabled[kind] = 0; }
API int cuptiActivityGetNumDroppedRecords(void *context, u32 stream, u64 *count) { return *count = dropped, dropped = 0; }

API int cuInit(void) { return 0; }
API int cuDriverGetVersion(int *version) { return *version = fake_driver, 0; }
API int cuDeviceGetCount(int *count) { return *count = 2, 0; }
API int cuDeviceGet(int *device, int number) { return *device = number, 0; }
API int cuDevicePrimaryCtxGetState(int device, int *flags, int *active) { return *active = !device, 0; }
API int cuDeviceGetName(u32 *name) { return *name = 'G' | 'P' << 8 | 'U' << 16, 0; }
API int cuDeviceTotalMem_v2(u64 *bytes) { return *bytes = 8ull << 30, 0; }
API int cuDeviceGetAttribute(int *value, int which) {
    *value = which == 75 ? fake_major : which == 76 ? fake_minor : which == 10 ? 32 : which == 16 ? 8
        : which == 39 ? 2048 : 65536;
    return 0;
}
