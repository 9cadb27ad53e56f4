#include "log_calls.h"

#include "log.h"
#include "problem_line.h"
#include "rules.h"
#include "text.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1, MOST_PROBLEMS = 1000, SET_SIZE = 2048, OWN_COUNTERS = 256 };

/* A set of non-zero keys that needs no lock. */
struct set {
    _Atomic uint64_t keys[SET_SIZE];
    atomic_int count;
};

static struct tally {
    /* The first threads count their ordinary calls alone, which needs no locked instruction. */
    struct {
        _Alignas(64) atomic_ullong forwarded;
    } threads[OWN_COUNTERS];
    atomic_int thread_count;

    atomic_bool said_full;
    _Atomic(struct cublas *) named; /* a list, in which several may stand for one file */
    struct set libraries, problems;
    atomic_ullong ours, forwarded, failed;
} tally;

__thread atomic_ullong *log_own_counter __attribute__((tls_model("initial-exec")));

/* Where the key is, or else the empty place for it. Callers keep the set from filling up. */
static _Atomic uint64_t *place_in(struct set *set, uint64_t key) {
    size_t index = key % (SET_SIZE - 1);
    while (set->keys[index] && set->keys[index] != key)
        index = (index + 1) % SET_SIZE;
    return &set->keys[index];
}

/* True for the one caller that added the key. */
static bool add_to(struct set *set, uint64_t key) {
    for (;;) {
        uint64_t holder = 0;
        if (atomic_compare_exchange_strong(place_in(set, key), &holder, key)) {
            set->count++;
            return true;
        }
        if (holder == key)
            return false;
    }
}

static void warn(const char *message) {
    log_message("warning", "%s", message);
}

/* ---- Libraries ---- */

/* A child has a log of its own, perhaps in a file of its own. */
static void forget_parent(void) {
    for (struct cublas *library = tally.named; library; library = library->next_named)
        library->is_named = false;
    memset(&tally, 0, sizeof tally);
    log_own_counter = NULL;
}

/* A mistaken setting is worth a line even with TCSHIM_LOG=off. */
static void start(void) {
    pthread_atfork(NULL, NULL, forget_parent);
    for (int i = 0; i < settings()->warning_count; i++)
        warn(settings()->warnings[i]);
    rules_check_setting(warn);
}

static void write_library(const struct cublas *library, const struct device *device) {
    char line[LOG_LINE_BYTES] = "", file[PATH_MAX];
    text_append(line, sizeof line, "version=%s format=%d pid=%d", TCSHIM_VERSION, FORMAT_VERSION,
                (int)getpid());
    log_add_pair(line, "gpu", device ? device->name : "none");
    if (device)
        text_append(line, sizeof line, " capability=%d.%d", device->capability / 10,
                    device->capability % 10);
    text_append(line, sizeof line, " cublas=%d.%d.%d", library->release / 10000,
                library->release / 100 % 100, library->release % 100);
    log_add_pair(line, "file", realpath(library->file, file) ? file : library->file);
    log_line("%s", line);
}

void log_library(struct cublas *library, const struct device *device) {
    if (library->is_named || atomic_exchange(&library->is_named, true))
        return;
    library->next_named = tally.named;
    while (!atomic_compare_exchange_weak(&tally.named, &library->next_named, library))
        continue;
    if (!add_to(&tally.libraries, (uintptr_t)library->handle))
        return;
    if (settings()->log != LOG_OFF)
        write_library(library, device);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}

/* ---- Calls ---- */

static void add_status(char line[LOG_LINE_BYTES], const char *key, int status) {
    if (status_name(status))
        log_add_pair(line, key, status_name(status));
    else
        text_append(line, LOG_LINE_BYTES, " %s=%d", key, status);
}

static void write_call(const struct call_record *record) {
    char line[LOG_LINE_BYTES] = "", problem[PROBLEM_LINE_BYTES];
    problem_print(record->problem, problem);
    text_append(line, sizeof line, "path=%s call=%s %s", record->report ? "shim" : "cublas",
                record->entry, problem);
    if (record->report) {
        log_add_pair(line, "kernel", record->report->kernels);
        log_add_pair(line, "arch", family_name(record->report->family));
    }
    add_status(line, "status", record->status);
    if (record->report && record->refusal)
        add_status(line, "refusal", record->refusal);
    log_add_pair(line, "rule", record->rule);
    log_add_pair(line, "reason", record->reason);
    log_add_pair(line, "note", record->note);
    log_line("%s", line);
}

/* The same problem is news again if it fares differently: on a slower kernel, say. */
static uint64_t key_of(const struct call_record *record) {
    const uint64_t prime = 0x100000001b3;
    uint64_t key = (problem_hash(record->problem) ^ (uintptr_t)record->entry) * prime;
    key = (key ^ (2 * record->status + !record->report)) * prime;
    for (const char *c = record->note; c && *c; c++)
        key = (key ^ *c) * prime;
    return key ? key : 1;
}

static bool is_news(const struct call_record *record, bool is_query) {
    const bool eventful =
        record->status != STATUS_SUCCESS || (!is_query && (record->report || record->rule));
    if (!eventful)
        return false;
    const uint64_t key = key_of(record);
    if (*place_in(&tally.problems, key))
        return false;
    if (tally.problems.count < MOST_PROBLEMS)
        return add_to(&tally.problems, key);
    if (!atomic_exchange(&tally.said_full, true))
        warn("no more problems will be listed; TCSHIM_LOG=call has no such limit");
    return false;
}

static void count(atomic_ullong *counter) {
    atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

void log_forwarded_without_counter(void) {
    count(&tally.forwarded);
    const int index = tally.thread_count < OWN_COUNTERS ? tally.thread_count++ : OWN_COUNTERS;
    if (index < OWN_COUNTERS)
        log_own_counter = &tally.threads[index].forwarded;
}

void log_call(const struct call_record *record, bool is_query) {
    if (!is_query)
        count(record->status != STATUS_SUCCESS ? &tally.failed
              : record->report                 ? &tally.ours
                                               : &tally.forwarded);
    const enum log_level level = settings()->log;
    if (level == LOG_CALL || (level == LOG_ROUTE && is_news(record, is_query)))
        write_call(record);
}

__attribute__((destructor)) static void write_summary(void) {
    const unsigned long long ours = tally.ours, failed = tally.failed;
    unsigned long long forwarded = tally.forwarded;
    for (int i = 0; i < tally.thread_count && i < OWN_COUNTERS; i++)
        forwarded += tally.threads[i].forwarded;
    const unsigned long long calls = ours + forwarded + failed;
    if (calls && settings()->log != LOG_OFF)
        log_line("calls=%llu on_shim=%llu on_cublas=%llu failed=%llu pid=%d", calls, ours,
                 forwarded, failed, (int)getpid());
}
