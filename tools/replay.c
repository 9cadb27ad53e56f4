/* tcshim replay */
#include "../shim/text.h"
#include "command.h"
#include "probe.h"
#include "request.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <unistd.h>

static const char usage[] =
    "usage: tcshim replay [--cublas FILE] [--timeout SECONDS] LINE|FILE|-\n"
    "\n"
    "Runs each distinct problem of a log on random data, on cuBLAS and on the shim, and compares.\n"
    "\n"
    "  --cublas FILE       use this libcublas, not the newest on the library path\n"
    "  --timeout SECONDS   the time limit for one problem (60)\n"
    "\n"
    "The exit code is 1 if a program would get a wrong result, crash or hang with the present\n"
    "TCSHIM_ variables; else 2 if a line is malformed; else 3 if nothing could be compared.\n";

struct list {
    struct item {
        struct request request;
        uint64_t hash;
    } * items;
    size_t count, malformed;
};

static void add_line(struct list *list, char *line, const char *source, long number) {
    struct item item;
    struct objection why;
    if (!request_parse(line, &item.request, &why)) {
        complain("%s:%ld: %s", source, number, why.text);
        list->malformed++;
        return;
    }
    item.hash = problem_hash(&item.request.problem);
    for (const struct item *other = list->items; other < list->items + list->count; other++)
        if (other->hash == item.hash && strcmp(other->request.call, item.request.call) == 0)
            return;
    list->items = realloc(list->items, (list->count + 1) * sizeof item); /* NOLINT: or we exit */
    if (!list->items)
        fail(EXIT_UNCHECKED, "out of memory");
    list->items[list->count++] = item;
}

static void add_file(struct list *list, const char *path) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    char *line = NULL;
    size_t capacity = 0;
    for (long number = 1; file && getline(&line, &capacity, file) >= 0; number++)
        if (holds_problem(line))
            add_line(list, line, path, number);
    if (!file || ferror(file))
        fail(EXIT_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
    if (list->count + list->malformed == 0)
        fail(EXIT_BAD_INPUT, "%s holds no problems; TCSHIM_LOG=call logs every one", path);
    free(line);
    if (file != stdin)
        fclose(file);
}

/* A line that was pasted without quotes comes as many words. The shell has then taken the quotes
 * off its reason and note, which say nothing of the problem. */
static void add_words(struct list *list, char **words, int count) {
    char line[2 * PROBLEM_LINE_BYTES] = "";
    for (int i = 0; i < count; i++)
        if (!starts_with(words[i], "reason=") && !starts_with(words[i], "note="))
            text_append(line, sizeof line, "%s ", words[i]);
    add_line(list, line, "line", 1);
}

static void print_finding(const char *progress, const struct request *request,
                          const struct finding *finding) {
    const struct ab_record *record = &finding->record;
    char ratio[16] = "-", problem[PROBLEM_LINE_BYTES];
    if (record->cublas_us > 0 && record->shim_us > 0)
        snprintf(ratio, sizeof ratio, "%.2fx", record->cublas_us / record->shim_us);
    const char *path = record->from_shim ? "shim" : "cublas";
    problem_print(&request->problem, problem);
    printf("%-11s %s %8s  %-6s  call=%s %s\n", progress,
           ab_columns(finding_name(finding), record).text, ratio,
           record->verdict == AB_NOT_COMPARED ? "-" : path, request->call, problem);
    if (*record->detail)
        printf("%-11s %s\n", "", record->detail);
}

static int replay(struct prober *prober, const struct list *list) {
    const struct greeting *greeting = &prober->greeting;
    printf("%s, cuBLASLt %d.%d.%d (%s)\n", greeting->gpu, greeting->lt.version[0],
           greeting->lt.version[1], greeting->lt.version[2], greeting->lt.path);
    printf("%-11s " AB_FORMAT " %8s  %-6s  problem\n", "", AB_HEADINGS, "speed-up", "path");

    size_t harmful = 0, not_compared = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct request *request = &list->items[i].request;
        struct finding finding = {.record.verdict = AB_NOT_COMPARED};
        struct objection why;
        if (request_can_run(request, &why))
            finding = probe(prober, request);
        else
            snprintf(finding.record.detail, sizeof finding.record.detail, "%s", why.text);

        char progress[48];
        snprintf(progress, sizeof progress, "[%zu/%zu]", i + 1, list->count);
        print_finding(progress, request, &finding);
        harmful += finding.harms_program;
        not_compared += finding.record.verdict == AB_NOT_COMPARED;
    }
    printf("%zu compared, %zu not compared, %zu malformed; %zu would harm a program\n",
           list->count - not_compared, not_compared, list->malformed, harmful);
    return harmful                       ? EXIT_WRONG
           : list->malformed             ? EXIT_BAD_INPUT
           : not_compared == list->count ? EXIT_UNCHECKED
                                         : EXIT_FINE;
}

int replay_command(int argc, char **argv) {
    struct prober prober = prober_from_options(argc, argv, usage);
    if (optind == argc)
        end_with_usage('?', usage);

    struct list list = {0};
    const char *first = argv[optind];
    if (optind + 1 == argc && (!strchr(first, '=') || access(first, F_OK) == 0))
        add_file(&list, first);
    else
        add_words(&list, argv + optind, argc - optind);
    if (list.count == 0)
        return EXIT_BAD_INPUT;

    if (!prober_start(&prober))
        fail(list.malformed ? EXIT_BAD_INPUT : EXIT_UNCHECKED, "%s", prober.greeting.failure);
    const int code = replay(&prober, &list);
    prober_stop(&prober);
    free(list.items);
    return code;
}
