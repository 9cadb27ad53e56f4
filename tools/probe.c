#include "probe.h"

#include "../shim/rules.h"
#include "../shim/text.h"
#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* ---- One worker ---- */

static void turn_off_fatal_rules(void) {
    char setting[4096] = "";
    const char *users = getenv("TCSHIM_RULES");
    text_append(setting, sizeof setting, "%.2000s", users ? users : "");
    for (const struct rule *rule = rules; rule < rules + rule_count; rule++)
        if (rule->kind == RULE_FATAL)
            text_append(setting, sizeof setting, ",-%s", rule->name);
    setenv("TCSHIM_RULES", setting, 1);
    setenv("TCSHIM_MODE", "force", 1);
}

__attribute__((noreturn)) static void become_worker(const struct prober *prober, bool unguarded,
                                                    int socket, int records) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    char results[32];
    snprintf(results, sizeof results, "/proc/self/fd/%d", dup(records));
    dup2(socket, STDIN_FILENO);
    setenv("TCSHIM_AB_RESULTS", results, 1);
    setenv("TCSHIM_AB", "1", 1);
    setenv("TCSHIM_DLSYM", "1", 1);
    setenv("TCSHIM_LOG", "off", 0);
    if (unguarded)
        turn_off_fatal_rules();

    char *argv[MOST_FILES + 3] = {"/proc/self/exe", "internal-worker"};
    memcpy(argv + 2, prober->files, prober->file_count * sizeof *argv);
    execute(argv);
}

/* Returns its wait status. */
static int stop(struct worker *worker) {
    int status = 0;
    if (worker->pid) {
        kill(worker->pid, SIGKILL);
        waitpid(worker->pid, &status, 0);
        close(worker->socket);
        close(worker->records);
    }
    worker->pid = 0;
    return status;
}

static enum ending receive(struct worker *worker, int seconds, void *message, size_t bytes) {
    if (poll(&(struct pollfd){worker->socket, POLLIN, 0}, 1, 1000 * seconds) == 0)
        return HUNG;
    return recv(worker->socket, message, bytes, MSG_WAITALL) == (ssize_t)bytes ? FINISHED : CRASHED;
}

/* Stops a worker that did not answer, and says what became of it. */
static void bury(struct worker *worker, enum ending ending, int seconds, char *text, size_t size) {
    const int status = stop(worker);
    if (ending == HUNG)
        snprintf(text, size, "no answer in %d s", seconds);
    else if (WIFSIGNALED(status))
        snprintf(text, size, "the process died: %s", strsignal(WTERMSIG(status)));
    else
        snprintf(text, size, "the process exited with code %d", WEXITSTATUS(status));
}

static bool start(struct prober *prober, struct worker *worker) {
    int sockets[2], records[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0 ||
        pipe2(records, O_CLOEXEC | O_NONBLOCK) != 0 || (worker->pid = fork()) < 0)
        fail(EXIT_UNCHECKED, "cannot start a process: %s", strerror(errno));
    if (worker->pid == 0)
        become_worker(prober, worker == &prober->unguarded, sockets[1], records[1]);
    close(sockets[1]);
    close(records[1]);
    worker->socket = sockets[0];
    worker->records = records[0];

    /* A short limit is meant for the problems, and not for loading cuBLAS. */
    const int seconds = prober->seconds > DEFAULT_SECONDS ? prober->seconds : DEFAULT_SECONDS;
    struct greeting *greeting = &prober->greeting;
    const enum ending ending = receive(worker, seconds, greeting, sizeof *greeting);
    if (ending != FINISHED) {
        *greeting = (struct greeting){.failure = "while loading CUDA and cuBLAS, "};
        const size_t used = strlen(greeting->failure);
        bury(worker, ending, seconds, greeting->failure + used, sizeof greeting->failure - used);
    }
    if (*greeting->failure)
        stop(worker);
    return worker->pid != 0;
}

static struct finding ask(struct prober *prober, struct worker *worker,
                          const struct request *request) {
    struct finding finding = {.record.verdict = AB_NOT_COMPARED};
    char *detail = finding.record.detail;
    const size_t size = sizeof finding.record.detail;
    const bool is_fresh = !worker->pid;
    if (is_fresh && !start(prober, worker)) {
        snprintf(detail, size, "%.255s", prober->greeting.failure);
        return finding;
    }

    struct reply reply = {0};
    send(worker->socket, request, sizeof *request, MSG_NOSIGNAL);
    finding.ending = receive(worker, prober->seconds, &reply, sizeof reply);
    const bool has_record = read(worker->records, &finding.record, sizeof finding.record) > 0;
    if (finding.ending != FINISHED) {
        bury(worker, finding.ending, prober->seconds, detail, size);
    } else if (*reply.failure) {
        snprintf(detail, size, "%s", reply.failure);
        finding.ending = reply.gpu_faulted ? CRASHED : FINISHED;
        if (reply.gpu_faulted)
            stop(worker);
    } else if (!has_record && !is_fresh) {
        /* A process reports on each problem once, and on only so many. */
        stop(worker);
        return ask(prober, worker, request);
    } else if (!has_record) {
        snprintf(detail, size, "the shim did not see the call");
    }
    return finding;
}

/* ---- Both ---- */

static int parse_seconds(const char *text) {
    enum { A_DAY = 24 * 60 * 60 };
    char *end;
    const long seconds = strtol(text, &end, 10);
    if (*end || seconds < 1 || seconds > A_DAY)
        fail(EXIT_BAD_INPUT, "--timeout is '%s', not 1 to %d seconds", text, A_DAY);
    return (int)seconds;
}

struct prober prober_from_options(int argc, char **argv, const char *usage) {
    static const struct option options[] = {{"cublas", required_argument, NULL, 'c'},
                                            {"timeout", required_argument, NULL, 't'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct prober prober = {.seconds = DEFAULT_SECONDS};
    for (int option; (option = getopt_long(argc, argv, "+h", options, NULL)) != -1;) {
        if (option == 'c') {
            prober.files[0] = optarg;
            prober.file_count = 1;
        } else if (option == 't') {
            prober.seconds = parse_seconds(optarg);
        } else {
            end_with_usage(option, usage);
        }
    }
    return prober;
}

bool prober_start(struct prober *prober) {
    preload_library();
    signal(SIGCHLD, SIG_DFL);
    return start(prober, &prober->routed);
}

void prober_stop(struct prober *prober) {
    stop(&prober->routed);
    stop(&prober->unguarded);
}

struct finding probe(struct prober *prober, const struct request *request) {
    struct finding finding = ask(prober, &prober->routed, request);
    finding.harms_program = finding.ending != FINISHED || finding.record.received_wrong;
    if (finding.ending != FINISHED && finding.record.from_shim)
        finding.record.verdict = AB_NOT_COMPARED;
    if (finding.ending != FINISHED || finding.record.verdict != AB_CUBLAS_NOT_TRIED)
        return finding;

    /* Our kernels have just run it, so whatever goes wrong now is cuBLAS's doing. */
    const struct finding bare = ask(prober, &prober->unguarded, request);
    struct ab_record *record = &finding.record;
    const struct ab_record routed = *record;
    finding.ending = bare.ending;
    if (bare.ending == FINISHED && bare.record.verdict != AB_NOT_COMPARED) {
        *record = bare.record;
        record->from_shim = routed.from_shim;
        memcpy(record->rule, routed.rule, sizeof routed.rule);
        finding.harms_program |= !routed.from_shim && bare.record.verdict == AB_CUBLAS_WRONG;
    }
    memcpy(record->detail, bare.record.detail, sizeof record->detail);
    return finding;
}

const char *finding_name(const struct finding *finding) {
    const bool is_cublas = finding->record.verdict != AB_NOT_COMPARED;
    switch (finding->ending) {
    case CRASHED: return is_cublas ? "cuBLAS crashed" : "crashed";
    case HUNG: return is_cublas ? "cuBLAS hung" : "hung";
    default: return verdict_name(finding->record.verdict);
    }
}
