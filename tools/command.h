/* What the subcommands of tcshim share. */
#pragma once

enum exit_code {
    EXIT_FINE = 0,
    EXIT_WRONG = 1,     /* a wrong result, a crash, or a fault in the set-up */
    EXIT_BAD_INPUT = 2, /* in the arguments or in a file */
    EXIT_UNCHECKED = 3, /* there is no GPU, cuBLAS or libtcshim.so to check with */
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
};

/* argv[0] is the subcommand's name. */
int run_command(int argc, char **argv);
int replay_command(int argc, char **argv);
int doctor_command(int argc, char **argv);
int worker_command(int argc, char **argv);

/* A line on stderr. */
__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);
__attribute__((format(printf, 2, 3), noreturn)) void fail(enum exit_code code, const char *format,
                                                          ...);

/* For what getopt_long() returned and the subcommand does not handle: 'h' or an error. */
__attribute__((noreturn)) void end_with_usage(int option, const char *usage);

/* Adds libtcshim.so to this process's LD_PRELOAD, for the programs that it starts. */
void preload_library(void);

/* execvp(), which exits as a shell does if that fails. */
__attribute__((noreturn)) void execute(char **argv);
