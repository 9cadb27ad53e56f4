#include "program.h"

#include "../shim/text.h"
#include "command.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

/* ---- The file ---- */

static bool is_executable(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

void find_program(const char *name, char path[PATH_MAX]) {
    const char *folders = strchr(name, '/') ? NULL : getenv("PATH");
    for (const char *folder = folders ? folders : "";; folder++) {
        const int length = (int)strcspn(folder, ":");
        snprintf(path, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "", name);
        if (is_executable(path))
            return;
        folder += length;
        if (!*folder)
            fail(EXIT_BAD_INPUT, "there is no program %s", name);
    }
}

static bool has_interpreter(int file, const Elf64_Ehdr *header) {
    for (int i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        const off_t offset = (off_t)(header->e_phoff + i * sizeof segment);
        if (pread(file, &segment, sizeof segment, offset) == sizeof segment &&
            segment.p_type == PT_INTERP)
            return true;
    }
    return false;
}

static const char *why_no_preload_in_elf(int file) {
    Elf64_Ehdr header;
    if (read(file, &header, sizeof header) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL; /* a script */
    if (header.e_ident[EI_CLASS] != ELFCLASS64)
        return "it is a 32-bit program";
    return has_interpreter(file, &header) ? NULL : "it is statically linked";
}

const char *why_no_preload(const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && status.st_mode & (S_ISUID | S_ISGID))
        return "it is setuid or setgid, so LD_PRELOAD is ignored (/etc/ld.so.preload is not)";
    if (getxattr(path, "security.capability", NULL, 0) > 0)
        return "it has file capabilities, so LD_PRELOAD is ignored (/etc/ld.so.preload is not)";
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    const char *why = why_no_preload_in_elf(file);
    close(file);
    return why;
}

/* The name of a variable that cuBLASLt reads. Unlike a symbol, it survives stripping. */
bool contains_cublas(const char *path) {
    static const char trace[] = "CUBLASLT_LOG_LEVEL";
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const size_t size = lseek(file, 0, SEEK_END);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes == MAP_FAILED)
        return false;
    const bool found = memmem(bytes, size, trace, sizeof trace);
    munmap(bytes, size);
    return found;
}

/* ---- The libraries that it loads ---- */

static void add_if_cublas(struct prober *prober, const char *path) {
    const char *name = basename(path);
    const bool is_lt = starts_with(name, "libcublasLt.so");
    if ((!is_lt && !starts_with(name, "libcublas.so")) || prober->file_count == MOST_FILES)
        return;
    char *file = realpath(path, NULL);
    if (!file)
        return;
    for (int i = 0; i < prober->file_count; i++) {
        if (strcmp(prober->files[i], file) == 0) {
            free(file);
            return;
        }
    }
    /* libcublasLt goes first, or else libcublas would bring in one of its own choosing. */
    const int place = is_lt ? 0 : prober->file_count;
    memmove(prober->files + place + 1, prober->files + place,
            (prober->file_count++ - place) * sizeof file);
    prober->files[place] = file;
}

static volatile sig_atomic_t time_is_up;

static void note_alarm(int signal) {
    (void)signal;
    time_is_up = true;
}

/* Starts the program with one of the loader's variables set, and reads what the loader prints: each
 * path follows `prefix`, and ends at `suffix`. */
static void listen_to_loader(char **argv, const char *variable, const char *value,
                             const char *prefix, const char *suffix, struct prober *prober) {
    int ends[2];
    pid_t program = -1;
    if (pipe2(ends, O_CLOEXEC) != 0 || (program = fork()) < 0)
        fail(EXIT_UNCHECKED, "cannot start a process: %s", strerror(errno));
    if (program == 0) {
        setsid();
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        setenv(variable, value, 1);
        execute(argv);
    }
    close(ends[1]);

    FILE *output = fdopen(ends[0], "r");
    char line[PATH_MAX + 256];
    time_is_up = false;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = note_alarm}, NULL); /* it ends a read */
    alarm(prober->seconds);
    while (!time_is_up && fgets(line, sizeof line, output)) {
        char *path = strstr(line, prefix), *end = path ? strstr(path, suffix) : NULL;
        if (end) {
            *end = '\0';
            add_if_cublas(prober, path + strlen(prefix));
        }
    }
    alarm(0);
    kill(-program, SIGKILL);
    waitpid(program, NULL, 0);
    fclose(output);
}

void find_loaded_cublas(char **argv, struct prober *prober) {
    /* As ldd does: the loader lists the libraries and exits, and none of the program runs. */
    listen_to_loader(argv, "LD_TRACE_LOADED_OBJECTS", "1", " => ", " (0x", prober);
    if (prober->file_count)
        return;
    printf("%-11s it is not linked to cuBLAS; running it for up to %d s to see what it loads\n", "",
           prober->seconds);
    listen_to_loader(argv, "LD_DEBUG", "files", "calling init: ", "\n", prober);
}
