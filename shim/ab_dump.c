#include "ab_dump.h"

#include "log.h"
#include "settings.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_DUMPS = 4, NPY_PREFIX_BYTES = 10, NPY_HEADER_BYTES = 128 - NPY_PREFIX_BYTES };

struct dump {
    char folder[PATH_MAX];
    struct ab_stream stream;
    int64_t entry;
};

static FILE *create(struct dump *dump, const char *name) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%s", dump->folder, name);
    FILE *file = dump->stream.failure ? NULL : fopen(path, "we");
    if (!file && !dump->stream.failure)
        dump->stream.failure = strerror(errno);
    return file;
}

static void finish(struct dump *dump, FILE *file) {
    if ((ferror(file) | fclose(file)) && !dump->stream.failure)
        dump->stream.failure = strerror(errno);
}

static void write_npy(FILE *file, struct reader *reader, int64_t entry, bool transposed) {
    const struct tensor *tensor = &reader->tensor;
    const bool integers = type_is_integer(tensor->type) && !tensor->scale.data;
    const bool by_columns = (tensor->order != ORDER_ROW) != transposed;
    char header[NPY_HEADER_BYTES];
    snprintf(header, sizeof header,
             "{'descr': '<%s', 'fortran_order': %s, 'shape': (%" PRId64 ", %" PRId64 ")}",
             integers ? "i4" : "f4", by_columns ? "True" : "False",
             by_columns ? reader->strip_length : reader->strips,
             by_columns ? reader->strips : reader->strip_length);
    fprintf(file, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, NPY_HEADER_BYTES, 0, NPY_HEADER_BYTES - 1,
            header);

    for (int64_t strip = 0; strip < reader->strips; strip++) {
        const double *values = read_strip(reader, entry, strip);
        for (int64_t i = 0; i < reader->strip_length; i++) {
            if (integers)
                fwrite_unlocked(&(int32_t){(int32_t)values[i]}, sizeof(int32_t), 1, file);
            else
                fwrite_unlocked(&(float){(float)values[i]}, sizeof(float), 1, file);
        }
    }
}

static void save(struct dump *dump, const char *name, struct tensor tensor, bool transposed) {
    if (!tensor.entries)
        return;
    struct reader reader;
    FILE *file = reader_open(&reader, &dump->stream, tensor) ? create(dump, name) : NULL;
    if (file) {
        write_npy(file, &reader, dump->entry, transposed);
        finish(dump, file);
    }
    reader_close(&reader);
}

static void save_input(struct dump *dump, const char *name, const struct problem *problem,
                       enum role role) {
    const struct matrix *matrix = problem_matrix(problem, role);
    if (matrix->data)
        save(dump, name, matrix_tensor(problem, role, matrix->scale), matrix->op != OP_N);
}

static void save_all(struct dump *dump, const struct problem *p, const struct ab_results *results,
                     const struct ab_record *record) {
    FILE *file = create(dump, "problem.txt");
    if (file) {
        fprintf(file, "call=%s %s\n%s\n", record->call, record->problem, record->detail);
        finish(dump, file);
    }
    save_input(dump, "a.npy", p, ROLE_A);
    save_input(dump, "b.npy", p, ROLE_B);
    if (may_read_c(p))
        save_input(dump, "c.npy", p, ROLE_C);
    if (has_aux(p) && !writes_aux(p))
        save_input(dump, "aux.npy", p, ROLE_AUX);
    if (p->epilogue & EPILOGUE_BIAS)
        save(dump, "bias.npy", bias_tensor(p), false);
    if (alpha_is_on_device(p))
        save(dump, "alpha.npy", scalar_tensor(p, &p->alpha), false);
    if (beta_is_on_device(p))
        save(dump, "beta.npy", scalar_tensor(p, &p->beta), false);
    save(dump, "d_cublas.npy", results->cublas.tensors[OUTPUT_D], false);
    save(dump, "d_shim.npy", results->shim.tensors[OUTPUT_D], false);
    save(dump, "d_reference.npy", results->reference.tensors[OUTPUT_D], false);
}

void ab_dump(const struct problem *problem, const struct ab_results *results, int64_t entry,
             const struct ab_record *record) {
    static atomic_int dumps;
    const char *parent = settings()->ab_dump;
    if (!parent || dumps++ >= MOST_DUMPS)
        return;

    struct dump dump = {.stream.handle = problem->stream, .entry = entry};
    snprintf(dump.folder, sizeof dump.folder, "%s/%d-XXXXXX", parent, (int)getpid());
    if ((mkdir(parent, 0777) == 0 || errno == EEXIST) && mkdtemp(dump.folder))
        save_all(&dump, problem, results, record);
    else
        dump.stream.failure = strerror(errno);

    if (settings()->log == LOG_OFF)
        return;
    if (dump.stream.failure)
        log_message("warning", "cannot save the operands in %.400s: %s", parent,
                    dump.stream.failure);
    else
        log_message("note", "the operands are in %.900s", dump.folder);
}
