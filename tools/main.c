#include "command.h"

#include <stdio.h>
#include <string.h>

static const char usage[] =
    "usage: tcshim COMMAND [ARGUMENTS]\n"
    "\n"
    "  run      run a program with the shim, and with --ab check its results\n"
    "  replay   run logged problems on cuBLAS and on the shim, and compare\n"
    "  doctor   name the GPU and the cuBLAS in use, and probe it for defects\n"
    "\n"
    "tcshim COMMAND --help says more, and tcshim --version gives the version.\n"
    "Exit codes: 0 all is well, 1 something is wrong, 2 bad input, 3 nothing to check with.\n";

static const struct {
    const char *name;
    int (*function)(int argc, char **argv);
} commands[] = {
    {"run", run_command},
    {"replay", replay_command},
    {"doctor", doctor_command},
    {"internal-worker", worker_command},
};

int main(int argc, char **argv) {
    if (argc < 2)
        end_with_usage('?', usage);
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        end_with_usage('h', usage);
    if (strcmp(argv[1], "--version") == 0) {
        puts("tcshim " TCSHIM_VERSION);
        return EXIT_FINE;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].function(argc - 1, argv + 1);
    complain("there is no command '%s'", argv[1]);
    end_with_usage('?', usage);
}
