#include "ab_report.h"

#include "log.h"
#include "settings.h"
#include "text.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* A process reports on so many distinct problems, and past that only on disagreements. */
enum { MOST_PROBLEMS = 1000, MOST_ROWS = MOST_PROBLEMS + 250 };

/* One problem with one verdict. */
struct row {
    uint64_t problem_id;
    struct ab_record record;
};

static struct table {
    pthread_mutex_t lock;
    struct row *rows[MOST_ROWS];
    int row_count;
    int64_t calls[AB_VERDICT_COUNT], unlisted_calls;
} table = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* ---- At exit ---- */

static void print_row(const struct ab_record *record) {
    char pairs[LOG_LINE_BYTES] = "";
    text_append(pairs, sizeof pairs, "call=%s%s%s", record->call, *record->problem ? " " : "",
                record->problem);
    log_add_pair(pairs, "reason", record->detail);
    log_line("A/B %8" PRId64 "  %s  %s", record->calls,
             ab_columns(verdict_name(record->verdict), record).text, pairs);
}

static void print_totals(void) {
    char totals[512] = "";
    for (enum ab_verdict verdict = 0; verdict < AB_VERDICT_COUNT; verdict++)
        if (table.calls[verdict])
            text_append(totals, sizeof totals, "%s%s: %" PRId64, *totals ? ", " : "",
                        verdict_name(verdict), table.calls[verdict]);
    log_line("A/B calls by verdict: %s", totals);
    if (table.unlisted_calls)
        log_line("A/B calls that the table had no room for: %" PRId64, table.unlisted_calls);
}

static void print_saving(void) {
    double cublas_us = 0, shim_us = 0;
    int64_t calls = 0;
    for (int i = 0; i < table.row_count; i++) {
        const struct ab_record *record = &table.rows[i]->record;
        if (!record->fast_differs || record->cublas_us == 0 || record->shim_us == 0)
            continue;
        calls += record->calls;
        cublas_us += (double)record->calls * record->cublas_us;
        shim_us += (double)record->calls * record->shim_us;
    }
    if (calls)
        log_line(
            "A/B: TCSHIM_MODE=fast would save %.3f of the %.3f ms that cuBLAS takes on %" PRId64
            " of these calls",
            (cublas_us - shim_us) / 1000, cublas_us / 1000, calls);
    else
        log_line("A/B: TCSHIM_MODE=fast would save nothing more on the calls that were timed");
}

static void print_table(void) {
    pthread_mutex_lock(&table.lock);
    if (table.row_count && settings()->log != LOG_OFF) {
        log_line("A/B %8s  " AB_FORMAT "  problem", "calls", AB_HEADINGS);
        for (enum ab_verdict verdict = 0; verdict < AB_VERDICT_COUNT; verdict++)
            for (int i = 0; i < table.row_count; i++)
                if (table.rows[i]->record.verdict == verdict)
                    print_row(&table.rows[i]->record);
        print_totals();
        print_saving();
    }
    pthread_mutex_unlock(&table.lock);
}

/* The parent reports its own calls. Its rows are left unfreed: one may be half made. */
static void empty_table_in_child(void) {
    table = (struct table){.lock = PTHREAD_MUTEX_INITIALIZER};
}

static void start(void) {
    pthread_atfork(NULL, NULL, empty_table_in_child);
    atexit(print_table);
}

/* ---- At each call ---- */

static void log_disagreement(const struct ab_record *record) {
    char reason[sizeof record->detail + 32], pairs[LOG_LINE_BYTES] = "";
    snprintf(reason, sizeof reason, "A/B: %s: %s", verdict_name(record->verdict), record->detail);
    log_add_pair(pairs, "rule", record->rule);
    log_add_pair(pairs, "reason", reason);
    log_line("path=%s call=%s %s %s", record->from_shim ? "shim" : "cublas", record->call,
             record->problem, pairs);
}

/* Now and not at exit, since the process may be killed. */
static void append_to_results(const struct ab_record *record, const char *path) {
    const int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file < 0 || TEMP_FAILURE_RETRY(write(file, record, sizeof *record)) != sizeof *record)
        log_message("warning", "an A/B verdict is missing from %.400s: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
}

static struct row *find_row(const struct ab_record *record, uint64_t problem_id) {
    for (int i = 0; i < table.row_count; i++) {
        struct row *row = table.rows[i];
        if (row->problem_id == problem_id && row->record.verdict == record->verdict &&
            row->record.received_wrong == record->received_wrong &&
            strcmp(row->record.call, record->call) == 0 &&
            (record->verdict != AB_NOT_COMPARED || strcmp(row->record.detail, record->detail) == 0))
            return row;
    }
    return NULL;
}

#define KEEP(field, better)                                                                        \
    total->field = record->field better total->field ? record->field : total->field

/* The worst errors, and the least times. */
static void merge(struct ab_record *total, const struct ab_record *record) {
    total->calls++;
    KEEP(unequal, >);
    KEEP(too_far, >);
    KEEP(largest_gap, >);
    KEEP(cublas_us, <);
    KEEP(shim_us, <);
}

/* Returns whether the record is news. */
static bool add_to_table(const struct ab_record *record, uint64_t problem_id) {
    table.calls[record->verdict]++;
    struct row *row = find_row(record, problem_id);
    if (row) {
        merge(&row->record, record);
        return false;
    }
    const bool disagrees = is_disagreement(record->verdict);
    if (table.row_count < (disagrees ? MOST_ROWS : MOST_PROBLEMS))
        row = malloc(sizeof *row);
    if (!row) {
        table.unlisted_calls++;
        return disagrees;
    }
    *row = (struct row){problem_id, *record};
    table.rows[table.row_count++] = row;
    return true;
}

bool ab_report(const struct ab_record *record, uint64_t problem_id) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);

    pthread_mutex_lock(&table.lock);
    const bool is_news = add_to_table(record, problem_id);
    pthread_mutex_unlock(&table.lock);

    if (is_news && settings()->ab_results)
        append_to_results(record, settings()->ab_results);
    if (is_news && is_disagreement(record->verdict) && settings()->log != LOG_OFF)
        log_disagreement(record);
    return is_news;
}
