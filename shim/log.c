#include "log.h"

#include "settings.h"
#include "text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#define PREFIX "tcshim: "

/* Where the program was at the first line, so that a relative path survives its chdir(). */
static char first_folder[PATH_MAX];

static void find_first_folder(void) {
    if (getcwd(first_folder, sizeof first_folder))
        text_append(first_folder, sizeof first_folder, "/");
}

static void expand_path(const char *pattern, char path[PATH_MAX]) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_first_folder);
    snprintf(path, PATH_MAX, "%s", *pattern == '/' ? "" : first_folder);
    for (const char *c = pattern; *c; c++) {
        if (c[0] == '%' && c[1] == 'p') {
            text_append(path, PATH_MAX, "%d", (int)getpid());
            c++;
        } else if (c[0] == '%' && c[1] == 'h') {
            char host[HOST_NAME_MAX + 1] = "";
            gethostname(host, sizeof host);
            text_append(path, PATH_MAX, "%s", host);
            c++;
        } else {
            text_append(path, PATH_MAX, "%c", *c);
        }
    }
}

/* A closed pipe and a file size limit each raise a signal that would end the program. */
static void write_without_signals(int file, const char *line) {
    sigset_t raised, old_mask, old_pending;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &old_mask);
    sigpending(&old_pending);

    if (TEMP_FAILURE_RETRY(write(file, line, strlen(line))) < 0) {
        const int ours = errno == EPIPE ? SIGPIPE : errno == EFBIG ? SIGXFSZ : 0;
        if (ours && !sigismember(&old_pending, ours)) {
            sigemptyset(&raised);
            sigaddset(&raised, ours);
            sigtimedwait(&raised, NULL, &(struct timespec){0});
        }
    }
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
}

static void warn_of_file(const char *path, int error) {
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&warned))
        return;
    char message[LOG_LINE_BYTES / 2], line[LOG_LINE_BYTES] = "tcshim:";
    snprintf(message, sizeof message, "cannot open %.400s (%s): logging to stderr", path,
             strerror(error));
    log_add_pair(line, "warning", message);
    text_append(line, sizeof line, "\n");
    write_without_signals(STDERR_FILENO, line);
}

/* The file is opened anew for each line. A descriptor that we kept could be closed by the program
 * and reused for its own data, and would be the wrong file after a fork. */
static bool append_to_file(const char *pattern, const char *line) {
    char path[PATH_MAX];
    expand_path(pattern, path);
    /* O_NONBLOCK is for the opening alone: a named pipe with no reader would hold it for ever. */
    const int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
    if (file < 0) {
        warn_of_file(path, errno);
        return false;
    }
    fcntl(file, F_SETFL, O_APPEND);
    write_without_signals(file, line);
    close(file);
    return true;
}

void log_line(const char *format, ...) {
    char line[LOG_LINE_BYTES] = PREFIX;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + strlen(PREFIX), sizeof line - strlen(PREFIX "\n"), format, arguments);
    va_end(arguments);
    text_append(line, sizeof line, "\n");

    const char *file = settings()->log_file;
    if (!file || !append_to_file(file, line))
        write_without_signals(STDERR_FILENO, line);
}

void log_message(const char *key, const char *format, ...) {
    char message[LOG_LINE_BYTES / 2], pair[LOG_LINE_BYTES] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    log_add_pair(pair, key, message);
    log_line("%s", pair);
}

static bool is_control(char c) {
    return (unsigned char)c < ' ' || c == '\x7f';
}

void log_add_pair(char line[LOG_LINE_BYTES], const char *key, const char *value) {
    if (!value || !*value)
        return;
    const char *quote = "";
    for (const char *c = value; *c; c++)
        if (is_control(*c) || strchr(" \"\\=", *c))
            quote = "\"";

    text_append(line, LOG_LINE_BYTES, "%s%s=%s", *line ? " " : "", key, quote);
    for (const char *c = value; *c; c++) {
        if (is_control(*c))
            text_append(line, LOG_LINE_BYTES, "\\x%02x", *c);
        else
            text_append(line, LOG_LINE_BYTES, "%s%c", strchr("\"\\", *c) ? "\\" : "", *c);
    }
    text_append(line, LOG_LINE_BYTES, "%s", quote);
}
