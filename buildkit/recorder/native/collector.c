/* Gives CUPTI its buffers, and turns the records in them into rows of one size for records.py.

   CUPTI calls back on threads of its own, where Python code could deadlock on the interpreter's lock. Nothing here
   takes a lock, so a fork is safe at any moment. No header is needed, so one compiler serves every target. */
#include "layout.h"

typedef __UINT8_TYPE__ u8;
typedef __UINT16_TYPE__ u16;
typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;
void *malloc(__SIZE_TYPE__);
void free(void *);

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif
#define READ(type, offset) (*(const type *)(record + (offset)))
#define ADD(counter, amount) __atomic_add_fetch(&(counter), (amount), __ATOMIC_SEQ_CST)

/* The odd size tells our buffers from one that another client of CUPTI gave it earlier, and will free itself. */
enum { BUFFER_BYTES = (1 << 20) - 88, CALL_IDS = 2048, NO_MORE_RECORDS = 12 };

struct row {
    u64 start, end;
    u32 correlation;
    /* The rest repeats from launch to launch. */
    u32 kind;
    u64 value;  /* A kernel's name, or the bytes of a copy or a memset. */
    u32 detail; /* A kernel's registers, a call's id, or the kinds of a copy and of its memory. */
    u32 place;  /* The device, or the thread of a call. */
    u32 context, stream, grid[3], block[3], shared_memory, padding;
};

struct batch {
    struct batch *next;
    u64 count;
    struct row rows[];
};

/* Python sets and reads this. */
EXPORT struct {
    int (*next_record)(u8 *buffer, u64 valid, u8 **record);
    int (*count_dropped)(void *context, u32 stream, u64 *dropped);
    u64 limit, used, dropped;
    u8 unwanted[2][CALL_IDS]; /* Calls of the driver, and of the runtime. */
} state;

static struct batch *batches;

static void *take_memory(u64 size) {
    void *memory = ADD(state.used, size) <= state.limit ? malloc(size) : 0;
    if (!memory) ADD(state.used, -size);
    return memory;
}

static void give_memory(void *memory, u64 size) {
    free(memory);
    ADD(state.used, -size);
}

/* Returns whether the record is wanted. */
static int read_record(const u8 *record, struct row *row) {
    *row = (struct row){.kind = READ(u32, 0)};
    switch (row->kind) {
    case DRIVER_CALL:
    case RUNTIME_CALL:
        row->start = READ(u64, CALL_START);
        row->end = READ(u64, CALL_END);
        row->correlation = READ(u32, CALL_CORRELATION);
        row->detail = READ(u32, CALL_ID);
        row->place = READ(u32, CALL_THREAD);
        return row->detail >= CALL_IDS || !state.unwanted[row->kind - DRIVER_CALL][row->detail];
    case OVERHEAD:
        row->start = READ(u64, OVERHEAD_START);
        row->end = READ(u64, OVERHEAD_END);
        row->detail = READ(u32, OVERHEAD_KIND);
        row->place = READ(u32, OVERHEAD_THREAD);
        return 1;
    case KERNEL:
        row->correlation = READ(u32, KERNEL_CORRELATION);
        row->value = READ(u64, KERNEL_NAME);
        row->detail = READ(u16, KERNEL_REGISTERS);
        row->place = READ(u32, KERNEL_DEVICE);
        row->context = READ(u32, KERNEL_CONTEXT);
        row->stream = READ(u32, KERNEL_STREAM);
        for (int axis = 0; axis < 3; axis++) {
            row->grid[axis] = READ(u32, KERNEL_GRID + 4 * axis);
            row->block[axis] = READ(u32, KERNEL_BLOCK + 4 * axis);
        }
        row->shared_memory = READ(u32, KERNEL_STATIC_MEMORY) + READ(u32, KERNEL_DYNAMIC_MEMORY);
        break;
    case COPY:
    case PEER_COPY:
    case MEMSET:
        row->correlation = READ(u32, row->kind == PEER_COPY ? PEER_COPY_CORRELATION : COPY_CORRELATION);
        row->value = READ(u64, COPY_BYTES);
        row->detail = row->kind == MEMSET
            ? READ(u16, MEMSET_MEMORY)
            : READ(u8, COPY_DIRECTION) << 16 | READ(u8, COPY_FROM) << 8 | READ(u8, COPY_TO);
        row->place = READ(u32, COPY_DEVICE);
        row->context = READ(u32, COPY_CONTEXT);
        row->stream = READ(u32, COPY_STREAM);
        break;
    default:
        return 0;
    }
    row->start = READ(u64, WORK_START);
    row->end = READ(u64, WORK_END);
    return 1;
}

/* Counts the wanted records of a buffer. With a batch, also writes as many rows as that has room for. */
static u64 read_buffer(u8 *buffer, u64 valid, struct batch *batch) {
    u64 count = 0;
    int status = NO_MORE_RECORDS;
    struct row row;
    for (u8 *record = 0; valid && !(status = state.next_record(buffer, valid, &record));) {
        if (!read_record(record, &row)) continue;
        if (batch && count < batch->count) batch->rows[count] = row;
        count++;
    }
    if (batch && status != NO_MORE_RECORDS) ADD(state.dropped, 1); /* An unfinished record hides the rest. */
    return count;
}

static u64 batch_bytes(u64 count) { return sizeof(struct batch) + count * sizeof(struct row); }

/* With no buffer, CUPTI drops records and counts them. */
EXPORT void buffer_requested(u8 **buffer, u64 *size, u64 *most_records) {
    *buffer = take_memory(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

EXPORT void buffer_completed(void *context, u32 stream, u8 *buffer, u64 size, u64 valid) {
    if (!buffer) return;
    u64 dropped = 0, count = read_buffer(buffer, valid, 0);
    state.count_dropped(context, stream, &dropped);
    struct batch *batch = take_memory(batch_bytes(count));
    if (batch) {
        batch->count = count;
        read_buffer(buffer, valid, batch);
        batch->next = __atomic_load_n(&batches, __ATOMIC_SEQ_CST);
        while (!__atomic_compare_exchange_n(&batches, &batch->next, batch, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {}
    }
    ADD(state.dropped, batch ? dropped : dropped + count);
    if (size == BUFFER_BYTES) give_memory(buffer, size);
}

/* Hands over the list of all batches, each of which goes back through `release`. */
EXPORT struct batch *take_batches(void) { return __atomic_exchange_n(&batches, 0, __ATOMIC_SEQ_CST); }

EXPORT void release(struct batch *batch) { give_memory(batch, batch_bytes(batch->count)); }

/* A subscriber needs a callback. No event is enabled for it. */
EXPORT void ignore_event(void) {}
