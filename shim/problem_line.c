#include "problem_line.h"

#include "problem_names.h"
#include "text.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>

/* ---- The fields: printing, parsing and hashing all walk this one list ---- */

enum kind { KIND_INT64, KIND_INT32, KIND_FLAG, KIND_REAL, KIND_ADDRESS };

struct field {
    const char *key;
    size_t offset;
    enum kind kind;
    int usual; /* the value that is left out of the line, or ALWAYS */
    const struct name *names;
};

enum { ALWAYS = -1, MOST_ALIGNMENT = 16 };

#define MEMBER(member) (((struct problem *)0)->member)
#define KIND_OF(member)                                                                            \
    _Generic(MEMBER(member), int64_t                                                               \
             : KIND_INT64, size_t                                                                  \
             : KIND_INT64, int32_t                                                                 \
             : KIND_INT32, bool                                                                    \
             : KIND_FLAG, double                                                                   \
             : KIND_REAL, default                                                                  \
             : KIND_ADDRESS)
#define WORD(key, member, usual, names)                                                            \
    { key, offsetof(struct problem, member), KIND_OF(member), usual, names }
#define NUMBER(key, member, usual) WORD(key, member, usual, NULL)
#define SCALE(key, scale)                                                                          \
    WORD(key, scale.mode, SCALE_SCALAR, scale_mode_names), NUMBER(key "_align", scale.data, 0)
#define MATRIX(x)                                                                                  \
    WORD(#x "_order", x.order, ORDER_COL, order_names),                                            \
        WORD(#x "_batch", x.batch_mode, BATCH_STRIDED, batch_mode_names),                          \
        NUMBER(#x "_stride", x.stride, 0), NUMBER(#x "_align", x.data, MOST_ALIGNMENT),            \
        SCALE(#x "_scale", x.scale)

static const struct field fields[] = {
    NUMBER("m", m, ALWAYS),
    NUMBER("n", n, ALWAYS),
    NUMBER("k", k, ALWAYS),
    NUMBER("batch", batch, 1),
    WORD("transa", a.op, OP_N, op_names),
    WORD("transb", b.op, OP_N, op_names),
    WORD("transc", c.op, OP_N, op_names),
    WORD("a", a.type, ALWAYS, type_names),
    WORD("b", b.type, ALWAYS, type_names),
    WORD("c", c.type, ALWAYS, type_names),
    WORD("d", d.type, ALWAYS, type_names),
    NUMBER("lda", a.ld, ALWAYS),
    NUMBER("ldb", b.ld, ALWAYS),
    NUMBER("ldc", c.ld, ALWAYS),
    NUMBER("ldd", d.ld, ALWAYS),
    WORD("compute", compute, ALWAYS, compute_names),
    WORD("scalars", scalar_type, ALWAYS, type_names),
    WORD("pointer_mode", pointer_mode, POINTER_HOST, pointer_mode_names),
    NUMBER("alpha", alpha.value, 1),
    NUMBER("alpha_stride", alpha.batch_stride, 0),
    NUMBER("alpha_align", alpha.device, 0),
    NUMBER("beta", beta.value, 0),
    NUMBER("beta_stride", beta.batch_stride, 0),
    NUMBER("beta_align", beta.device, 0),
    MATRIX(a),
    MATRIX(b),
    MATRIX(c),
    MATRIX(d),
    SCALE("d_out_scale", d_out_scale),
    NUMBER("d_amax_align", d_amax, 0),
    WORD("epilogue", epilogue, EPILOGUE_DEFAULT, epilogue_names),
    WORD("bias", bias.type, TYPE_F32, type_names),
    NUMBER("bias_stride", bias.stride, 0),
    NUMBER("bias_align", bias.data, 0),
    WORD("aux", aux.type, TYPE_F32, type_names),
    NUMBER("aux_ld", aux.ld, 0),
    NUMBER("aux_stride", aux.stride, 0),
    NUMBER("aux_align", aux.data, 0),
    SCALE("aux_scale", aux.scale),
    NUMBER("aux_amax_align", aux_amax, 0),
    NUMBER("fast_accum", fast_accumulation, 0),
    NUMBER("sm_count_target", sm_count_target, 0),
    NUMBER("workspace", workspace_bytes, 0),
};

enum { FIELD_COUNT = sizeof fields / sizeof fields[0] };

/* What the log says about a call, beside the problem. */
static const char *const log_keys[] = {"path",    "call", "kernel", "arch", "status",
                                       "refusal", "rule", "reason", "note"};

static double real_of(const struct problem *problem, const struct field *field) {
    return *(const double *)((const char *)problem + field->offset);
}

/* An address counts as its alignment, and a host scalar as 0, 1 or (for any other value) 2. */
static inline int64_t value_of(const struct problem *problem, const struct field *field) {
    const void *member = (const char *)problem + field->offset;
    switch (field->kind) {
    case KIND_INT64: return *(const int64_t *)member;
    case KIND_INT32: return *(const int32_t *)member;
    case KIND_FLAG: return *(const bool *)member;
    case KIND_REAL: return real_of(problem, field) == 0 ? 0 : real_of(problem, field) == 1 ? 1 : 2;
    default: {
        uintptr_t address;
        memcpy(&address, member, sizeof address);
        return address ? 1 << __builtin_ctzl(address | MOST_ALIGNMENT) : 0;
    }
    }
}

/* Each field has its own, so that no two seem to alias. */
static uintptr_t placeholder(const struct field *field, int64_t alignment) {
    return alignment ? ((field->offset + 1) << 32) + alignment % MOST_ALIGNMENT : 0;
}

static void set_value(struct problem *problem, const struct field *field, int64_t value) {
    void *member = (char *)problem + field->offset;
    switch (field->kind) {
    case KIND_INT64: *(int64_t *)member = value; break;
    case KIND_INT32: *(int32_t *)member = (int32_t)value; break;
    case KIND_FLAG: *(bool *)member = value; break;
    case KIND_REAL: *(double *)member = (double)value; break;
    default: memcpy(member, &(uintptr_t){placeholder(field, value)}, sizeof(uintptr_t));
    }
}

/* The program's locale may write one half as "0,5". Both calls act on this thread alone. */
static locale_t enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t previous) {
    freelocale(uselocale(previous));
}

/* ---- Printing and hashing ---- */

void problem_print(const struct problem *problem, char line[PROBLEM_LINE_BYTES]) {
    const locale_t previous = enter_c_locale();
    line[0] = '\0';
    for (const struct field *field = fields; field < fields + FIELD_COUNT; field++) {
        const int64_t value = value_of(problem, field);
        if (field->usual != ALWAYS && value == field->usual)
            continue;
        const char *word = field->names ? name_of(field->names, value) : NULL;
        text_append(line, PROBLEM_LINE_BYTES, "%s%s=", line[0] ? " " : "", field->key);
        if (word)
            text_append(line, PROBLEM_LINE_BYTES, "%s", word);
        else if (field->kind == KIND_REAL) /* ten digits tell apart all int32s and all floats */
            text_append(line, PROBLEM_LINE_BYTES, "%.10g", real_of(problem, field));
        else
            text_append(line, PROBLEM_LINE_BYTES, "%" PRId64, value);
    }
    leave_c_locale(previous);
}

uint64_t problem_hash(const struct problem *problem) {
    uint64_t hash = 0;
    for (const struct field *field = fields; field < fields + FIELD_COUNT; field++) {
        hash = (hash + (uint64_t)value_of(problem, field) + 1) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return hash;
}

/* ---- Parsing ---- */

#define BLANKS " \t\r\n"

struct span {
    const char *start, *end;
};

/* For "%.*s". A long word is cut, so that the cause after it still fits. */
#define SHOWN(span)                                                                                \
    (int)((span).end - (span).start < 40 ? (span).end - (span).start : 40), (span).start

static bool span_is(struct span span, const char *word) {
    const size_t length = span.end - span.start;
    return strlen(word) == length && memcmp(span.start, word, length) == 0;
}

/* Null if a quote is never closed. */
static const char *end_of_value(const char *value) {
    if (*value != '"')
        return value + strcspn(value, BLANKS);
    for (value++; *value != '"'; value++) {
        value += *value == '\\';
        if (!*value)
            return NULL;
    }
    return value + 1;
}

/* Returns what is wrong with the text, or null. */
static const char *parse_value(struct span text, const struct field *field,
                               struct problem *problem) {
    if (text.start == text.end)
        return "has no value";
    for (const struct name *name = field->names; name && name->word; name++) {
        if (span_is(text, name->word)) {
            set_value(problem, field, name->value);
            return NULL;
        }
    }

    char *end;
    if (field->kind == KIND_REAL) {
        const locale_t previous = enter_c_locale();
        *(double *)((char *)problem + field->offset) = strtod(text.start, &end);
        leave_c_locale(previous);
        return end == text.end ? NULL : "is not a number";
    }

    errno = 0;
    const int64_t value = strtoll(text.start, &end, 10);
    if (end != text.end)
        return field->names ? "is not a name that this key takes" : "is not a whole number";
    set_value(problem, field, value);
    if (errno == 0 && value_of(problem, field) == value)
        return NULL;
    return field->kind == KIND_ADDRESS ? "is not 0, 1, 2, 4, 8 or 16" : "is out of range";
}

static const char *parse_pair(struct span key, struct span value, struct problem *problem,
                              bool seen[FIELD_COUNT]) {
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (!span_is(key, fields[i].key))
            continue;
        if (seen[i])
            return "repeats a key";
        seen[i] = true;
        return parse_value(value, &fields[i], problem);
    }
    for (size_t i = 0; i < sizeof log_keys / sizeof log_keys[0]; i++)
        if (span_is(key, log_keys[i]))
            return NULL;
    return "has an unknown key";
}

bool problem_parse(const char *line, struct problem *problem, struct objection *why) {
    static const char mark[] = "tcshim:";
    const char *marked = strstr(line, mark);
    const char *next = marked ? marked + strlen(mark) : line;
    bool seen[FIELD_COUNT] = {false};
    memset(problem, 0, sizeof *problem);
    why->text[0] = '\0';

    for (next += strspn(next, BLANKS); *next; next += strspn(next, BLANKS)) {
        const struct span key = {next, next + strcspn(next, "=" BLANKS)};
        const char *end = *key.end == '=' ? end_of_value(key.end + 1) : NULL;
        const char *fault = end ? parse_pair(key, (struct span){key.end + 1, end}, problem, seen)
                            : *key.end == '=' ? "has no closing quote"
                                              : "is not key=value";
        if (fault) {
            const struct span pair = {next, end ? end : key.end};
            return object(why, "'%.*s' %s", SHOWN(pair), fault);
        }
        next = end;
    }

    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (seen[i])
            continue;
        if (fields[i].usual == ALWAYS)
            return object(why, "%s is missing", fields[i].key);
        set_value(problem, &fields[i], fields[i].usual);
    }
    if (problem->workspace_bytes)
        set_value(problem, &(struct field)NUMBER("", workspace, 0), MOST_ALIGNMENT);
    return true;
}
