/* tcshim run */
#include "../shim/ab_record.h"
#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "usage: tcshim run [--mode MODE] [--ab] [--log LEVEL] [--] PROGRAM [ARGUMENTS]\n"
    "\n"
    "Runs the program with libtcshim.so added to LD_PRELOAD.\n"
    "\n"
    "  --mode MODE   auto, fast, force or native\n"
    "  --log LEVEL   off, route or call\n"
    "  --ab          run each GEMM on both paths, and wait for all the program's processes\n"
    "\n"
    "The exit code is the program's. With --ab, 0 becomes 1 if it received a wrong result.\n";

static void set_choice(const char *variable, const char *option, const char *value,
                       const char *choices) {
    for (const char *word = choices; *word; word += strspn(word, ", ")) {
        const size_t length = strcspn(word, ",");
        if (strlen(value) == length && strncasecmp(word, value, length) == 0) {
            setenv(variable, value, 1);
            return;
        }
        word += length;
    }
    fail(EXIT_BAD_INPUT, "%s is '%s', not one of %s", option, value, choices);
}

/* Returns the program's exit code, once the processes that it left behind have ended too. */
static int wait_for_all(pid_t program, const sigset_t *signals) {
    int code = -1;
    for (bool told = false;;) {
        int status;
        pid_t ended;
        while ((ended = waitpid(-1, &status, WNOHANG)) > 0)
            if (ended == program)
                code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        if (ended < 0)
            return code;
        if (code >= 0 && !told)
            complain("A/B: waiting for the processes that the program left running");
        told = code >= 0;

        siginfo_t signal;
        if (sigwaitinfo(signals, &signal) < 0 || signal.si_signo == SIGCHLD)
            continue;
        if (code >= 0)
            return code ? code : 128 + signal.si_signo;
        /* The terminal's signals reach the program by themselves. */
        if (signal.si_code != SI_KERNEL)
            kill(program, signal.si_signo);
    }
}

static int supervise(char **argv) {
    static const int watched[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t signals, original;
    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof watched / sizeof *watched; i++)
        sigaddset(&signals, watched[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &original);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    const pid_t program = fork();
    if (program < 0) {
        complain("cannot start %s: %s", argv[0], strerror(errno));
        return EXIT_CANNOT_EXECUTE;
    }
    if (program == 0) {
        sigprocmask(SIG_SETMASK, &original, NULL);
        execute(argv);
    }
    return wait_for_all(program, &signals);
}

/* Returns whether any process received a wrong result. */
static bool summarise(int results) {
    enum { MOST_LISTED = 10 };
    long compared = 0, not_compared = 0, wrong = 0;
    struct ab_record record;
    while (read(results, &record, sizeof record) == sizeof record) {
        not_compared += record.verdict == AB_NOT_COMPARED;
        compared += record.verdict != AB_NOT_COMPARED;
        if (record.received_wrong && ++wrong <= MOST_LISTED)
            complain("A/B: %s: call=%s %s reason=\"%s\"", verdict_name(record.verdict), record.call,
                     record.problem, record.detail);
    }
    if (compared + not_compared == 0)
        complain("A/B: no GEMM call was seen, so nothing was checked");
    else
        complain("A/B problems in all processes: %ld compared, %ld not compared, %ld gave the "
                 "program a wrong result",
                 compared, not_compared, wrong);
    return wrong > 0;
}

static int run_with_ab(char **argv) {
    /* The path is absolute, as the program may change its folder. */
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/tcshim-ab-XXXXXX", folder && *folder == '/' ? folder : "/tmp");
    const int results = mkostemp(path, O_CLOEXEC);
    if (results < 0)
        fail(EXIT_UNCHECKED, "cannot create %s: %s", path, strerror(errno));
    setenv("TCSHIM_AB", "1", 1);
    setenv("TCSHIM_AB_RESULTS", path, 1);

    const int code = supervise(argv);
    const bool was_there = unlink(path) == 0;
    const bool wrong = summarise(results);
    if (!was_there)
        complain("A/B: %s was removed during the run, so verdicts may be missing", path);
    return code ? code : wrong ? EXIT_WRONG : was_there ? EXIT_FINE : EXIT_UNCHECKED;
}

int run_command(int argc, char **argv) {
    static const struct option options[] = {{"mode", required_argument, NULL, 'm'},
                                            {"log", required_argument, NULL, 'l'},
                                            {"ab", no_argument, NULL, 'a'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    bool ab = false;
    for (int option; (option = getopt_long(argc, argv, "+h", options, NULL)) != -1;) {
        switch (option) {
        case 'm': set_choice("TCSHIM_MODE", "--mode", optarg, "auto, fast, force, native"); break;
        case 'l': set_choice("TCSHIM_LOG", "--log", optarg, "off, route, call"); break;
        case 'a': ab = true; break;
        default: end_with_usage(option, usage);
        }
    }
    if (optind == argc)
        end_with_usage('?', usage);

    preload_library();
    if (ab)
        return run_with_ab(argv + optind);
    execute(argv + optind);
}
