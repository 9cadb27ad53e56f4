#include "settings.h"

#include "text.h"

#include <pthread.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/auxv.h>
#include <unistd.h>

#define PREFIX "TCSHIM_"
enum { MIB = 1 << 20, MAX_SCRATCH_MB = 1 << 20 };

static struct settings current = {
    .mode = MODE_AUTO,
    .log = LOG_ROUTE,
    .rules = "",
    .hook_dlsym = true,
    .scratch_bytes = (size_t)512 * MIB,
};

struct choices {
    char text[200];
};

static void add_choice(struct choices *right, const char *prefix, const char *word) {
    text_append(right->text, sizeof right->text, "%s%s%s", *right->text ? ", " : "", prefix, word);
}

/* The place of `value` among the null-terminated `words`, or else `otherwise`. */
static int choose(const char *value, const char *const words[], int otherwise,
                  struct choices *right) {
    for (int i = 0; words[i]; i++)
        if (strcasecmp(value, words[i]) == 0)
            return i;
    for (int i = 0; words[i]; i++)
        add_choice(right, "", words[i]);
    return otherwise;
}

/* Each reader stores a good value. For a bad one it keeps the default and fills in `right`. */

static void read_mode(const char *value, struct choices *right) {
    static const char *const words[] = {"auto", "fast", "force", "native", NULL};
    current.mode = choose(value, words, current.mode, right);
}

static void read_log(const char *value, struct choices *right) {
    static const char *const words[] = {"off", "route", "call", NULL};
    current.log = choose(value, words, current.log, right);
}

static const char *const off_or_on[] = {"0", "1", NULL};

static void read_dlsym(const char *value, struct choices *right) {
    current.hook_dlsym = choose(value, off_or_on, current.hook_dlsym, right);
}

static void read_ab(const char *value, struct choices *right) {
    current.ab = choose(value, off_or_on, current.ab, right);
}

static void read_scratch(const char *value, struct choices *right) {
    char *end;
    const long megabytes = strtol(value, &end, 10);
    if (*end == '\0' && megabytes >= 0 && megabytes <= MAX_SCRATCH_MB)
        current.scratch_bytes = (size_t)megabytes * MIB;
    else
        text_append(right->text, sizeof right->text, "0 to %d", MAX_SCRATCH_MB);
}

#ifdef TCSHIM_TESTING
static enum family choose_family(const char *value, struct choices *right) {
#define X(NAME, name, ...) #name,
    static const char *const words[] = {FOR_EACH_FAMILY(X) NULL};
#undef X
    return FAMILY_NONE + 1 + choose(value, words, -1, right);
}

static void read_arch(const char *value, struct choices *right) {
    current.family = choose_family(value, right);
}

static void read_fault(const char *value, struct choices *right) {
    current.faulty_family = choose_family(value, right);
}
#endif

static const struct variable {
    const char *name;
    void (*read)(const char *value, struct choices *right);
    const char **text; /* in place of a reader: any value is kept as it is */
} variables[] = {
    {"MODE", .read = read_mode},
    {"LOG", .read = read_log},
    {"LOG_FILE", .text = &current.log_file},
    {"AB", .read = read_ab},
    {"AB_DUMP", .text = &current.ab_dump},
    {"AB_RESULTS", .text = &current.ab_results},
    {"RULES", .text = &current.rules}, /* the rule table checks the names */
    {"DLSYM", .read = read_dlsym},
    {"SCRATCH_MB", .read = read_scratch},
#ifdef TCSHIM_TESTING
    {"ARCH", .read = read_arch},
    {"FAULT", .read = read_fault},
#endif
};

static void warn(const char *assignment, const char *what, const struct choices *right) {
    if (current.warning_count < MAX_SETTINGS_WARNINGS)
        snprintf(current.warnings[current.warning_count++], sizeof *current.warnings,
                 "ignoring %.80s: the %s are %s", assignment, what, right->text);
}

static void read_assignment(const char *assignment) {
    const size_t count = sizeof variables / sizeof *variables;
    const char *name = assignment + strlen(PREFIX);
    struct choices right = {""};
    for (size_t i = 0; i < count; i++) {
        const size_t length = strlen(variables[i].name);
        if (!starts_with(name, variables[i].name) || name[length] != '=')
            continue;
        const char *value = name + length + 1;
        if (*value && variables[i].text)
            *variables[i].text = strdup(value) ?: *variables[i].text;
        else if (*value)
            variables[i].read(value, &right);
        if (*right.text)
            warn(assignment, "values", &right);
        return;
    }
    for (size_t i = 0; i < count; i++)
        add_choice(&right, PREFIX, variables[i].name);
    warn(assignment, "variables", &right);
}

static void read_environment(void) {
    if (getauxval(AT_SECURE))
        return;
    for (char **entry = environ; entry && *entry; entry++)
        if (starts_with(*entry, PREFIX))
            read_assignment(*entry);
}

const struct settings *settings(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
    return &current;
}
